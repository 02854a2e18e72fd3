"""`fit`: split the runs, learn a model, and calibrate it."""

import hashlib
import math
import time
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np
import torch

from confevi_core import checkpoints, storage
from confevi_core.calibration.calibration import calibrate
from confevi_core.calibration.promise import MIN_RUNS
from confevi_core.calibration.quantities import Quantity, as_quantities
from confevi_core.calibration.quantity_errors import gauges_of
from confevi_core.calibration.runs import calibration_runs, check_ensemble, one_of_each
from confevi_core.calibration.trials import Trial
from confevi_core.cluster import Scheduler
from confevi_core.conformalizing import calibrated
from confevi_core.devices import choose_device
from confevi_core.ensemble.ensemble import Ensemble
from confevi_core.ensemble.splitting import split
from confevi_core.errors import ConfeviError
from confevi_core.ledger import Ledger
from confevi_core.models.learning import Learned, learn
from confevi_core.models.paper import Paper
from confevi_core.progress import Progress, reporting
from confevi_core.roster import Roster
from confevi_core.surrogate import Surrogate
from confevi_core.trust.envelope import Envelope
from confevi_core.workspace import Workspace, working

MODELS = ("auto", "latent", "cnn", "paper")
MIN_TRAINING_RUNS, MAX_TRAINING_RUNS = 3, 5000
MAX_CROSS_VALIDATED = 100
CALIBRATION_SHARE, CALIBRATION_RUNS = 0.2, (39, 999)  # 39 runs support 95%


class CalibrationWarning(UserWarning):
    """The model was fitted, but could not be calibrated."""


def fit(
    runs: Ensemble,
    *,
    calibration: Ensemble | None = None,
    model: str | Paper = "auto",
    time_budget: float = 600,
    quantities: Sequence[Quantity] = (),
    seed: int = 0,
    device: str | None = None,
    scheduler: Scheduler = None,
    checkpoint: str | Path | None = None,
    keep_checkpoint: bool = False,
    progress: Progress | bool = True,
) -> Surrogate:
    """Learn a surrogate from runs, and calibrate it.

    Args:
        calibration: Other runs, which only calibrate. Default: a share of `runs` if there are over 100 independent
            ones, cross-validation for 20 to 100, and none for fewer.
        model: "latent", "cnn", "paper", or "auto" for the better of the first two on validation runs.
        time_budget: Seconds. A network's training ends in time; the other steps take what they need.
        quantities: Quantities to calibrate too. Means and integrals over a box need no declaring.
        scheduler: The address or Client of a Dask cluster, whose workers then decompose the runs and calibrate.
        checkpoint: A folder for the work in progress. The same call, after a kill or an error, goes on from there.
        keep_checkpoint: Leave that work there after success too, such as until the surrogate is saved.
        progress: Whether to draw a bar, or a function `(stage, share done)`, which cancels the fit by raising.
    """
    deadline, chosen = time.monotonic() + check_options(runs, model, time_budget, seed), choose_device(device)
    train, calibration = (runs, calibration) if calibration is not None else _divide(runs, seed)
    _check_size(train)
    ledger = Ledger.of(train, np.full(len(train), np.nan))
    quantities, roster = as_quantities(quantities), Roster.of(runs, runs.space.names)
    # Faults in the quantities and the calibration runs should not wait for the training.
    for gauge in gauges_of(quantities, train.grid, torch.from_numpy(train.mask).flatten()):
        gauge(torch.from_numpy(train.read(0)).flatten())
    usable = None if calibration is None else calibration_runs(calibration, train.grid, train.space, ledger)
    judges = _judges(train) if calibration is None else np.zeros(0, int)
    kind = Paper() if model == "paper" else model
    named = [quantity.name if callable(quantity.measure) else quantity for quantity in quantities]
    identity = repr((_digest(train), usable and _digest(usable), kind, float(time_budget), int(seed), named))
    with (
        checkpoints.resuming(checkpoint, f"{version('confevi')} {storage.FORMAT} {identity}") as kept,
        reporting(progress) as report,
        working(report, scheduler, kept) as workspace,
        torch.no_grad(),
    ):
        study = partial(learn, train, kind, deadline=deadline, seed=seed, device=chosen, workspace=workspace)
        learned = study(cross_validate=True) if len(judges) else None
        found = _findings(learned) if learned else _kept(partial(study, cross_validate=False), workspace)
        placed, ledger = storage.moved(found.pop("model"), chosen), replace(ledger, errors=found["errors"])
        surrogate = Surrogate(train.grid.name, train.grid, train.space, placed, ledger, roster, found["skill"])
        if learned:
            surrogate = _cross_validated(surrogate, learned, judges, quantities, workspace)
        elif calibration is not None and usable is not None:
            surrogate = _calibrated(surrogate, calibration, usable, quantities, workspace)
    if kept.folder and not keep_checkpoint:
        checkpoints.discard(kept.folder)
    return surrogate


