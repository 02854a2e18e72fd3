"""The runs as the compact network sees them, tile by tile, and its errors on them."""

from typing import Any

import torch
from torch import Tensor

from confevi_core.devices import free_bytes
from confevi_core.models.network import Tiling


class Targets:
    """Where the device has room, it holds a copy in the order of the tiles, which is many times quicker to read."""

    def __init__(self, fields: Tensor, varies: Tensor, tiling: Tiling, device: torch.device) -> None:
        self._fields, self._voxels, self._device = fields, tiling.voxels.clamp_min(0), device
        counted = (tiling.voxels >= 0) & varies[self._voxels]
        self.shares = counted.float().mean(1).to(device)
        """(tiles,): of each tile's voxels that count."""
        self._counted = None if counted.all() else counted[:, None].to(device, torch.float32)
        self.resident = 4 * len(fields) * counted.numel() < free_bytes(device) / 3
        if self.resident:
            self._copy = torch.empty(len(fields), *counted.shape, device=device)
            order = self._voxels.flatten().to(device)
            for copy, run in zip(self._copy, fields, strict=True):
                torch.index_select(run.to(device), 0, order, out=copy.view(-1))

    def errors(self, shapes: Tensor, sizes: Tensor, tiles: Tensor, truth: Tensor) -> Tensor:
        """(tiles, runs): the mean squared error of `shapes` (tiles, runs, voxels) times `sizes` (runs, 1).

        It overwrites `truth`.
        """
        counted = None if self._counted is None else self._counted.index_select(0, tiles)
        return _SquaredErrors.apply(shapes, sizes, truth, counted) / shapes.shape[2]

    def read(self, tiles: Tensor, runs: Tensor) -> Tensor:
        """(tiles, runs, voxels)."""
        if self.resident:
            return _gathered(self._copy, tiles, runs)
        places = runs.cpu()[:, None] * self._fields.shape[1] + self._voxels[tiles.cpu(), None]
        return self._fields.view(-1).index_select(0, places.flatten()).view(places.shape).to(self._device)


class Imagined:
    """Up to `most` imagined runs, in the order of the tiles and two bytes a value. New ones replace the oldest."""

    def __init__(self, most: int, parameters: int, tiling: Tiling, device: torch.device) -> None:
        self._order = tiling.voxels.flatten()
        most = min(most, free_bytes(device) // (4 * len(self._order)))
        self._designs = torch.empty(most, parameters, device=device)
        self._fields = torch.empty(most, *tiling.voxels.shape, dtype=torch.float16, device=device)
        self._added, self._next = 0, torch.zeros((), dtype=torch.long, device=device)

    def __len__(self) -> int:
        return min(self._added, len(self._designs))

    def add(self, designs: Tensor, fields: Tensor) -> None:
        order = self._order.clamp_min(0)
        for design, field in zip(designs[: len(self._designs)], fields, strict=False):
            row, self._added = self._added % len(self._designs), self._added + 1
            self._designs[row] = design
            self._fields[row].view(-1).copy_(field.index_select(0, order))

    def take(self, count: int, tiles: Tensor) -> tuple[Tensor, Tensor]:
        """The next designs in turn, and their values (tiles, count, voxels). They were made in random order."""
        rows = (self._next.add_(count) + torch.arange(count, device=tiles.device)) % len(self)
        return self._designs[rows], _gathered(self._fields, tiles, rows)


def _gathered(table: Tensor, tiles: Tensor, runs: Tensor) -> Tensor:
    rows = runs * table.shape[1] + tiles[:, None]
    return table.flatten(0, 1).index_select(0, rows.flatten()).unflatten(0, rows.shape)


class _SquaredErrors(torch.autograd.Function):
    """Works in the memory of `truth`. Left to autograd, these few operations would take as long as the network."""

    @staticmethod
    def forward(context: Any, shapes: Tensor, sizes: Tensor, truth: Tensor, counted: Tensor | None) -> Tensor:
        precise = shapes.float()
        misses = truth.addcmul_(precise, sizes, value=-1)
        misses = misses if counted is None else misses.mul_(counted)
        context.kept = misses, sizes, (misses[:, :, None] @ precise[..., None])[..., 0], shapes.dtype
        return torch.linalg.vector_norm(misses, dim=2).square()

    @staticmethod
    def backward(context: Any, *slopes: Tensor) -> tuple[Tensor, Tensor, None, None]:
        misses, sizes, overlaps, dtype = context.kept
        factor = -2 * slopes[0][..., None]
        return misses.mul_(factor * sizes).to(dtype), (factor * overlaps).sum(0), None, None
