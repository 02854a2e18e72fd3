"""Formulas as numba loops: one pass over memory where torch would take dozens. Compiled loops are kept on disk.

All here is free of branches and calls once inlined, so that the compiler can use vector instructions.
"""

import functools
import inspect
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba import types
from numba.extending import overload, register_jitable

from confevi_core.voxelwise import access, maths
from confevi_core.voxelwise.access import read, write
from confevi_core.voxelwise.maths import LOG_BIAS, LOG_STEP, ONE, ZERO

_PLAIN: Any = {"error_model": "numpy", "no_cfunc_wrapper": True}  # no C code calls a loop, so none needs that entry
_OPTIONS: Any = _PLAIN | {"fastmath": {"contract"}, "forceinline": True}
_BLOCK = 1 << 15
f32, i32 = np.float32, np.int32


def kept(**options: Any) -> Callable[[Callable], Callable]:
    def compiled(function: Callable) -> Callable:
        loop: Any = numba.njit(nogil=True, **_PLAIN, **options)(function)
        with suppress(RuntimeError):  # no folder can be written, as in some containers
            loop.enable_caching()
        return loop

    return compiled


def kept_with(*formulas: Callable) -> Callable[[Callable], Callable]:
    """As `kept`, for a loop that calls these formulas."""
    called = set().union(*map(_called_by, formulas))
    for function in called:
        inlined(function)
    # numba looks for changes only in the loop's own file, so the name of the kept loop stands for the others.
    files = {inspect.getfile(function) for function in (maths.exp, *called)} | {access.__file__, __file__}
    sources = zlib.crc32(b"".join(Path(file).read_bytes() for file in sorted(files)))

    def compiled(loop: Callable) -> Callable:
        loop.__qualname__ = f"{formulas[0].__name__}_{loop.__name__}_{sources:08x}"
        return kept()(loop)

    return compiled


@functools.cache
def inlined(function: Callable) -> Callable:
    """Let loops call this function."""
    return register_jitable(**_OPTIONS)(function)


@functools.cache
def over(formula: Callable) -> Callable:
    """`loop(arguments, outs, start, stop)`."""

    def loop(arguments: tuple, outs: tuple, start: int, stop: int) -> None:
        for voxel in range(np.uint64(start), np.uint64(stop)):  # unsigned, or each index is checked for wrapping
            write(outs, voxel, formula(*read(arguments, voxel, outs[0])))

    return kept_with(formula)(loop)


@functools.cache
def over_rows(formula: Callable) -> Callable:
    """`loop(table, arguments, out)`, for a formula with one result whose first argument differs from row to row."""

    def rows(table: np.ndarray, arguments: tuple, out: np.ndarray) -> None:
        for row in range(len(table)):
            values, results = table[row], out[row]
            for voxel in range(np.uint64(len(values))):
                results[voxel] = formula(read(values, voxel, out), *read(arguments, voxel, out))[0]

    return kept_with(formula)(rows)


@kept(fastmath={"contract"})
def mix(weights: np.ndarray, table: np.ndarray, out: np.ndarray, offset: int, start: int, stop: int) -> None:
    """`out[start:stop] = weights @ table[:, offset:][:, start:stop]`. Rows of weight 0 are not read."""
    rows = np.flatnonzero(weights)
    for first in range(start, stop, _BLOCK):
        total = out[first : min(first + _BLOCK, stop)]
        total[:] = 0
        for k in range(0, len(rows), 4):  # memory delivers four streams twice as fast as one
            a, b = _term(weights, table, rows, k, offset + first), _term(weights, table, rows, k + 1, offset + first)
            c, d = (
                _term(weights, table, rows, k + 2, offset + first),
                _term(weights, table, rows, k + 3, offset + first),
            )
            for voxel in range(len(total)):
                pair = a[0] * read(a[1], voxel, total) + b[0] * read(b[1], voxel, total)
                total[voxel] += pair + c[0] * read(c[1], voxel, total) + d[0] * read(d[1], voxel, total)


