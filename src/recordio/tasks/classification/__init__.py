"""Image classification: Intel's ImageNet evaluation and the Model Garden's training input."""

from recordio.tasks.classification.evaluation import (
    RecordInputImagePreprocessor,
    eval_image,
    parse_example_proto,
)

__all__ = ["RecordInputImagePreprocessor", "eval_image", "parse_example_proto"]
