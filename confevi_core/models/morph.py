"""The morph: a prediction is a mix of nearby runs, each first bent so that its fronts lie where the design's will.

A plain mix of runs shows a moving front as several faint ones. The morph needs every run and takes a tenth of a second
for 64³ voxels, so it does not answer users: it teaches the network.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch.nn.functional import grid_sample, interpolate, linear, pad

from confevi_core.models.kernel import Kernel
from confevi_core.voxelwise.slabs import spans

KERNELS, TRAITS, HIDDEN = 8, 20, 32
"""Each region picks its own kernels, since it feels only some of the parameters. Traits are functions of the design."""
KNOTS, FINER = (5, 9), 0.6
"""Along an axis, in each of the grids whose sum is a trait's effect, and the weight of each over the one before."""
STRIDE = 1 / 64  # of an axis, for each unit of those grids
NEIGHBOURS, FEWER_NEIGHBOURS = 48, 20  # runs that a prediction is made from, and one that need not be the best
PIECE, SAMPLES = 4096, 1 << 18  # voxels that are predicted at once, and values read at once


@dataclass(frozen=True)
class Morph:
    volumes: Tensor  # (runs, z, y, x): standardised pictures, which are the fields with their mean
    designs: Tensor  # (runs, d), warped
    metric: Tensor  # (d, d): the process's map of the designs, which says what is near
    weights: dict[str, Tensor]

    @classmethod
    def new(cls, volumes: Tensor, designs: Tensor, kernel: Kernel, random: torch.Generator) -> "Morph":
        """One that bends nothing yet, and whose kernels are scattered about the process's."""
        d = designs.shape[1]
        metric = (kernel.stretch.exp()[:, None] * (torch.eye(d) + kernel.shear)).float()

        def normal(*shape: int) -> Tensor:
            return torch.randn(shape, generator=random)

        weights = {
            "kernel.turn": torch.eye(d) * (1 + 0.2 * normal(KERNELS, 1, d)) + 0.1 * normal(KERNELS, d, d),
            "kernel.growth": 0.3 * kernel.growth.float().repeat(KERNELS, 1),
            "kernel.noise": kernel.log_noise.float().clamp_min(-9).repeat(KERNELS),
            "kernel.smooth": torch.zeros(KERNELS),
            "trait.hidden": normal(HIDDEN, d) / math.sqrt(3 * d),
            "trait.bias": normal(HIDDEN) / math.sqrt(3 * d),
            "trait.bent": normal(TRAITS, HIDDEN) / math.sqrt(3 * HIDDEN),
            "trait.direct": normal(TRAITS, d) / math.sqrt(3 * d),
        }
        for level, knots in enumerate(KNOTS):
            sizes = [min(knots, size) for size in volumes.shape[1:]]
            weights[f"grid.{level}"] = torch.zeros(1, (1 + TRAITS) * (3 + KERNELS), *sizes)
        return cls(volumes, designs.float(), metric, weights)

    def near(self, designs: Tensor, known: Tensor, most: int, barred: Tensor | None = None) -> Tensor:
        """(n, most): for each design the nearest of the `known` runs, less those that are `barred` (n, known)."""
        distances = torch.cdist(designs @ self.metric, self.designs[known] @ self.metric)
        if barred is not None:
            distances, most = distances.masked_fill(barred, math.inf), min(most, int((~barred).sum(1).min()))
        return known[distances.topk(min(most, len(known)), largest=False).indices]

    def __call__(self, designs: Tensor, near: Tensor, voxels: Tensor) -> Tensor:
        """The pictures (n, voxels) at these designs, from the runs `near` (n, m) each."""
        from confevi_core.voxelwise.reading import Read

        shares, own, grid = self._shares(designs, near), self._traits(designs), self._grid()
        steps, own = (pad(x, (1, 0), value=1.0) for x in (self._traits(self.designs[near]) - own[:, None], own))
        pieces = []
        for part in spans(len(voxels), PIECE):
            moves, votes = self._effects(grid, voxels[part])
            mixes = []
            for rows in spans(len(near), SAMPLES // (near.shape[1] * (part.stop - part.start))):
                places = (steps[rows].flatten(0, 1) @ moves).unflatten(1, (3, -1))
                values = Read.apply(self.volumes, near[rows].flatten(), places)
                mixes.append(shares[rows] @ values.unflatten(0, near[rows].shape))
            pieces.append((torch.cat(mixes) * (own @ votes).unflatten(1, (KERNELS, -1)).softmax(1)).sum(1))
        return torch.cat(pieces, 1)

    def _traits(self, designs: Tensor) -> Tensor:
        w, x = self.weights, (designs - self.designs.mean(0)) @ self.metric / self._spread
        hidden = (2 * linear(x, w["trait.hidden"], w["trait.bias"])).tanh()
        return linear(2 * hidden, w["trait.bent"]) + linear(x, w["trait.direct"])

    def _shares(self, designs: Tensor, near: Tensor) -> Tensor:
        """(n, kernels, m): each kernel's weights of the runs, as a Gaussian process with an unknown mean gives them."""
        w, offsets = self.weights, pad(self.designs[near] - designs[:, None], (0, 0, 1, 0))[:, None]
        points = (offsets @ (self.metric @ w["kernel.turn"])).double()
        lengths = points.square().sum(3, True)
        squared = (lengths + lengths.mT - 2 * points @ points.mT).clamp_min(1e-12)
        distance, amplitude = squared.sqrt(), (offsets @ w["kernel.growth"][..., None]).double().exp()
        matern = (1 + distance + squared / 3 * w["kernel.smooth"].sigmoid()[:, None, None]) / distance.exp()
        covariance = matern * amplitude * amplitude.mT + 100
        noise = (w["kernel.noise"].double().exp()[:, None, None] + 1e-9) * torch.eye(near.shape[1])
        return torch.linalg.solve(covariance[..., 1:, 1:] + noise, covariance[..., 1:, 0]).float()

    def _grid(self) -> Tensor:
        total = self.weights["grid.0"]
        for level in range(1, len(KNOTS)):
            finer = self.weights[f"grid.{level}"]
            total = interpolate(total, finer.shape[2:], mode="trilinear", align_corners=True) + finer * FINER**level
        return total

    def _effects(self, grid: Tensor, voxels: Tensor) -> tuple[Tensor, Tensor]:
        """What 1 and each trait add: to the places to read (traits, 3 · voxels), and to the kernels' votes."""
        last = torch.tensor(self.volumes.shape[1:])[:, None] - 1.0
        home = torch.stack(torch.unravel_index(voxels, self.volumes.shape[1:])).float()
        share = home / last.clamp_min(1)
        effects = grid_sample(grid, (2 * share - 1).flip(0).T[None, None, None], align_corners=True)
        moves, votes = effects.view(1 + TRAITS, -1, len(voxels)).split([3, KERNELS], 1)
        reach = (share * (1 - share) * 128).clamp_max(1) * STRIDE * (last + 1)  # nothing moves through a wall
        return torch.cat([home[None], moves[1:] * reach]).flatten(1), votes.flatten(1)

    @cached_property
    def _spread(self) -> Tensor:
        return (self.designs @ self.metric).var(0).sum().sqrt() / 2 + 1e-12
