"""A fitted model: from a design in the unit box to evidence, whichever way it predicts."""

import math
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

from torch import Tensor

from confevi_core.evidence import Evidence
from confevi_core.models.latent import Latent
from confevi_core.models.network import Network
from confevi_core.models.paper import PaperNetwork
from confevi_core.models.process import Place, Process
from confevi_core.models.run_errors import ErrorSize, RunErrors
from confevi_core.models.texture import texture
from confevi_core.models.voxel_errors import VoxelErrors
from confevi_core.scaling import Scaling
from confevi_core.voxelwise.maths import Values, only
from confevi_core.voxelwise.running import apply, norm
from confevi_core.voxelwise.slabs import empty

Predictor = Latent | Network | PaperNetwork


class Forecast(NamedTuple):
    """The cheap half of an answer: all that the trust gate needs."""

    place: Place
    gamma: Tensor  # (voxels,), standardised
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
        gammas = self.predictor(self.process.locate(units))
        return self.scaling.decode(gammas if self._varies is None else gammas * self._varies)

    def forecast(self, unit: Tensor) -> Forecast:
        place = self.process.locate(unit[None])
        own = self.predictor.evidence(place.warped) if isinstance(self.predictor, PaperNetwork) else None
        gamma = zeroed((self.predictor(place) if own is None else own.gamma)[0], self._varies)
        size = self.run_errors(place, *sizes(self._scaling, gamma, self._scaling.decode(gamma)))
        return Forecast(place, gamma, size, own)

    def evidence(self, forecast: Forecast) -> Evidence:
        place, gamma, size, own = forecast
        if self.voxel_errors is not None:
            textures = partial(texture, self._base, gamma, self.voxel_errors.shape)
            return self.settled(self.voxel_errors(gamma, textures, place, size))
        assert own is not None
        return self.settled(Evidence(gamma, own.aleatoric[0], own.epistemic[0], own.alpha[0]))

    def settled(self, evidence: Evidence) -> Evidence:
        """With no uncertainty in the voxels that never vary."""
        varies = None if self._only_masks else self._varies
        return Evidence(
            evidence.gamma, zeroed(evidence.aleatoric, varies), zeroed(evidence.epistemic, varies), evidence.alpha
        )

    @cached_property
    def _varies(self) -> Tensor | None:
        """None if every voxel does."""
        return None if self.scaling.varies.all() else self.scaling.varies.to(self.predictor.device)

    @cached_property
    def _only_masks(self) -> bool:
        return bool((self.scaling.varies | ~self.scaling.valid).all())

    @cached_property
    def _scaling(self) -> Scaling:
        return self.scaling.on(self.predictor.device)

    @cached_property
    def _base(self) -> Tensor:
        return self.scaling.base.to(self.predictor.device)


def sizes(scaling: Scaling, gamma: Tensor, prediction: Tensor) -> tuple[float, float]:
    """A prediction's standardised rms, and its norm."""
    return norm(gamma) / math.sqrt(len(gamma)), scaling.norm(prediction)


def zeroed(values: Tensor, varies: Tensor | None) -> Tensor:
    """0 in the voxels that never vary."""
    if varies is None:
        return values
    kept = empty(len(values), like=values)
    apply(_zeroed, values, varies, out=[kept])
    return kept


def _zeroed(values: Values, varies: Values) -> tuple:
    return (only(varies, values),)
