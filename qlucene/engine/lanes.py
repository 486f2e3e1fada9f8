"""Sixty-four 16-bit counters as one Numba value, which LLVM keeps in the machine's vector registers.

The operations are plain LLVM vector instructions, so they compile for any processor. Numba's cache
notices edits only to the file of the cached function: after changing this one, touch `kernel.py`.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

LANES = 64
_BYTES, _WORDS, _WIDE = (ir.VectorType(ir.IntType(bits), LANES) for bits in (8, 16, 32))


class _LanesType(types.Type):
    pass


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes_type: Any) -> None:
        super().__init__(manager, lanes_type, _WORDS)


_lanes = _LanesType("Lanes")


def _address(context: Any, builder: Any, signature: Any, values: Any, vector: Any) -> Any:
    """Of the lanes that start at `values[1]` in the array `values[0]`."""
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.bitcast(builder.gep(data, [values[1]]), vector.as_pointer())


def _everywhere(builder: Any, word: Any) -> Any:
    first = builder.insert_element(ir.Constant(_WORDS, None), word, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.Constant(_WIDE, None))


@intrinsic
def take(typing: Any, counters: Any, start: Any) -> Any:
    """take(uint16 array, start): the lanes there, which are left at zero."""

    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, signature, values, _WORDS)
        lanes = builder.load(address, align=2)
        builder.store(ir.Constant(_WORDS, None), address, align=2)
        return lanes

    return _lanes(counters, types.int64), code


@intrinsic
def put(typing: Any, counters: Any, start: Any, lanes: Any) -> Any:
    """put(uint16 array, start, lanes)"""

    def code(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values, _WORDS), align=2)

    return types.void(counters, types.int64, _lanes), code


@intrinsic
def add_levels(typing: Any, levels: Any, start: Any, factor: Any, lanes: Any) -> Any:
    """add_levels(uint8 array, start, factor, lanes): lanes + level * factor // 256 + (level > 0)."""

    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        level = builder.zext(
            builder.load(_address(context, builder, signature, values, _BYTES), align=1), _WORDS
        )
        high = builder.zext(builder.shl(level, ir.Constant(_WORDS, 8)), _WIDE)
        product = builder.mul(high, builder.zext(_everywhere(builder, values[2]), _WIDE))
        scaled = builder.trunc(builder.lshr(product, ir.Constant(_WIDE, 16)), _WORDS)
        one = ir.Constant(_WORDS, 1)
        present = builder.select(builder.icmp_unsigned("<", level, one), level, one)
        return builder.add(values[3], builder.add(scaled, present))

    return _lanes(levels, types.int64, types.uint16, _lanes), code


@intrinsic
def at_least(typing: Any, lanes: Any, least: Any) -> Any:
    """at_least(lanes, least): a bit for each lane that is `least` or more."""

    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        reached = builder.icmp_unsigned(">=", values[0], _everywhere(builder, values[1]))
        return builder.bitcast(reached, ir.IntType(LANES))

    return types.int64(_lanes, types.uint16), code


@intrinsic
def count_bits(typing: Any, word: Any) -> Any:
    """count_bits(int64)"""
    return types.int64(types.int64), lambda context, builder, signature, values: builder.ctpop(values[0])
