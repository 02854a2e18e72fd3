"""Training a network in a time budget, and deciding whether it beats the latent model."""

import re
import time
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor

from confevi_core.checkpoints import Checkpoint
from confevi_core.ensemble.splitting import split
from confevi_core.models.imagining import Imagination
from confevi_core.models.kernel import Kernel
from confevi_core.models.model import Predictor
from confevi_core.models.morph import Morph
from confevi_core.models.morphing import can_morph, fit_morph
from confevi_core.models.network import COMPACT, Network, Size
from confevi_core.models.paper import Paper, PaperNetwork
from confevi_core.models.process import Place
from confevi_core.models.students import EvidentialStudent, Student, TileStudent
from confevi_core.models.training import Trainer
from confevi_core.progress import Progress
from confevi_core.scratch import Table, as_tensor

Kind = TypeVar("Kind", Network, PaperNetwork)
VALIDATION_SHARE, MIN_VALIDATION, FOLDS = 0.1, 12, 4
TRIAL_SHARE, TRIAL_EFFORT, MORPH_SHARE = 0.08, 0.04, 0.08
PROMISING = 1.5  # a trial's error, as a multiple of the latent model's, that full training can still turn into a win


class Candidate(NamedTuple):
    predictor: Predictor
    predictions: Tensor | Table  # (runs, voxels)
    unseen: np.ndarray  # which runs were predicted by a model that had not seen them
    judges: dict[int, Network | PaperNetwork]  # that model, for each such run, where it is a network
    morph: Morph | None = None  # which taught it


