"""An explorer's solver: running it at the design on show, and holding the answer to account. No widgets."""

import threading
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import xarray as xr

from confevi_app import jobs
from confevi_app.view import View
from confevi_core.ensemble.wording import listing
from confevi_core.errors import ConfeviError
from confevi_core.solvers.opening import open_solver
from confevi_core.solvers.protocol import RunCancelled, Solver
from confevi_core.solvers.simulation import simulate_one

if TYPE_CHECKING:
    from confevi_app.state import State

_COMPARISON = "prediction", "truth", "error", "misses"
_CLAIMING = threading.Lock()


@dataclass(frozen=True)
class SolverRuns:
    solver: Solver
    folder: Path
    cancel: threading.Event


@dataclass(frozen=True, eq=False)
class Truth:
    """What the solver gave for one design. `field` is on the model's grid, and is run `run` of `folder`.

    A held-out run that came with the model or an evaluation has no folder.
    """

    design: Mapping[str, float]
    field: xr.DataArray
    run: str
    folder: Path | None = None


@dataclass(frozen=True)
class Score:
    """The surrogate against the truth: relative L2 `error`, its bound, and the share of voxels inside the interval."""

    error: float
    error_bound: float
    inside: float


def attach(state: "State", solver: Solver | str | Path, runs_folder: str | Path | None = None) -> None:
    """Give a new state its solver. The solver's residual, if it has one, joins the trust gate."""
    solver = open_solver(solver) if isinstance(solver, str | Path) else solver
    names = state.surrogate.space.names
    if set(solver.space.names) != set(names):
        raise ConfeviError(
            f"The solver {solver.name} takes {listing(solver.space.names)}, but the model has {listing(names)}. "
            "Attach the solver that made the model's runs."
        )
    if solver.residual and not state.surrogate.residual:
        state.surrogate = state.surrogate.with_residual(solver.residual)
    folder = Path(runs_folder or f"{solver.name}-runs").expanduser().absolute()
    state.runs = SolverRuns(solver, folder, threading.Event())


def run(state: "State") -> Truth:
    """Solve the design on show, keep the run, and show it beside the prediction."""
    return _solve(state, _claim(state), state.view.design)


def start(state: "State") -> None:
    """`run` in the background. It belongs to the explorer and not to a page, so a reload does not stop it."""
    runs, design = _claim(state), state.view.design

    def work() -> None:
        with state.reporting():
            try:
                _solve(state, runs, design)
            except RunCancelled:
                state.announce("The solver was stopped.")

    jobs.submit(work, runs.cancel)


def show(state: "State", truth: Truth) -> None:
    """The comparison takes over the picture at the truth's design, and hands it back when the sliders leave."""
    usual: tuple[str, ...] = ()

    def crossed(view: View) -> bool:
        return bool(usual) != (state.truth is truth and truth.design == view.design)

    def swap(view: View) -> View:
        nonlocal usual
        if not crossed(view):  # another thread was quicker
            return view
        fields, usual = (usual, ()) if usual else (_COMPARISON, view.fields)
        return view.replace(fields=fields, enlarged=None)

    def follow() -> None:
        if crossed(state.view):
            state.edit(swap)
        if state.truth is not truth:
            unsubscribe()

    state.publish(truth=truth)
    unsubscribe = state.subscribe(follow)
    follow()


def score(state: "State", truth: Truth) -> Score:
    """How the answer for the truth's design did, at the level and guarantee on show."""
    view = state.view.with_design(truth.design)
    answer = state.answer(view)
    report = state.surrogate.trust_report(view.design, confidence_level=view.confidence_level)
    valid = state.surrogate.mask & np.isfinite(truth.field.values)
    real = truth.field.values[valid].astype(float)
    predicted, lower, upper = (answer[name].values[valid] for name in ("prediction", "lower", "upper"))
    with np.errstate(all="ignore"):
        error = np.linalg.norm(predicted - real) / np.linalg.norm(real)
    return Score(float(error), report.error_bound, float(np.mean((lower <= real) & (real <= upper))))


def _claim(state: "State") -> SolverRuns:
    if state.runs is None:
        raise ConfeviError("No solver is attached. Pass solver= to Explorer, or --solver FILE to confevi-app.")
    with _CLAIMING:
        if state.solving:
            raise ConfeviError("The solver is already running. Wait for it, or cancel it.")
        state.runs.cancel.clear()
        state.solving = True
    state.publish()
    return state.runs


def _solve(state: "State", runs: SolverRuns, design: Mapping[str, float]) -> Truth:
    try:
        run_id, field = simulate_one(runs.solver, design, runs.folder, cancel=runs.cancel)
        try:
            field = state.surrogate.grid.conform(field)
        except ConfeviError as error:
            raise ConfeviError(f"Run {run_id} is kept in {runs.folder}, but does not fit the model. {error}") from error
        truth = Truth(design, field, run_id, runs.folder)
        show(state, truth)
        return truth
    finally:
        state.publish(solving=False)
