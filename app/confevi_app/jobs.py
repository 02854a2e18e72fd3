"""Slow work, kept off the thread that serves the pages."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import TypeVar

from confevi_core.errors import ConfeviError

T = TypeVar("T")

_pool = ThreadPoolExecutor(max_workers=8, thread_name_prefix="confevi-job")
_running: dict[Future, threading.Event] = {}


class Cancelled(ConfeviError):
    """A job was stopped on request."""


def submit(work: Callable[[], T], cancel: threading.Event | None = None) -> Future[T]:
    """Start `work`. If it watches `cancel`, it ends early when the app quits."""
    future = _pool.submit(work)
    _running[future] = cancel or threading.Event()
    future.add_done_callback(_running.pop)
    return future


def check(cancel: threading.Event) -> None:
    if cancel.is_set():
        raise Cancelled("Cancelled.")


def cancel_all(seconds: float) -> None:
    """Ask every job to stop, and give them this long to tidy up."""
    running = dict(_running)
    for cancel in running.values():
        cancel.set()
    wait(running, seconds)
