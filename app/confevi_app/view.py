"""What is on show: one immutable value that the explorer edits, the scene draws and a figure embeds."""

import dataclasses
import json
import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

from confevi_core.errors import ConfeviError

FORMAT = 1
FIELDS = ("prediction", "aleatoric", "epistemic", "lower", "upper", "width")
TRUTH_FIELDS = ("truth", "error", "misses")
SCALE_OF = {
    **dict.fromkeys(("prediction", "lower", "upper", "truth"), "value"),
    **{name: name for name in ("aleatoric", "epistemic", "width", "error", "misses")},
}
"""The colour scale that each field is drawn on."""
SCALES = (*dict.fromkeys(SCALE_OF.values()), "difference")
MODES = ("volume", "slices", "isosurface", "envelope", "exceedance")
COMPARISONS = ("off", "side", "difference")
THEMES = ("light", "dark")
GUARANTEES = ("voxel", "field", "none")
MAX_PINS = 5
MIN_ZOOM, MAX_ZOOM = 0.2, 20.0


@dataclass(frozen=True)
class Scale:
    """How values become colour and opacity. Whatever is None is derived from the data.

    `limits` is (low, high) in the field's units. `opacity` holds (position along the colour bar, opacity) points,
    both from 0 to 1.
    """

    colormap: str | None = None
    limits: tuple[float, float] | None = None
    log: bool | None = None
    opacity: tuple[tuple[float, float], ...] | None = None

    def __post_init__(self) -> None:
        _choose("A scale's log", self.log, (None, True, False))
        if not isinstance(self.colormap, str | None):
            raise ConfeviError(f"A colour map must be a name such as 'viridis', but got {self.colormap!r}.")
        if self.limits is not None:
            _store(self, limits=_span("A scale's limits", self.limits))
            if self.log and self.limits[0] <= 0:
                raise ConfeviError(f"A log scale needs limits above zero, but got {self.limits}. Raise the lower one.")
        if self.opacity is not None:
            points = sorted(_numbers("An opacity point", point, 2, 0, 1) for point in self.opacity)
            if not points:
                raise ConfeviError("An opacity curve needs at least one point. Use None for the automatic curve.")
            _store(self, opacity=tuple(points))


@dataclass(frozen=True)
class Camera:
    """An orbit about the middle of the box: angles in degrees, and `pan` (right, up) in heights of one view."""

    azimuth: float = -32.0
    elevation: float = 20.0
    zoom: float = 1.0
    pan: tuple[float, float] = (0.0, 0.0)

    def __post_init__(self) -> None:
        _store(
            self,
            azimuth=_number("The camera's azimuth", self.azimuth),
            elevation=_number("The camera's elevation", self.elevation, -90, 90),
            zoom=_number("The camera's zoom", self.zoom, MIN_ZOOM, MAX_ZOOM),
            pan=_numbers("The camera's pan", self.pan, 2),
        )

    def orbited(self, right: float, up: float) -> "Camera":
        """The camera after the box is dragged this far, in heights of one view."""
        elevation = min(max(self.elevation - 180 * up, -90), 90)
        return dataclasses.replace(self, azimuth=math.remainder(self.azimuth - 180 * right, 360), elevation=elevation)

    def panned(self, right: float, up: float) -> "Camera":
        """The camera after the picture is slid this far, in heights of one view."""
        return dataclasses.replace(self, pan=(self.pan[0] + right, self.pan[1] + up))

    def zoomed(self, factor: float) -> "Camera":
        """The camera after magnifying about the middle of the view."""
        zoom = min(max(self.zoom * factor, MIN_ZOOM), MAX_ZOOM)
        ratio = zoom / self.zoom
        return dataclasses.replace(self, zoom=zoom, pan=(self.pan[0] * ratio, self.pan[1] * ratio))


@dataclass(frozen=True)
class Pin:
    """A design kept for comparison."""

    name: str
    design: Mapping[str, float]

    def __post_init__(self) -> None:
        _store(self, name=str(self.name), design=_design(self.design))


