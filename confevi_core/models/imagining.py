"""Imagined runs: the morph's answers at designs that were never run, which a network learns beside the real ones."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from confevi_core.models.morph import NEIGHBOURS, Morph
from confevi_core.progress import Progress

PER_RUN, MAX_VALUES, BATCH_VALUES = 6, 1 << 30, 1 << 23
JITTER, LEANING = 0.2, 0.7  # of an axis, and the power of the process's amplitude by which designs are drawn


@dataclass(frozen=True)
class Imagination:
    morph: Morph
    base: Tensor
    varies: Tensor
    amplitude: Tensor  # (runs,)
    random: torch.Generator
    progress: Progress

    @property
    def most(self) -> int:
        """How many imagined runs are worth their memory."""
        return min(PER_RUN * len(self.amplitude), MAX_VALUES // len(self.base))

    def runs(self, known: np.ndarray, seconds: float) -> Iterator[tuple[Tensor, Tensor]]:
        """Batches of warped designs and their fields, made from the `known` runs, for as long as `seconds` last."""
        runs, start = torch.from_numpy(known), time.monotonic()
        designs, odds = self.morph.designs[runs], self.amplitude[runs] ** LEANING
        (low, high), batch = designs.aminmax(dim=0), min(max(BATCH_VALUES // len(self.base), 2), 32)
        jitter, low, high = JITTER * (high - low), low.clamp_max(-0.5), high.clamp_min(0.5)
        for made in range(0, self.most, batch):
            if (done := max(made / self.most, (time.monotonic() - start) / seconds)) >= 1:
                break
            self.progress("Imagining runs", done)
            near = designs[torch.multinomial(odds, batch, True, generator=self.random)]
            moved = near + jitter * torch.randn(near.shape, generator=self.random)
            mirrored = (2 * moved.clamp(low, high) - moved).clamp(low, high)
            yield mirrored, self.fields(mirrored, runs)

    def fields(self, designs: Tensor, known: Tensor) -> Tensor:
        near = self.morph.near(designs, known, NEIGHBOURS)
        return self.morph(designs, near, torch.arange(len(self.base))).sub_(self.base).mul_(self.varies)
