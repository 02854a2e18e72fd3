"""Calibrating a surrogate on runs of its own, here or on the workers of a cluster."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import torch

from confevi_core import storage
from confevi_core.calibration.calibration import calibrate
from confevi_core.calibration.intervals import SCORES
from confevi_core.calibration.quantities import Quantity, as_quantities
from confevi_core.calibration.runs import calibration_runs
from confevi_core.calibration.trials import Trials
from confevi_core.cluster import Scheduler
from confevi_core.devices import choose_device
from confevi_core.ensemble.ensemble import Ensemble
from confevi_core.errors import ConfeviError
from confevi_core.ledger import Ledger
from confevi_core.models.model import Model
from confevi_core.progress import Progress, reporting
from confevi_core.roster import Roster
from confevi_core.trust.envelope import Envelope
from confevi_core.voxelwise.slabs import CPU
from confevi_core.workspace import Workspace, working

if TYPE_CHECKING:
    from confevi_core.surrogate import Surrogate


def conformalize(
    surrogate: "Surrogate",
    runs: Ensemble,
    *,
    score: str = "scaled",
    quantities: Sequence[Quantity] = (),
    scheduler: Scheduler = None,
    progress: Progress | bool = False,
) -> "Surrogate":
    """A copy calibrated on these runs alone, for its declared quantities and for `quantities` too.

    `score="additive"` is the paper's score. `scheduler` is the address or Client of a Dask cluster to do the work.
    """
    if score not in SCORES:
        raise ConfeviError(f"The score must be one of {', '.join(SCORES)}, but got {score!r}.")
    chosen = calibration_runs(runs, surrogate.grid, surrogate.space, surrogate.training)
    with reporting(progress) as report, working(report, scheduler) as workspace:
        return calibrated(surrogate, runs, chosen, as_quantities(quantities), workspace, score=score)


def calibrated(
    surrogate: "Surrogate",
    given: Ensemble,
    runs: Ensemble,
    quantities: Sequence[Quantity],
    workspace: Workspace,
    *,
    score: str = "scaled",
) -> "Surrogate":
    """`runs` are those of `given` that may calibrate."""
    model, device = surrogate.model, surrogate.device
    envelope = Envelope(model.process.units.numpy(), surrogate.training.groups)
    distances = torch.from_numpy(envelope.distances(surrogate.space.to_unit(runs.designs)))
    scaling, asked = model.scaling.fitted_to(runs), (*surrogate.quantities, *quantities)
    trials, grid = _Trials(model, runs), surrogate.grid
    calibration = calibrate(
        trials, distances, scaling, grid, asked, workspace, score=score, device=device, batch=model.batch
    )
    return replace(
        surrogate,
        calibration=storage.moved(calibration, device).shelved(),
        calibrating=Ledger.of(runs, calibration.errors.numpy()),
        validation=None,
        calibration_failure="",
        roster=Roster.of(given, surrogate.space.names, surrogate.roster),
    )


class _Trials(Trials):
    def __reduce__(self) -> tuple[Any, ...]:
        """A worker puts the model on its own best device, unless a lesser one was asked for here."""
        device = self.model.predictor.device
        asked = None if device.type == choose_device(None).type else device.type
        return _arrived, (storage.moved(self.model, CPU), self.runs, asked)


def _arrived(model: Model, runs: Ensemble, device: str | None) -> _Trials:
    return _Trials(storage.moved(model, choose_device(device)), runs)
