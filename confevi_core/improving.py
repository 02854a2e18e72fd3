"""`improve`: suggest runs, solve them and refit, until the model is good enough or the budget is spent."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Real
from pathlib import Path

import numpy as np
import pandas as pd

from confevi_core.analysis.checks import check_count
from confevi_core.analysis.next_runs import MAX_BATCH
from confevi_core.cluster import Scheduler
from confevi_core.ensemble.ensemble import Ensemble
from confevi_core.ensemble.limits import MAX_RUNS
from confevi_core.ensemble.opening import open_ensemble
from confevi_core.ensemble.splitting import split
from confevi_core.ensemble.wording import listing
from confevi_core.errors import ConfeviError
from confevi_core.fitting import CALIBRATION_RUNS, check_options, fit
from confevi_core.progress import Progress, reporting
from confevi_core.roster import Roster
from confevi_core.solvers.folder import RunFolder
from confevi_core.solvers.protocol import Solver
from confevi_core.solvers.simulation import simulate
from confevi_core.surrogate import Surrogate


@dataclass(frozen=True, eq=False)
class Improvement:
    """The calibrated model, and a row for each round: its training `runs`, `new` runs so far, and `error`."""

    surrogate: Surrogate
    history: pd.DataFrame


def improve(
    surrogate: Surrogate,
    runs: Ensemble,
    solver: Solver,
    folder: str | Path,
    *,
    budget: int,
    batch: int = 10,
    target_error: float | None = None,
    model: str = "auto",
    time_budget: float = 600,
    seed: int = 0,
    workers: int | None = None,
    scheduler: Scheduler = None,
    progress: Progress | bool = True,
    on_round: Callable[[dict[str, float]], object] | None = None,
) -> Improvement:
    """Add batches of suggested runs to those that `surrogate` was fitted on. Repeat the call to resume it.

    Each round refits the latent model, which is quick. `model` and `time_budget` are for the last fit alone.

    Args:
        runs: The model's runs. Those that calibrated it stay out of every round, and calibrate the result.
        folder: Where the new runs are kept. Runs there that the model has not seen count against the budget.
        budget: The most runs to add, failed ones included.
        target_error: Stop at this cross-validated error: the median relative L2 error, such as 0.02.
        scheduler: The address or Client of a Dask cluster, for the solver's runs and the last fit.
        on_round: Called with each row of the history.
    """
    check_options(runs, model, time_budget, seed)
    _check(surrogate, runs, solver, budget, batch, target_error)
    store, rounds = RunFolder(folder, solver), []
    runs = runs.conform(surrogate.grid, surrogate.space)
    calibration = _held_out(surrogate, runs, seed)
    spent = _unseen(surrogate, store)
    with reporting(progress) as report:
        while True:
            pooled = runs.extended(open_ensemble(store.path)) if store.finished() else runs
            held = np.isin(pooled.fingerprints, calibration.fingerprints if calibration else [])
            train = pooled.select(~held)
            draft = _uncalibrated(train, surrogate, seed, report)
            # Suggested runs lie where errors are largest, so the error is that of the other runs, if there are any.
            judges = ~train.train_only if not train.train_only.all() else train.train_only
            error = float(np.median(draft.training.errors[judges]))
            rounds.append({"runs": len(train), "new": spent, "error": error})
            if on_round:
                on_round(rounds[-1])
            if spent >= budget or (target_error is not None and error <= target_error):
                break
            roster = Roster.of(pooled, pooled.space.names, surrogate.roster)
            table = replace(draft, roster=roster).suggest(
                min(batch, budget - spent), seed=seed + spent, progress=report
            )
            numbered = table if isinstance(roster.last_id, int) else table.reset_index(drop=True)
            outcome = simulate(solver, numbered, store.path, workers=workers, scheduler=scheduler, progress=report)
            if len(outcome.failed) == len(table):
                run, reason = next(iter(outcome.failed.items()))
                raise ConfeviError(
                    f"Every run of a batch failed. The earlier ones are in {folder}. Run {run}: {reason}"
                )
            spent += len(table)
        final = fit(
            train,
            calibration=calibration,
            model=model,
            time_budget=time_budget,
            quantities=surrogate.quantities,
            seed=seed,
            device=str(surrogate.device),
            scheduler=scheduler,
            progress=report,
        )
    return Improvement(replace(final, title=surrogate.title), pd.DataFrame(rounds).rename_axis("round"))


def _check(surrogate: Surrogate, runs: Ensemble, solver: Solver, budget: int, batch: int, target: float | None) -> None:
    check_count("The budget", budget, 1, MAX_RUNS)
    check_count("The size of a batch", batch, 1, MAX_BATCH)
    if not (target is None or (isinstance(target, Real) and 0 < target < 1)):
        raise ConfeviError(f"The target is a relative error between 0 and 1, such as 0.02, but got {target!r}.")
    if set(solver.space.names) != set(surrogate.space.names):
        raise ConfeviError(
            f"The solver {solver.name} takes {listing(solver.space.names)}, but the model has "
            f"{listing(surrogate.space.names)}. Use the solver that made the model's runs."
        )


def _held_out(surrogate: Surrogate, runs: Ensemble, seed: int) -> Ensemble | None:
    """The runs that will calibrate. They are set aside first, so that they have no say in which runs are added."""
    ledger = surrogate.training
    if missing := np.array(ledger.ids, object)[~np.isin(ledger.fingerprints, runs.fingerprints)].tolist():
        raise ConfeviError(
            f"These runs lack {len(missing)} of the model's {len(ledger.ids)} training runs: {listing(missing)}. "
            "Give the runs that it was fitted on."
        )
    own = np.isin(runs.fingerprints, surrogate.calibrating.fingerprints if surrogate.calibrating else [])
    if own.any():
        return runs.select(np.isin(runs.groups, runs.groups[own]))
    free = np.flatnonzero(~np.isin(runs.groups, runs.groups[runs.train_only]))
    count, wanted = len(np.unique(runs.groups[free])), CALIBRATION_RUNS[0]
    return runs.select(free[split(runs.groups[free], wanted / count, seed)[1]]) if count >= 2 * wanted else None


def _unseen(surrogate: Surrogate, store: RunFolder) -> int:
    """How many of the folder's runs were suggested or chosen since the model was fitted."""
    if not store.finished():
        return 0
    runs = open_ensemble(store.path).conform(surrogate.grid, surrogate.space)
    failed = runs.problems["reason"].str.startswith("failed")
    known = surrogate.roster.failed_ids
    new = runs.train_only & ~np.isin(runs.fingerprints, surrogate.training.fingerprints)
    return int(new.sum() + (failed & ~failed.index.isin(known)).sum())


def _uncalibrated(train: Ensemble, like: Surrogate, seed: int, progress: Progress) -> Surrogate:
    """A latent model of all these runs."""
    unjudged = train.select(slice(None))
    unjudged.train_only = np.ones(len(train), bool)
    return fit(unjudged, model="latent", seed=seed, device=str(like.device), progress=progress)
