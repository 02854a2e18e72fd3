"""Handing tasks to the workers of a Dask scheduler."""

import operator
import pickle
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeAlias

from confevi_core.errors import ConfeviError

if TYPE_CHECKING:
    from distributed import Client, Future

Scheduler: TypeAlias = "str | Client | None"
_CONNECT_SECONDS, _QUICK_POLL, _SLOW_POLL = 4, 0.002, 0.2


@contextmanager
def connected(scheduler: Scheduler) -> Iterator["Client | None"]:
    """A client of the scheduler at an address. One that the caller made is passed through, and stays open."""
    if scheduler is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError as error:
        raise ConfeviError("A scheduler needs the package distributed: pip install 'confevi[cluster]'.") from error
    if isinstance(scheduler, Client):
        yield scheduler
        return
    if not isinstance(scheduler, str) or not scheduler.strip():
        raise ConfeviError(f"The scheduler must be an address such as tcp://host:8786, or a Client, not {scheduler!r}.")
    try:
        client = Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False, name="confevi")
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise ConfeviError(
            f"Cannot reach a Dask scheduler at {scheduler!r} ({error}). Give the address that `dask scheduler` "
            "prints, such as tcp://host:8786, or leave the scheduler out to work on this machine."
        ) from error
    with client:
        yield client


class Remote:
    """A function that the workers get once, and then run for many arguments.

    The scheduler keeps a copy, so whatever a lost worker had done or held is done again by another.
    """

    def __init__(self, client: "Client", function: Callable[[Any], Any]) -> None:
        import cloudpickle
        import dask.config

        self._client = client
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1PB"}):
            self._function = client.submit(pickle.loads, cloudpickle.dumps(function), pure=False)

    def map(self, arguments: Sequence[Any], tick: Callable[[], None]) -> Generator[Any, None, None]:
        """The results, in order. `tick` is called during each wait, and cancels the rest by raising."""
        futures = deque(self._client.map(operator.call, [self._function] * len(arguments), arguments, pure=False))
        try:
            while futures:
                yield _result(futures[0], tick)
                futures.popleft().release()
        finally:
            for future in futures:
                future.release()


def _result(future: "Future", tick: Callable[[], None]) -> Any:
    from distributed import KilledWorker

    pause = _QUICK_POLL
    while not future.done():
        tick()
        time.sleep(pause := min(1.3 * pause, _SLOW_POLL))
    try:
        return future.result()
    except KilledWorker as error:
        raise ConfeviError("Several Dask workers died on the same task. Give each more memory, and repeat.") from error
    except CancelledError as error:
        raise ConfeviError("The Dask scheduler stopped, or cancelled the work. Start it again, and repeat.") from error
    except ImportError as error:
        raise ConfeviError(f"A Dask worker lacks a package ({error}). Start it in this environment.") from error
