"""All that is learned from the calibration runs, in one pass over them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import torch
from torch import Tensor

from confevi_core.calibration.intervals import Intervals
from confevi_core.calibration.quantities import Quantity
from confevi_core.calibration.quantity_errors import QuantityErrors, QuantityTally
from confevi_core.calibration.tally import IntervalTally
from confevi_core.calibration.trials import Trial
from confevi_core.checkpoints import Tensors
from confevi_core.ensemble.grid import Grid
from confevi_core.scaling import Scaling
from confevi_core.scratch import shelved
from confevi_core.voxelwise.slabs import CPU, spans
from confevi_core.workspace import Workspace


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
        intervals = replace(self.intervals, offsets=self.intervals.offsets[:])
        return replace(self, intervals=intervals, quantities=self.quantities.storable())

    def shelved(self) -> "Calibration":
        """With only the level in use in memory, if the table of all levels is large."""
        return replace(self, intervals=replace(self.intervals, offsets=shelved(self.intervals.offsets[:])))


def calibrate(
    trials: Callable[[range], Iterable[Trial]],
    distances: Tensor,
    scaling: Scaling,
    grid: Grid,
    quantities: Sequence[Quantity],
    workspace: Workspace,
    *,
    score: str = "scaled",
    cross_validated: bool = False,
    device: torch.device = CPU,
    batch: int = 1,
) -> Calibration:
    """`trials` gives runs by their positions, `batch` at a time, from a model on `device`."""
    if any(callable(quantity.measure) for quantity in quantities):
        workspace.checkpoint.forget("scores")  # nothing tells whether a function is the one that made them
    tally = IntervalTally(len(distances), scaling.valid, score, workspace, device)
    measurer = QuantityTally(quantities, grid, scaling)
    batches = [range(len(distances))[some] for some in spans(len(distances), batch)]
    task = partial(_scored, trials, batches, tally, measurer)
    done = workspace.each("Calibrating", "scores", task, len(batches), tally.tables[0])
    runs = [dict(zip(some, run, strict=True)) for some in done for run in zip(*some.values(), strict=True)]
    field_scores, errors, spreads = (torch.stack([run[name] for run in runs]) for name in ("field", "error", "spread"))
    intervals, floored = tally.finish(field_scores, workspace), scaling.floor is not None
    return Calibration(
        intervals, errors, spreads, distances, scaling.valid, floored, cross_validated, measurer.finish(runs)
    )


def _scored(
    trials: Callable[[range], Iterable[Trial]],
    batches: list[range],
    tally: IntervalTally,
    measurer: QuantityTally,
    index: int,
) -> Tensors:
    def score(run: int, trial: Trial) -> Tensors:
        spread = torch.tensor(trial.spread, dtype=torch.float64)
        return {"field": tally.add(run, trial), "spread": spread, **measurer.measure(trial)}

    runs = list(map(score, batches[index], trials(batches[index])))
    return {name: torch.stack([run[name] for run in runs]) for name in runs[0]}
