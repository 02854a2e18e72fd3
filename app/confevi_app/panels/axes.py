"""Sliders in the user's coordinates, for positions that the view keeps as shares of the box."""

from typing import TYPE_CHECKING, Any

import numpy as np

from confevi_app.panels.widgets import Slider

if TYPE_CHECKING:
    from confevi_app.scene.scene import Axis

_SHARES = np.linspace(0, 1, 257)


class AxisSlider:
    def __init__(self, axis: "Axis") -> None:
        self._axis = axis
        self._values = np.array([axis.at(share) for share in _SHARES], dtype=float)

    def slider(self, suffix: str = "", **style: Any) -> Slider:
        low, high = float(self._values.min()), float(self._values.max())
        return Slider(
            label=f"{self._axis.title} {suffix}".strip(), units=self._axis.units, start=low, end=high, **style
        )

    def value(self, share: float) -> float:
        return float(np.interp(share, _SHARES, self._values))

    def share(self, value: float) -> float:
        order = np.argsort(self._values)
        return float(np.interp(value, self._values[order], _SHARES[order]))
