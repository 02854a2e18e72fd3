"""A field that is an outer product, such as the cells' sizes. Any piece of it can be had without the whole."""

from collections.abc import Sequence
from functools import reduce

import numpy as np


class Outer:
    def __init__(self, vectors: Sequence[np.ndarray], join: np.ufunc = np.multiply) -> None:
        """One vector for each axis of the grid."""
        self._join, self._last = join, vectors[-1]
        self._lines = reduce(join.outer, vectors[:-1], np.full(1, join.identity, vectors[-1].dtype)).ravel()

    def __getitem__(self, cells: slice) -> np.ndarray:
        """A fresh array for a range of the flattened grid."""
        start, stop, _ = cells.indices(len(self._lines) * len(self._last))
        (first, offset), last = divmod(start, len(self._last)), (stop - 1) // len(self._last)
        if first == last:
            return self._join(self._lines[first], self._last[offset : offset + stop - start])
        return self._join.outer(self._lines[first : last + 1], self._last).ravel()[offset : offset + stop - start]
