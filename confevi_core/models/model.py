"""A fitted model: from a design in the unit box to evidence, whichever way it predicts."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from confevi_core.evidence import Evidence
from confevi_core.models.latent import Latent
from confevi_core.models.network import Network
from confevi_core.models.paper import PaperNetwork
from confevi_core.models.process import Place, Process
from confevi_core.models.recent import Recent
from confevi_core.models.run_errors import ErrorSize, RunErrors
from confevi_core.models.texture import texture
from confevi_core.models.voxel_errors import VoxelErrors
from confevi_core.progress import Progress, silent
from confevi_core.scaling import Scaling
from confevi_core.voxelwise.maths import Values, only
from confevi_core.voxelwise.running import apply, mixed, squares
from confevi_core.voxelwise.slabs import SLAB, blocks, each, empty, spans

Predictor = Latent | Network | PaperNetwork

PIECE, MOST_ROWS = 1 << 20, 256  # values, and designs
BATCH_VALUES, MOST_FORECASTS = 1 << 24, 64
CACHED_BASIS = 1 << 24  # bytes


class Piece(NamedTuple):
    """Part of a table (designs, voxels)."""

    rows: slice
    cells: slice
    values: Tensor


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

    def pieces(self, units: Tensor, progress: Progress = silent) -> Iterator[Piece]:
        """The standardised predictions of many designs, in pieces that stay in the processor's cache."""
        voxels, latent = len(self.scaling.centre), isinstance(self.predictor, Latent)
        for rows in spans(len(units), MOST_ROWS if latent else min(2 * PIECE // voxels, MOST_ROWS)):
            part = self._parts(self.process.locate(units[rows]))
            for cells in blocks(self._scaling.centre.expand(rows.stop - rows.start, -1), PIECE):
                progress(
                    "Asking the model", (rows.start + (rows.stop - rows.start) * cells.start / voxels) / len(units)
                )
                yield Piece(rows, cells, part(cells) if self._varies is None else part(cells) * self._varies[cells])

    def error_sizes(self, units: Tensor, progress: Progress = silent) -> list[ErrorSize]:
        """The `size` of each design's forecast, without any whole field."""
        sums = np.zeros((len(units), 2))
        for rows, cells, gammas in self.pieces(units, progress):
            sums[rows] += _squares(self._scaling.at(cells), gammas)
        found = np.sqrt(sums / (len(self.scaling.centre), 1)).tolist()
        return [self.run_errors(place, *pair) for place, pair in zip(self._places(units), found, strict=True)]

    def forecast(self, unit: Tensor) -> Forecast:
        place = self.process.locate(unit[None])
        own = self.predictor.evidence(place.warped) if isinstance(self.predictor, PaperNetwork) else None
        return self._forecast(place, (self.predictor(place) if own is None else own.gamma)[0], own)

    def forecasts(self, units: Tensor) -> Iterator[Forecast]:
        """The `forecast` of each design in turn. Each `batch` of them shares one reading of a latent model's basis."""
        if self.batch == 1:
            yield from map(self.forecast, units)
            return
        for some in units.split(self.batch):
            yield from map(self._forecast, self._places(some), self.predictor(self.process.locate(some)))

    @property
    def batch(self) -> int:
        """More than 1 only for a basis that is too large for the processor's cache."""
        large = isinstance(self.predictor, Latent) and self.predictor.basis.nbytes > CACHED_BASIS
        return min(max(BATCH_VALUES // len(self.scaling.centre), 1), MOST_FORECASTS) if large else 1

    def evidence(self, forecast: Forecast) -> Evidence:
        place, gamma, size, own = forecast
        if self.voxel_errors is not None:
            textures = partial(texture, self._base, gamma, self.voxel_errors.shape)
            return self.settled(self.voxel_errors(gamma, textures, place, size))
        assert own is not None
        return self.settled(Evidence(gamma, own.aleatoric[0], own.epistemic[0], own.alpha[0]))

    def recent_forecast(self, unit: np.ndarray) -> Forecast:
        return self.recent.get("forecast", unit, lambda: self.forecast(torch.from_numpy(unit)))

    def recent_evidence(self, unit: np.ndarray) -> Evidence:
        return self.recent.get("evidence", unit, lambda: self.evidence(self.recent_forecast(unit)))

    @cached_property
    def recent(self) -> Recent:
        """All surrogates with this model share it, such as one and its recalibrated copy."""
        return Recent(len(self.scaling.centre) > SLAB)

    def settled(self, evidence: Evidence) -> Evidence:
        """With no uncertainty in the voxels that never vary."""
        varies = None if self._only_masks else self._varies
        return Evidence(
            evidence.gamma, zeroed(evidence.aleatoric, varies), zeroed(evidence.epistemic, varies), evidence.alpha
        )

    def _forecast(self, place: Place, gamma: Tensor, own: Evidence | None = None) -> Forecast:
        gamma = zeroed(gamma, self._varies)
        return Forecast(place, gamma, self.run_errors(place, *sizes(self._scaling, gamma)), own)

    def _parts(self, place: Place) -> Callable[[slice], Tensor]:
        if isinstance(self.predictor, Latent):
            return partial(mixed, self.predictor.amounts(place), self.predictor.basis)
        gammas = self.predictor(place)
        return lambda cells: gammas[:, cells]

    def _places(self, units: Tensor) -> Iterator[Place]:
        for some in units.split(MOST_ROWS):
            yield from map(Place._make, zip(*(part.split(1) for part in self.process.locate(some)), strict=True))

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


def sizes(scaling: Scaling, gamma: Tensor) -> tuple[float, float]:
    """A prediction's standardised rms, and its `Scaling.norm`."""
    parts = each(lambda cells: _squares(scaling.at(cells), gamma[None, cells]), gamma.shape, gamma.device)
    standardised, decoded = sum(parts[1:], parts[0])[0].tolist()
    return math.sqrt(standardised / gamma.numel()), math.sqrt(decoded)


def _squares(scaling: Scaling, gammas: Tensor) -> np.ndarray:
    return np.array([squares(gammas), squares(scaling.decode(gammas), scaling.unit)]).T


def zeroed(values: Tensor, varies: Tensor | None) -> Tensor:
    """0 in the voxels that never vary."""
    if varies is None:
        return values
    kept = empty(len(values), like=values)
    apply(_zeroed, values, varies, out=[kept])
    return kept


def _zeroed(values: Values, varies: Values) -> tuple:
    return (only(varies, values),)
