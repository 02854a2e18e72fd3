"""What the calibration runs say about quantities: a score for each run and quantity, and the block sums."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from confevi_core.calibration.blocks import MIN_SCALE, BlockErrors, BlockTally, block_errors
from confevi_core.calibration.quantities import Gauge, Quantity
from confevi_core.calibration.trials import Trial
from confevi_core.checkpoints import Tensors
from confevi_core.ensemble.grid import Grid
from confevi_core.errors import ConfeviError
from confevi_core.evidence import Evidence, student_scale
from confevi_core.models.measuring import magnitude
from confevi_core.scaling import Scaling, decoded, deviation
from confevi_core.voxelwise.maths import Values
from confevi_core.voxelwise.running import apply
from confevi_core.voxelwise.slabs import CPU, empty, slabs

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


def declared(quantities: Sequence[Quantity]) -> tuple[Quantity, ...]:
    """The usual quantities and these, each once, under the last name that it was given."""
    asked = (*ALWAYS, *quantities)
    last = [next(other for other in reversed(asked) if other == quantity) for quantity in asked]
    distinct = [quantity for index, quantity in enumerate(last) if quantity not in last[:index]]
    names = [quantity.name for quantity in distinct]
    if twice := [name for name in names if names.count(name) > 1]:
        raise ConfeviError(f"Two different quantities are called {twice[0]!r}. Give each its own name.")
    return tuple(distinct)


def gauges_of(quantities: Sequence[Quantity], grid: Grid, valid: Tensor) -> list[Gauge]:
    """Of the declared quantities past the usual ones, which need none."""
    return [Gauge(quantity, grid, valid) for quantity in declared(quantities)[len(ALWAYS) :]]


def prediction_and_deviation(scaling: Scaling, evidence: Evidence, cells: slice = slice(None)) -> Tensor:
    """(2, cells), in the user's units."""
    centre, said = scaling.centre[cells], evidence.at(cells)
    both = empty(2, len(centre), like=centre)
    apply(_said, said.gamma, said.aleatoric, said.epistemic, said.alpha, centre, scaling.rule, out=both)
    return both


class QuantityTally:
    """Measures the errors of one calibration run at a time, in the user's units."""

    def __init__(self, quantities: Sequence[Quantity], grid: Grid, scaling: Scaling) -> None:
        self._declared, self._gauges = declared(quantities), gauges_of(quantities, grid, scaling.valid)
        self._grid, self._scaling, self._unit = grid, scaling, magnitude(scaling)
        self._plans: dict[torch.device, tuple[BlockTally, list[_Chunk]]] = {}

    def measure(self, trial: Trial) -> Tensors:
        """The run's `scores`, its sums over the `blocks`, and its relative L2 `error`."""
        blocks, chunks = self._plan(trial.truth.device)
        parts = [self._measure(trial.part(chunk.columns), chunk, blocks) for chunk in chunks]
        sums, squares, ends = (torch.stack(part).cpu().double() for part in zip(*parts, strict=True))
        sums, (missed, whole) = sums.sum(0), squares.sum(0).sqrt().tolist()
        error, _, scale = sums.sum(1).tolist()
        pairs = [(error, scale), (error, scale), _highest(ends[:, 0]), _highest(-ends[:, 1]), *self._own(trial)]
        scores = torch.tensor([abs(error) / max(scale, MIN_SCALE) for error, scale in pairs], dtype=torch.float64)
        return {
            "scores": scores,
            "blocks": sums,
            "error": torch.tensor(missed / max(whole, 1e-30), dtype=torch.float64),
        }

    def finish(self, measured: Sequence[Tensors]) -> QuantityErrors:
        scores, sums = (torch.stack([run[name] for run in measured], 1).numpy() for name in ("scores", "blocks"))
        return QuantityErrors(self._declared, scores, block_errors(self._grid, sums))

    def _measure(self, trial: Trial, chunk: "_Chunk", blocks: BlockTally) -> tuple[Tensor, Tensor, Tensor]:
        said, scaling = trial.evidence, chunk.scaling
        fields = [torch.empty_like(scaling.centre) for _ in range(3)]
        parts = said.gamma, said.aleatoric, said.epistemic, said.alpha
        apply(_in_units, trial.truth, *parts, scaling.centre, scaling.rule, out=fields)
        ends = _ends(*(fields if chunk.cells is None else (values.index_select(0, chunk.cells) for values in fields)))
        field, prediction, deviation = fields if chunk.cells is None else (values.nan_to_num_() for values in fields)
        error = field - prediction
        sums = blocks.sums(error, deviation, chunk.columns)
        return sums, torch.stack([values.div_(self._unit).dot(values) for values in (error, field)]), ends

    def _own(self, trial: Trial) -> Iterator[tuple[float, float]]:
        """The error and the scale of each quantity that the user declared."""
        if not self._gauges:
            return
        truth, evidence, spread = trial.to(CPU)
        field = self._scaling.decode(truth)
        for gauge in self._gauges:
            value, scale = gauge.judged(partial(prediction_and_deviation, self._scaling, evidence), spread)
            yield gauge(field) - value, scale

    def _plan(self, device: torch.device) -> tuple[BlockTally, list["_Chunk"]]:
        if device not in self._plans:
            scaling = self._scaling.on(device)
            blocks = BlockTally(self._grid, self._scaling.valid, self._unit, scaling.centre)
            lines = len(scaling.centre) // blocks.line, blocks.line
            parts = [(columns, scaling.at(columns)) for columns in slabs(lines, device, small=True)]
            chunks = [
                _Chunk(columns, part, None if part.valid.all() else part.valid.nonzero()[:, 0])
                for columns, part in parts
                if part.valid.any()
            ]
            self._plans[device] = blocks, chunks
        return self._plans[device]


class _Chunk(NamedTuple):
    columns: slice
    scaling: Scaling
    cells: Tensor | None  # those that have a value, unless all do


def _in_units(
    truth: Values, gamma: Values, aleatoric: Values, epistemic: Values, alpha: Values, centre: Values, rule: Values
) -> tuple:
    prediction, scale = _said(gamma, aleatoric, epistemic, alpha, centre, rule)
    return decoded(truth, centre, rule), prediction, scale


def _said(gamma: Values, aleatoric: Values, epistemic: Values, alpha: Values, centre: Values, rule: Values) -> tuple:
    prediction = decoded(gamma, centre, rule)
    return prediction, deviation(student_scale(aleatoric, epistemic, alpha), prediction, rule)


def _ends(field: Tensor, prediction: Tensor, deviation: Tensor) -> Tensor:
    """(2, 4), for the maximum and the minimum: the run's, the prediction's, and how far ± deviation moves that."""
    found = []
    for pick in (torch.amax, torch.amin):
        apart = prediction - (end := pick(prediction))  # small numbers, which lose no digit of the deviation
        found += [pick(field), end, pick(apart + deviation), pick(apart.sub_(deviation))]
    return torch.stack(found).view(2, 4)


def _highest(ends: Tensor) -> tuple[float, float]:
    """The error and the scale of the maximum, from the `_ends` (chunks, 4) of each chunk."""
    truth, prediction = ends[:, :2].amax(0)
    up, down = (ends[:, 1:2] - prediction + ends[:, 2:]).amax(0)
    return float(truth - prediction), abs(float(up - down)) / 2