@inlined
def _term(weights: np.ndarray, table: np.ndarray, rows: np.ndarray, k: int, start: int) -> tuple:
    """The weight and values of the k-th of these rows. Past the last, the weight is 0."""
    row = rows[min(k, len(rows) - 1)]
    return weights[row] if k < len(rows) else ZERO, table[row, start:]


@kept(fastmath={"reassoc", "contract"})
def squares(table: np.ndarray, factor: float, totals: np.ndarray) -> None:
    for row in range(len(table)):
        values, total = table[row], 0.0
        for voxel in range(len(values)):
            value = values[voxel] * factor
            total += value * value if value == value else 0.0
        totals[row] = total


@kept(fastmath={"reassoc", "contract"})
def dots(table: np.ndarray, weights: np.ndarray, totals: np.ndarray) -> None:
    for first in range(0, len(weights), _BLOCK):
        part = weights[first : first + _BLOCK]
        for row in range(len(table)):
            values, total = table[row, first:], 0.0
            for voxel in range(len(part)):
                term = read(values, voxel, totals) * part[voxel]
                total += term if part[voxel] != 0 else 0.0
            totals[row] += total


def _called_by(formula: Callable) -> set[Callable]:
    """The formula, and those that it calls."""
    named = (formula.__globals__.get(name) for name in formula.__code__.co_names)
    called = [item for item in named if inspect.isfunction(item) and item.__module__ != maths.__name__]
    return {formula}.union(*map(_called_by, called))


def _compiled(function: Callable) -> Callable:
    """Give a function its compiled form. The decorated one gets the arguments' types, and returns the code for them."""
    return overload(function, jit_options=_OPTIONS, strict=False)


@_compiled(maths.exp)
def _(values: Any) -> Callable:
    def exp(values: Any) -> Any:
        """A power of two times a short series, good to 3e-7. The system's function takes one value at a time."""
        held = maths.at_most(maths.at_least(values, f32(-87)), f32(88))
        twos = np.rint(held * f32(1.442695))
        rest = held - twos * f32(0.693359375) + twos * f32(2.12194440e-4)
        square = rest * rest  # in Estrin's order, so that the processor can work on several terms at once
        high = f32(1 / 24) + rest * f32(1 / 120) + square * f32(1 / 720)
        series = ONE + rest + square * (f32(1 / 2) + rest * f32(1 / 6)) + square * square * high
        return series * i32(f32(twos + f32(2**23 + 127)).view(i32) << 23).view(f32)

    return exp if values == types.float32 else lambda values: np.exp(values)


@_compiled(maths.hypot)
def _(a: Any, b: Any) -> Callable:
    def hypot(a: Any, b: Any) -> Any:
        large, small = maths.at_least(abs(a), abs(b)), maths.at_most(abs(a), abs(b))
        ratio = maths.only(large > ZERO, small / large)
        return large * np.sqrt(ONE + ratio * ratio)

    return hypot


@_compiled(maths.perceive)
def _(inputs: Any, layers: Any) -> Callable:
    def perceive(inputs: Any, layers: Any) -> Any:
        total = ZERO
        for unit in layers:
            hidden = unit[-2]
            for i in range(len(inputs)):
                hidden += unit[i] * inputs[i]
            total += unit[-1] * maths.at_least(hidden, ZERO)
        return total

    return perceive


_compiled(maths.sqrt)(lambda values: lambda values: np.sqrt(values))
_compiled(maths.at_least)(lambda values, limit: lambda values, limit: limit if values < limit else values)
_compiled(maths.at_most)(lambda values, limit: lambda values, limit: limit if values > limit else values)
_compiled(maths.only)(lambda where, values: lambda where, values: values if where else ZERO)
_compiled(maths.rough_log)(lambda values: lambda values: f32(i32(f32(values).view(i32) - LOG_BIAS)) * f32(LOG_STEP))
