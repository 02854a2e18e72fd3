"""Which order statistic a confidence level needs, and which levels a number of runs supports."""

import math
from fractions import Fraction
from functools import lru_cache
from numbers import Real

from confevi_core.errors import ConfeviError

STOPS = (0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 0.98, 0.99)


def check_level(confidence_level: float) -> float:
    if not (isinstance(confidence_level, Real) and 0 < confidence_level < 1):
        raise ConfeviError(f"The confidence level must be between 0 and 1, such as 0.9, but got {confidence_level!r}.")
    return float(confidence_level)


@lru_cache(256)
def rank(confidence_level: float, runs: int, tails: int) -> int:
    """⌈(n+1)(1−α/tails)⌉, counted from 1. It exceeds `runs` where they are too few."""
    return math.ceil((runs + 1) * (1 - _miss(confidence_level) / tails))


def highest_level(runs: int, tails: int) -> float:
    """Rounded down to a tenth of a per cent."""
    return max(1000 * (runs + 1 - tails) // (runs + 1), 0) / 1000


def stops(runs: int, tails: int) -> tuple[float, ...]:
    """The usual levels that the runs support, and then the highest one, unless it is no better than those."""
    usual = tuple(level for level in STOPS if rank(level, runs, tails) <= runs)
    highest = highest_level(runs, tails)
    return (*usual, highest) if highest > max(usual, default=0) else usual


def supported_rank(confidence_level: float, runs: int, tails: int) -> int:
    highest = highest_level(runs, tails)
    if check_level(confidence_level) > highest + 1e-12:
        needed = max(math.ceil(tails / _miss(confidence_level)) - 1, runs + 1)
        advice = "Add runs or choose at most" if highest < 0.999 else "Choose at most"
        raise ConfeviError(
            f"{percent(confidence_level)} needs {needed} calibration runs; this model has {runs}. "
            f"{advice} {percent(highest)}."
        )
    return rank(float(confidence_level), runs, tails)


def percent(share: float) -> str:
    return f"{100 * share:.6g}%"


def _miss(confidence_level: float) -> Fraction:
    # In floating point 20 × 0.95 is just above 19, and its ceiling would ask for a run too many.
    return 1 - Fraction(f"{confidence_level:.12g}")
