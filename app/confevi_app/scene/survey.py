"""Scales that suit a model. They come from a fixed handful of designs, so they hold still while a slider moves."""

import math
import threading

import numpy as np

from confevi_app.scene.fields import Fields, Interval
from confevi_app.scene.scales import Bar
from confevi_app.scene.ticks import round_step
from confevi_app.view import SCALE_OF, Scale, View
from confevi_core.errors import ConfeviError

SIGNED = "error", "misses", "difference"
"""The scales that have zero in the middle."""

_DESIGNS = 8
_SAMPLES = 20_000
_TAIL = 0.001
_LOG_RATIO = 100
"""A scale is logarithmic if the model is, and its values span this ratio."""
_COLORMAPS = {
    "light": {"value": "plasma", "aleatoric": "YlGnBu", "epistemic": "RdPu", "width": "YlOrRd", "signed": "RdBu_r"},
    "dark": {
        "value": "plasma",
        "aleatoric": "YlGnBu_r",
        "epistemic": "RdPu_r",
        "width": "YlOrBr_r",
        "signed": "berlin",
    },
}
_VALLEY = (0.0, 1.0), (0.25, 0.35), (0.45, 0.0), (0.55, 0.0), (0.75, 0.35), (1.0, 1.0)
_VALUES = (0.0, 0.25), (0.5, 0.4), (1.0, 1.0)


