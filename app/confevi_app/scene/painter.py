"""The data of each panel as an image, redrawn only when its description changes. Not for more than one thread."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from PIL import Image

from confevi_app import memory
from confevi_app.scene import flat
from confevi_app.scene.fields import Fields
from confevi_app.scene.lattice import Lattice
from confevi_app.scene.marks import Line
from confevi_app.scene.opengl import is_software
from confevi_app.scene.panels import ONE_PANEL, Panel
from confevi_app.scene.projection import Projection

if TYPE_CHECKING:
    from confevi_app.scene.cloud import Cloud
    from confevi_app.scene.props import Props
    from confevi_app.scene.stage import Relief

DRAFT_RESOLUTION = 0.5
FIGURE_SLOT = -1
_SMOOTHED_UP_TO = 2048
"""Surfaces in pictures up to this size are drawn twice as large, then shrunk, to smooth their outlines."""
_abandoned: list["Props"] = []
_casting = ThreadPoolExecutor(torch.get_num_threads(), "confevi-cast")


class Painting(NamedTuple):
    """`image` has premultiplied alpha. A draft's may be smaller than the projection."""

    panel: Panel
    projection: Projection
    refined: bool
    image: Image.Image
    lines: tuple[Line, ...]
    beyond: tuple[bool, bool]


