"""Choosing the quantity that the Quantities, Sensitivity and Search tabs share."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import panel as pn

from confevi_app.panels.analysis import Analysis
from confevi_app.panels.widgets import Choice, Slider, column, option, row, select
from confevi_app.view import View
from confevi_core.analysis.estimates import Estimator
from confevi_core.calibration.blocks import block_edges
from confevi_core.calibration.quantities import Quantity, positions
from confevi_core.calibration.quantity_errors import ALWAYS

_MEASURES = {
    "Mean": "mean",
    "Integral": "integral",
    "Maximum": "maximum",
    "Minimum": "minimum",
    "Volume above a threshold": "volume_above",
}


class QuantityPicker(Analysis):
    def build(self) -> pn.viewable.Viewable:
        grid, usual = self.surrogate.grid, self.state.scene.values(View(guarantee="none"), "prediction", draft=True)
        low, high = float(np.fmin.reduce(usual, None)), float(np.fmax.reduce(usual, None))
        thresholds = [item.threshold for item in self.surrogate.quantities if item.threshold is not None]
        self._threshold = thresholds[0] if thresholds else _roundest(low + (high - low) / 3, high - (high - low) / 3)
        self._stops = {
            axis: _stops(np.unique(positions(grid)[axis]), edges) for axis, edges in block_edges(grid).items()
        }
        self.measure = select("Quantity", _MEASURES)
        self.threshold = Slider(label="Threshold", start=low, end=high if high > low else low + 1, units=grid.units)
        self.region = Choice(label="Region", options=[option("whole", "Whole field"), option("box", "In a box")])
        self.region.param.update(value="whole", sizing_mode="stretch_width")
        self.ends = {(axis, side): self._end(axis, side) for axis in sorted(self._stops) for side in (0, 1)}
        self.box = column(
            *(row(self.ends[axis, 0], self.ends[axis, 1], gap=0.9) for axis in sorted(self._stops)), gap=0.2
        )
        self.follow(self._offer, "quantity", "surrogate")
        self.on_input(self.measure, self._choose)
        self.link(self.threshold, "quantity", read=self._current_threshold, write=lambda to: self._change(threshold=to))
        self.on_input(self.region, self._set_region)
        return column(self.measure, self.threshold, self.region, self.box, gap=0.5)

    def _end(self, axis: str, side: int) -> Slider:
        stops = self._stops[axis]

        def ends() -> list[float]:
            return list(self.state.quantity.box.get(axis, (stops[0], stops[-1])))

        def move(value: float) -> None:
            pair = sorted([value, ends()[1 - side]])
            box = {name: span for name, span in self.state.quantity.box.items() if name != axis}
            self._change(box=box if pair == [stops[0], stops[-1]] else box | {axis: pair})

        slider = Slider(label=f"{axis} {('from', 'to')[side]}", start=stops[0], end=stops[-1], stops=stops)
        slider.param.update(css_classes=["narrow"], styles={"min-width": "0"})
        return self.link(slider, "quantity", read=lambda: ends()[side], write=move)

    def _current_threshold(self) -> float:
        if self.state.quantity.threshold is not None:
            self._threshold = self.state.quantity.threshold
        return self._threshold

    def _offer(self) -> None:
        quantity, own = self.state.quantity, [item for item in self.surrogate.quantities if item not in ALWAYS]
        options = _MEASURES | {f"Declared: {item.name}": f"declared {index}" for index, item in enumerate(own)}
        value = f"declared {own.index(quantity)}" if quantity in own else quantity.measure
        self.measure.param.update(options=options, value=value)
        self._own = {f"declared {index}": item for index, item in enumerate(own)}
        self.threshold.visible = quantity.threshold is not None
        self.region.visible = not callable(quantity.measure)
        if quantity.box:
            self.region.value = "box"
        self.box.visible = self.region.visible and self.region.value == "box"

    def _choose(self, key: str) -> None:
        if key in self._own:
            self.state.publish(quantity=self._own[key])
        else:
            self._change(measure=key, threshold=self._threshold if key == "volume_above" else None)

    def _set_region(self, region: str) -> None:
        self.box.visible = region == "box"
        self._change(box={})

    def _change(self, **entries: Any) -> None:
        quantity: Quantity = replace(self.state.quantity, name="", **entries)
        Estimator(self.surrogate, quantity)  # refuses an empty box
        self.state.publish(quantity=next((item for item in self.surrogate.quantities if item == quantity), quantity))


def _stops(centres: np.ndarray, edges: np.ndarray) -> list[float]:
    """A round number in each gap between blocks, and at each end."""
    reach = float(np.ptp(centres)) / max(len(centres) - 1, 1) or 0.5
    between = [_roundest(centres[after - 1], centres[after], 0.98) for after in np.searchsorted(centres, edges)]
    first, last = _roundest(centres[0] - reach, centres[0]), _roundest(centres[-1], centres[-1] + reach)
    return [first, *between, last]


def _roundest(low: float, high: float, share: float = 1 + 1e-9) -> float:
    """The number with the fewest digits in the middle `share` of a span."""
    middle, reach = (low + high) / 2, share * (high - low) / 2
    if abs(middle) <= reach:
        return 0.0
    rounded = map(partial(np.format_float_scientific, middle), range(17))
    return next((number for number in map(float, rounded) if abs(number - middle) <= reach), float(middle))
