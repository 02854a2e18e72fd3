"""The compact network: feature grids that the design mixes, decoded block by block.

The grid is cut into tiles of 8 blocks, each of 64 voxels. The design mixes each tile's learned feature vectors,
and shared layers turn that into voxels: two transposed convolutions whose kernel is their stride, with pointwise layers
between. A shock's position is smooth in the parameters although a voxel's value is not, and the features learn the
former. Since tiles do not overlap, training can draw the few that still have large errors.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor
from torch.nn.functional import linear, pad, rms_norm, silu

from confevi_core.models.process import Place

BLOCKS = 8  # in a tile
MAX_TILES = 2048  # a larger grid gets larger blocks
CODE, MIXES, TILE_WIDTH, BLOCK_WIDTH = 128, 20, 112, 80
CODE_LAYERS, TILE_LAYERS, BLOCK_LAYERS = 3, 2, 2


class Tiling:
    """Where each voxel of a grid sits among the tiles."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.shape, self.block = shape, _doubled([1] * len(shape), shape, 6)
        while True:
            self.tile = _doubled(self.block, shape, 3)
            self.counts = [-(-size // edge) for size, edge in zip(shape, self.tile, strict=True)]
            if math.prod(self.counts) <= MAX_TILES:
                break
            self.block = _doubled(self.block, shape, 1)
        self.tiles, self.block_voxels = math.prod(self.counts), math.prod(self.block)

    @cached_property
    def voxels(self) -> Tensor:
        """(tiles, voxels of a tile): the index of each in the flattened grid, or -1 past its edge."""
        padded = torch.full([n * edge for n, edge in zip(self.counts, self.tile, strict=True)], -1, dtype=torch.int32)
        padded[tuple(map(slice, self.shape))] = torch.arange(math.prod(self.shape)).view(self.shape)
        sides = [(n, t // b, b) for n, t, b in zip(self.counts, self.tile, self.block, strict=True)]
        order = [3 * axis + level for level in range(3) for axis in range(len(sides))]
        return padded.view([side for axis in sides for side in axis]).permute(order).reshape(self.tiles, -1)

    @cached_property
    def slots(self) -> Tensor:
        """(voxels,): the inverse of `voxels`."""
        return self.voxels.flatten().argsort()[-math.prod(self.shape) :].int()


def _doubled(edges: list[int], shape: tuple[int, ...], times: int) -> list[int]:
    """A box made larger, each time along its shortest edge that does not yet span the grid."""
    edges = list(edges)
    for _ in range(times):
        edges[min(range(len(edges)), key=lambda axis: (edges[axis] >= shape[axis], edges[axis], -axis))] *= 2
    return edges


@dataclass(frozen=True)
class Network:
    shape: tuple[int, ...]
    weights: dict[str, Tensor]

    @classmethod
    def new(cls, shape: tuple[int, ...], designs: Tensor, random: torch.Generator) -> "Network":
        """An untrained network for these warped designs (runs, d)."""
        tiling, d = Tiling(shape), designs.shape[1]
        sizes = {f"code{i}": (CODE, CODE if i else d) for i in range(CODE_LAYERS)}
        sizes |= {"mix": (MIXES, CODE), "direct": (MIXES, d), "style": (2 * TILE_WIDTH + 1, CODE)}
        for i in range(TILE_LAYERS):
            sizes |= {f"widen{i}": (4 * TILE_WIDTH, TILE_WIDTH), f"narrow{i}": (TILE_WIDTH, 2 * TILE_WIDTH)}
        sizes |= {"split": (BLOCKS * BLOCK_WIDTH, TILE_WIDTH), "voxels": (tiling.block_voxels, BLOCK_WIDTH)}
        sizes |= {f"block{i}": (BLOCK_WIDTH, BLOCK_WIDTH) for i in range(BLOCK_LAYERS)}
        weights = {"middle": designs.mean(0).float(), "spread": designs.std(0).clamp_min(1e-3).float()}
        for name, (outputs, inputs) in sizes.items():
            gain = (0.1 if name in ("style", "voxels") else 1) / math.sqrt(3 * inputs)
            weights[name] = torch.randn(outputs, inputs, generator=random) * gain
            weights[f"{name}.bias"] = torch.randn(outputs, generator=random) * gain * (name != "voxels")
        weights["tile.grid"] = torch.randn(tiling.tiles, 1 + MIXES, TILE_WIDTH, generator=random) * 0.3 / MIXES**0.5
        weights["block.grid"] = torch.randn(tiling.tiles, 1, BLOCKS * BLOCK_WIDTH, generator=random) * 0.3
        return cls(shape, weights)

    def __call__(self, place: Place) -> Tensor:
        return self.fields(place.warped)

    def fields(self, warped: Tensor) -> Tensor:
        """(n, voxels)."""
        return self.tiles(warped, slice(None)).transpose(0, 1).flatten(1).index_select(1, self._slots)

    def tiles(self, warped: Tensor, chosen: Tensor | slice, dtype: torch.dtype = torch.float32) -> Tensor:
        """(tiles, n, voxels of a tile), for the chosen tiles. `dtype` is the precision of the costly layers."""
        w = self.weights

        def layer(name: str, x: Tensor) -> Tensor:
            return linear(x, w[name].to(x.dtype), w[f"{name}.bias"].to(x.dtype))

        code = design = ((warped.to(w["middle"]) - w["middle"]) / w["spread"]).clamp(-20, 20)
        for i in range(CODE_LAYERS):
            code = silu(layer(f"code{i}", code))
        mix = pad(layer("mix", code) + layer("direct", design), (1, 0), value=1.0)
        gain, shift, size = layer("style", code).split(w["tile.grid"].shape[2], 1)
        x = mix.to(dtype) @ w["tile.grid"][chosen].to(dtype) * (1 + gain).to(dtype) + shift.to(dtype)
        for i in range(TILE_LAYERS):
            gate, value = layer(f"widen{i}", rms_norm(x, x.shape[2:], eps=1e-3)).chunk(2, 2)
            x = x + layer(f"narrow{i}", silu(gate) * value)
        x = (layer("split", x) + w["block.grid"][chosen].to(dtype)).unflatten(2, (BLOCKS, -1))
        for i in range(BLOCK_LAYERS):
            x = x + layer(f"block{i}", silu(x))
        return layer("voxels", x).flatten(2) * size.clamp(-8, 5).exp()

    @property
    def device(self) -> torch.device:
        return self.weights["middle"].device

    def describe(self) -> str:
        return f"cnn: {sum(weight.numel() for weight in self.weights.values()) / 1e6:.2g} million weights"

    @cached_property
    def tiling(self) -> Tiling:
        return Tiling(self.shape)

    @cached_property
    def _slots(self) -> Tensor:
        return self.tiling.slots.to(self.device)

    def at(self, cells: Tensor) -> Callable[[Place], Tensor]:
        """A predictor of only these voxels. Its last layer, the costliest on a large grid, gives no others."""
        slots, size = self._slots[cells], self.tiling.block_voxels
        rows, within = (slots % size).unique(return_inverse=True)
        last = {name: self.weights[name][rows] for name in ("voxels", "voxels.bias")}
        network, picks = replace(self, weights=self.weights | last), slots // size * len(rows) + within
        return lambda place: network.tiles(place.warped, slice(None)).transpose(0, 1).flatten(1).index_select(1, picks)