def check_options(runs: Ensemble, model: str | Paper, time_budget: float, seed: int) -> float:
    check_ensemble(runs)
    if not isinstance(model, Paper) and model not in MODELS:
        raise ConfeviError(f"The model must be one of {', '.join(MODELS)}, but got {model!r}.")
    if not (isinstance(time_budget, Real) and 0 < time_budget <= math.inf):
        raise ConfeviError(f"The time budget must be a number of seconds above 0, but got {time_budget!r}.")
    if not (isinstance(seed, Integral) and 0 <= int(seed) < 1 << 63):
        raise ConfeviError(f"The seed must be a whole number from 0, but got {seed!r}.")
    return float(time_budget)


def _check_size(train: Ensemble) -> None:
    if (count := len(np.unique(train.groups))) < MIN_TRAINING_RUNS:
        raise ConfeviError(
            f"A fit needs at least {MIN_TRAINING_RUNS} independent designs, but these {len(train)} runs hold {count}."
        )
    if len(train) > MAX_TRAINING_RUNS:
        raise ConfeviError(f"{len(train):,} training runs are past the limit of {MAX_TRAINING_RUNS:,}. Use a subset.")


def _free(runs: Ensemble) -> np.ndarray:
    """The positions of the runs that may calibrate: neither they nor their repeats were chosen adaptively."""
    return np.flatnonzero(~np.isin(runs.groups, runs.groups[runs.train_only]))


def _divide(runs: Ensemble, seed: int) -> tuple[Ensemble, Ensemble | None]:
    free = _free(runs)
    count, total = len(np.unique(runs.groups[free])), len(np.unique(runs.groups))
    if total <= MAX_CROSS_VALIDATED or count < 2 * CALIBRATION_RUNS[0]:
        return runs, None
    wanted = min(np.clip(CALIBRATION_SHARE * total, *CALIBRATION_RUNS), count / 2)
    held = free[split(runs.groups[free], wanted / count, seed)[1]]
    return runs.select(np.setdiff1d(np.arange(len(runs)), held)), runs.select(held)


def _judges(runs: Ensemble) -> np.ndarray:
    """The runs whose cross-validated errors calibrate: none, if there are too few."""
    free = _free(runs)
    judges = free[one_of_each(runs.groups[free])]
    return judges if len(judges) >= MIN_RUNS else judges[:0]


def _digest(runs: Ensemble) -> str:
    """Equal for two sets of runs only if a fit would make the same of them."""
    state, arrays = runs.grid.to_state()
    digest = hashlib.sha256(repr((state, runs.fingerprints, runs.limits, runs.log)).encode())
    for part in (runs.space.to_unit(runs.designs), runs.groups, runs.train_only, runs.mask, *arrays.values()):
        digest.update(part.tobytes())
    return digest.hexdigest()


def _findings(learned: Learned) -> dict[str, Any]:
    return {"model": learned.model, "errors": learned.errors, "skill": learned.skill}


def _kept(study: Callable[[], Learned], workspace: Workspace) -> dict[str, Any]:
    """The findings, from the checkpoint if they are there. The training runs' tables then make way for the scores."""
    path = workspace.checkpoint.folder and workspace.checkpoint.folder / "model"
    if path and path.exists():
        with suppress(ConfeviError):
            return storage.read(path)
    found = _findings(study())
    workspace.drop_tables()
    if path:
        storage.write(found, path, overwrite=True)
    return found


def _cross_validated(
    surrogate: Surrogate, learned: Learned, judges: np.ndarray, quantities: Sequence[Quantity], workspace: Workspace
) -> Surrogate:
    units, groups = learned.model.process.units.numpy(), surrogate.training.groups
    distances = torch.from_numpy(Envelope(units, groups).distances(units[judges], groups[judges]))
    if learned.judges:  # networks stay on this machine, and training them again need not give the same ones
        workspace = Workspace(workspace.progress)
    trials, scaling = partial(_held_out, learned, judges), learned.model.scaling
    calibration = calibrate(trials, distances, scaling, surrogate.grid, quantities, workspace, cross_validated=True)
    return replace(surrogate, calibration=storage.moved(calibration, surrogate.device).shelved())


def _held_out(learned: Learned, judges: np.ndarray, positions: range) -> list[Trial]:
    return [Trial(*learned.held_out(int(judges[position]))) for position in positions]


def _calibrated(
    surrogate: Surrogate, given: Ensemble, runs: Ensemble, quantities: Sequence[Quantity], workspace: Workspace
) -> Surrogate:
    try:
        return calibrated(surrogate, given, runs, quantities, workspace)
    except (ConfeviError, OSError, MemoryError) as error:
        advice = "The model is kept, with raw intervals. Put that right, then calibrate it."
        warnings.warn(failure := f"Calibration failed: {error} {advice}", CalibrationWarning, stacklevel=3)
        return replace(surrogate, calibration_failure=failure)
