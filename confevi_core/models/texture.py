"""Local measures of a flattened field. On a mesh, neighbours are the points before and after."""

import functools
import math
from typing import NamedTuple

import torch
from torch import Tensor

from confevi_core.voxelwise.maths import ZERO, Values, only
from confevi_core.voxelwise.running import apply
from confevi_core.voxelwise.slabs import empty


class Texture(NamedTuple):
    steepness: Tensor  # the summed size of the steps to a voxel's neighbours
    curvature: Tensor  # the size of their sum, which is the Laplacian
    around: Tensor  # the `neighbourhood_sum` of that

    def at(self, cells: slice) -> "Texture":
        return Texture(*(part[cells] for part in self))


def texture(base: Tensor, gamma: Tensor, shape: tuple[int, ...], cells: slice = slice(None)) -> Texture:
    """Of the picture `base + gamma`, in a slab of whole layers."""
    (start, stop, _), layer = cells.indices(len(gamma)), math.prod(shape[1:])
    first, last = max(start - 2 * layer, 0), min(stop + 2 * layer, len(gamma))  # two layers more reach into `around`
    shape = ((last - first) // layer, *shape[1:])
    picture, steepness, curvature = (_Padded(shape, gamma) for _ in range(3))
    apply(_sum, base[first:last], gamma[first:last], out=[picture.inner])
    sides = [side for axis in range(len(shape)) for side in picture.sides(axis)]
    apply(_roughness, picture.inner, *zip(*sides, strict=True), out=[steepness.inner, curvature.inner])
    asked = slice(start - first, stop - first)
    return Texture(steepness.inner[asked], curvature.inner[asked], curvature.boxed(asked))


def star(cells: Tensor, shape: tuple[int, ...]) -> Tensor:
    """(1 + 2·axes, cells): the index of each cell and of its neighbours. At an edge it stands in for them itself."""
    rows = [cells]
    for axis, size in enumerate(shape):
        step = math.prod(shape[axis + 1 :])
        along = cells // step % size
        rows += [cells - step * (along > 0), cells + step * (along < size - 1)]
    return torch.stack(rows)


def sampled_texture(base: Tensor, gamma: Tensor, shape: tuple[int, ...]) -> Texture:
    """From values on the `star` of a coarser grid of this shape. Only `around` differs: it reaches farther."""
    picture, steepness, curvature = empty(*gamma.shape, like=gamma), _Padded(shape, gamma), _Padded(shape, gamma)
    apply(_sum, base.flatten(), gamma.flatten(), out=[picture.view(-1)])
    apply(_roughness, picture[0], picture[1:], _all(picture), out=[steepness.inner, curvature.inner])
    return Texture(steepness.inner, curvature.inner, curvature.boxed())


def neighbourhood_sum(field: Tensor, shape: tuple[int, ...]) -> Tensor:
    """The sum over each voxel's box of three cells a side."""
    padded = _Padded(shape, field)
    padded.inner.copy_(field)
    return padded.boxed()


class _Padded:
    """An unfilled field with room at both ends, so that the neighbours along any axis are a shifted view of it."""

    def __init__(self, shape: tuple[int, ...], like: Tensor) -> None:
        self._shape, self._margin, self._count = shape, math.prod(shape[1:]), math.prod(shape)
        self._values = empty(self._count + 2 * self._margin, like=like)
        self.inner = self._shifted(0)

    def sides(self, axis: int, cells: slice = slice(None)) -> list[tuple[Tensor, Tensor]]:
        """Before each voxel and after it: the neighbour's value, and whether there is one."""
        step, (before, after) = math.prod(self._shape[axis + 1 :]), _present(self._shape, axis, self.inner.device)
        return [(self._shifted(-step)[cells], before[cells]), (self._shifted(step)[cells], after[cells])]

    def boxed(self, cells: slice = slice(None)) -> Tensor:
        """The `neighbourhood_sum` in these whole layers. Only the first axis reads beyond them."""
        source = self
        for axis in range(len(self._shape)):
            here, sides = source.inner[cells], source.sides(axis, cells)
            target = _Padded((len(here) // self._margin, *self._shape[1:]), here)
            apply(_with_neighbours, here, *zip(*sides, strict=True), out=[target.inner])
            source, cells = target, slice(None)
        return source.inner

    def _shifted(self, by: int) -> Tensor:
        return self._values[self._margin + by : self._margin + by + self._count]


@functools.lru_cache(24)
def _present(shape: tuple[int, ...], axis: int, device: torch.device) -> tuple[Tensor, Tensor]:
    step, count = math.prod(shape[axis + 1 :]), math.prod(shape)
    before = torch.ones(count + step, dtype=torch.bool, device=device)
    before[:count].view(shape).select(axis, 0).fill_(False)
    before[count:] = False
    return before[:count], before[step:]


def _all(picture: Tensor) -> tuple[Tensor, ...]:
    return (torch.ones_like(picture[0], dtype=torch.bool),) * (len(picture) - 1)


def _sum(a: Values, b: Values) -> tuple:
    return (a + b,)


def _roughness(here: Values, neighbours: Values, present: Values) -> tuple:
    steepness: Values = ZERO
    curvature: Values = ZERO
    for side in range(len(neighbours)):
        step = only(present[side], neighbours[side] - here)
        steepness, curvature = abs(step) + steepness, step + curvature
    return steepness, abs(curvature)


def _with_neighbours(here: Values, neighbours: Values, present: Values) -> tuple:
    return (here + only(present[0], neighbours[0]) + only(present[1], neighbours[1]),)
