"""A fitted model: from a design in the unit box to evidence, whichever way it predicts."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from confevi_core.evidence import Evidence
from confevi_core.models.latent import Latent
from confevi_core.models.network import Network
from confevi_core.models.paper import PaperNetwork
from confevi_core.models.process import Place, Process
from confevi_core.models.run_errors import ErrorSize, RunErrors
from confevi_core.models.voxel_errors import VoxelErrors
from confevi_core.scaling import Scaling

Predictor = Latent | Network | PaperNetwork


class Forecast(NamedTuple):
    """The cheap half of an answer: all that the trust gate needs."""

    place: Place
    gamma: Tensor  # (voxels,), standardised
    prediction: Tensor  # (voxels,), in the user's units
    size: ErrorSize
    evidence: Evidence | None  # where the predictor gives its own

    @property
    def spread(self) -> float:
        """The relative L2 error to expect."""
        return self.size.relative * self.size.beyond


@dataclass(frozen=True)
class Model:
    scaling: Scaling
    process: Process
    predictor: Predictor
    run_errors: RunErrors
    voxel_errors: VoxelErrors | None
    """None for the paper's network, which learns its evidence itself."""

    def fields(self, units: Tensor) -> Tensor:
        """Predictions (n, voxels) in the user's units, differentiable in the designs, float64 (n, d)."""
        return self.scaling.decode(self.predictor(self.process.locate(units)) * self._varies)

    def forecast(self, unit: Tensor) -> Forecast:
        place = self.process.locate(unit[None])
        own = self.predictor.evidence(place.warped) if isinstance(self.predictor, PaperNetwork) else None
        gamma = (self.predictor(place) if own is None else own.gamma)[0] * self._varies
        prediction = self.scaling.decode(gamma)
        return Forecast(place, gamma, prediction, self.run_errors(place, *sizes(self.scaling, gamma, prediction)), own)

    def evidence(self, forecast: Forecast) -> Evidence:
        if self.voxel_errors is not None:
            picture = self._base + forecast.gamma
            return self.settled(self.voxel_errors(forecast.gamma, picture, forecast.place, forecast.size))
        own = forecast.evidence
        assert own is not None
        return self.settled(Evidence(forecast.gamma, own.aleatoric[0], own.epistemic[0], own.alpha[0]))

    def settled(self, evidence: Evidence) -> Evidence:
        """With no uncertainty in the voxels that never vary."""
        if self._all_vary:
            return evidence
        varies = self._varies.to(evidence.gamma.device)
        return Evidence(evidence.gamma, evidence.aleatoric * varies, evidence.epistemic * varies, evidence.alpha)

    @cached_property
    def _varies(self) -> Tensor:
        return self.scaling.varies.to(self.predictor.device, torch.float32)

    @cached_property
    def _all_vary(self) -> bool:
        return bool((self.scaling.varies | ~self.scaling.valid).all())

    @cached_property
    def _base(self) -> Tensor:
        return self.scaling.base.to(self.predictor.device)


def sizes(scaling: Scaling, gamma: Tensor, prediction: Tensor) -> tuple[float, float]:
    """A prediction's standardised rms, and its norm."""
    return float(torch.linalg.vector_norm(gamma)) / math.sqrt(len(gamma)), scaling.norm(prediction)
