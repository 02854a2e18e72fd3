"""All that is learned from the calibration runs, in one pass over them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor

from confevi_core.calibration.intervals import Intervals
from confevi_core.calibration.quantity_errors import QuantityErrors, QuantityTally
from confevi_core.calibration.tally import IntervalTally
from confevi_core.ensemble.ensemble import Ensemble
from confevi_core.evidence import Evidence
from confevi_core.models.model import Model
from confevi_core.progress import Progress
from confevi_core.scaling import Scaling


class Trial(NamedTuple):
    """One run beside what a model that had not seen it said."""

    truth: Tensor  # (voxels,), standardised
    evidence: Evidence
    spread: float  # the relative L2 error that was expected


@dataclass(frozen=True)
class Calibration:
    intervals: Intervals
    errors: Tensor  # (runs,), float64: relative L2
    spreads: Tensor  # (runs,), float64
    distances: Tensor  # (runs,), float64: from the training designs
    valid: Tensor  # (voxels,) bool: where every calibration run has a value
    floored: bool  # whether the runs respect the floor that the training runs suggest
    cross_validated: bool
    quantities: QuantityErrors

    @property
    def runs(self) -> int:
        return len(self.errors)

    def storable(self) -> "Calibration":
        return replace(self, quantities=self.quantities.storable())


def trials_of(model: Model, runs: Ensemble) -> Iterator[Trial]:
    for index, unit in enumerate(torch.from_numpy(runs.space.to_unit(runs.designs))):
        forecast = model.forecast(unit)
        yield Trial(model.scaling.encode(runs.read(index)), model.evidence(forecast), forecast.spread)


def calibrate(
    trials: Iterable[Trial],
    distances: Tensor,
    scaling: Scaling,
    quantities: QuantityTally,
    progress: Progress,
    *,
    score: str = "scaled",
    cross_validated: bool = False,
) -> Calibration:
    tally, errors, spreads = IntervalTally(len(distances), scaling.valid, score), [], []
    for done, (truth, evidence, spread) in enumerate(trials):
        progress("Calibrating", done / len(distances))
        tally.add(truth, evidence)
        quantities.add(truth, evidence, spread)
        errors.append(scaling.relative_error(truth, evidence.gamma))
        spreads.append(spread)
    measured, expected = torch.tensor([errors, spreads], dtype=torch.float64)
    floored = scaling.floor is not None
    return Calibration(
        tally.finish(progress),
        measured,
        expected,
        distances,
        scaling.valid,
        floored,
        cross_validated,
        quantities.finish(),
    )
