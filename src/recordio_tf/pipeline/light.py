"""Running light work on small elements without tf.data's fixed costs, which would be many times the work.

`Dataset.map` passes each call to a thread pool, and `unbatch` followed by `batch` handles each row by itself.
The datasets here yield what those would, in the same order and with the same errors.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import tensorflow as tf
from tensorflow.python.data.ops.dataset_ops import UnaryDataset

from recordio_tf.graph import graph_ops

# Ops that take about as long as copying their values. The list has no control flow, which the single-threaded
# executor cannot run. A function with any other op keeps its threads.
_LIGHT_OPS = """
    Placeholder Const Identity NoOp Assert EnsureShape Shape Size Rank TensorSliceDataset
    ParseExampleV2 ParseSequenceExampleV2 DecodeRaw StringLength RaggedTensorToVariant RaggedTensorFromVariant
    Reshape ExpandDims Squeeze Transpose Slice StridedSlice Split SplitV Pack Unpack ConcatV2 Pad PadV2
    GatherV2 ReverseV2 Range Fill Tile BroadcastTo ZerosLike OnesLike OneHot Where Select SelectV2
    Cast Bitcast AddV2 Sub Mul RealDiv FloorDiv FloorMod Neg Abs Floor Ceil Round Sqrt Log Log1p Exp
    Minimum Maximum Sum Prod Mean Min Max All Any Cumsum Equal NotEqual Less LessEqual Greater GreaterEqual
    LogicalAnd LogicalOr LogicalNot BitwiseAnd BitwiseOr BitwiseXor LeftShift RightShift
    StatelessRandomGetKeyCounter StatelessRandomUniformV2 StatelessRandomUniformIntV2
    StatelessRandomUniformFullIntV2 StatelessRandomNormalV2
"""
_LIGHT = frozenset(_LIGHT_OPS.split())


class _Derived(UnaryDataset):  # type: ignore[misc]
    """The dataset op `variant`, which stands in for the dataset `like` and has its structure."""

    def __init__(self, like: tf.data.Dataset, source: tf.data.Dataset, variant: tf.Tensor) -> None:
        self._like = like
        super().__init__(source, variant)

    @property
    def element_spec(self) -> Any:
        return self._like.element_spec

    def _functions(self) -> Any:
        return self._like._functions()


class _Unbatched(_Derived):
    """The rows of the dense tensors in `blocks`."""

    def __init__(self, like: tf.data.Dataset, rows: tf.data.Dataset, blocks: tf.data.Dataset) -> None:
        self.blocks = blocks
        super().__init__(like, rows, rows._variant_tensor)


@graph_ops
def map_lightly(values: tf.data.Dataset, function: Callable[..., Any], calls: int | None) -> tf.data.Dataset:
    """Map `function` over small `values` in order: in the iterator's own thread, if its ops are all light."""
    usual = values.map(function, calls, deterministic=True if calls else None)
    traced = usual._map_func.function
    if not _LIGHT.issuperset(op.type for op in traced.graph.get_operations()):
        return usual
    if _only_regroups(traced):
        if isinstance(values, _Unbatched):
            return _Unbatched(usual, values, values.blocks)
        return _Derived(usual, values, values._variant_tensor)
    variant = tf.raw_ops.MapDataset(
        input_dataset=values._variant_tensor,
        other_arguments=traced.captured_inputs,
        f=traced,
        use_inter_op_parallelism=False,
        preserve_cardinality=True,
        force_synchronous=True,
        **usual._flat_structure,
    )
    return _Derived(usual, values, variant)


@graph_ops
def unbatched(blocks: tf.data.Dataset) -> tf.data.Dataset:
    """Return `blocks.unbatch()`, in a form that `batched` can see through."""
    rows = blocks.unbatch()
    # Where rows differ in shape, `batch` raises an error, but `rebatch` may not.
    is_static = all(spec.shape.is_fully_defined() for spec in tf.nest.flatten(rows.element_spec))
    return _Unbatched(rows, rows, blocks) if is_static else rows


@graph_ops
def batched(elements: tf.data.Dataset, size: int, drop_remainder: bool) -> tf.data.Dataset:
    """Return `elements.batch(size, drop_remainder)`. Rows from `unbatched` are copied in blocks."""
    usual = elements.batch(size, drop_remainder)
    if not isinstance(elements, _Unbatched):
        return usual
    # Automatic sharding takes a final `rebatch` for its own, and replaces it.
    batches = elements.blocks.rebatch(size, drop_remainder).take(-1)
    return _Derived(usual, batches, batches._variant_tensor)


def _only_regroups(traced: Any) -> bool:
    """Return whether a function only returns the tensors that it is given, in their order."""
    others = {op.type for op in traced.graph.get_operations()} - {"Placeholder", "Identity"}
    if others or traced.captured_inputs:
        return False
    return [output.op.inputs[0].name for output in traced.outputs] == [each.name for each in traced.inputs]
