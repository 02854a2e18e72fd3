"""The base of every part of the page: following the shared state, slow work, and errors shown in place."""

import threading
import time
from collections import deque
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Generic, TypeVar

import panel as pn
from panel.io.state import set_curdoc

from confevi_app import jobs
from confevi_app.observable import Observable
from confevi_app.panels.widgets import TaskButton
from confevi_app.server.downloads import offer
from confevi_core.progress import Progress

S = TypeVar("S", bound=Observable)
T = TypeVar("T")
R = TypeVar("R", bound="Region")

_PROGRESS_SECONDS = 0.2


class Region(pn.viewable.Viewer, Generic[S]):
    """One part of one browser's page. A subclass makes its widgets in `build`.

    Callbacks run on the server's thread, and must be quick. With no browser, as in a test, everything runs at once.
    """

    def __init__(self, state: S) -> None:
        super().__init__()
        self.state = state
        document = pn.state.curdoc
        self._document = document if document and document.session_context else None
        self._followers: list[_Follower] = []
        self._parts: list[Region] = []
        self._waiting: dict[Hashable, Callable[[], None] | None] = {}
        self._due: deque[Callable[[], object]] = deque()
        self._cancels: set[threading.Event] = set()
        self._shown, self._closed, self._syncing, self._scheduled = True, False, False, False
        self._layout = self.build()
        self._unsubscribe = state.subscribe(self._on_change)
        self._on_change()

    def build(self) -> pn.viewable.Viewable:
        raise NotImplementedError

    def __panel__(self) -> pn.viewable.Viewable:
        return self._layout

    def part(self, kind: Callable[[S], R]) -> R:
        """A region inside this one, which is hidden and closed with it."""
        part = kind(self.state)
        self._parts.append(part)
        return part

    def follow(self, callback: Callable[[], object], *names: str) -> None:
        """Call `callback` now, and whenever one of these entries of the view or the state has changed."""
        self._followers.append(_Follower(callback, names))
        self._update(self._followers[-1])

    def link(self, widget: T, *names: str, read: Callable[[], Any], write: Callable[[Any], object]) -> T:
        """Keep a widget's value equal to `read()`. If `write` refuses the user's value, the widget goes back."""

        def show() -> None:
            widget.value = read()  # type: ignore[attr-defined]

        def change(value: Any) -> None:
            try:
                write(value)
            finally:
                self._update(follower)

        self.follow(show, *names)
        follower = self._followers[-1]
        return self.on_input(widget, change)

    def on_input(self, widget: T, write: Callable[[Any], object]) -> T:
        """Call `write(value)` when the user changes a widget, but not when the page does so while `showing`."""

        def relay(event: Any) -> None:
            if not self._syncing:
                self._guarded(lambda: write(event.new))

        widget.param.watch(relay, "value")  # type: ignore[attr-defined]
        return widget

    @contextmanager
    def showing(self) -> Iterator[None]:
        """Widgets that are changed in this block do not write back to the state."""
        syncing, self._syncing = self._syncing, True
        try:
            yield
        finally:
            self._syncing = syncing

    def button(
        self, label: str, action: Callable[[], object], *, primary: bool = False, quiet: bool = False
    ) -> pn.widgets.Button:
        color, classes = "primary" if primary else "default", ["quiet"] if quiet else []
        button = pn.widgets.Button(label=label, color=color, css_classes=classes, margin=0)
        button.on_click(lambda _: self._guarded(action))
        return button

    def background(self, work: Callable[[], T], then: Callable[[T], object], *, key: Hashable = None) -> None:
        """Run `work` on another thread, and pass its result to `then`. An error is shown in the page.

        While one job with this `key` (by default, `then`) runs, only the newest of those asked for waits its turn.
        """
        key = key or then
        start = partial(self._submit, work, lambda future: then(future.result()), partial(self._next, key))
        if key in self._waiting:
            self._waiting[key] = start
        else:
            self._waiting[key] = None
            start()

    def task(self, label: str, work: Callable[[Progress], T], then: Callable[[T], object], **style: Any) -> TaskButton:
        """A button that runs `work(progress)` in the background, with a progress bar and a way to cancel."""
        button, cancel = TaskButton(label=label, **style), threading.Event()
        self._cancels.add(cancel)
        shown = 0.0

        def progress(stage: str, done: float) -> None:
            nonlocal shown
            jobs.check(cancel)
            if time.monotonic() - shown > _PROGRESS_SECONDS:
                shown = time.monotonic()
                self.soon(lambda: button.stage and button.param.update(stage=stage, done=done))

        def finish(future: Future[T]) -> None:
            if not cancel.is_set():
                then(future.result())

        def on_message(event: Any) -> None:
            if event.data == "cancel":
                cancel.set()
            elif not button.stage:
                cancel.clear()
                button.param.update(stage="Working", done=0.0)
                self._submit(partial(work, progress), finish, lambda: button.param.update(stage=""), cancel)

        button.on_msg(on_message)
        return button

    def download(
        self, label: str, name: Callable[[], str], write: Callable[[Path, Progress], object], **style: Any
    ) -> TaskButton:
        """A `task` in which `write(path, progress)` makes the file `name()`, for the browser to save."""

        def work(progress: Progress) -> str:
            return offer(name(), lambda path: write(path, progress))

        button: TaskButton = self.task(label, work, lambda address: button.download(address), **style)
        return button

    def soon(self, callback: Callable[[], object]) -> None:
        """Run `callback` where widgets may be changed, after those given before it. Call this from any thread."""
        if self._closed:
            return
        if self._document is None:
            self._guarded(callback)
        else:
            self._due.append(callback)  # Bokeh keeps no order among the callbacks that come while a page is built
            self._document.add_next_tick_callback(lambda: self._guarded(self._due.popleft()))

    @property
    def connected(self) -> bool:
        """False once the browser has left, which is some seconds before the region is closed."""
        context: Any = self._document and self._document.session_context
        return not self._closed and (context is None or context.session.connection_count > 0)

    def set_shown(self, shown: bool) -> None:
        """A hidden region stops following, and catches up when it is shown again."""
        self._shown = shown
        for part in self._parts:
            part.set_shown(shown)
        self._on_change()

    def close(self) -> None:
        self._closed = True
        self._unsubscribe()
        for cancel in self._cancels:
            cancel.set()
        for part in self._parts:
            part.close()

    def _guarded(self, callback: Callable[[], object]) -> None:
        with self.state.reporting():
            if self._document is None:
                callback()
            elif not self._closed:
                # Unlocked, changes to charts join Panel's queue, and cannot overtake the message that brings the chart.
                with set_curdoc(self._document), pn.io.unlocked():
                    callback()

    def _submit(
        self,
        work: Callable[[], T],
        finish: Callable[[Future[T]], object],
        always: Callable[[], object],
        cancel: threading.Event | None = None,
    ) -> None:
        def deliver(future: Future[T]) -> None:
            try:
                finish(future)
            finally:
                always()

        future = jobs.submit(work, cancel)
        if self._document is None:
            future.exception()
        future.add_done_callback(lambda done: self.soon(partial(deliver, done)))

    def _next(self, key: Hashable) -> None:
        if start := self._waiting.pop(key):
            self._waiting[key] = None
            start()

    def _on_change(self) -> None:
        if self._shown and not self._scheduled and any(one.stale(self.state) for one in self._followers):
            self._scheduled = True
            self.soon(self._catch_up)

    def _catch_up(self) -> None:
        self._scheduled = False
        for follower in self._followers:
            if follower.stale(self.state):
                self._update(follower)

    def _update(self, follower: "_Follower") -> None:
        follower.seen = follower.values(self.state)
        with self.showing(), self.state.reporting():
            follower.callback()


class _Follower:
    def __init__(self, callback: Callable[[], object], names: tuple[str, ...]) -> None:
        self.callback, self.names = callback, names
        self.seen: list[Any] = []

    def values(self, state: Observable) -> list[Any]:
        return [state.read(name) for name in self.names]

    def stale(self, state: Observable) -> bool:
        return self.values(state) != self.seen
