"""All that is learned from the calibration runs, in one pass over them."""

from collections.abc import Callable, Sequence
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
from confevi_core.voxelwise.slabs import CPU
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
        return replace(self, quantities=self.quantities.storable())


def calibrate(
    trial: Callable[[int], Trial],
    distances: Tensor,
    scaling: Scaling,
    grid: Grid,
    quantities: Sequence[Quantity],
    workspace: Workspace,
    *,
    score: str = "scaled",
    cross_validated: bool = False,
    device: torch.device = CPU,
) -> Calibration:
    """`trial` gives each run by its position, from a model on `device`."""
    if any(callable(quantity.measure) for quantity in quantities):
        workspace.checkpoint.forget("scores")  # nothing tells whether a function is the one that made them
    tally = IntervalTally(len(distances), scaling.valid, score, workspace, device)
    measurer = QuantityTally(quantities, grid, scaling)
    task = partial(_scored, trial, tally, measurer)
    runs = list(workspace.each("Calibrating", "scores", task, len(distances), tally.tables[0]))
    field_scores, errors, spreads = (torch.stack([run[name] for run in runs]) for name in ("field", "error", "spread"))
    intervals, floored = tally.finish(field_scores, workspace), scaling.floor is not None
    return Calibration(
        intervals, errors, spreads, distances, scaling.valid, floored, cross_validated, measurer.finish(runs)
    )


def _scored(trials: Callable[[int], Trial], tally: IntervalTally, measurer: QuantityTally, run: int) -> Tensors:
    trial = trials(run)
    spread = torch.tensor(trial.spread, dtype=torch.float64)
    return {"field": tally.add(run, trial), "spread": spread, **measurer.measure(trial)}