class Survey:
    def __init__(self, fields: Fields, stride: int, *, curves: bool) -> None:
        """Colours may run off the ends of a bar, but `curves` get room for every design and its interval."""
        self._fields, self._stride, self._curves = fields, stride, curves
        self._lock = threading.Lock()
        self._samples: dict[str, np.ndarray] = {}
        self._medians: dict[str, np.ndarray] = {}
        self._limits: dict[tuple, tuple[float, float]] = {}

    def scale(self, view: View, name: str, of: str = "prediction") -> Scale:
        """The view's scale, with whatever it leaves open filled in. A difference is scaled by the field it is `of`."""
        given = view.scales.get(name, Scale())
        log = self._is_log(name, given) if given.log is None else given.log
        limits = given.limits or self._automatic(name, of, log)
        colormap = given.colormap or _COLORMAPS[view.theme]["signed" if name in SIGNED else name]
        return Scale(colormap, limits, log, given.opacity or self.opacity(name, limits, log))

    def opacity(self, name: str, limits: tuple[float, float], log: bool) -> tuple[tuple[float, float], ...]:
        """The automatic curve. An uncertainty, or a field that spans decades, is clear up to its typical value."""
        if name in SIGNED:
            return _VALLEY
        if name == "value" and not log:
            return _VALUES
        self._sampled("prediction")
        typical = Bar(name, "", "", limits, log).position(self._medians["prediction" if name == "value" else name])
        start = round(float(np.clip(typical + 0.05, 0.15, 0.6)), 2)
        return (0.0, 0.0), (start, 0.005), (round(0.45 + 0.55 * start, 2), 0.22), (1.0, 1.0)

    def iso_value(self) -> float:
        """A round value that parts the default design's high values from its low ones, by Otsu's rule."""
        log = self._is_log("value", Scale())
        values = self._sampled("prediction")[0]
        values = np.sort(np.log(values[values > 0]) if log else values)
        if values.size < 2 or values[0] == values[-1]:
            return float(np.mean(self._automatic("value", "prediction", log)))
        below = np.arange(1, values.size)
        split = np.argmax(np.cumsum(values - values.mean())[:-1] ** 2 / (below * (values.size - below)))
        value = float(values[split : split + 2].mean())
        step = round_step((math.exp(value) if log else values[-1] - values[0]) / 100)
        return float(f"{round((math.exp(value) if log else value) / step) * step:.12g}")

    def _is_log(self, name: str, given: Scale) -> bool:
        if name in SIGNED or not self._fields.surrogate.log or (given.limits and given.limits[0] <= 0):
            return False
        if not (self._sampled("prediction") > 0).any():
            return False
        low, high = self._automatic("value", "prediction", True)
        return high > _LOG_RATIO * low

    def _automatic(self, name: str, of: str, log: bool) -> tuple[float, float]:
        if name == "misses":
            return -1.25, 1.25
        if name == "error":
            return self._error_limits()
        if (name, of, log) not in self._limits:
            self._limits[name, of, log] = self._measure(name, of, log)
        return self._limits[name, of, log]

    def _measure(self, name: str, of: str, log: bool) -> tuple[float, float]:
        if name == "difference":
            samples = self._sampled(of if SCALE_OF[of] != "value" else "prediction")
            return _about_zero(float(np.median(np.quantile(np.abs(samples[1:] - samples[0]), 0.995, axis=1))))
        samples = self._sampled("prediction" if name == "value" else name)
        if self._curves and name == "value":
            samples = np.hstack([self._sampled("lower"), self._sampled("upper")])
        rows = [row[row > 0] for row in samples if (row > 0).any()] if log else list(samples)
        if not rows:
            raise ConfeviError(f"A log scale needs values above zero, but the {name} scale has none. Turn it off.")
        lows, highs = np.array([np.quantile(row, [_TAIL, 1 - _TAIL]) for row in rows]).T
        low, high = min(lows[0], np.quantile(lows, 0.25)), max(highs[0], np.quantile(highs, 0.7))
        if name != "value":  # uncertainty varies so much between designs that the first picture could be blank
            high = max(highs[0], min(high, max(2 * highs[0], np.quantile(highs, 0.25))))
        if self._curves:
            low, high = min(map(np.min, rows)), max(map(np.max, rows))
        if log:
            low, high = _rounded(math.log10(low), math.log10(high))
            return 10**low, 10**high
        if name == "value":  # room for most of the bounds too, so long as the prediction keeps half of the bar
            room = (high - low) / 2
            low = np.clip(np.quantile(self._sampled("lower")[0], 0.02), low - room, low)
            high = np.clip(np.quantile(self._sampled("upper")[0], 0.98), high, high + room)
        low = low if name == "value" else 0.0
        return _rounded(low, max(high, low + 0.1 * (rows[0].max() - low)))  # a point source lies wholly in the tail

    def _error_limits(self) -> tuple[float, float]:
        if (truth := self._fields.truth) is None:
            return _about_zero(self._automatic("width", "prediction", False)[1] / 2)
        view = View(guarantee="none")
        errors = np.abs(self._fields.values(self._fields.layer(view, "error", truth.design), self._stride))
        errors = errors[np.isfinite(errors)]
        return _about_zero(float(np.quantile(errors, 1 - _TAIL)) if errors.size else 0.0)

    def _sampled(self, name: str) -> np.ndarray:
        """A row of the same cells for each design. The first is the default design."""
        with self._lock:
            if not self._samples:
                self._samples = self._sample()
                self._medians = {name: np.median(rows[0]) for name, rows in self._samples.items()}
            return self._samples[name]

    def _sample(self) -> dict[str, np.ndarray]:
        surrogate = self._fields.surrogate
        levels = surrogate.levels("voxel")
        interval = Interval(min(0.9, max(levels, default=1)), "voxel" if levels else "none", View().voxel_share)
        designs = [self._fields.design({}), *map(tuple, surrogate.space.sample(_DESIGNS - 1).to_numpy().tolist())]
        rows, cells = [], None
        for design in designs:
            answer = self._fields.predict(design, interval, self._stride)
            if cells is None:
                cells = np.flatnonzero(~np.isnan(answer["prediction"]))
                cells = np.random.default_rng(0).choice(cells, min(cells.size, _SAMPLES), replace=False)
            rows.append({name: values.ravel()[cells] if cells.size else [0.0] for name, values in answer.items()})
        return {name: np.nan_to_num(np.array([row[name] for row in rows])).astype(float) for name in rows[0]}


def _rounded(low: float, high: float) -> tuple[float, float]:
    """Slightly wider limits that are round numbers, and apart even for a constant field."""
    if high - low <= 1e-6 * abs(high):
        low, high = (low - 0.05 * abs(low), high + 0.05 * abs(high)) if high else (0.0, 1.0)
    step = round_step((high - low) / 25)
    return float(f"{math.floor(low / step) * step:.12g}"), float(f"{math.ceil(high / step) * step:.12g}")


def _about_zero(reach: float) -> tuple[float, float]:
    reach = _rounded(0.0, reach)[1]
    return -reach, reach
