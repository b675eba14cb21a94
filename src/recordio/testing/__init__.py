"""Fake records for tests, with the names and values of the Model Garden's fixtures."""

from recordio.tasks import keys as _keys
from recordio.testing.dump import dump_to_tfrecord
from recordio.testing.fixtures import (
    DUMP_SOURCE_ID,
    create_3d_image_test_example,
    create_classification_example,
    create_detection_test_example,
    create_distillation_example,
    create_segmentation_test_example,
    encode_image,
    make_image_bytes,
    make_video_test_example,
    put_bytes_list_to_feature,
    put_float_list_to_feature,
    put_int64_to_context,
)
from recordio.testing.generators import (
    generate_boxes_np,
    generate_classes_np,
    generate_confidences_np,
    generate_image_np,
    generate_instance_masks_np,
    generate_normalized_boxes_np,
    generate_panoptic_masks_np,
    generate_semantic_mask_np,
)
from recordio.testing.tfds import write_tfds_samples

IMAGE_KEY = _keys.KEY_ENCODED_IMAGE
CLASSIFICATION_LABEL_KEY = _keys.KEY_CLASS_LABEL
DISTILLATION_LABEL_KEY = _keys.KEY_SOFT_LABELS
LABEL_KEY = _keys.KEY_CLIP_LABEL
AUDIO_KEY = _keys.KEY_AUDIO

__all__ = [
    "AUDIO_KEY",
    "CLASSIFICATION_LABEL_KEY",
    "DISTILLATION_LABEL_KEY",
    "DUMP_SOURCE_ID",
    "IMAGE_KEY",
    "LABEL_KEY",
    "create_3d_image_test_example",
    "create_classification_example",
    "create_detection_test_example",
    "create_distillation_example",
    "create_segmentation_test_example",
    "dump_to_tfrecord",
    "encode_image",
    "generate_boxes_np",
    "generate_classes_np",
    "generate_confidences_np",
    "generate_image_np",
    "generate_instance_masks_np",
    "generate_normalized_boxes_np",
    "generate_panoptic_masks_np",
    "generate_semantic_mask_np",
    "make_image_bytes",
    "make_video_test_example",
    "put_bytes_list_to_feature",
    "put_float_list_to_feature",
    "put_int64_to_context",
    "write_tfds_samples",
]
