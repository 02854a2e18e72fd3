"""One browser's picture of a state: which frame to draw next, and what the mouse means.

The browser asks for each frame, and gets the newest view. So a slow machine or link skips moves instead of queueing
them, and a hidden tab costs nothing.
"""

import asyncio
import io
import weakref
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

from PIL import Image

from confevi_app.observable import explain
from confevi_app.state import State
from confevi_app.view import View

T = TypeVar("T")

REST_SECONDS = 0.15
"""How long the controls must rest before a draft is refined."""

_drawing = ThreadPoolExecutor(max_workers=1, thread_name_prefix="confevi-draw")
_screens: "weakref.WeakSet[Screen]" = weakref.WeakSet()
_drawn: "weakref.WeakSet[State]" = weakref.WeakSet()


class Subject(NamedTuple):
    """All that a frame depends on."""

    view: View
    truth: object
    size: tuple[int, int]
    pixel_ratio: float


def make_room_for(state: State) -> None:
    """Free the scenes of explorers that no browser shows. A notebook keeps every one that a cell has returned."""
    for other in set(_drawn) - {state, *(screen.state for screen in list(_screens))}:
        other.scene.close()
        _drawn.discard(other)
    _drawn.add(state)


def warm_up(state: State) -> None:
    """Find the scales and load what draws while the browser is still loading the page."""
    _drawing.submit(state.scene.render, state.view, (600, 400), draft=True)


def finish_drawing() -> None:
    _drawing.shutdown(cancel_futures=True)


class Screen:
    """Lives on the server's event loop. Frames are drawn on one other thread."""

    def __init__(self, state: State) -> None:
        self.state = state
        self._size, self._pixel_ratio = (0, 0), 1.0
        self._shown: Subject | None = None
        self._refined = False
        self._changed = asyncio.Event()
        loop = asyncio.get_running_loop()
        self._unsubscribe = state.subscribe(lambda: loop.call_soon_threadsafe(self._changed.set))
        _screens.add(self)

    def close(self) -> None:
        self._unsubscribe()
        self._size = 0, 0
        _screens.discard(self)

    def resize(self, width: int, height: int, pixel_ratio: float) -> None:
        self._size, self._pixel_ratio = (int(width), int(height)), float(pixel_ratio)
        self._changed.set()

    async def next_frame(self) -> dict[str, Any]:
        """Wait until there is something new to show: a draft after a change, or the full picture after a rest."""
        self.state.drawn.set()
        while True:
            self._changed.clear()
            subject, frame = self._subject(), None
            if min(subject.size) <= 0 or (subject == self._shown and self._refined):
                await self._changed.wait()
            elif subject != self._shown:
                frame = await _draw(lambda: self._frame(self._subject(), draft=True))
            elif await self._rests():
                frame = await _draw(lambda: self._frame(self._subject(), draft=False))
            if frame:
                return frame

    def move(self, orbit: list[float], pan: list[float], zoom: float) -> None:
        """Apply mouse movements, in pixels of the frame."""
        scene = self.state.scene
        self.state.edit(lambda view: scene.zoom(scene.pan(scene.orbit(view, *orbit), *pan), zoom))

    def reset_camera(self) -> None:
        self.state.update(camera=self.state.scene.camera)

    async def probe(self, x: float, y: float) -> None:
        if (index := await self._look_up(self.state.scene.pick, x, y)) is not None:
            self.state.update(probe=index)

    async def enlarge(self, x: float, y: float) -> None:
        field = None if self.state.view.enlarged else await self._look_up(self.state.scene.field_at, x, y)
        self.state.update(enlarged=field)

    def _subject(self) -> Subject:
        return Subject(self.state.view, self.state.truth, self._size, self._pixel_ratio)

    async def _rests(self) -> bool:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._changed.wait(), REST_SECONDS)
        return not self._changed.is_set()

    async def _look_up(self, ask: Callable[[int, int], T], x: float, y: float) -> T:
        def look() -> T:
            if shown := self._shown:  # the scene answers about its last frame, which may have been another tab's
                self.state.scene.render(shown.view, shown.size, draft=True, pixel_ratio=shown.pixel_ratio)
            return ask(int(x), int(y))

        return await _draw(look)

    def _frame(self, subject: Subject, *, draft: bool) -> dict[str, Any] | None:
        """None if the view changed before a full-quality frame was done."""
        view, scene = subject.view, self.state.scene
        if min(subject.size) <= 0:
            return None
        try:
            make_room_for(self.state)
            cancelled = None if draft else lambda: self._subject() != subject
            pixels = scene.render(view, subject.size, draft=draft, pixel_ratio=subject.pixel_ratio, cancelled=cancelled)
        except Exception as error:
            self._shown, self._refined = subject, True
            return {"error": explain(error)}
        if pixels is None:
            return None
        self._shown, self._refined = subject, scene.refined or not draft
        jpeg = io.BytesIO()
        Image.fromarray(pixels).save(jpeg, "JPEG", **({"quality": 95, "subsampling": 0} if self._refined else {}))
        return {"jpeg": jpeg.getvalue(), "refined": self._refined, "view": view.to_json(), "devices": scene.devices}


async def _draw(work: Callable[[], T]) -> T:
    return await asyncio.wrap_future(_drawing.submit(work))
