"""How far a design lies from the training designs."""

import numpy as np
from scipy.spatial.distance import cdist

NEIGHBOURS = 5
MARGIN = 0.02  # of a parameter's span


class Envelope:
    """Distances are in the box that the training designs span. A repeated design counts once."""

    def __init__(self, units: np.ndarray, groups: np.ndarray) -> None:
        _, first = np.unique(units, axis=0, return_index=True)
        span = np.ptp(units, axis=0)
        self._span = np.where(span > 0, span, 1e-3)
        self._points, self._groups = units[first] / self._span, groups[first]
        # The extremes of n random designs fall about 1/n short of the range that they were drawn from.
        margin = max(MARGIN, 4 / len(first))
        self._low, self._high = self._points.min(axis=0) - margin, self._points.max(axis=0) + margin

    def outside(self, unit: np.ndarray) -> np.ndarray:
        """Which parameters of one design (d,) are clearly past every training run's."""
        point = unit / self._span
        return (point < self._low) | (point > self._high)

    def distances(self, units: np.ndarray, groups: np.ndarray | None = None) -> np.ndarray:
        """The mean distance of designs (n, d) to their nearest training designs outside their own `groups`."""
        apart = cdist(units / self._span, self._points)
        if groups is not None:
            apart[groups[:, None] == self._groups] = np.inf
        count = min(NEIGHBOURS, apart.shape[1])
        return np.partition(apart, count - 1, axis=1)[:, :count].mean(axis=1)

    def stand_ins(self, units: np.ndarray) -> np.ndarray:
        """Designs as new to the model as these training designs would be: each is moved by its spacing."""
        points = units / self._span
        spacing = np.sort(cdist(points, self._points), axis=1)[:, 1:2]
        steps = np.random.default_rng(0).normal(size=points.shape)
        moved = points + spacing * steps / np.linalg.norm(steps, axis=1, keepdims=True)
        return moved.clip(self._points.min(axis=0), self._points.max(axis=0)) * self._span
