"""A view as a frozen description of each panel. Equal panels look the same, so only those that differ are redrawn."""

import dataclasses
from dataclasses import dataclass, replace
from typing import cast

from matplotlib.colors import to_hex

from confevi_app.scene.fields import Design, Fields, Layer
from confevi_app.scene.lattice import Window
from confevi_app.scene.scales import Bar, colormap
from confevi_app.scene.survey import Survey
from confevi_app.scene.themes import THEMES, Theme
from confevi_app.scene.ticks import number
from confevi_app.view import SCALE_OF, TRUTH_FIELDS, View

ONE_PANEL = "envelope", "exceedance"
"""The modes that draw the prediction and its interval together."""

_TITLES = {
    "prediction": "Prediction",
    "aleatoric": "Aleatoric",
    "epistemic": "Epistemic",
    "lower": "Lower bound",
    "upper": "Upper bound",
    "width": "Interval width",
    "truth": "Solver",
    "error": "Error",
    "misses": "Misses",
}
_QUANTITIES = {"aleatoric": "aleatoric σ", "epistemic": "epistemic σ", "width": "width", "error": "model − solver"}


@dataclass(frozen=True)
class Panel:
    """`layers` are lower, prediction and upper in the `ONE_PANEL` modes. In the others the first is coloured by
    `scale`, and an isosurface is that of the last. A prediction's curve is followed by its bounds.
    """

    field: str
    title: str = dataclasses.field(compare=False)
    mode: str
    layers: tuple[Layer, ...]
    window: Window
    theme: Theme
    scale: Bar
    legend: tuple[tuple[str, str], ...] = ()
    opacity: tuple[tuple[float, float], ...] = ()
    automatic_opacity: tuple[tuple[float, float], ...] = ()
    slices: tuple[float | None, ...] = ()
    iso_value: float = 0.0
    ground: bool = False

    @property
    def scale_name(self) -> str:
        return SCALE_OF[self.field] if self.layers[0].minus is None else "difference"

    @property
    def bar(self) -> Bar | None:
        """The colour bar to show. A panel with a legend, or a curve, has none."""
        return None if self.legend or len(self.window) == 1 else self.scale


def describe(view: View, fields: Fields, survey: Survey, window: Window) -> tuple[Panel, ...]:
    """The panels in reading order: field by field, and within a field design by design."""
    current = fields.design(view.design)
    pins = [(pin.name, fields.design(pin.design)) for pin in view.pins if view.compare != "off"]
    names = [name for name in ([view.enlarged] if view.enlarged else view.fields) if _is_known(name, fields, current)]
    names = ["prediction"] if view.mode in ONE_PANEL or not names else names
    panels = []
    for name in names:
        subjects: list[tuple[str, Design, Design | None]] = [("", current, None)]
        if pins and name not in TRUTH_FIELDS:
            here = next((label for label, design in pins if design == current), "now")
            if view.compare == "difference" and view.mode not in ONE_PANEL:
                others = [(label, design) for label, design in pins if design != current] or pins
                subjects = [(f": {here} − {label}", current, design) for label, design in others]
            else:
                shown = [("now", current), *pins] if here == "now" else pins
                subjects = [(f": {label}", design, None) for label, design in shown]
        for suffix, design, minus in subjects:
            panels.append(_panel(view, fields.layer(view, name, design, minus), suffix, fields, survey, window))
    return tuple(panels)


def columns(panels: tuple[Panel, ...]) -> int | None:
    """The number of designs, where several fields are each shown for several designs."""
    counts = {sum(other.field == panel.field for other in panels) for panel in panels}
    return count if len(counts) == 1 and 1 < (count := counts.pop()) < len(panels) else None


def _is_known(name: str, fields: Fields, design: Design) -> bool:
    return name not in TRUTH_FIELDS or (fields.truth is not None and fields.truth.design == design)


def _panel(view: View, layer: Layer, suffix: str, fields: Fields, survey: Survey, window: Window) -> Panel:
    name, grid, theme, mode = layer.name, fields.surrogate.grid, THEMES[view.theme], view.mode
    scale_name = SCALE_OF[name] if layer.minus is None else "difference"
    scale = survey.scale(view, scale_name, name)
    quantity = ("" if layer.minus is None else "Δ ") + _QUANTITIES.get(name, grid.name)
    bar = Bar(quantity, grid.units, str(scale.colormap), cast(tuple[float, float], scale.limits), bool(scale.log))
    title, layers, legend, iso_value = _TITLES[name], [layer], [], 0.0
    if mode in ("isosurface", *ONE_PANEL):
        iso_value = survey.iso_value() if view.iso_value is None else view.iso_value
    value = f"{_text(iso_value)} {grid.units if grid.units != '1' else ''}".strip()
    if mode in ONE_PANEL:
        layers = [fields.layer(view, end, layer.design) for end in ("lower", "prediction", "upper")]
        title = f"{grid.name} {'=' if mode == 'envelope' else '>'} {value}"
        legend = [("Lower bound", theme.lower), ("Prediction", theme.middle), ("Upper bound", theme.upper)]
    if mode == "exceedance":
        outside = theme.surely_not if len(window) < 3 else theme.paper
        legend = [("Surely", theme.surely), ("Possibly", theme.possibly), ("Surely not", outside)]
    if mode == "isosurface":
        layers += [] if scale_name == "value" else [fields.layer(view, "prediction", layer.design)]
        title += f" = {value}" if scale_name == "value" else " on the isosurface" * (len(window) == 3 and not suffix)
    if name == "prediction" and len(window) == 1 and layer.minus is None:
        layers += [fields.layer(view, end, layer.design) for end in ("lower", "upper")]
    if name == "misses" and len(window) > 1:
        ends = colormap(bar.colormap)([0.9, 0.1])
        legend = [("Above the interval", to_hex(ends[0])), ("Below the interval", to_hex(ends[1]))]
    panel = Panel(name, title + suffix, mode, tuple(layers), window, theme, bar, tuple(legend), iso_value=iso_value)
    if mode == "volume":
        automatic = survey.opacity(scale_name, bar.limits, bar.log)
        return replace(panel, opacity=scale.opacity or automatic, automatic_opacity=automatic)
    return replace(panel, slices=view.slices) if mode == "slices" else panel


def _text(value: float) -> str:
    digits, power = f"{value:.3e}".split("e")
    last = int(power) - len(digits.rstrip("0").partition(".")[2])
    return number(value, 10.0**last, not 1e-3 <= abs(value) < 1e5)
