"""Refusing the counts and seeds that no analysis can use."""

from numbers import Integral

from confevi_core.errors import ConfeviError


def check_count(what: str, count: object, low: int, high: int) -> None:
    if not (isinstance(count, Integral) and low <= int(count) <= high):
        raise ConfeviError(f"{what} must be a whole number from {low:,} to {high:,}, but got {count!r}.")


def check_seed(seed: object) -> None:
    check_count("The seed", seed, 0, (1 << 63) - 1)