@dataclass(frozen=True)
class View:
    """All that decides a picture, but for the model and the size. `docs/figures.md` describes each entry.

    Parameters missing from `design` take the model's defaults. `slices` and `crop` run over the drawn axes
    (x, y, z), as shares of the whole box; `probe` indexes the grid, in the grid's own order.
    """

    design: Mapping[str, float] = field(default_factory=dict)
    confidence_level: float = 0.9
    guarantee: str | None = None
    voxel_share: float = 0.95
    fields: tuple[str, ...] = FIELDS
    enlarged: str | None = None
    mode: str = "volume"
    slices: tuple[float | None, ...] = (0.5, 0.5, 0.5)
    iso_value: float | None = None
    crop: tuple[tuple[float, float], ...] = ((0.0, 1.0),) * 3
    probe: tuple[int, ...] | None = None
    scales: Mapping[str, Scale] = field(default_factory=dict)
    camera: Camera = field(default_factory=Camera)
    axes: bool = True
    theme: str = "light"
    pins: tuple[Pin, ...] = ()
    compare: str = "off"

    def __post_init__(self) -> None:
        _store(
            self,
            design=_design(self.design),
            confidence_level=_number("The confidence level", self.confidence_level, 0, 1),
            voxel_share=_number("The voxel share", self.voxel_share, 0, 1),
            fields=tuple(dict.fromkeys([self.fields] if isinstance(self.fields, str) else self.fields)),
            slices=tuple(None if at is None else _number("A slice's position", at, 0, 1) for at in self.slices),
            iso_value=None if self.iso_value is None else _number("The iso value", self.iso_value),
            crop=tuple(_span("A crop", span, 0, 1) for span in self.crop),
            probe=None if self.probe is None else tuple(int(_number("A probe's index", i, 0)) for i in self.probe),
            scales={name: _build(Scale, scale) for name, scale in self.scales.items()},
            camera=_build(Camera, self.camera),
            pins=tuple(_build(Pin, pin) for pin in self.pins),
        )
        self._check_choices()

    def _check_choices(self) -> None:
        for name in self.fields:
            _choose("A shown field", name, SCALE_OF)
        for name in self.scales:
            _choose("A scale's name", name, SCALES)
        _choose("The enlarged field", self.enlarged, (None, *SCALE_OF))
        _choose("The guarantee", self.guarantee, (None, *GUARANTEES))
        _choose("The mode", self.mode, MODES)
        _choose("The theme", self.theme, THEMES)
        _choose("The comparison", self.compare, COMPARISONS)
        _choose("axes", self.axes, (True, False))
        if not self.fields:
            raise ConfeviError(f"A view needs at least one field. Choose among {', '.join(FIELDS)}.")
        if len(self.slices) != 3 or len(self.crop) != 3:
            raise ConfeviError("slices and crop each need three entries, for x, y and z.")
        if len(self.pins) > MAX_PINS:
            raise ConfeviError(f"A view holds at most {MAX_PINS} pins, but got {len(self.pins)}. Remove one.")

    def replace(self, **changes: Any) -> "View":
        """A copy with these entries changed."""
        return _build(View, {**vars(self), **changes})

    def with_design(self, values: Mapping[str, float]) -> "View":
        """A copy with these parameters changed, and the others kept."""
        return self.replace(design={**self.design, **values})

    def with_scale(self, name: str, **changes: Any) -> "View":
        """A copy with these entries of one colour scale changed."""
        return self.replace(scales={**self.scales, name: {**vars(self.scales.get(name, Scale())), **changes}})

    def to_json(self) -> str:
        return json.dumps({"confevi_view": FORMAT, **dataclasses.asdict(self)})

    @classmethod
    def from_json(cls, text: str | bytes) -> "View":
        """Read what `to_json` wrote. Entries that are left out take their defaults."""
        try:
            entries = {**json.loads(text)}
            if (version := entries.pop("confevi_view", FORMAT)) != FORMAT:
                raise ConfeviError(f"This view has format {version!r}, but only {FORMAT} is known. Upgrade confevi.")
            return _build(cls, entries)
        except (ValueError, TypeError, AttributeError, RecursionError) as error:
            raise ConfeviError(f"This is not a saved view ({error}). Save the view again.") from error


def _store(instance: object, **values: Any) -> None:
    for name, value in values.items():
        object.__setattr__(instance, name, value)


def _build(kind: type, entries: Any) -> Any:
    if isinstance(entries, kind):
        return entries
    known = [entry.name for entry in dataclasses.fields(kind)]
    for name in entries:
        _choose(f"An entry of a {kind.__name__.lower()}", name, known)
    return kind(**entries)


def _choose(what: str, value: Any, options: Collection) -> None:
    if value not in tuple(options):
        raise ConfeviError(f"{what} must be one of {', '.join(map(str, options))}, but got {value!r}.")


def _number(what: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    if not (isinstance(value, Real) and math.isfinite(value) and low <= float(value) <= high):
        bounds = f" from {low:g} to {high:g}" if math.isfinite(low) else ""
        raise ConfeviError(f"{what} must be a finite number{bounds}, but got {value!r}.")
    return float(value)


def _numbers(what: str, values: Any, count: int, low: float = -math.inf, high: float = math.inf) -> tuple[float, ...]:
    if not isinstance(values, Collection) or len(values) != count:
        raise ConfeviError(f"{what} must be {count} numbers, but got {values!r}.")
    return tuple(_number(what, value, low, high) for value in values)


def _span(what: str, values: Any, low: float = -math.inf, high: float = math.inf) -> tuple[float, float]:
    start, stop = _numbers(what, values, 2, low, high)
    if start >= stop:
        raise ConfeviError(f"{what} must run from low to high, but got {start:g} to {stop:g}.")
    return start, stop


def _design(values: Mapping[str, float]) -> dict[str, float]:
    return {name: _number(f"Parameter {name!r}", value) for name, value in values.items()}


CAMERAS = {
    "oblique": Camera(),
    "front": Camera(0, 0),
    "right": Camera(90, 0),
    "back": Camera(180, 0),
    "left": Camera(-90, 0),
    "top": Camera(0, 90),
    "bottom": Camera(0, -90),
}
