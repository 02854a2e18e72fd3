"""Steady advection, diffusion and decay on a uniform grid of any dimension, with u = 0 on the boundary."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

Coefficient = float | np.ndarray
"""A constant, or an array that broadcasts to the grid."""


@dataclass(frozen=True)
class Transport:
    """−D·Δu + v·∇u + k·u = f at the interior nodes, by central diffusion and first-order upwind advection.

    `source` is f and fixes the grid's shape; `wind` has one component for each of its axes, in their order.
    """

    source: np.ndarray
    wind: Sequence[Coefficient]
    diffusivity: float
    decay: float
    spacing: float

    def matrix(self) -> sparse.csr_array:
        """The operator L on fields flattened in C order."""
        shape = self.source.shape
        centre, neighbours = self._weights()
        diagonals = {0: np.broadcast_to(centre, shape).ravel()}
        for axis, weights in enumerate(neighbours):
            step = math.prod(shape[axis + 1 :])
            before, after = (np.full(shape, -weight) for weight in weights)
            before.swapaxes(0, axis)[0] = after.swapaxes(0, axis)[-1] = 0  # those neighbours are on the boundary
            diagonals[-step], diagonals[step] = before.ravel()[step:], after.ravel()[:-step]
        return sparse.diags_array(list(diagonals.values()), offsets=list(diagonals), format="csr")

    def residual(self, field: np.ndarray) -> float:
        """‖Lu − f‖ / ‖f‖ without building L: the trust gate asks for this with every query."""
        centre, neighbours = self._weights()
        defect = (centre * field - self.source).ravel()
        flat, flow = field.ravel(), np.empty(field.shape)
        for axis, (before, after) in enumerate(neighbours):
            # Shifting the flat array keeps every pass contiguous, which is twice as fast as slicing each axis.
            step = math.prod(field.shape[axis + 1 :])
            for weight, edge, nodes, others in (
                (before, 0, slice(step, None), slice(-step)),
                (after, -1, slice(-step), slice(step, None)),
            ):
                flow.ravel()[nodes] = flat[others]
                flow.swapaxes(0, axis)[edge] = 0
                flow *= weight
                defect -= flow.ravel()
        return float(np.linalg.norm(defect) / np.linalg.norm(self.source))

    def _weights(self) -> tuple[Coefficient, list[tuple[Coefficient, Coefficient]]]:
        """A node's own weight, and for each axis how much it takes from the node before it and the node after."""
        diffusion = self.diffusivity / self.spacing**2
        neighbours = [
            (diffusion + v * (v > 0) / self.spacing, diffusion - v * (v < 0) / self.spacing) for v in self.wind
        ]
        return self.decay + sum(before + after for before, after in neighbours), neighbours
