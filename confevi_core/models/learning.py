"""From training runs to a model: the process, a predictor, and then what its held-out errors teach."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from confevi_core.ensemble.ensemble import Ensemble
from confevi_core.evidence import Evidence
from confevi_core.models.basis import fit_latent
from confevi_core.models.choosing import Candidate, Contest
from confevi_core.models.lessons import Lessons, fit_voxel_errors
from confevi_core.models.model import Model, sizes
from confevi_core.models.noise import measure_noise
from confevi_core.models.paper import Paper, PaperNetwork
from confevi_core.models.process import decompose, fit_process
from confevi_core.models.run_errors import fit_run_errors
from confevi_core.models.standardising import standardise
from confevi_core.progress import Progress
from confevi_core.scaling import Scaling

MIN_NETWORK_RUNS = 64  # with fewer, too few can be spared to tell which model is better
EXACT = 5e-3  # a standardised rms error of the latent model that no network reaches


@dataclass(frozen=True)
class Learned:
    """A model, and what it would have said of each training run without it."""

    model: Model
    candidate: Candidate
    lessons: Lessons
    errors: np.ndarray  # relative L2; NaN for the runs that were never held out
    skill: float

    def held_out(self, run: int) -> tuple[Tensor, Evidence, float]:
        """The truth of an unseen run, its evidence, and the relative error that was expected."""
        head, size, gamma = self.model.voxel_errors, self.lessons.expected[run], self.lessons.predictions[run]
        if head is not None:
            evidence = head.judge(gamma, self.lessons.clues(head, run), size)
        else:
            judge = self.candidate.judges[run]
            assert isinstance(judge, PaperNetwork)
            own = judge.evidence(self.lessons.held.warped[run : run + 1])
            evidence = Evidence(gamma, own.aleatoric[0].cpu(), own.epistemic[0].cpu(), own.alpha[0].cpu())
        return self.lessons.fields[run], self.model.settled(evidence), size.relative * size.beyond


def learn(
    runs: Ensemble,
    kind: str | Paper,
    *,
    cross_validate: bool,
    deadline: float,
    seed: int,
    device: torch.device,
    progress: Progress,
) -> Learned:
    """`cross_validate` asks for a held-out prediction of every run, which only the latent model gives for free."""
    start, shape = time.monotonic(), runs.grid.shape
    scaling, fields = standardise(runs, progress)
    modes = decompose(fields, progress)
    process, held = fit_process(torch.from_numpy(runs.space.to_unit(runs.designs)), modes, runs.groups, progress)
    candidate = Candidate(*fit_latent(fields, modes, held, progress), np.ones(len(runs), bool), {})
    latent_errors = torch.stack(
        [(a - b).square().mean().sqrt() for a, b in zip(fields, candidate.predictions, strict=True)]
    )
    noise = measure_noise(fields, candidate.predictions, latent_errors, process, held, shape, progress)

    # What follows the training takes about as long as what came before it. A network that was asked for
    # still gets a third of the budget.
    now = time.monotonic()
    deadline = (
        deadline - (now - start) if kind == "auto" else max(deadline - (now - start), now + (deadline - start) / 3)
    )
    contest = Contest(fields, held.warped, scaling.varies, shape, runs.groups, seed, device, deadline, progress)
    if kind == "auto":
        spare = not cross_validate and len(np.unique(runs.groups)) >= MIN_NETWORK_RUNS and now < deadline
        candidate = contest.better(candidate) if spare and latent_errors.median() > EXACT else candidate
    elif kind != "latent":
        train = contest.cross_validated if cross_validate else contest.network
        candidate = train(kind if isinstance(kind, Paper) else None, candidate.predictions)

    measured = torch.tensor(list(_measure(scaling, fields, candidate.predictions)), dtype=torch.float64)
    run_errors, expected = fit_run_errors(held, measured[:, :2], measured[:, 2:4], candidate.unseen, runs.groups)
    lessons = Lessons(fields, candidate.predictions, scaling.base, held, expected, runs.groups)
    head = None
    if not isinstance(kind, Paper):
        stretch = process.kernel.stretch
        head = fit_voxel_errors(lessons, candidate.unseen, noise, stretch, scaling.varies, shape, progress)
    unseen = measured[candidate.unseen]
    # A run's distance from the mean of the others is n/(n-1) times that from the mean of all.
    skill = 1 - float(unseen[:, 4].square().sum() / unseen[:, 5].square().sum()) * (1 - 1 / len(runs)) ** 2
    errors = np.where(candidate.unseen, measured[:, 3].numpy(), np.nan)
    return Learned(Model(scaling, process, candidate.predictor, run_errors, head), candidate, lessons, errors, skill)


def _measure(scaling: Scaling, fields: Tensor, predictions: Tensor) -> Iterator[tuple[float, ...]]:
    """For each run: its prediction's size and norm, its rms and relative error, and its and the mean's L2 error."""
    for truth, gamma in zip(fields, predictions, strict=True):
        rms = float((truth - gamma).norm()) / math.sqrt(len(truth))
        errors = scaling.error(truth, gamma), scaling.error(truth, torch.zeros_like(truth))
        yield *sizes(scaling, gamma, scaling.decode(gamma)), rms, scaling.relative_error(truth, gamma), *errors
