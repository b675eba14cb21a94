"""The masked CRC-32C of TFRecord frames, inside kernels, on the processor's CRC instruction if it has one."""

from __future__ import annotations

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from recordio.kernels.compiler import helper
from recordio.kernels.words import Array, byte_at, u64, u64_at

_POLYNOMIAL = 0x82F63B78
_STRIPE = 512  # The instruction takes three cycles but can start every cycle, so three stripes run at once.


def _byte_table() -> Array:
    table = np.arange(256, dtype=np.uint32)
    for _ in range(8):
        table = table >> 1 ^ (table & 1) * np.uint32(_POLYNOMIAL)
    return table


def _zero_tables(count: int) -> Array:
    """Return what each value of each of the register's four bytes becomes after `count` bytes of zeros."""
    tables = np.arange(256, dtype=np.uint32) << np.arange(0, 32, 8, dtype=np.uint32)[:, None]
    for _ in range(count):
        tables = tables >> 8 ^ _BYTE[tables & 0xFF]
    return tables


_BYTE = _byte_table()
_AFTER_WORD, _AFTER_HALF_WORD, _AFTER_STRIPE = _zero_tables(8), _zero_tables(4), _zero_tables(_STRIPE)


@helper
def _advance(tables: Array, crc: Any) -> Any:
    result = u64(0)
    for i in range(4):
        result ^= u64(tables[i, crc >> u64(8 * i) & u64(0xFF)])
    return result


def _add_word_by_tables(crc: Any, word: Any) -> Any:
    return _advance(_AFTER_WORD, crc ^ word) ^ _advance(_AFTER_HALF_WORD, word >> u64(32))


def _add_word_by_instruction(_context: Any, _crc: Any, _word: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        crc, word = arguments
        name, register = _INSTRUCTION or ("", word.type)
        declared = ir.FunctionType(register, [register, word.type])
        function = cgutils.get_or_insert_function(builder.module, declared, name)
        return builder.zext(builder.call(function, [builder.trunc(crc, register), word]), word.type)

    return types.uint64(types.uint64, types.uint64), generate


def _find_instruction() -> tuple[str, Any] | None:
    """Return the name of LLVM's CRC-32C intrinsic for the target processor, and the type of its register."""
    triple, _, features = cpu_target.target_context.codegen().magic_tuple()
    if triple.startswith("x86_64") and "+crc32" in features.split(","):
        return "llvm.x86.sse42.crc32.64.64", ir.IntType(64)
    if triple.startswith(("aarch64", "arm64")) and "+crc" in features.split(","):
        return "llvm.aarch64.crc32cx", ir.IntType(32)
    return None


_INSTRUCTION = _find_instruction()
_add_word = intrinsic(_add_word_by_instruction) if _INSTRUCTION else helper(_add_word_by_tables)


@helper
def masked_crc(data: Array, at: int, stop: int) -> Any:
    """Return the masked CRC-32C of `data[at:stop]`, as a uint64."""
    crc = u64(0xFFFFFFFF)
    while at + 3 * _STRIPE <= stop:
        second = third = u64(0)
        for i in range(at, at + _STRIPE, 8):
            crc = _add_word(crc, u64_at(data, i))
            second = _add_word(second, u64_at(data, i + _STRIPE))
            third = _add_word(third, u64_at(data, i + 2 * _STRIPE))
        crc = _advance(_AFTER_STRIPE, _advance(_AFTER_STRIPE, crc) ^ second) ^ third
        at += 3 * _STRIPE
    while at + 8 <= stop:
        crc = _add_word(crc, u64_at(data, at))
        at += 8
    for i in range(at, stop):
        crc = crc >> u64(8) ^ u64(_BYTE[(crc ^ u64(byte_at(data, i))) & u64(0xFF)])
    crc ^= u64(0xFFFFFFFF)
    return (crc >> u64(15) | crc << u64(17)) + u64(0xA282EAD8) & u64(0xFFFFFFFF)
