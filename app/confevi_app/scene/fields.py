"""The values that panels show: the surrogate's answers, a solver's field, and differences."""

import math
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from confevi_app.view import FIELDS, TRUTH_FIELDS, View

if TYPE_CHECKING:
    from confevi_core.surrogate import Surrogate

Design = tuple[float, ...]

_NEED_AN_INTERVAL = "lower", "upper", "width", "misses"
_KEPT_ANSWERS = 8
_KEPT_BYTES = 300e6
LARGE = 1 << 22
"""Past this many cells, six whole fields are too much to hold at once, as values or as textures."""


class Interval(NamedTuple):
    confidence_level: float
    guarantee: str | None
    voxel_share: float


@dataclass(frozen=True, eq=False)
class Truth:
    design: Design
    values: np.ndarray


@dataclass(frozen=True)
class Layer:
    """One field at one design, less the same field at `minus`. Layers are equal when their values are."""

    name: str
    design: Design
    interval: Interval = field(compare=False)
    minus: Design | None = None
    truth: Truth | None = None
    _relevant_interval: Interval | None = field(init=False, default=None)

    def __post_init__(self) -> None:
        if self.name in _NEED_AN_INTERVAL:
            object.__setattr__(self, "_relevant_interval", self.interval)


class Fields:
    """Keeps the latest answers, so that the panels of one frame share one prediction."""

    def __init__(self, surrogate: "Surrogate") -> None:
        self.surrogate = surrogate
        self.truth: Truth | None = None
        self._answers: dict[tuple[Design, Interval, int], dict[str, np.ndarray]] = {}
        self._lock = threading.Lock()
        self.large = math.prod(surrogate.grid.shape) > LARGE

    def design(self, values: Mapping[str, float]) -> Design:
        """Parameters that are left out take their defaults."""
        space = self.surrogate.space
        return tuple(space.to_array({**space.defaults, **values})[0].tolist())

    def layer(self, view: View, name: str, design: Design, minus: Design | None = None) -> Layer:
        interval = Interval(view.confidence_level, view.guarantee, view.voxel_share)
        return Layer(name, design, interval, minus, self.truth if name in TRUTH_FIELDS else None)

    def values(self, layer: Layer, stride: int = 1) -> np.ndarray:
        """In the grid's order. `error` is prediction minus truth; `misses` is −1 below the interval and 1 above it.

        At a stride they are a draft's, whose uncertainties are approximate.
        """

        def read(name: str, design: Design = layer.design) -> np.ndarray:
            if self.large and stride == 1:
                return self.surrogate.predict_field(self._named(design), name, **layer.interval._asdict())
            return self.answer(design, layer.interval, stride)[name]

        if layer.truth is not None:
            truth = layer.truth.values[(slice(None, None, stride),) * layer.truth.values.ndim]
            error = read("prediction") - truth
            if layer.name == "error":
                return error
            if layer.name == "misses":
                truth = (truth > read("upper")).astype(np.float32) - (truth < read("lower"))
            return np.where(np.isnan(error), np.nan, truth)
        if layer.minus is not None:
            with np.errstate(invalid="ignore"):
                return read(layer.name) - read(layer.name, layer.minus)
        return read(layer.name)

    def answer(self, design: Design, interval: Interval, stride: int) -> dict[str, np.ndarray]:
        key = design, interval, stride
        with self._lock:
            answer = self._answers.pop(key, None)
        answer = answer or self.predict(design, interval, stride)
        with self._lock:
            self._answers[key] = answer
            while len(self._answers) > _KEPT_ANSWERS or (len(self._answers) > 2 and self._bytes() > _KEPT_BYTES):
                del self._answers[next(iter(self._answers))]
        return answer

    def predict(self, design: Design, interval: Interval, stride: int) -> dict[str, np.ndarray]:
        if stride > 1:
            return self.surrogate.draft(self._named(design), **interval._asdict(), stride=stride)
        answer = self.surrogate.predict(self._named(design), **interval._asdict())
        return {name: answer.variables[name].values for name in FIELDS}

    def forget(self) -> None:
        with self._lock:
            self._answers.clear()

    def _named(self, design: Design) -> dict[str, float]:
        return dict(zip(self.surrogate.space.names, design, strict=True))

    def _bytes(self) -> int:
        return sum(values.nbytes for answer in self._answers.values() for values in answer.values())
