"""State that any thread may change and any number of pages may watch."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from confevi_core.errors import ConfeviError

log = logging.getLogger("confevi")


@dataclass(frozen=True, eq=False)
class Notice:
    """A message for the page. Two with the same text differ, so that a repeated error shows again."""

    text: str
    error: bool = False


def explain(error: BaseException) -> str:
    """A user's mistake in its own words. Anything else is a fault of ours, whose traceback goes to the log."""
    if isinstance(error, ConfeviError):
        return str(error)
    log.error("Unexpected error", exc_info=error)
    return f"Something went wrong ({type(error).__name__}: {error}). The terminal has the details."


class Observable:
    """Listeners are called on the thread that made the change, so they should only schedule work."""

    def __init__(self) -> None:
        self.notice: Notice | None = None
        self._lock = threading.RLock()
        self._listeners: dict[object, Callable[[], object]] = {}

    def subscribe(self, listener: Callable[[], object]) -> Callable[[], object]:
        """Call `listener` after every change, until the function returned is called."""
        key = object()
        self._listeners[key] = listener
        return lambda: self._listeners.pop(key, None)

    def read(self, name: str) -> Any:
        return getattr(self, name)

    def publish(self, **attributes: Any) -> None:
        """Set attributes, and tell the listeners."""
        with self._lock:
            vars(self).update(attributes)
        for listener in list(self._listeners.values()):
            listener()

    def announce(self, text: str) -> None:
        self.publish(notice=Notice(text))

    def report(self, error: BaseException) -> None:
        self.publish(notice=Notice(explain(error), error=True))

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Show an error from the block in the page, and carry on."""
        try:
            yield
        except Exception as error:
            self.report(error)
