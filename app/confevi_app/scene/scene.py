"""Pictures of a surrogate's answers: whole frames for the explorer, and single panels for figures."""

import dataclasses
import functools
import weakref
from collections.abc import Callable, Mapping
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import torch
from PIL import Image

from confevi_app.scene import frame
from confevi_app.scene.axes import Axis, first_camera, is_basin
from confevi_app.scene.fields import Fields, Truth
from confevi_app.scene.lattice import Lattice
from confevi_app.scene.marks import Marking, Picture
from confevi_app.scene.opengl import renderer_name
from confevi_app.scene.painter import FIGURE_SLOT, Painter, Painting
from confevi_app.scene.panels import Panel, columns, describe
from confevi_app.scene.picking import picked
from confevi_app.scene.projection import Projection, extent, shown
from confevi_app.scene.scales import Bar, colormap
from confevi_app.scene.survey import SIGNED, Survey
from confevi_app.view import MODES, Camera, Scale, View
from confevi_core.errors import ConfeviError

if TYPE_CHECKING:
    from confevi_core.surrogate import Surrogate

__all__ = ["Axis", "Scene"]

MAX_PIXELS = 8192
_BINS = 64
_drawing = ThreadPoolExecutor(max_workers=1, thread_name_prefix="confevi-scene")
_mounting = ThreadPoolExecutor(max_workers=1, thread_name_prefix="confevi-mount")


class _Shown(NamedTuple):
    panels: tuple[Panel, ...]
    layout: frame.Layout
    projection: Projection


