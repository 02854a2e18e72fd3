"""Imagined runs: the morph's answers at designs that were never run, which a network learns beside the real ones."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from confevi_core.checkpoints import Checkpoint
from confevi_core.models.kernel import Kernel
from confevi_core.models.morph import NEIGHBOURS, Morph
from confevi_core.models.morphing import drawn, fit_morph
from confevi_core.models.process import Place
from confevi_core.progress import Progress

MIN_VOXELS, MIN_RUNS, MAX_VALUES = 1 << 10, 24, 1 << 29
IMAGINED_PER_RUN, MAX_IMAGINED_VALUES = 6, 1 << 30
BATCH_VALUES = 1 << 23
JUDGES, JUDGED_VOXELS = 24, 1 << 13
BETTER = 0.8  # the morph's error on runs that it was not fitted to, over the process's, from which it is believed
JITTER, LEANING = 0.2, 0.7  # of an axis, and the power of the process's amplitude by which designs are drawn


@dataclass
class Imagination:
    fields: Tensor
    base: Tensor
    varies: Tensor
    shape: tuple[int, ...]
    held: Place
    kernel: Kernel
    groups: np.ndarray
    random: torch.Generator
    progress: Progress
    checkpoint: Checkpoint
    name: str
    morph: Morph | None = None
    """None until it is fitted, and if it is not believed."""

    @property
    def most(self) -> int:
        """How many imagined runs are worth their memory."""
        return min(IMAGINED_PER_RUN * len(self.fields), MAX_IMAGINED_VALUES // self.fields.shape[1])

    def study(self, runs: np.ndarray, seconds: float) -> None:
        """Fit the morph to these runs. The points of a mesh have no neighbours by index, and so nothing to bend."""
        voxels, count = self.fields.shape[1], len(np.unique(self.groups[runs]))
        fits = voxels >= MIN_VOXELS and count >= MIN_RUNS and self.fields.numel() <= MAX_VALUES
        if not (fits and len(self.shape) > 1 and seconds > 0):
            return
        volumes = (self.fields + self.base).view(len(self.fields), *(1, *self.shape)[-3:])
        morph = Morph.new(volumes, self.kernel.warp(self.held.units), self.kernel, self.random)
        kept = self.checkpoint.remembered(self.name, partial(self._fitted, morph, torch.from_numpy(runs), seconds))
        self.morph = replace(morph, weights=kept) if kept.pop("ratio") < BETTER else None

    def runs(self, known: np.ndarray, seconds: float) -> Iterator[tuple[Tensor, Tensor]]:
        """Batches of warped designs and their fields, made from the `known` runs, for as long as `seconds` last."""
        if self.morph is None:
            return
        designs, runs, start = self.morph.designs, torch.from_numpy(known), time.monotonic()
        odds, (low, high) = self.held.amplitude[runs] ** LEANING, designs[runs].aminmax(dim=0)
        jitter, low, high = JITTER * (high - low), low.clamp_max(-0.5), high.clamp_min(0.5)
        batch = min(max(BATCH_VALUES // len(self.base), 2), 32)
        for made in range(0, self.most, batch):
            if (done := max(made / self.most, (time.monotonic() - start) / seconds)) >= 1:
                break
            self.progress("Imagining runs", done)
            near = designs[runs[torch.multinomial(odds, batch, True, generator=self.random)]]
            moved = near + jitter * torch.randn(near.shape, generator=self.random)
            mirrored = (2 * moved.clamp(low, high) - moved).clamp(low, high)
            yield mirrored, self.predict(mirrored, runs)

    def predict(self, designs: Tensor, known: Tensor, barred: Tensor | None = None) -> Tensor:
        assert self.morph is not None
        near = self.morph.near(designs, known, NEIGHBOURS, barred)
        return self.morph(designs, near, torch.arange(len(self.base))).sub_(self.base).mul_(self.varies)

    def _fitted(self, morph: Morph, known: Tensor, seconds: float) -> dict[str, Tensor]:
        """The morph's weights, and the `ratio` of its error to the process's on some runs that it never aimed at."""
        firsts = known[np.unique(self.groups[known.numpy()], return_index=True)[1]]
        judges = firsts[torch.randperm(len(firsts), generator=self.random)[: min(JUDGES, len(firsts) // 4)]]
        mates = torch.from_numpy(self.groups[judges.numpy(), None] == self.groups[known.numpy()])
        misses = (self.held.weights[judges].float() @ self.fields - self.fields[judges]) * self.varies
        usual = (misses / (misses.norm(dim=1, keepdim=True) + 1e-30)).norm(dim=0)
        voxel_odds = (usual / (usual.mean() + 1e-30) + 0.2) * self.varies
        run_odds = self.held.amplitude[known].sqrt().float() * ~mates.any(0)
        tick = partial(self.progress, "Learning how the field moves")
        morph = fit_morph(morph, known, run_odds, voxel_odds, self.groups, self.random, seconds, tick)

        voxels, designs = drawn(voxel_odds.double().cumsum(0), JUDGED_VOXELS, self.random), morph.designs[judges]
        own = morph(designs, morph.near(designs, known, NEIGHBOURS, mates), voxels)
        errors = torch.stack([own - morph.volumes.flatten(1)[judges[:, None], voxels], misses[:, voxels]])
        ours, plain = ((errors.square() / voxel_odds[voxels]).mean(2) + 1e-30).log().mean(1) / 2
        return morph.weights | {"ratio": (ours - plain).exp()}