@dataclass(frozen=True)
class Contest:
    fields: Tensor
    base: Tensor
    held: Place
    kernel: Kernel
    """What warps the designs for the compact network."""
    varies: Tensor
    shape: tuple[int, ...]
    groups: np.ndarray
    seed: int
    device: torch.device
    deadline: float
    progress: Progress
    checkpoint: Checkpoint = Checkpoint()  # noqa: RUF009  it is immutable

    def winner(self, kind: str | Paper, latent: Candidate, *, cross_validate: bool) -> Candidate:
        """The network of this kind. For "auto" it must beat the `latent` model, whose predictions it overwrites."""
        if kind == "auto":
            return self.better(latent)
        train = self.cross_validated if cross_validate else self.network
        return train(kind if isinstance(kind, Paper) else COMPACT, as_tensor(latent.predictions))

    def better(self, latent: Candidate) -> Candidate:
        """The network if it wins on validation runs, and else the latent model.

        A short trial goes first, unless the morph has already shown that fronts move.
        """
        (learn, validate), predictions = self._split(), as_tensor(latent.predictions)
        reference = np.log([self._error(predictions[run], run) for run in validate]).mean()

        def ratio(network: Network | PaperNetwork) -> float:
            return np.exp(
                np.log([self._error(self._predict(network, run), run) for run in validate]).mean() - reference
            )

        if (imagination := self._imagination(COMPACT, learn, self._left)) is None:
            trainer = self._trainer(COMPACT, "Trying a network")
            trial, _ = trainer.train(learn, validate, TRIAL_SHARE * self._left, effort=TRIAL_EFFORT, finish=False)
            if not ratio(trial) < PROMISING:
                return latent
        held, final = self._trainer(COMPACT, "Training the network", imagination).train(learn, validate, self._left)
        return self._candidate(final, held, validate, predictions, imagination) if ratio(held) < 1 else latent

    def network(self, kind: Size | Paper, predictions: Tensor) -> Candidate:
        """A network, with some runs held out for most of its training. It overwrites `predictions`."""
        learn, validate = self._split()
        imagination = self._imagination(kind, learn, self._left)
        held, final = self._trainer(kind, "Training the network", imagination).train(learn, validate, self._left)
        return self._candidate(final, held, validate, predictions, imagination)

    def cross_validated(self, kind: Size | Paper, predictions: Tensor) -> Candidate:
        """A network on all runs, after one for each fold, so that every run has a held-out prediction."""
        folds, judges = np.unique(self.groups, return_inverse=True)[1] % FOLDS, {}
        none, effort = np.zeros(0, int), 0.25
        for fold in np.unique(folds):
            learn, parts = np.flatnonzero(folds != fold), FOLDS + 1 - fold
            imagination = self._imagination(kind, learn, self._left / parts, f"morph-{fold}")
            trainer = self._trainer(kind, f"Training the network, fold {fold + 1} of {FOLDS}", imagination)
            network, _ = trainer.train(learn, none, self._left / parts, effort=effort)
            for run in np.flatnonzero(folds == fold).tolist():
                predictions[run], judges[run] = self._predict(network, run), network
        learn = np.arange(len(folds))
        trainer = self._trainer(kind, "Training the network", self._imagination(kind, learn, self._left))
        final, _ = trainer.train(learn, none, self._left, effort=effort)
        return Candidate(final, predictions, np.ones(len(folds), bool), judges)

    def sketch(self, runs: np.ndarray, size: Size, steps: int, seconds: float) -> Network:
        """A network of this size, briefly trained on these runs, on the CPU when it is done."""
        trainer = self._trainer(size, "Learning where the errors are")
        effort = steps * trainer.student.batch / (trainer.student.passes * len(runs))
        network, _ = trainer.train(runs, runs[:0], seconds, effort=effort)
        assert isinstance(network, Network)
        return _placed(network, torch.device("cpu"))

    def _candidate(
        self,
        final: Network | PaperNetwork,
        held: Network | PaperNetwork,
        validate: np.ndarray,
        predictions: Tensor,
        imagination: Imagination | None,
    ) -> Candidate:
        for run in range(len(predictions)):
            self.progress("Measuring the errors", run / len(predictions))
            predictions[run] = self._predict(held, run)
        unseen = np.isin(np.arange(len(predictions)), validate)
        morph = imagination.morph if imagination else None
        return Candidate(final, predictions, unseen, dict.fromkeys(validate.tolist(), held), morph)

    def _imagination(
        self, kind: Size | Paper, runs: np.ndarray, seconds: float, name: str = "morph"
    ) -> Imagination | None:
        """For a training of about `seconds`, if a morph of these runs can be believed."""
        seconds *= MORPH_SHARE
        if isinstance(kind, Paper) or not can_morph(self.fields, self.shape, self.groups[runs], seconds):
            return None
        random = torch.Generator().manual_seed(self.seed)
        volumes = (self.fields + self.base).unflatten(1, (1, *self.shape)[-3:])
        morph = Morph.new(volumes, self.kernel.warp(self.held.units), self.kernel, random)
        tick = partial(self.progress, "Learning how the field moves")
        fit = partial(fit_morph, morph, runs, self.held, self.groups, self.varies, random, seconds, tick)
        if not (weights := self.checkpoint.remembered(f"network-{name}", fit)):
            return None
        morph = replace(morph, weights=weights)
        return Imagination(morph, self.base, self.varies, self.held.amplitude, random, self.progress)

    def _trainer(self, kind: Size | Paper, stage: str, imagination: Imagination | None = None) -> Trainer:
        random, name = torch.Generator().manual_seed(self.seed), "network-" + "-".join(re.findall(r"\w+", stage))
        student: Student
        if isinstance(kind, Size):
            network = Network.new(self.shape, self.kernel.warp(self.held.units), random, kind)
            network = _placed(replace(network, kernel=self.kernel), self.device)
            student = TileStudent(network, self.fields, self.varies, random, imagination)
        else:
            built = kind.build(self.shape, self.held.units.shape[1], random)
            student = EvidentialStudent(_placed(built, self.device), self.fields, self.varies)
        tick, warped = partial(self.progress, stage), student.network.inputs(self.held)
        return Trainer(student, self.fields, warped, self.varies, random, tick, self.checkpoint, name)

    def _split(self) -> tuple[np.ndarray, np.ndarray]:
        count = len(np.unique(self.groups))
        return split(self.groups, min(max(VALIDATION_SHARE, MIN_VALIDATION / count), 0.25), self.seed)

    def _predict(self, network: Network | PaperNetwork, run: int) -> Tensor:
        return network.fields(network.inputs(self.held)[run : run + 1])[0].cpu() * self.varies

    def _error(self, prediction: Tensor, run: int) -> float:
        return float((prediction - self.fields[run]).norm()) + 1e-30

    @property
    def _left(self) -> float:
        return self.deadline - time.monotonic()


def _placed(network: Kind, device: torch.device) -> Kind:
    return replace(network, weights={name: weight.to(device) for name, weight in network.weights.items()})
