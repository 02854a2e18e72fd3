"""The training loop of both networks: a time budget, early stopping, and a way back to the best weights."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from confevi_core.models.network import Network
from confevi_core.models.paper import PaperNetwork
from confevi_core.models.students import Student

WARM_UP = 0.02
HELD_UNTIL = 0.85  # of the schedule; after it the validation runs train too
CHECKS, PATIENCE = 20, 5


@dataclass
class Trainer:
    student: Student
    fields: Tensor
    warped: Tensor
    varies: Tensor
    random: torch.Generator
    tick: Callable[[float], None]
    _taken: int = 0

    def train(
        self, learn: np.ndarray, validate: np.ndarray, seconds: float, *, effort: float = 1.0, finish: bool = True
    ) -> tuple[Network | PaperNetwork, Network | PaperNetwork]:
        """The best network that never saw `validate`, and then that network after a last stretch on all runs.

        The rate falls linearly to zero over the student's own number of steps, times `effort`. If `seconds` run
        short it falls faster, and only then does the result depend on the machine's speed.
        """
        steps = max(effort * self.student.passes * len(learn) / self.student.batch, 1)
        end, until = time.monotonic() + seconds, HELD_UNTIL if finish and len(validate) else 1.0
        self._descend(learn, validate, (0.0, until), steps * until, seconds * until)
        held = self._snapshot()
        if until < 1:
            everything = np.concatenate([learn, validate])
            self._descend(everything, validate[:0], (until, 1.0), self._taken * (1 - until), end - time.monotonic())
        return held, self._snapshot()

    def _descend(
        self, learn: np.ndarray, validate: np.ndarray, span: tuple[float, float], steps: float, seconds: float
    ) -> None:
        optimisers = self.student.optimisers()
        groups = [(group, group["lr"]) for optimiser in optimisers for group in optimiser.param_groups]
        best, lowest, stale = self._snapshot(), math.inf, 0
        start, done, checked, self._taken = time.monotonic(), 0.0, 0.0, 0
        while done < 1 and seconds > 0 and stale < PATIENCE:
            stage = span[0] + done * (span[1] - span[0])
            for group, rate in groups:
                group["lr"] = rate * min(done / WARM_UP + 0.02, 1) * (1 - stage)
            self.tick(stage)
            if not self._step(optimisers, learn):
                break
            self._taken += 1
            spent = time.monotonic() - start
            # The first steps are slow, and must not count as the pace.
            affordable = (seconds - spent) * self._taken / spent if spent > seconds / 50 else math.inf
            done += (1 - done) / max(min(steps - self._taken, affordable) + 1, 1)
            if done >= 1 or (done - checked) * CHECKS >= 1:
                checked, error = done, self._error(validate)
                stale = 0 if error <= lowest else stale + 1
                if not stale:
                    best, lowest = self._snapshot(), error
        with torch.no_grad():
            for name, weight in self.student.network.weights.items():
                weight.copy_(best.weights[name]).grad = None

    def _step(self, optimisers: list[torch.optim.Optimizer], learn: np.ndarray) -> bool:
        """False if the loss or its slope is no longer finite."""
        runs = torch.from_numpy(learn)[torch.randperm(len(learn), generator=self.random)[: self.student.batch]]
        with torch.enable_grad():
            self.student.loss(self.warped[runs], runs).backward()
        weights = self.student.network.weights.values()
        if not torch.nn.utils.clip_grad_norm_(weights, 1.0, foreach=True).isfinite():
            return False
        for optimiser in optimisers:
            optimiser.step()
            optimiser.zero_grad()
        return True

    @torch.no_grad()
    def _error(self, runs: np.ndarray) -> float:
        network = self.student.network
        misses = (network.fields(self.warped[run : run + 1])[0].cpu() - self.fields[run] for run in runs)
        return sum(float((miss * self.varies).norm()) for miss in misses)

    def _snapshot(self) -> Network | PaperNetwork:
        # Rounded to float16, which halves the file and is far finer than any error of the network.
        weights = {name: w.detach().half().float() for name, w in self.student.network.weights.items()}
        return replace(self.student.network, weights=weights)
