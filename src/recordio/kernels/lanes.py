"""Short vectors of float32 inside kernels, for loops that LLVM does not vectorize well by itself.

`load(array, at, 4)` gives four lanes, which `+`, `-` and `*` combine with as many lanes or with a float32.
Each lane is rounded as a single float32 would be. All but `pick` work on any CPU.
"""

from __future__ import annotations

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, models, overload, register_model
from numba.np.arrayobj import make_array

HAS_PICK = "+avx2" in cpu_target.target_context.codegen().magic_tuple()[2].split(",")
PICK_ONE_BYTE = -0x7F7F8000  # Added to an offset, this tells the shuffle to clear a lane's other three bytes.


class Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, count: int) -> None:
        super().__init__(f"Lanes({count})")
        self.count = count


class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(ir.FloatType(), lanes.count))


register_model(Lanes)(_Model)


def pointer(context: Any, builder: Any, array_type: Any, value: Any, at: Any, count: int) -> Any:
    """Return a pointer to `count` values of a flat array, as one vector."""
    array = make_array(array_type)(context, builder, value)
    if context.enable_boundscheck:
        for index in (at, builder.add(at, at.type(count - 1))):
            cgutils.do_boundscheck(context, builder, index, array.nitems)
    vector = ir.VectorType(context.get_data_type(array_type.dtype), count)
    return builder.bitcast(builder.gep(array.data, [at]), vector.as_pointer())


def _load(_context: Any, array: Any, _at: Any, count: Any) -> Any:
    """Read `count` values of a flat array of float32 or narrow unsigned integers. `count` is a constant."""
    if not isinstance(count, types.IntegerLiteral):
        return None
    lanes = Lanes(count.literal_value)

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        values = builder.load(
            pointer(context, builder, array, arguments[0], arguments[1], lanes.count), align=1
        )
        return (
            values if array.dtype == types.float32 else builder.uitofp(values, context.get_value_type(lanes))
        )

    return lanes(array, types.int64, count), generate


def _store(_context: Any, array: Any, _at: Any, lanes: Any) -> Any:
    """Write all the lanes to a flat float32 array."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        builder.store(
            arguments[2], pointer(context, builder, array, arguments[0], arguments[1], lanes.count), align=1
        )

    return types.void(array, types.int64, lanes), generate


def _prefetch(_context: Any, array: Any, _at: Any) -> Any:
    """Start loading the cache line of a value of a flat array that will soon be written."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        word, address = ir.IntType(32), pointer(context, builder, array, arguments[0], arguments[1], 1)
        declared = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, declared, "llvm.prefetch.p0")
        builder.call(function, [builder.bitcast(address, cgutils.voidptr_t), word(1), word(3), word(1)])

    return types.void(array, types.int64), generate


def _pick(_context: Any, array: Any, _first: Any, _second: Any, offsets: Any, _at: Any) -> Any:
    """Read four of the 16 bytes at `first` of a flat uint8 array, then four of those at `second`.

    The eight int32 at `offsets[at]` choose them, each plus `PICK_ONE_BYTE`. It needs `HAS_PICK`.
    """

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        floats, word = context.get_value_type(Lanes(8)), ir.IntType(32)
        if not HAS_PICK or array.dtype != types.uint8:
            return floats(None)
        halves = [
            builder.load(pointer(context, builder, array, arguments[0], at, 16), align=1)
            for at in arguments[1:3]
        ]
        both = builder.shuffle_vector(*halves, ir.VectorType(word, 32)(list(range(32))))
        chosen = builder.load(pointer(context, builder, offsets, arguments[3], arguments[4], 8), align=1)
        shuffle = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(both.type, [both.type] * 2), "llvm.x86.avx2.pshuf.b"
        )
        picked = builder.call(shuffle, [both, builder.bitcast(chosen, both.type)])
        return builder.sitofp(builder.bitcast(picked, chosen.type), floats)

    return Lanes(8)(array, types.int64, types.int64, offsets, types.int64), generate


def _define(function: Any, instruction: str) -> None:
    def typed(_context: Any, left: Any, right: Any) -> Any:
        def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
            first, second = arguments
            if right == types.float32:
                single = builder.insert_element(first.type(None), second, ir.IntType(32)(0))
                second = builder.shuffle_vector(
                    single, single, ir.VectorType(ir.IntType(32), left.count)(None)
                )
            return getattr(builder, instruction)(first, second)

        return left(left, right), generate

    apply = intrinsic(typed)

    def implement(left: Any, right: Any) -> Any:
        if isinstance(left, Lanes) and right in (left, types.float32):
            return lambda left, right: apply(left, right)
        return None

    overload(function, strict=False, jit_options={"forceinline": True})(implement)


load: Any = intrinsic(prefer_literal=True)(_load)
store: Any = intrinsic(_store)
prefetch: Any = intrinsic(_prefetch)
pick: Any = intrinsic(_pick)
_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
