"""The training loop of both networks: a time budget, early stopping, a way back to the best weights, and resuming."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from torch import Tensor

from confevi_core.checkpoints import Checkpoint, Tensors
from confevi_core.models.network import Network
from confevi_core.models.paper import PaperNetwork
from confevi_core.models.replay import Replay, Step
from confevi_core.models.students import Student

WARM_UP = 0.02
HELD_UNTIL = 0.7  # of the schedule; after it the validation runs train too
CHECKS, PATIENCE = 20, 5
AVERAGED = 0.04  # the share of the latest steps whose weights are averaged, which removes the noise of a high rate


@dataclass
class Course:
    """How far a span of training has come: all that it needs to resume, since momentum is soon regained."""

    average: Tensors
    best: Tensors
    done: float = 0.0
    lowest: float = math.inf
    stale: int = 0
    taken: int = 0

    @classmethod
    def restored(cls, kept: Tensors | None, weights: Tensors) -> "Course":
        """From a checkpoint, or else from the start."""
        if kept is None:
            average, best = ({name: weight.detach().clone() for name, weight in weights.items()} for _ in "ab")
            return cls(average, best)
        average, best = ({name: kept[f"{part}.{name}"].to(weights[name]) for name in weights} for part in "ab")
        done, lowest, stale, taken = kept["course"].tolist()
        return cls(average, best, done, lowest, int(stale), int(taken))

    def tensors(self) -> Tensors:
        parts = {"a": self.average, "b": self.best}
        numbers = torch.tensor([self.done, self.lowest, self.stale, self.taken], dtype=torch.float64)
        return {f"{part}.{name}": w for part in parts for name, w in parts[part].items()} | {"course": numbers}

    def record(self, weights: Tensors, error: float) -> None:
        if error <= self.lowest:
            self.best, self.lowest, self.stale = weights, error, 0
        else:
            self.stale += 1


@dataclass
class Trainer:
    student: Student
    fields: Tensor
    warped: Tensor
    varies: Tensor
    random: torch.Generator
    tick: Callable[[float], None]
    checkpoint: Checkpoint = field(default_factory=Checkpoint)
    name: str = "network"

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
        weights, name = self.student.network.weights, f"{self.name}-{span[0]:g}"
        course = Course.restored(self.checkpoint.restore(name), weights)
        _assign(weights, course.average)
        first, earlier, seconds = course.done, course.taken, seconds * (1 - course.done)
        end = time.monotonic() + seconds
        if first < 1 and seconds > 0 and course.stale < PATIENCE:
            self.student.prepare(learn, seconds)
        step, start, checked = self._stepper(min(len(learn), self.student.batch)), time.monotonic(), first
        seconds = end - start
        while course.done < 1 and seconds > 0 and course.stale < PATIENCE:
            stage = span[0] + course.done * (span[1] - span[0])
            self.tick(stage)
            runs = torch.from_numpy(learn)[torch.randperm(len(learn), generator=self.random)[: self.student.batch]]
            if not step(runs, min((course.done - first) / WARM_UP + 0.02, 1) * (1 - stage)).isfinite():
                break
            course.taken, spent = course.taken + 1, time.monotonic() - start
            if course.taken % (every := min(1 + course.taken // 500, 16)) == 0:
                for key, weight in weights.items():
                    course.average[key].lerp_(weight.detach(), every / (1 + AVERAGED * course.taken))
            # The first steps are slow, and must not count as the pace.
            affordable = (seconds - spent) * (course.taken - earlier) / spent if spent > seconds / 50 else math.inf
            course.done += (1 - course.done) / max(min(steps - course.taken, affordable) + 1, 1)
            if course.done >= 1 or (course.done - checked) * CHECKS >= 1:
                network, checked = self._rounded(course.average), course.done
                course.record(network.weights, self._error(network, validate))
                self.checkpoint.keep(name, course.tensors())
        _assign(weights, course.best)
        return self._rounded(course.best), course.taken

    def _stepper(self, batch: int) -> Step:
        optimisers, device = self.student.optimisers(), self.student.network.device
        groups = [(group, group["lr"]) for optimiser in optimisers for group in optimiser.param_groups]
        warped = self.warped.to(device, torch.float32)

        def step(runs: Tensor, pace: Tensor | float) -> Tensor:
            runs = runs.to(device)
            with torch.enable_grad():
                self.student.loss(warped[runs], runs).backward()
            slope = torch.nn.utils.clip_grad_norm_(self.student.network.weights.values(), 1.0)
            for group, rate in groups:
                group["lr"] = rate * pace
            for optimiser in optimisers:
                optimiser.step()
                optimiser.zero_grad()
            return slope

        return Replay(step, batch, device) if self.student.replayable else step

    def _error(self, network: Network | PaperNetwork, runs: np.ndarray) -> float:
        misses = (network.fields(self.warped[run : run + 1])[0].cpu() - self.fields[run] for run in runs)
        return sum(float((miss * self.varies).norm()) ** 0.5 for miss in misses)

    def _rounded(self, weights: dict[str, Tensor]) -> Network | PaperNetwork:
        # float16 halves the file, and is far finer than any error of the network.
        return replace(self.student.network, weights={name: weight.half().float() for name, weight in weights.items()})


@torch.no_grad()
def _assign(weights: Tensors, values: Tensors) -> None:
    for name, weight in weights.items():
        weight.copy_(values[name])
