"""The compact network: feature grids that the design mixes, decoded block by block.

The grid is cut into tiles of 8 blocks, each of 64 voxels. The design mixes each tile's learned feature vectors,
and shared layers turn that into voxels: two transposed convolutions whose kernel is their stride, with pointwise layers
between. A shock's position is smooth in the parameters although a voxel's value is not, and the features learn the
former. Since tiles do not overlap, training can draw the few that still have large errors.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count, takewhile
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad, rms_norm, silu

from confevi_core.models.kernel import Kernel
from confevi_core.models.process import Place
from confevi_core.voxelwise.products import linear

DESIGN_LAYERS = ("code", "mix", "direct", "style")
"""The start of the names of the layers that see only the design."""
BLOCKS = 8  # in a tile
MAX_TILES = 2048  # a larger grid gets larger blocks
CODE, CODE_LAYERS = 128, 3


class Size(NamedTuple):
    mixes: int = 32
    block_mixes: int = 4
    tile_width: int = 112
    tile_layers: int = 2
    block_width: int = 80
    block_layers: int = 2


COMPACT = Size()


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
        slots = torch.empty(math.prod(self.shape) + 1, dtype=torch.int32)  # the last takes all that is past the edge
        slots[self.voxels.flatten()] = torch.arange(self.voxels.numel(), dtype=torch.int32)
        return slots[:-1]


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
    kernel: Kernel | None = None
    """What warps a design for it, if not the process's kernel."""

    @classmethod
    def new(cls, shape: tuple[int, ...], designs: Tensor, random: torch.Generator, size: Size = COMPACT) -> "Network":
        """An untrained network for these warped designs (runs, d)."""
        tiling, d = Tiling(shape), designs.shape[1]
        mixes, block_mixes, tile_width, tile_layers, block_width, block_layers = size
        sizes = {f"code{i}": (CODE, CODE if i else d) for i in range(CODE_LAYERS)}
        sizes |= {"mix": (mixes, CODE), "direct": (mixes, d), "style": (2 * tile_width + 1, CODE)}
        for i in range(tile_layers):
            sizes |= {f"widen{i}": (4 * tile_width, tile_width), f"narrow{i}": (tile_width, 2 * tile_width)}
        sizes |= {"split": (BLOCKS * block_width, tile_width), "voxels": (tiling.block_voxels, block_width)}
        sizes |= {f"block{i}": (block_width, block_width) for i in range(block_layers)}
        weights = {"middle": designs.mean(0).float(), "spread": designs.std(0).clamp_min(1e-3).float()}
        for name, (outputs, inputs) in sizes.items():
            gain = (0.1 if name in ("style", "voxels") else 1) / math.sqrt(3 * inputs)
            weights[name] = torch.randn(outputs, inputs, generator=random) * gain
            weights[f"{name}.bias"] = torch.randn(outputs, generator=random) * gain * (name != "voxels")
        weights["tile.grid"] = torch.randn(tiling.tiles, 1 + mixes, tile_width, generator=random) * 0.3 / mixes**0.5
        weights["block.grid"] = torch.randn(tiling.tiles, 1 + block_mixes, BLOCKS * block_width, generator=random)
        weights["block.grid"] *= 0.3 / math.sqrt(1 + block_mixes)
        return cls(shape, weights)

    def __call__(self, place: Place) -> Tensor:
        return self.fields(self.inputs(place))

    def inputs(self, place: Place) -> Tensor:
        return place.warped if self.kernel is None else self.kernel.warp(place.units)

    def fields(self, warped: Tensor) -> Tensor:
        """(n, voxels)."""
        return self.tiles(warped).index_select(1, self._slots)

    def tiles(self, warped: Tensor) -> Tensor:
        """(n, voxels of all tiles)."""
        shapes, sizes = self.shapes(warped)
        return shapes.transpose(0, 1).flatten(1) * sizes

    def shapes(
        self, warped: Tensor, chosen: Tensor | None = None, dtype: torch.dtype = torch.float32
    ) -> tuple[Tensor, Tensor]:
        """(tiles, n, voxels of a tile) and (n, 1), whose product is the chosen tiles' values.

        `dtype` is the precision of the costly layers.
        """
        w = self.weights

        def grid(name: str) -> Tensor:
            return (w[name] if chosen is None else w[name].index_select(0, chosen)).to(dtype)

        def layer(name: str, x: Tensor) -> Tensor:
            return linear(x, w[name].to(x.dtype), w[f"{name}.bias"].to(x.dtype))

        def layers(name: str) -> Iterator[int]:
            return takewhile(lambda i: f"{name}{i}" in w, count())

        code = design = ((warped.to(w["middle"]) - w["middle"]) / w["spread"]).clamp(-20, 20)
        for i in range(CODE_LAYERS):
            code = silu(layer(f"code{i}", code))
        mix = pad(layer("mix", code) + layer("direct", design), (1, 0), value=1.0)
        gain, shift, size = layer("style", code).split(w["tile.grid"].shape[2], 1)
        x = torch.addcmul(shift.to(dtype), mix.to(dtype) @ grid("tile.grid"), (1 + gain).to(dtype))
        for i in layers("widen"):
            gate, value = layer(f"widen{i}", rms_norm(x, x.shape[2:], eps=1e-3)).chunk(2, 2)
            x = x + layer(f"narrow{i}", silu(gate) * value)
        features = grid("block.grid")
        near = mix[:, : features.shape[1]].to(dtype).expand(len(x), -1, -1)
        x = layer("split", x).baddbmm_(near, features).unflatten(2, (BLOCKS, -1))
        for i in layers("block"):
            x = layer(f"block{i}", silu(x)).add_(x)
        return layer("voxels", x).flatten(2), size.clamp(-8, 5).exp()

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
        return lambda place: network.tiles(self.inputs(place)).index_select(1, picks)