class Painter:
    def __init__(self, fields: Fields, lattice: Lattice) -> None:
        self._fields, self._lattice = fields, lattice
        self._paintings: dict[int, Painting] = {}
        self._props: dict[tuple[int, bool], Props] = {}
        self._clouds: dict[tuple[int, bool], Cloud] = {}
        self._last_relief: tuple[object, tuple, Relief] | None = None

    def arrays(self, panel: Panel, *, draft: bool, thinned: int = 1) -> list[np.ndarray]:
        """Outside a draft the values are exact, at every `thinned`-th cell."""
        stride = self._lattice.draft_stride if draft else 1
        found = (self._fields.values(layer, stride) for layer in panel.layers)
        kept = (values[(slice(None, None, thinned),) * values.ndim] for values in found)
        return [self._lattice.arrange(values, panel.window, stride * thinned) for values in kept]

    def paint(
        self,
        slot: int,
        panel: Panel,
        projection: Projection,
        font_size: float,
        *,
        draft: bool,
        pause: Callable[[], None] | None = None,
    ) -> Future[Painting]:
        """Each slot keeps its last painting, and what it needs to paint that panel from another side. Other slots may
        be painted while this one is being finished, but nothing else may be called.

        `pause` is called now and then while a volume is drawn, and may raise to give up.
        """
        while _abandoned:
            _free(_abandoned.pop())
        old = self._paintings.get(slot)
        if old and (old.panel, old.projection) == (panel, projection) and (old.refined or draft):
            return _done(old)
        if projection.flat:
            arrays = self.arrays(panel, draft=draft)
            image = Image.frombytes("RGBa", projection.size, flat.image(panel, arrays, projection).tobytes())
            lines, refined = flat.lines(panel, arrays, projection, font_size), self._lattice.draft_stride == 1
            new = Painting(panel, projection, refined or not draft, image, lines, panel.scale.beyond(arrays[0]))
        elif panel.mode == "volume" and slot != FIGURE_SLOT and is_software():
            return self._cast(slot, panel, projection, draft, pause)
        else:
            new = self._draw(slot, panel, projection, draft, pause)
        return _done(self._kept(slot, new))

    def keep(self, slots: range) -> None:
        """Free all other slots."""
        self._paintings = {slot: painting for slot, painting in self._paintings.items() if slot in slots}
        self._clouds = {key: cloud for key, cloud in self._clouds.items() if key[0] in slots}
        self._strike([key for key in self._props if key[0] not in slots])

    def lighten(self) -> None:
        """Free the props of full quality. The paintings stay."""
        self._strike(self._heavy_props())
        memory.trim()

    def abandon(self) -> None:
        """Leave the props for the drawing thread to free. This alone may be called on any thread."""
        _abandoned.extend(self._props.values())

    def _heavy_props(self) -> list[tuple[int, bool]]:
        return [(slot, draft) for slot, draft in self._props if not draft]

    def _strike(self, keys: list[tuple[int, bool]]) -> None:
        for key in keys:
            _free(self._props.pop(key))
        if keys and self._fields.large:
            memory.trim()

    def _cast(
        self, slot: int, panel: Panel, projection: Projection, draft: bool, pause: Callable[[], None] | None
    ) -> Future[Painting]:
        from confevi_app.scene.cloud import Cloud  # numba is slow to load, and flat fields do without it

        key, heavy = (slot, draft and self._lattice.draft_stride > 1), self._fields.large and not draft
        if heavy:
            self._strike(self._heavy_props())
        cloud = self._clouds.get(key)
        if cloud is None or cloud.panel != panel:
            cloud = Cloud(panel, self.arrays(panel, draft=draft)[0], self._lattice.sides)
        if not heavy:
            self._clouds[key] = cloud
        resolution = DRAFT_RESOLUTION if draft else 1
        relief = self._relief(cloud, projection, resolution)

        def paint() -> Painting:
            image = cloud.draw(projection, resolution, relief, pause)
            return self._kept(slot, Painting(panel, projection, not draft, image, (), cloud.beyond))

        return _done(paint()) if heavy else _casting.submit(paint)

    def _relief(self, cloud: "Cloud", projection: Projection, resolution: float) -> "Relief | None":
        """OpenGL draws the ground, once for all panels."""
        if cloud.ground is None:
            return None
        from confevi_app.scene.props import Props
        from confevi_app.scene.stage import stage

        asked, last = (cloud.panel.theme, projection, resolution), self._last_relief
        if last is None or last[0] is not cloud.ground or last[1] != asked:
            props = self._props.setdefault((0, True), Props())
            props.show_ground(cloud.panel, cloud.ground)
            self._last_relief = last = cloud.ground, asked, stage().relief(props, projection, resolution)
        return last[2]

    def _kept(self, slot: int, painting: Painting) -> Painting:
        self._paintings[slot] = painting
        return painting

    def _draw(
        self, slot: int, panel: Panel, projection: Projection, draft: bool, pause: Callable[[], None] | None
    ) -> Painting:
        from confevi_app.scene.props import Props  # VTK is slow to load, and flat fields do without it
        from confevi_app.scene.stage import stage

        shared = self._fields.large and not draft  # large volumes take turns with one texture
        window, key = stage(), (min(slot, 0) if shared else slot, draft)
        if shared and key in self._props and not self._props[key].suits(panel):
            self._strike([key])  # first, so that two panels' surfaces are never held at once
        props = self._props.setdefault(key, Props())
        if props.panel != panel:
            # On screen, a large grid's surfaces would have several triangles to a pixel, and take a gigabyte.
            crowded = shared and slot != FIGURE_SLOT and panel.mode not in ("volume", "slices")
            thinned = min(self._lattice.draft_stride, 2) if crowded else 1
            arrays = self.arrays(panel, draft=draft, thinned=thinned)
            props.show(panel, arrays, self._lattice.sides, draft=draft, pause=pause)
            arrays.clear()
            if shared and slot == FIGURE_SLOT and panel.mode in ONE_PANEL:  # the largest surfaces of all come next
                self._fields.surrogate.forget()
            if shared and panel.mode != "volume":
                memory.trim()
        smoothed = panel.mode != "volume" and max(projection.size) <= _SMOOTHED_UP_TO
        resolution = DRAFT_RESOLUTION if draft else 2 if smoothed else 1
        image = window.draw(props, projection, resolution, pause if panel.mode == "volume" else None)
        return Painting(panel, projection, not draft, image, (), props.beyond)


def _free(props: "Props") -> None:
    from confevi_app.scene.stage import stage

    stage().strike(props)


def _done(painting: Painting) -> Future[Painting]:
    future: Future[Painting] = Future()
    future.set_result(painting)
    return future
