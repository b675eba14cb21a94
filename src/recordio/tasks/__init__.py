"""Decoders and writers for the record layouts of the Model Garden, DeepLab2 and ImageNet.

Import the module that you need: `detection`, `segmentation`, `classification`, `volumetric`, `video`,
`builder`, `keys` or `base`.
"""
