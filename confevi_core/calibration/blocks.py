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

from confevi_core.calibration.quantities import Gauge, Quantity, dim_of, positions
from confevi_core.ensemble.grid import Grid
from confevi_core.voxelwise.outer import Outer
from confevi_core.voxelwise.slabs import slabs

BLOCKS_PER_AXIS = (1000, 20, 10, 5, 4)  # by the number of axes. Tenths suit the round numbers that people type.
MIN_SCALE = 1e-150
MAX_STRETCHES, MAX_LINE = 32, 1 << 14


class Cover(NamedTuple):
    """How a box lies on the blocks."""

    whole: np.ndarray  # (blocks,) bool
    cut: np.ndarray  # (blocks,) bool
    integral: Gauge  # over both kinds of block


@dataclass(frozen=True)
class BlockErrors:
    """The tables are (runs, blocks), in multiples of `unit`, and rounded so that each value takes two bytes."""

    edges: dict[str, np.ndarray]  # between the blocks, along each axis
    unit: np.ndarray  # (blocks,), float64
    errors: np.ndarray  # Σ size · (truth − prediction)
    absolute: np.ndarray  # Σ size · |truth − prediction|, rounded up
    scales: np.ndarray  # Σ size · deviation, rounded down

    def cover(self, gauge: Gauge, valid: Tensor) -> Cover:
        labels, mask, parts = _labels(self.edges, gauge.grid), valid.numpy(), slabs(valid.shape)
        within, beyond = np.zeros((2, len(self.unit)), bool)
        for cells in parts:
            here, inside = labels[cells], gauge.inside(cells)
            within[here[inside]] = beyond[here[mask[cells] & ~inside]] = True
        touched = torch.from_numpy(np.concatenate([within[labels[cells]] & mask[cells] for cells in parts]))
        return Cover(within & ~beyond, within & beyond, Gauge(Quantity("integral"), gauge.grid, touched))

    def scores(self, cover: Cover) -> np.ndarray:
        """For each run, no less than the box's |error| over the scale of the blocks that it touches."""
        whole, cut = self.unit * cover.whole, self.unit * cover.cut
        rounding = (np.abs(self.errors) * 2**-11 + 2**-25) @ (whole + cut)
        reach = np.abs(self.errors @ (whole + cut / 2)) + self.absolute @ cut / 2 + rounding
        return reach / np.maximum(self.scales @ (whole + cut), MIN_SCALE)


class BlockTally:
    """Sums over the blocks, weighted by cell size, of a chunk of voxels at a time."""

    def __init__(self, grid: Grid, valid: Tensor, unit: float, like: Tensor) -> None:
        """Values are about `unit` in size, and have the precision and device of `like`."""
        edges, sizes = block_edges(grid), grid.cell_sizes().ravel()
        self._count = int(np.prod([len(between) + 1 for between in edges.values()]))
        self._unit = unit * sizes.max()
        self._weights = torch.from_numpy(sizes / self._unit * valid.numpy()).to(like)
        # A line of the grid crosses a few blocks, and one matrix product sums each stretch of every line.
        lines = _labels(edges, grid)[:].reshape(-1, grid.shape[-1])
        begins = np.concatenate([[True], (lines[:, 1:] != lines[:, :-1]).any(0)])
        if begins.sum() > MAX_STRETCHES or len(begins) > MAX_LINE:
            lines, begins = lines.reshape(-1, 1), begins[:1]
        self.line = len(begins)
        self._stretches = torch.from_numpy(np.eye(begins.sum())[:, begins.cumsum() - 1]).to(like)
        self._labels = torch.from_numpy(lines[:, begins].T.copy()).to(like.device)

    def sums(self, error: Tensor, deviation: Tensor, columns: slice) -> Tensor:
        """(3, blocks), float64, of the error, its size and the deviation, in `columns` that hold whole lines."""
        signed, scale = error * self._weights[columns], deviation * self._weights[columns]
        labels = self._labels[:, columns.start // self.line : columns.stop // self.line].flatten()
        parts = (self._stretches @ values.view(-1, self.line).T for values in (signed, signed.abs(), scale))
        return torch.stack([labels.bincount(part.flatten().double(), self._count) for part in parts]) * self._unit


def block_errors(grid: Grid, sums: np.ndarray) -> BlockErrors:
    """From the sums (3, runs, blocks)."""
    unit = np.abs(sums[0]).max(0) + 1e-4 * sums[1].max(0)
    errors, absolute, scales = sums / np.where(unit > 0, unit, 1)
    # Blocks with no error at all have no unit, and so add nothing to the scale: that only widens the interval.
    rounded = errors.astype(np.float16).astype(np.float32), _short(absolute, 1), _short(scales, -1)
    return BlockErrors(block_edges(grid), unit, *rounded)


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


def _labels(edges: dict[str, np.ndarray], grid: Grid) -> Outer:
    """The block of each voxel."""
    along, axes, step = [np.zeros(size, np.int64) for size in grid.shape], positions(grid), 1
    for axis, between in reversed(edges.items()):
        along[dim_of(grid, axis)] += step * np.searchsorted(between, axes[axis].ravel())
        step *= len(between) + 1
    return Outer(along, np.add)


def _short(values: np.ndarray, direction: int) -> np.ndarray:
    """Values from 0, moved up or down to a bfloat16."""
    return torch.from_numpy(np.minimum(values, 1e30) * (1 + direction / 250)).bfloat16().float().numpy()
