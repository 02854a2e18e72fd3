"""How a compiled loop reads and writes one voxel. This is LLVM code, since numba would compile a function for each
item of each tuple, which takes longer than all the formulas do.
"""

from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

_in_llvm: Any = intrinsic
_I32, _F32 = ir.IntType(32), ir.FloatType()


@_in_llvm
def read(_: Any, item: Any, voxel: Any, like: Any) -> tuple:
    """One voxel's part of a contiguous array, or of each in a tuple, in the precision of `like`. Numbers pass."""

    def kind_of(item: Any) -> Any:
        if isinstance(item, types.BaseTuple):
            return types.BaseTuple.from_types([kind_of(part) for part in cast(Any, item)])
        return item if not isinstance(item, types.Array) else item.dtype if item.dtype == types.boolean else like.dtype

    def code(context: Any, builder: Any, _: Any, arguments: tuple) -> Any:
        def part(kind: Any, value: Any) -> Any:
            if isinstance(kind, types.BaseTuple):
                parts = [part(inner, builder.extract_value(value, i)) for i, inner in enumerate(cast(Any, kind))]
                return context.make_tuple(builder, kind_of(kind), parts)
            if not isinstance(kind, types.Array):
                return value
            found = context.unpack_value(builder, kind.dtype, _place(context, builder, kind, value, arguments[1]))
            if kind.dtype in _WIDEN:
                return context.cast(builder, _WIDEN[kind.dtype](builder, found), types.float32, like.dtype)
            return context.cast(builder, found, kind.dtype, kind_of(kind))

        return part(item, arguments[0])

    return kind_of(item)(item, voxel, like), code


@_in_llvm
def write(_: Any, outs: Any, voxel: Any, results: Any) -> tuple:
    """One voxel's results, each into its contiguous array."""

    def code(context: Any, builder: Any, _: Any, arguments: tuple) -> Any:
        for i, (out, result) in enumerate(zip(outs, results, strict=True)):
            array, value = (builder.extract_value(arguments[which], i) for which in (0, 2))
            place = _place(context, builder, out, array, arguments[1])
            builder.store(context.cast(builder, value, result, out.dtype), place)
        return context.get_dummy_value()

    return types.none(outs, voxel, results), code


def _place(context: Any, builder: Any, kind: Any, array: Any, voxel: Any) -> Any:
    if kind.layout != "C":
        raise TypeError(f"A compiled loop needs contiguous arrays, but got {kind}.")
    return builder.gep(context.make_array(kind)(context, builder, array).data, [voxel], inbounds=True)


def _from_bfloat(builder: Any, bits: Any) -> Any:
    """It is the top half of a float32."""
    return builder.bitcast(builder.shl(builder.zext(bits, _I32), _I32(16)), _F32)


def _from_half(builder: Any, bits: Any) -> Any:
    """A finite float16. LLVM's own conversion needs an instruction that older processors lack."""
    wide = builder.sext(bits, _I32)
    size = builder.and_(wide, _I32(0x7FFF))
    normal = builder.add(builder.shl(size, _I32(13)), _I32(112 << 23))
    tiny = builder.bitcast(builder.fmul(builder.sitofp(size, _F32), _F32(2.0**-24)), _I32)
    value = builder.select(builder.icmp_signed(">=", size, _I32(1 << 10)), normal, tiny)
    return builder.bitcast(builder.or_(value, builder.and_(wide, _I32(-(1 << 31)))), _F32)


_WIDEN = {types.uint16: _from_bfloat, types.int16: _from_half}
"""By the types that stand in for two-byte floats, which numba lacks."""