class Scene:
    """Any thread may call it: VTK must stay on one thread, so all scenes draw on one of their own."""

    def __init__(self, surrogate: "Surrogate") -> None:
        self._grid = surrogate.grid
        self._lattice, self._fields = Lattice(surrogate.grid), Fields(surrogate)
        self._survey = Survey(self._fields, self._lattice.draft_stride, curves=self._lattice.ndim == 1)
        self._painter = Painter(self._fields, self._lattice)
        weakref.finalize(self, self._painter.abandon)
        self._shown: _Shown | None = None
        self._arrangement: tuple[tuple, tuple[Panel, ...], frame.Layout] | None = None
        self.axes, self.ndim = self._lattice.axes, self._lattice.ndim
        self.camera = first_camera(self.axes)
        self.modes = {1: MODES[:1], 2: tuple(mode for mode in MODES if mode != "slices"), 3: MODES}[self.ndim]
        self.drafts = self._lattice.draft_stride > 1
        """Whether the grid is so large that drafts are made from fewer cells."""
        self.refined = False
        """Whether the last frame was at full quality. A draft may be, if nothing in it was slow to draw."""

    @functools.cached_property
    def devices(self) -> dict[str, str]:
        """Which device computes and which renders, in words."""
        return {"Computes on": _device_name(self._fields.surrogate.device), "Renders on": renderer_name(self.ndim)}

    def check(self, view: View) -> None:
        """Refuse a view that this model cannot show."""
        if view.mode not in self.modes:
            raise ConfeviError(f"A {self.ndim}D field has no {view.mode!r} mode. Choose {' or '.join(self.modes)}.")
        shape = self._grid.shape
        if view.probe is not None and (len(view.probe) != len(shape) or np.greater_equal(view.probe, shape).any()):
            raise ConfeviError(f"The probe {view.probe} must be an index into {self._grid.describe()}. Move it.")
        for name, scale in view.scales.items():
            if scale.log and name in SIGNED:
                raise ConfeviError(f"The {name} scale has values on both sides of zero, so it cannot be logarithmic.")
            if scale.log:
                self.scale(view, name)
            if scale.colormap:
                colormap(scale.colormap)

    def set_truth(self, design: Mapping[str, float] | None, field: Any) -> None:
        """Give the solver's field at a design, for the truth, error and misses panels. None forgets it."""
        if design is None:
            self._fields.truth = None
            return
        values, old = np.asarray(field), self._fields.truth
        if values.shape != self._grid.shape:
            raise ConfeviError(f"The solver's field has shape {values.shape}, but must be {self._grid.describe()}.")
        if old is None or old.values is not values or old.design != self._fields.design(design):
            self._fields.truth = Truth(self._fields.design(design), values)

    def close(self) -> None:
        """Free what was kept for the next frame. The scene may be used again."""
        self._fields.forget()
        _drawing.submit(self._painter.keep, range(0)).result()

    def make_room(self) -> None:
        """Free what a large grid needs only to be drawn again from another side."""
        if self._fields.large:
            _drawing.submit(self._painter.lighten).result()

    def scale(self, view: View, name: str) -> Scale:
        """One of the view's scales, with all that it leaves automatic filled in."""
        return self._survey.scale(view, name)

    def iso_value(self, view: View) -> float:
        return self._survey.iso_value() if view.iso_value is None else view.iso_value

    def values(self, view: View, name: str, *, draft: bool = False) -> np.ndarray:
        """One field of the view's design, in the grid's order. On a large grid the other five are never held."""
        layer = self._fields.layer(view, name, self._fields.design(view.design))
        return self._fields.values(layer, self._lattice.draft_stride if draft else 1)

    def histogram(self, view: View, name: str) -> tuple[np.ndarray, np.ndarray]:
        """Counts of the values on one scale, in equal bins along its colour bar, and the bins' edges as values."""
        scale: Any = self.scale(view, name)
        design = self._fields.design(view.design)
        minus = self._fields.design(view.pins[0].design) if name == "difference" and view.pins else None
        layer = self._fields.layer(view, "prediction" if name in ("value", "difference") else name, design, minus)
        low, high = scale.limits
        edges = (np.geomspace if scale.log else np.linspace)(low, high, _BINS + 1)
        if name in SIGNED and minus is None and (layer.truth is None or layer.truth.design != design):
            return np.zeros(_BINS, int), edges
        values = self._fields.values(layer, self._lattice.draft_stride)
        position = Bar(name, "", scale.colormap, scale.limits, scale.log).position(values)
        return np.histogram(position[~np.isnan(position)], _BINS, (0, 1))[0], edges

    def panels(self, view: View) -> tuple[Panel, ...]:
        self.check(view)
        panels = describe(view, self._fields, self._survey, self._lattice.window(view.crop))
        grounded = view.axes and view.mode != "slices" and is_basin(self.axes)
        return tuple(dataclasses.replace(panel, ground=True) for panel in panels) if grounded else panels

    def columns(self, view: View) -> int | None:
        """How many panels form a row, where designs are side by side. None where any grid will do."""
        return columns(self.panels(view))

    def aspect(self, view: View) -> float:
        """The width of a panel's box over its height."""
        width, height = extent(tuple(self._lattice.sides), self._lattice.window(view.crop), view.camera)
        return float(width / height)

    def margins(self, view: View, panels: tuple[Panel, ...], font_size: float) -> tuple[float, ...]:
        """The pixels that these panels need for ticks and names: left, top, right, bottom."""
        enclosed = shown(panels[0].window, view.camera)
        markings = {self._marking(view, panel, font_size) for panel in panels}
        return tuple(np.max([marking.margins(enclosed) for marking in markings], axis=0))

    def projection(self, view: View, panels: tuple[Panel, ...], size: tuple[int, int], font_size: float) -> Projection:
        margins = self.margins(view, panels, font_size)
        return Projection(tuple(self._lattice.sides), panels[0].window, view.camera, size, margins)

    def picture(self, view: View, panel: Panel, size: tuple[int, int], *, font_size: float) -> Picture:
        """One panel at full quality. Its margins suit tick labels `font_size` pixels high."""
        projection = self.projection(view, (panel,), _checked(size), font_size)
        paint = functools.partial(self._painter.paint, FIGURE_SLOT, panel, projection, font_size, draft=False)
        painting = _drawing.submit(lambda: paint().result()).result()
        lines, labels = self._marking(view, panel, font_size).draw(projection)
        return Picture(np.asarray(painting.image.convert("RGBA")), (*painting.lines, *lines), labels, painting.beyond)

    def render(
        self,
        view: View,
        size: tuple[int, int],
        *,
        draft: bool = False,
        pixel_ratio: float = 1.0,
        cancelled: Callable[[], bool] | None = None,
    ) -> np.ndarray | None:
        """The whole view as (height, width, 3) uint8, or None if `cancelled` said so along the way.

        A draft has its text and lines at full size, and its data at half size, from fewer cells if there are many.
        """
        font_size = frame.FONT_SIZE * pixel_ratio

        def pause() -> None:
            if cancelled and cancelled():
                raise CancelledError

        try:
            return _drawing.submit(
                self._render, view, _checked(size), font_size, draft, pause if cancelled else None
            ).result()
        except CancelledError:
            return None

    def field_at(self, x: float, y: float) -> str | None:
        """The field whose panel holds this pixel of the last frame."""
        return hit[0].field if (hit := self._hit(x, y)) else None

    def pick(self, x: float, y: float) -> tuple[int, ...] | None:
        """The index, in the grid's order, of the cell seen at this pixel of the last frame."""
        if (hit := self._hit(x, y)) is None:
            return None
        panel, projection, pixel = hit
        shares = picked(panel, self._painter.arrays(panel, draft=not self.refined), projection, pixel)
        return None if shares is None else self._lattice.index_at(shares)

    def orbit(self, view: View, dx: float, dy: float) -> View:
        """The view after a drag, in pixels of the last frame. A flat picture slides instead."""
        if self.ndim < 3:
            return self.pan(view, dx, dy)
        height = self._shown.layout.size[1] if self._shown else 400
        return view.replace(camera=view.camera.orbited(dx / height, -dy / height)) if dx or dy else view

    def pan(self, view: View, dx: float, dy: float) -> View:
        if self._shown is None or not (dx or dy):
            return view
        projection = self._shown.projection
        width, height = np.ptp(projection.frame, axis=0).clip(1) if projection.flat else projection.size[1:] * 2
        return self._with_camera(view, view.camera.panned(dx / width, -dy / height))

    def zoom(self, view: View, factor: float) -> View:
        return self._with_camera(view, view.camera.zoomed(factor))

    def _with_camera(self, view: View, camera: Camera) -> View:
        """A flat picture always fills its axes."""
        if self.ndim < 3:
            zoom = max(camera.zoom, 1)
            right, up = np.clip(camera.pan, (1 - zoom) / 2, (zoom - 1) / 2)
            camera = dataclasses.replace(camera, zoom=zoom, pan=(right, up))
        return view.replace(camera=camera)

    def _hit(self, x: float, y: float) -> tuple[Panel, Projection, np.ndarray] | None:
        if last := self._shown:
            for panel, place in zip(last.panels, last.layout.places, strict=True):
                pixel = np.subtract((x, y), place) + 0.5
                if ((pixel >= 0) & (pixel < last.layout.size)).all():
                    return panel, last.projection, pixel
        return None

    def _marking(self, view: View, panel: Panel, font_size: float) -> Marking:
        probe = None if view.probe is None else self._lattice.position_of(view.probe)
        return Marking(
            self.axes if view.axes else (), panel.scale if self.ndim == 1 else None, probe, panel.theme, font_size
        )

    def _arranged(
        self, at_rest: View, size: tuple[int, int], font_size: float
    ) -> tuple[tuple[Panel, ...], frame.Layout]:
        """Neither depends on the camera, so they are kept while it turns."""
        asked = at_rest, size, font_size, self._fields.truth
        if self._arrangement is None or self._arrangement[0] != asked:
            panels = self.panels(at_rest)
            layout = frame.lay_out(
                panels, size, font_size, self.aspect(at_rest), self.margins(at_rest, panels, font_size)
            )
            self._arrangement = asked, panels, layout
        return self._arrangement[1:]

    def _render(
        self, view: View, size: tuple[int, int], font_size: float, draft: bool, pause: Callable[[], None] | None
    ) -> np.ndarray:
        panels, layout = self._arranged(view.replace(camera=self.camera), size, font_size)
        projection = self.projection(view, panels, layout.size, layout.font_size)
        self._painter.keep(range(len(panels)))
        image = Image.new("RGB", size, panels[0].theme.paper)

        def mount(slot: int, painting: Future[Painting]) -> bool:
            mounts = frame.mounts(self._marking(view, panels[slot], layout.font_size), projection)
            frame.place(image, layout, slot, panels[slot], painting.result(), mounts)
            return painting.result().refined

        mounted: list[Future] = []  # one panel is lettered and mounted while others are drawn
        try:
            for slot, panel in enumerate(panels):
                if pause:
                    pause()
                painting = self._painter.paint(slot, panel, projection, layout.font_size, draft=draft, pause=pause)
                mounted += [painting, _mounting.submit(mount, slot, painting)]
        finally:
            wait(mounted)
        self.refined = min(done.result() for done in mounted[1::2])
        self._shown = _Shown(panels, layout, projection)
        return np.asarray(image)


def _device_name(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else device.type.upper()


def _checked(size: tuple[int, int]) -> tuple[int, int]:
    width, height = map(int, size)
    if not 1 <= min(width, height) <= max(width, height) <= MAX_PIXELS:
        raise ConfeviError(f"A picture must be 1 to {MAX_PIXELS} pixels a side, but {width} × {height} was asked for.")
    return width, height
