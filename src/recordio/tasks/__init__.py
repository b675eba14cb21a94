"""Decoders, training transforms and writers for the records of the Model Garden, DeepLab2 and ImageNet.

Import the module that you need: `detection`, `segmentation`, `classification`, `volumetric`, `video`,
`builder`, `keys` or `base`.
"""

import importlib
from types import ModuleType

__all__ = ["base", "builder", "classification", "detection", "keys", "segmentation", "video", "volumetric"]


def __getattr__(name: str) -> ModuleType:
    # Import on first use, so that `get_backend(name).tasks.detection` works without loading every task.
    if name in __all__:
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
