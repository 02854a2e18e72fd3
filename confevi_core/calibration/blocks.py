"""Each calibration run's errors, summed over coarse blocks. They calibrate a mean or an integral over any box.

A block that lies wholly in the box adds its error. Of a block that the box cuts, the part inside has an error between
the sum of the block's negative errors and that of its positive ones. The score takes the worse end, so it is never
below the true score: the promise holds for every box, and is tight for a box on the blocks' edges.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from confevi_core.calibration.quantities import Gauge, positions
from confevi_core.ensemble.grid import Grid

BLOCKS_PER_AXIS = (1000, 20, 10, 5, 4)  # by the number of axes. Tenths suit the round numbers that people type.
MIN_SCALE = 1e-150


class Cover(NamedTuple):
    """How a box lies on the blocks."""

    whole: np.ndarray  # (blocks,) bool
    cut: np.ndarray  # (blocks,) bool
    weights: Tensor  # (voxels,): the size of each cell in either kind of block, else 0


@dataclass(frozen=True)
class BlockErrors:
    """The tables are (runs, blocks), in multiples of `unit`, and rounded so that each value takes two bytes."""

    edges: dict[str, np.ndarray]  # between the blocks, along each axis
    unit: np.ndarray  # (blocks,), float64
    errors: np.ndarray  # Σ size · (truth − prediction)
    absolute: np.ndarray  # Σ size · |truth − prediction|, rounded up
    scales: np.ndarray  # Σ size · deviation, rounded down

    def cover(self, gauge: Gauge, valid: Tensor) -> Cover:
        labels, count = _labels(self.edges, gauge.grid), len(self.unit)
        inside = np.bincount(labels[gauge.cells.numpy()], minlength=count)
        whole = (inside > 0) & (inside == np.bincount(labels[valid.numpy()], minlength=count))
        weights = gauge.grid.cell_sizes().ravel() * ((inside > 0)[labels] & valid.numpy())
        return Cover(whole, (inside > 0) & ~whole, torch.from_numpy(weights))

    def scores(self, cover: Cover) -> np.ndarray:
        """For each run, no less than the box's |error| over the scale of the blocks that it touches."""
        whole, cut = self.unit * cover.whole, self.unit * cover.cut
        rounding = (np.abs(self.errors) * 2**-11 + 2**-25) @ (whole + cut)
        reach = np.abs(self.errors @ (whole + cut / 2)) + self.absolute @ cut / 2 + rounding
        return reach / np.maximum(self.scales @ (whole + cut), MIN_SCALE)


class BlockTally:
    def __init__(self, grid: Grid, valid: Tensor) -> None:
        self._edges = block_edges(grid)
        self._valid, self._count = valid.numpy(), int(np.prod([len(edges) + 1 for edges in self._edges.values()]))
        self._labels, self._sizes = _labels(self._edges, grid)[self._valid], grid.cell_sizes().ravel()[self._valid]
        self._sums: list[list[np.ndarray]] = []

    def add(self, error: Tensor, deviation: Tensor) -> None:
        signed, scale = (values.numpy()[self._valid] * self._sizes for values in (error, deviation))
        self._sums.append([np.bincount(self._labels, part, self._count) for part in (signed, np.abs(signed), scale)])

    def finish(self) -> BlockErrors:
        sums = np.stack(self._sums, 1)
        unit = np.abs(sums[0]).max(0) + 1e-4 * sums[1].max(0)
        errors, absolute, scales = sums / np.where(unit > 0, unit, 1)
        # Blocks with no error at all have no unit, and so add nothing to the scale: that only widens the interval.
        rounded = errors.astype(np.float16).astype(np.float32), _short(absolute, 1), _short(scales, -1)
        return BlockErrors(self._edges, unit, *rounded)


def block_edges(grid: Grid) -> dict[str, np.ndarray]:
    """Where one block ends and the next begins, along each axis."""
    axes = positions(grid)
    count = BLOCKS_PER_AXIS[len(axes) - 1]
    return {axis: _edges(np.unique(at), count, axis in grid.point_coords) for axis, at in axes.items()}


def _edges(centres: np.ndarray, count: int, scattered: bool) -> np.ndarray:
    """Blocks hold equally many cells along an axis, and equal spans of a mesh. No edge passes through a centre."""
    if len(centres) <= count:
        firsts = np.arange(1, len(centres))
    elif scattered:
        firsts = np.unique(np.searchsorted(centres, np.linspace(centres[0], centres[-1], count + 1)[1:-1]))
    else:
        firsts = np.ceil(np.arange(1, count) * len(centres) / count - 0.5).astype(int)
    return (centres[firsts - 1] + centres[firsts]) / 2


def _labels(edges: dict[str, np.ndarray], grid: Grid) -> np.ndarray:
    """The block of each voxel."""
    labels, axes = np.zeros(grid.shape, np.int64), positions(grid)
    for axis, between in edges.items():
        labels = labels * (len(between) + 1) + np.searchsorted(between, axes[axis])
    return labels.ravel()


def _short(values: np.ndarray, direction: int) -> np.ndarray:
    """Values from 0, moved up or down to a bfloat16."""
    return torch.from_numpy(np.minimum(values, 1e30) * (1 + direction / 250)).bfloat16().float().numpy()
