"""Calibration runs beside what was said of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from confevi_core.ensemble.ensemble import Ensemble
from confevi_core.evidence import Evidence
from confevi_core.models.model import Forecast, Model
from confevi_core.scaling import Scaling
from confevi_core.voxelwise.slabs import CPU


class Trial(NamedTuple):
    """One run beside what a model that had not seen it said. All its tensors are on one device."""

    truth: Tensor  # (voxels,), standardised
    evidence: Evidence
    spread: float  # the relative L2 error that was expected

    def part(self, columns: slice) -> "Trial":
        return Trial(self.truth[columns], self.evidence.at(columns), self.spread)

    def to(self, device: torch.device) -> "Trial":
        parts = self.evidence.gamma, self.evidence.aleatoric, self.evidence.epistemic, self.evidence.alpha
        return Trial(self.truth.to(device), Evidence(*(part.to(device) for part in parts)), self.spread)


@dataclass(frozen=True)
class Trials:
    """Runs that a model has not seen, by position."""

    model: Model
    runs: Ensemble

    def __call__(self, runs: Sequence[int]) -> Iterator[Trial]:
        units = torch.from_numpy(self.runs.space.to_unit(self.runs.designs[list(runs)]))
        return map(self._trial, runs, self.model.forecasts(units))

    def _trial(self, run: int, forecast: Forecast) -> Trial:
        trial = Trial(self._scaling.encode(self.runs.read(run)), self.model.evidence(forecast), forecast.spread)
        return trial.to(trial.truth.device)

    @cached_property
    def _scaling(self) -> Scaling:
        return self.model.scaling.on(kept_on(self.model.predictor.device))


def kept_on(device: torch.device) -> torch.device:
    """Where the scores of a model on `device` are worked out. Apple's GPUs lack the float64 that the sums need."""
    return device if device.type == "cuda" else CPU
