"""Running designs through a solver, into a folder that is an ensemble."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path
from threading import Event

import pandas as pd
import xarray as xr
from dask.system import CPU_COUNT

from confevi_core.cluster import Scheduler, connected
from confevi_core.ensemble.limits import check_runs
from confevi_core.errors import ConfeviError
from confevi_core.progress import Progress, reporting
from confevi_core.solvers.folder import RunFolder
from confevi_core.solvers.planning import checked
from confevi_core.solvers.protocol import RunCancelled, RunFailed, Solver
from confevi_core.solvers.remote import Solve, solving

_TICK_SECONDS = 0.2
_ON_A_CLUSTER = 256


@dataclass(frozen=True)
class Outcome:
    """What became of the requested designs, by run id. `failed` gives each reason."""

    solved: tuple[str, ...]
    reused: tuple[str, ...]
    failed: Mapping[str, str]


def simulate(
    solver: Solver,
    designs: int | pd.DataFrame,
    folder: str | Path,
    *,
    seed: int = 0,
    random: bool = False,
    workers: int | None = None,
    scheduler: Scheduler = None,
    progress: Progress | bool = True,
) -> Outcome:
    """Run the designs that `folder` does not have yet, and those that failed before.

    Args:
        designs: How many valid designs to draw at random, or a table of them. A named index holds the run ids.
        seed: Of the random designs. A larger count with the same seed extends them.
        random: Declares that a table's rows were drawn at random. Otherwise its runs train but never calibrate.
        workers: How many runs go at once. Default: one for each core, or as many as the cluster takes, up to 256.
        scheduler: The address or Client of a Dask cluster, whose workers then run the solver.
    """
    if workers is not None and workers < 1:
        raise ConfeviError(f"The number of workers is {workers}; it must be at least 1.")
    if not isinstance(designs, pd.DataFrame):
        check_runs(designs)
        designs, random = solver.space.sample(max(designs, 0), seed), True
    rows = checked(designs, solver.space, train_only=not random)
    with connected(scheduler) as client, solving(solver, client) as solve:
        store, default = RunFolder(folder, solver), _ON_A_CLUSTER if client else CPU_COUNT
        requested = dict(zip(store.plan(rows), rows[list(solver.space.names)].to_dict("records"), strict=True))
        return _run(solver.name, solve, requested, store, workers or default, progress)


def _run(
    name: str,
    solve: Solve,
    requested: Mapping[str, Mapping[str, float]],
    store: RunFolder,
    workers: int,
    progress: Progress | bool,
) -> Outcome:
    finished = store.finished()
    pending = [run for run in requested if run not in finished]
    solved, failed, cancel = set(), {}, Event()

    def attempt(run: str) -> None:
        try:
            store.store(run, solve(requested[run], cancel))
            solved.add(run)
        except RunFailed as error:
            failed[run] = str(error)
            store.record_failure(run, str(error))

    with reporting(progress) as report:

        def tick() -> None:
            done, trouble = len(solved) + len(failed), f", {len(failed)} failed" if failed else ""
            report(f"Running {name}: {done} of {len(pending)}{trouble}", done / len(pending))

        _in_parallel(attempt, pending, workers, cancel, tick)
    return Outcome(
        solved=tuple(run for run in pending if run in solved),
        reused=tuple(run for run in requested if run in finished),
        failed={run: failed[run] for run in pending if run in failed},
    )


def simulate_one(
    solver: Solver, parameters: Mapping[str, float], folder: str | Path, *, cancel: Event | None = None
) -> tuple[str, xr.DataArray]:
    """Run one chosen design, add it to `folder` for training only, and return its run id and its field.

    A failure is recorded and raised as `RunFailed`. A cancelled run raises `RunCancelled` and leaves no row.
    """
    design = pd.DataFrame(solver.space.to_array(parameters), columns=list(solver.space.names))
    rows = checked(design, solver.space, train_only=True)
    store = RunFolder(folder, solver)  # refuses the wrong folder before the wait, not after
    try:
        field = solver.solve(parameters, cancel)
    except RunFailed as error:
        store.record_failure(store.plan(rows)[0], str(error))
        raise
    (run,) = store.plan(rows)
    store.store(run, field)
    return run, field


def _in_parallel(
    attempt: Callable[[str], None], runs: Sequence[str], workers: int, cancel: Event, tick: Callable[[], None]
) -> None:
    """Threads are enough: the work is in other programs or in SciPy. Any exception, Ctrl-C too, stops every run."""

    def guarded(run: str) -> None:
        try:
            if not cancel.is_set():
                attempt(run)
        except RunCancelled:
            pass
        except BaseException:
            cancel.set()
            raise

    with ThreadPoolExecutor(workers) as pool:
        try:
            for future in [pool.submit(guarded, run) for run in runs]:
                tick()
                while wait([future], _TICK_SECONDS).not_done:
                    tick()
                future.result()
        finally:
            cancel.set()
