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
HELD_UNTIL = 0.7  # of the schedule; after it the validation runs train too
CHECKS, PATIENCE = 20, 5
AVERAGED = 0.04  # the share of the latest steps whose weights are averaged, which removes the noise of a high rate


@dataclass
class Trainer:
    student: Student
    fields: Tensor
    warped: Tensor
    varies: Tensor
    random: torch.Generator
    tick: Callable[[float], None]

    def train(
        self, learn: np.ndarray, validate: np.ndarray, seconds: float, *, effort: float = 1.0, finish: bool = True
    ) -> tuple[Network | PaperNetwork, Network | PaperNetwork]:
        """The best network that never saw `validate`, and then that network after a last stretch on all runs.

        The rate falls linearly to zero over the student's own number of steps, times `effort`. If `seconds` run
        short it falls faster, and only then does the result depend on the machine's speed.
        """
        steps = max(effort * self.student.passes * len(learn) / self.student.batch, 1)
        end, until = time.monotonic() + seconds, HELD_UNTIL if finish and len(validate) else 1.0
        held, taken = self._descend(learn, validate, (0.0, until), steps * until, seconds * until)
        if until == 1:
            return held, held
        everything, steps = np.concatenate([learn, validate]), taken * (1 - until) / until
        return held, self._descend(everything, validate[:0], (until, 1.0), steps, end - time.monotonic())[0]

    def _descend(
        self, learn: np.ndarray, validate: np.ndarray, span: tuple[float, float], steps: float, seconds: float
    ) -> tuple[Network | PaperNetwork, int]:
        """Follow a span of the schedule, and end at the best network on `validate`. Gives it, and the steps taken."""
        optimisers, weights = self.student.optimisers(), self.student.network.weights
        groups = [(group, group["lr"]) for optimiser in optimisers for group in optimiser.param_groups]
        average = {name: weight.detach().clone() for name, weight in weights.items()}
        best, lowest, stale = self._rounded(average), math.inf, 0
        start, done, checked, taken = time.monotonic(), 0.0, 0.0, 0
        while done < 1 and seconds > 0 and stale < PATIENCE:
            stage = span[0] + done * (span[1] - span[0])
            for group, rate in groups:
                group["lr"] = rate * min(done / WARM_UP + 0.02, 1) * (1 - stage)
            self.tick(stage)
            if not self._step(optimisers, learn):
                break
            taken, spent = taken + 1, time.monotonic() - start
            for name, weight in weights.items():
                average[name].lerp_(weight.detach(), 1 / (1 + AVERAGED * taken))
            # The first steps are slow, and must not count as the pace.
            affordable = (seconds - spent) * taken / spent if spent > seconds / 50 else math.inf
            done += (1 - done) / max(min(steps - taken, affordable) + 1, 1)
            if done >= 1 or (done - checked) * CHECKS >= 1:
                network = self._rounded(average)
                checked, error = done, self._error(network, validate)
                best, lowest, stale = (network, error, 0) if error <= lowest else (best, lowest, stale + 1)
        with torch.no_grad():
            for name, weight in weights.items():
                weight.copy_(best.weights[name]).grad = None
        return best, taken

    def _step(self, optimisers: list[torch.optim.Optimizer], learn: np.ndarray) -> bool:
        """False if the loss or its slope is no longer finite."""
        runs = torch.from_numpy(learn)[torch.randperm(len(learn), generator=self.random)[: self.student.batch]]
        with torch.enable_grad():
            self.student.loss(self.warped[runs], runs).backward()
        weights = self.student.network.weights.values()
        if not torch.nn.utils.clip_grad_norm_(weights, 1.0).isfinite():
            return False
        for optimiser in optimisers:
            optimiser.step()
            optimiser.zero_grad()
        return True

    def _error(self, network: Network | PaperNetwork, runs: np.ndarray) -> float:
        misses = (network.fields(self.warped[run : run + 1])[0].cpu() - self.fields[run] for run in runs)
        return sum(float((miss * self.varies).norm()) ** 0.5 for miss in misses)

    def _rounded(self, weights: dict[str, Tensor]) -> Network | PaperNetwork:
        # float16 halves the file, and is far finer than any error of the network.
        return replace(self.student.network, weights={name: weight.half().float() for name, weight in weights.items()})
