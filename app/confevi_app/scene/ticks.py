"""Round numbers for axes and colour bars."""

import functools
import math
from collections.abc import Callable

import numpy as np

_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def round_step(least: float) -> float:
    """The smallest of 1, 2 or 5 times a power of ten that is at least this."""
    power = 10.0 ** math.floor(math.log10(least))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least * (1 - 1e-6))


@functools.lru_cache(256)
def ticks(low: float, high: float, count: int, *, log: bool = False, degrees: bool = False) -> list[tuple[float, str]]:
    """At most `count` round values between the limits, but at least two, each with its text."""
    if log and high > 10 * low:
        values = _logarithmic(low, high, count)
        return [(value, number(value, value, max(high, 1 / low) >= 1e4)) for value in values]
    step = round_step((high - low) / max(2 * count, 6))
    steps = [15.0, 30.0, 60.0, 90.0, 180.0] if degrees and 10 < step <= 100 else [step]
    while len(steps) < 5:
        steps.append(round_step(1.5 * steps[-1]))
    for candidate in steps:
        multiples = range(math.ceil(low / candidate - 1e-3), math.floor(high / candidate + 1e-3) + 1)
        if len(multiples) > 1 or candidate == steps[0]:
            step, values = candidate, [candidate * i for i in multiples]
        if len(multiples) <= count:
            break
    largest = max(abs(low), abs(high))
    return [(value, number(value, step, largest >= 1e5 or largest < 1e-3)) for value in values]


def spread_ticks(
    low: float, high: float, count: int, share: Callable[[np.ndarray], np.ndarray]
) -> list[tuple[float, str]]:
    """Round values that `share` puts about evenly along an uneven axis. Empty if there are not two."""
    powers = 10.0 ** (math.floor(math.log10(max(abs(low), abs(high)))) - np.arange(4))
    room = abs(np.diff(share(np.array([low, high]))).item()) / count
    kept: list[float] = []
    for value in [0.0, *np.outer((1, 5, 2, 3), powers).ravel().tolist()]:  # the roundest choose first
        apart = np.abs(share(np.array(kept)) - share(np.array(value))) >= room
        if low <= value <= high and apart.all() and len(kept) < count:
            kept.append(value)
    return [(value, number(value, value or 1, high >= 1e5)) for value in sorted(kept)] if len(kept) > 1 else []


def number(value: float, step: float, scientific: bool) -> str:
    """`value`, with the digits that tell it from a neighbour `step` away."""
    last = math.floor(math.log10(step) + 1e-9)
    if value == 0:
        return "0"
    if not scientific:
        return f"{value:.{max(-last, 0)}f}".replace("-", "−")
    power = math.floor(math.log10(abs(value)) + 1e-9)
    digits = f"{value / 10.0**power:.{max(power - last, 0)}f}".replace("-", "−")
    return f"{digits}×10".removeprefix("1×") + str(power).translate(_SUPERSCRIPTS)


def _logarithmic(low: float, high: float, count: int) -> list[float]:
    powers = np.arange(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    for factors in ((1, 2, 5), (1, 3), (1,)):
        values = np.outer(10.0**powers, factors).ravel()
        values = values[(values >= low * 0.999) & (values <= high * 1.001)]
        if len(values) <= max(count, 3):
            break
    return values[:: math.ceil(len(values) / max(count, 3))].tolist()
