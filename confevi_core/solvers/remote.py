"""A solver whose runs are made by the workers of a Dask cluster."""

import secrets
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import partial
from threading import Event
from typing import TYPE_CHECKING

import xarray as xr

from confevi_core.cluster import Remote
from confevi_core.solvers.protocol import RunCancelled, RunFailed, Solver

if TYPE_CHECKING:
    from distributed import Client

Solve = Callable[[Mapping[str, float], Event], xr.DataArray]
_ASK_SECONDS = 1  # between a worker's questions to the scheduler


@contextmanager
def solving(solver: Solver, client: "Client | None") -> Iterator[Solve]:
    """The solver's `solve`, on a worker if there is a client. Leaving the block stops the runs that are under way."""
    if client is None:
        yield solver.solve
        return
    import distributed

    wanted = distributed.Event(f"confevi-{secrets.token_hex(8)}", client)
    remote = Remote(client, partial(_on_worker, solver, wanted.name))

    def solve(parameters: Mapping[str, float], cancel: Event) -> xr.DataArray:
        def tick() -> None:
            if cancel.is_set():
                raise RunCancelled("The run was cancelled.")

        (result,) = remote.map([parameters], tick)
        if isinstance(result, Exception):
            raise result
        return result

    wanted.set()
    try:
        yield solve
    finally:
        if client.status == "running":
            wanted.clear()


def _on_worker(solver: Solver, name: str, parameters: Mapping[str, float]) -> xr.DataArray | Exception:
    """A failed run is a result like any other, and not a fault for Dask to log."""
    import distributed

    wanted, cancel = distributed.Event(name, distributed.get_client()), Event()
    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(solver.solve, parameters, cancel)
        try:
            while wait([run], _ASK_SECONDS).not_done and wanted.is_set():
                pass
        finally:
            cancel.set()
    try:
        return run.result().load()
    except (RunFailed, RunCancelled) as error:
        return error
