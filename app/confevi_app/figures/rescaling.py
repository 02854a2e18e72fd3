"""Colour limits for one figure. The explorer's suit the whole model, so a design that it knows well looks pale."""

import math
from collections import defaultdict
from typing import TYPE_CHECKING

import numpy as np

from confevi_app.scene.fields import Fields
from confevi_app.scene.lattice import Lattice
from confevi_app.scene.scene import Scene
from confevi_app.scene.survey import SIGNED
from confevi_app.scene.ticks import round_step
from confevi_app.view import Scale, View

if TYPE_CHECKING:
    from confevi_core.surrogate import Surrogate

_TAIL = 0.0005
"""The share of cells that may pass each end of a bar."""
_DECADES = 4
_SAMPLED_FRAMES = 7


def rescaled(surrogate: "Surrogate", scene: Scene, view: View, shots: list[View]) -> View:
    """The view, with each limit that it leaves automatic set to suit what these shots of it show."""
    fields, lattice = Fields(surrogate), Lattice(surrogate.grid)
    ends: dict[str, list[float]] = defaultdict(list)
    logs: dict[str, bool] = {}
    for i in np.unique(np.linspace(0, len(shots) - 1, _SAMPLED_FRAMES, dtype=int)):
        for panel in scene.panels(shots[i]):
            values = lattice.arrange(fields.values(panel.layers[0]), panel.window)
            values = values[np.isfinite(values) & (values > 0 if panel.scale.log else True)]
            if values.size and panel.field != "misses":
                ends[panel.scale_name] += np.quantile(values, [_TAIL, 1 - _TAIL]).tolist()
                logs[panel.scale_name] = panel.scale.log
    for name, found in ends.items():
        low, high = _limits(name, min(found), max(found), log=logs[name])
        if view.scales.get(name, Scale()).limits is None and high - low > 1e-6 * abs(high):
            view = view.with_scale(name, limits=_rounded(low, high, log=logs[name]), log=logs[name])
    return view


def _limits(name: str, low: float, high: float, *, log: bool) -> tuple[float, float]:
    if name in SIGNED:
        return -max(-low, high), max(-low, high)
    if log:
        return max(low, high / 10**_DECADES), high
    return low if name == "value" else 0.0, high


def _rounded(low: float, high: float, *, log: bool) -> tuple[float, float]:
    below, above = (round_step(span / 25) for span in ((low, high) if log else (high - low,) * 2))
    return float(f"{math.floor(low / below) * below:.12g}"), float(f"{math.ceil(high / above) * above:.12g}")
