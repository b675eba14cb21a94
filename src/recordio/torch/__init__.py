"""PyTorch adapters. For random access, `recordio.RecordSource` is already a map-style dataset."""

from recordio.extras import require

require("torch", "recordio.torch")

from recordio.torch.iterable import IterableDataset  # noqa: E402
from recordio.torch.tensors import RaggedTensor, collate, to_tensors  # noqa: E402

__all__ = ["IterableDataset", "RaggedTensor", "collate", "to_tensors"]
