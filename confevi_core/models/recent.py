"""What a model keeps of the last design, so that a new level or a verdict costs no pass through it."""

import threading
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")


class Recent:
    def __init__(self, large: bool) -> None:
        """On a large grid threads take turns, and so share one result. Each turn uses all cores."""
        self._large, self._turn = large, threading.RLock() if large else nullcontext()
        self._last: dict[bytes, dict[str, Any]] = {}

    def get(self, name: str, unit: np.ndarray, compute: Callable[[], T]) -> T:
        with self._turn:
            if (key := unit.tobytes()) not in self._last:
                self._last.clear()  # first, so that two designs' large fields are never held at once
            kept = self._last.setdefault(key, {})
            if name not in kept:
                kept[name] = compute()
            return kept[name]

    def clear(self) -> None:
        with self._turn:
            self._last.clear()

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy for another process starts empty."""
        return Recent, (self._large,)
