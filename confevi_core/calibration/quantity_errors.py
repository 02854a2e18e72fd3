"""What the calibration runs say about quantities: a score for each run and quantity, and the block sums."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from torch import Tensor

from confevi_core.calibration.blocks import MIN_SCALE, BlockErrors, BlockTally
from confevi_core.calibration.quantities import Gauge, Quantity
from confevi_core.ensemble.grid import Grid
from confevi_core.errors import ConfeviError
from confevi_core.evidence import Evidence
from confevi_core.scaling import Scaling

ALWAYS = (Quantity("mean"), Quantity("integral"), Quantity("maximum"), Quantity("minimum"))


@dataclass(frozen=True)
class QuantityErrors:
    declared: tuple[Quantity, ...]
    scores: np.ndarray  # (declared, runs): |error| / scale
    blocks: BlockErrors

    def storable(self) -> "QuantityErrors":
        """Without users' functions: they are code, and scores without their function could be taken for another's."""
        kept = [row for row, quantity in enumerate(self.declared) if not callable(quantity.measure)]
        return replace(self, declared=tuple(self.declared[row] for row in kept), scores=self.scores[kept])


def gauges_of(quantities: Sequence[Quantity], grid: Grid, valid: Tensor) -> list[Gauge]:
    """The usual quantities and these, each once, under the last name that it was given."""
    asked = (*ALWAYS, *quantities)
    last = [next(other for other in reversed(asked) if other == quantity) for quantity in asked]
    distinct = [quantity for index, quantity in enumerate(last) if quantity not in last[:index]]
    names = [quantity.name for quantity in distinct]
    if twice := [name for name in names if names.count(name) > 1]:
        raise ConfeviError(f"Two different quantities are called {twice[0]!r}. Give each its own name.")
    return [Gauge(quantity, grid, valid) for quantity in distinct]


def prediction_and_deviation(scaling: Scaling, evidence: Evidence) -> tuple[Tensor, Tensor]:
    """Both (voxels,), in the user's units."""
    prediction = scaling.decode(evidence.gamma)
    return prediction, scaling.deviation(evidence.scale, prediction)


class QuantityTally:
    """Gathers the errors of the calibration runs, one run at a time."""

    def __init__(self, quantities: Sequence[Quantity], grid: Grid, scaling: Scaling) -> None:
        self._scaling, self._gauges = scaling, gauges_of(quantities, grid, scaling.valid)
        self._blocks = BlockTally(grid, scaling.valid)
        self._scores: list[list[float]] = []

    def add(self, truth: Tensor, evidence: Evidence, spread: float) -> None:
        field, (prediction, deviation) = self._scaling.decode(truth), prediction_and_deviation(self._scaling, evidence)
        self._blocks.add(field - prediction, deviation)
        self._scores.append(
            [
                abs(gauge(field) - gauge(prediction)) / max(gauge.scale(prediction, deviation, spread), MIN_SCALE)
                for gauge in self._gauges
            ]
        )

    def finish(self) -> QuantityErrors:
        declared = tuple(gauge.quantity for gauge in self._gauges)
        return QuantityErrors(declared, np.array(self._scores).T.copy(), self._blocks.finish())
