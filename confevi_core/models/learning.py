"""From training runs to a model: the process, a predictor, and then what its held-out errors teach."""

import time
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from confevi_core.ensemble.ensemble import Ensemble
from confevi_core.ensemble.space import ParameterSpace
from confevi_core.evidence import Evidence
from confevi_core.models.basis import fit_latent
from confevi_core.models.charting import chart, learn_atlas
from confevi_core.models.choosing import Candidate, Contest
from confevi_core.models.lessons import Lessons, fit_voxel_errors
from confevi_core.models.measuring import measure
from confevi_core.models.model import Model
from confevi_core.models.network import Network
from confevi_core.models.paper import Paper, PaperNetwork
from confevi_core.models.process import fit_process
from confevi_core.models.run_errors import fit_run_errors
from confevi_core.models.standardising import standardise
from confevi_core.scratch import as_tensor
from confevi_core.workspace import Workspace

MIN_NETWORK_RUNS = 64  # with fewer, too few can be spared to tell which model is better
MAX_NETWORK_VALUES = 1 << 30  # a network reads the runs at random, so "auto" tries none on over 4 GB of them
CHARTING_SHARE, MAX_CHARTING = 0.05, 300  # of a network's time, and seconds: for learning where its errors are
EXACT = 5e-3  # a standardised rms error of the latent model that no network reaches


@dataclass(frozen=True)
class Learned:
    """A model, and what it would have said of each training run without it."""

    model: Model
    judges: dict[int, Network | PaperNetwork]
    lessons: Lessons
    errors: np.ndarray  # relative L2; NaN for the runs that were never held out
    skill: float

    def held_out(self, run: int) -> tuple[Tensor, Evidence, float]:
        """The truth of an unseen run, its evidence, and the relative error that was expected."""
        head, size, gamma = self.model.voxel_errors, self.lessons.expected[run], self.lessons.predictions[run]
        if head is not None:
            evidence = head.judge(gamma, self.lessons.clues(head, run), size)
        else:
            judge = self.judges[run]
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
    workspace: Workspace,
) -> Learned:
    """`cross_validate` asks for a held-out prediction of every run, which only the latent model gives for free."""
    start, shape, progress = time.monotonic(), runs.grid.shape, workspace.progress
    scaling, fields, modes, judged = standardise(runs, workspace)
    process, held = fit_process(torch.from_numpy(runs.space.to_unit(runs.designs)), judged, runs.groups, workspace)
    latent, predictions, measures, noise = fit_latent(scaling, fields, modes, process, held, shape, workspace)
    candidate = Candidate(latent, predictions, np.ones(len(runs), bool), {})

    until, charting = _schedule(kind, start, deadline)
    spare = not cross_validate and len(np.unique(runs.groups)) >= MIN_NETWORK_RUNS and time.monotonic() < until
    worthwhile = spare and measures.rms.median() > EXACT and len(runs) * fields.shape[1] <= MAX_NETWORK_VALUES
    if kind != "latent" and (kind != "auto" or worthwhile):
        data = as_tensor(fields), scaling.base, held, process.kernel.in_ratios(_zeros(runs.space)), scaling.varies
        contest = Contest(*data, shape, runs.groups, seed, device, until, progress, workspace.checkpoint)
        if (candidate := contest.winner(kind, candidate, cross_validate=cross_validate)).predictor is not latent:
            fields, predictions = contest.fields, as_tensor(candidate.predictions)
            measures = measure(scaling, fields, predictions, progress)

    unseen = candidate.unseen
    sizes, misses = torch.stack([measures.size, measures.norm], 1), torch.stack([measures.rms, measures.relative], 1)
    run_errors, expected = fit_run_errors(held, sizes, misses, unseen, runs.groups)
    lessons = Lessons(fields, predictions, measures.rms, scaling.base, held, expected, runs.groups)
    head = None
    if not isinstance(kind, Paper):
        atlas = (
            chart(lessons, process.kernel.stretch, progress)
            if unseen.all()
            else learn_atlas(lessons, np.flatnonzero(~unseen), contest, candidate.morph, charting)
        )
        head = fit_voxel_errors(lessons, unseen, noise, atlas, scaling.varies, shape, progress)
    # A run's distance from the mean of the others is n/(n-1) times that from the mean of all.
    unexplained = float(measures.error[unseen].square().sum() / measures.departure[unseen].square().sum())
    skill, errors = 1 - unexplained * (1 - 1 / len(runs)) ** 2, np.where(unseen, measures.relative.numpy(), np.nan)
    model = Model(scaling, process, candidate.predictor, run_errors, head)
    return Learned(model, candidate.judges, lessons, errors, skill)


def _schedule(kind: str | Paper, start: float, deadline: float) -> tuple[float, float]:
    """When a network's training must end, and the seconds after that for its map of errors.

    What follows takes about as long as what came since `start`. A network that was asked for still gets a third of the
    budget.
    """
    now = time.monotonic()
    end = deadline - (now - start)
    end = end if kind == "auto" else max(end, now + (deadline - start) / 3)
    charting = min(CHARTING_SHARE * (end - now), MAX_CHARTING)
    return end - charting, charting


def _zeros(space: ParameterSpace) -> Tensor:
    """Where each parameter is 0, in the unit box. NaN for those already in log."""
    places = [np.nan if item.log else item.low / (item.low - item.high) for item in space.parameters]
    return torch.tensor(places, dtype=torch.float64)
