"""Teaching the evidence head, from the errors on runs that the model had not seen."""

import math
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import huber_loss

from confevi_core.models.atlas import Atlas, LearnedAtlas
from confevi_core.models.process import Place
from confevi_core.models.run_errors import ErrorSize
from confevi_core.models.texture import texture
from confevi_core.models.voxel_errors import CLUES, VoxelErrors
from confevi_core.progress import Progress
from confevi_core.scratch import Table

HIDDEN = 8
SAMPLES, BATCH, STEPS = 400_000, 4096, 400
MAX_TEACHING_VOXELS = 1 << 27
MEAN_SIZE = 0.77  # of an error, in standard deviations, for tails a little heavier than a Gaussian's


@dataclass(frozen=True)
class Lessons:
    """The training runs, each with its prediction and what was expected of its error."""

    fields: Tensor | Table
    predictions: Tensor | Table
    rms: Tensor  # (runs,): of each error
    base: Tensor
    held: Place
    expected: list[ErrorSize]
    groups: np.ndarray

    def pattern(self, run: int) -> Tensor:
        return (self.fields[run] - self.predictions[run]).abs_().div_(float(self.rms[run]) + 1e-30)

    def clues(self, head: VoxelErrors, run: int) -> Tensor:
        """The clues of an unseen training run, as if its group had not been seen."""
        mates, place = np.flatnonzero(self.groups == self.groups[run]), Place(*(part[[run]] for part in self.held))
        maps = head.atlas.without(place, self.held.warped[mates], map(self.pattern, mates.tolist()))
        gamma = self.predictions[run]
        return head.clues(gamma, texture(self.base, gamma, head.shape), self.expected[run], maps)


def fit_voxel_errors(
    lessons: Lessons,
    unseen: np.ndarray,
    noise: tuple[Tensor, Tensor],
    atlas: Atlas | LearnedAtlas,
    varies: Tensor,
    shape: tuple[int, ...],
    progress: Progress,
) -> VoxelErrors:
    random = torch.Generator().manual_seed(0)
    weights = {"first": torch.randn(HIDDEN, CLUES, generator=random) / 4, "second": torch.zeros(HIDDEN)}
    weights |= {
        "bias": torch.randn(HIDDEN, 1, generator=random) / 2,
        "offset": torch.zeros(1),
        "slope": torch.zeros(()),
        "tails": torch.ones(()),
    }
    share, log_usual = noise[0].half(), (noise[1].log() / 2).half()
    head = VoxelErrors(shape, atlas, share, log_usual, weights)
    teachers = np.flatnonzero(unseen)[: max(MAX_TEACHING_VOXELS // len(varies), 16)]
    live, samples = varies.nonzero()[:, 0], []
    for done, run in enumerate(teachers):
        progress("Learning the uncertainty", done / len(teachers) / 2)
        voxels = live[torch.randint(len(live), (min(SAMPLES // len(teachers), len(live)),), generator=random)]
        errors, size = (lessons.fields[run] - lessons.predictions[run])[voxels], lessons.expected[run]
        columns = [errors / size.beyond, torch.full_like(errors, math.log(size.rms)), share[voxels], log_usual[voxels]]
        samples.append(torch.cat([torch.stack(columns), lessons.clues(head, run)[:, voxels]]))
    return _train(head, torch.cat(samples, 1).T.contiguous(), random, progress)


def _train(head: VoxelErrors, samples: Tensor, random: torch.Generator, progress: Progress) -> VoxelErrors:
    trained = [weight.requires_grad_() for weight in head.weights.values()]
    head.weights["middle"] = samples[:, 1].mean()
    optimiser = torch.optim.Adam(trained, fused=True)
    with torch.enable_grad():
        for step in range(STEPS):
            progress("Learning the uncertainty", 0.5 + step / STEPS / 2)
            batch = samples[torch.randint(len(samples), (BATCH,), generator=random)].T.contiguous()
            errors, log_rms, share, log_usual = batch[:4]
            logs = head.log_ratio(batch[4:]) + head.log_size(log_rms)
            evidence = head.split(torch.zeros(()), logs, share, log_usual, 1.0)
            # Large errors set the width of the intervals, and would count for little among the many tiny ones.
            importance = torch.softmax((logs.detach() - log_rms) / 2, 0)
            misses = (MEAN_SIZE * logs.exp() - errors.abs()) / log_rms.exp()
            optimiser.zero_grad()
            (
                (evidence.loss(errors) * importance).sum() + 3 * huber_loss(misses, torch.zeros_like(misses), delta=5)
            ).backward()
            torch.nn.utils.clip_grad_norm_(trained, 1.0)
            optimiser.param_groups[0]["lr"] = 0.02 * (1 - step / STEPS)
            optimiser.step()
    return replace(head, weights={name: weight.detach() for name, weight in head.weights.items()})
