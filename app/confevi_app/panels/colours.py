"""The Colours tab: each scale's colour map, range and opacity, over its histogram."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import panel as pn
import param
from matplotlib.colors import to_hex

from confevi_app.panels.section import Section
from confevi_app.panels.widgets import Control, Slider, column, heading, note, row, select
from confevi_app.scene.scales import COLORMAPS, colormap
from confevi_app.view import Scale, View

_SCALES = {
    "Prediction and bounds": "value",
    "Aleatoric": "aleatoric",
    "Epistemic": "epistemic",
    "Interval width": "width",
    "Difference of two designs": "difference",
    "Error against the solver": "error",
}
_SWATCHES = 64


class OpacityEditor(Control):
    value = param.List([], doc="Of [position along the colour bar, opacity].")
    counts = param.List()
    colours = param.List()

    _esm = "static/opacity.js"


class Colours(Section):
    def build(self) -> pn.viewable.Viewable:
        self._scale = Scale()
        self.which = select(
            "Scale", {label: name for label, name in _SCALES.items() if name != "error" or self.state.runs}
        )
        self.which.param.watch(lambda _: self._ask(), "value")
        self.colormap = self._sets(select("Colour map", list(COLORMAPS)), lambda name: {"colormap": name})
        self.opacity = self._sets(
            OpacityEditor(label="Opacity", sizing_mode="stretch_width"), lambda to: {"opacity": to}
        )
        self.low, self.high = (Slider(label=label, units=self.surrogate.grid.units) for label in ("From", "To"))
        self._sets(self.low, lambda low: {"limits": (low, self.high.value)})
        self._sets(self.high, lambda high: {"limits": (self.low.value, high)})
        self.log = self._sets(pn.widgets.Checkbox(label="Logarithmic", margin=0), self._switch_log)
        self.hint = note(
            "The line is opacity, over the histogram. Drag a point, click to add one, double-click to remove it."
        )
        self.follow(
            self._ask, "scales", "design", "confidence_level", "guarantee", "voxel_share", "mode", "theme", "pins"
        )
        title = row(heading("Colours"), self.button("Reset", self._reset, quiet=True))
        return column(title, self.which, self.colormap, self.opacity, self.hint, self.low, self.high, self.log)

    def _sets(self, widget: Any, changes: Callable[[Any], dict[str, Any]]) -> Any:
        def write(value: Any) -> None:
            try:
                self.state.edit(lambda view: view.with_scale(self.which.value, **changes(value)))
            finally:
                self._ask()

        return self.on_input(widget, write)

    def _switch_log(self, log: bool) -> dict[str, Any]:
        """A range that starts at zero cannot be kept."""
        limits = self.view.scales.get(self.which.value, Scale()).limits
        return {"log": log, "limits": None if limits and limits[0] <= 0 else limits}

    def _reset(self) -> None:
        self.state.update(scales={name: scale for name, scale in self.view.scales.items() if name != self.which.value})

    def _ask(self) -> None:
        self.background(partial(self._measure, self.view, self.which.value), self._show)

    def _measure(self, view: View, name: str) -> tuple[View, Scale, Scale, np.ndarray]:
        scene = self.state.scene
        automatic = scene.scale(view.with_scale(name, limits=None), name)
        return view, scene.scale(view, name), automatic, scene.histogram(view, name)[0]

    def _show(self, measured: tuple[View, Any, Any, np.ndarray]) -> None:
        view, scale, automatic, counts = measured
        colours = [to_hex(colour) for colour in colormap(scale.colormap)(np.linspace(0, 1, _SWATCHES))]
        see_through = view.mode == "volume" and self.state.scene.ndim == 3
        self.opacity.param.update(counts=counts.tolist(), colours=colours, disabled=not see_through)
        self.hint.visible = see_through
        if view.scales != self.view.scales:
            return  # the user is still dragging, and old values would pull the handle back
        with self.showing():
            self.colormap.param.update(options=list(dict.fromkeys([*COLORMAPS, scale.colormap])), value=scale.colormap)
            self.opacity.value = [list(point) for point in scale.opacity]
            self.log.value = scale.log
            start, end = _reach(*automatic.limits, log=scale.log)
            for slider, value in zip((self.low, self.high), scale.limits, strict=True):
                slider.param.update(start=start, end=end, log=scale.log, value=value)


def _reach(low: float, high: float, *, log: bool) -> tuple[float, float]:
    """The ends of the range's sliders. The automatic range leaves out the extremes, so they go further."""
    if log:
        return low / 10, high * 10
    span = high - low
    return max(low - span, 0) if low >= 0 else low - span, high + span
