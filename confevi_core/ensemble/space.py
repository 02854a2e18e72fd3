"""The parameters of a simulation: their ranges, scales, units and constraints."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from confevi_core.ensemble.constraints import Constraint, parse_constraint
from confevi_core.ensemble.limits import check_parameters
from confevi_core.ensemble.vocabulary import TRAIN_ONLY
from confevi_core.ensemble.wording import listing
from confevi_core.errors import ConfeviError

Ranges = Mapping[str, Sequence[float]]
_DRAWS, _ROUNDS = 4096, 500


@dataclass(frozen=True)
class Parameter:
    name: str
    low: float
    high: float
    log: bool = False
    units: str = ""
    default: float = 0.0

    def __post_init__(self) -> None:
        if not -np.inf < self.low < self.high < np.inf:
            raise ConfeviError(
                f"The range of {self.name!r} is {self.low:g} to {self.high:g}; it must be finite and rise."
            )
        if self.log and self.low <= 0:
            raise ConfeviError(f"{self.name!r} starts at {self.low:g}, but a log scale needs a positive range.")


@dataclass(frozen=True)
class ParameterSpace:
    """Named parameters in a box, cut by constraints. A design is a row of values in the order of `names`."""

    parameters: tuple[Parameter, ...]
    constraints: tuple[str, ...] = ()

    @classmethod
    def declare(
        cls,
        ranges: Ranges,
        constraints: Iterable[str] = (),
        log: Iterable[str] = (),
        units: Mapping[str, str] | None = None,
        designs: np.ndarray | None = None,
    ) -> "ParameterSpace":
        """The space with these ranges. Its default is the most central of `designs` (n, d), or of the whole space."""
        if not ranges:
            raise ConfeviError("There are no parameters. Give at least one, with its range.")
        check_parameters(len(ranges))
        log, units = as_names(log), units or {}
        check_known([*log, *units], list(ranges))
        parameters = (
            Parameter(name, *_bounds(name, pair), name in log, str(units.get(name, "")))
            for name, pair in ranges.items()
        )
        space = cls(tuple(parameters), as_names(constraints))
        typical = zip(space.parameters, space._typical(designs), strict=True)
        return replace(space, parameters=tuple(replace(item, default=float(value)) for item, value in typical))

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(parameter.name for parameter in self.parameters)

    @property
    def low(self) -> np.ndarray:
        return np.array([parameter.low for parameter in self.parameters])

    @property
    def high(self) -> np.ndarray:
        return np.array([parameter.high for parameter in self.parameters])

    @property
    def logs(self) -> np.ndarray:
        return np.array([parameter.log for parameter in self.parameters])

    @property
    def defaults(self) -> dict[str, float]:
        return {parameter.name: parameter.default for parameter in self.parameters}

    def widened(self, designs: np.ndarray) -> "ParameterSpace":
        """This space with ranges that also hold `designs` (n, d)."""
        ends = np.vstack([designs, self.low, self.high])
        pairs = zip(self.parameters, ends.min(axis=0).tolist(), ends.max(axis=0).tolist(), strict=True)
        return replace(self, parameters=tuple(replace(item, low=low, high=high) for item, low, high in pairs))

    def to_array(self, designs: Mapping[str, Any] | pd.Series | pd.DataFrame) -> np.ndarray:
        """One design, or a table of them, as float64 (n, d). Values outside the ranges are kept as they are."""
        if not isinstance(designs, Mapping | pd.Series | pd.DataFrame):
            raise ConfeviError(
                f"Parameters must be a dict or a DataFrame with {listing(self.names)}, not {type(designs).__name__}."
            )
        given = [name for name in designs.keys() if name != TRAIN_ONLY]  # noqa: SIM118 (a Series iterates over values)
        check_known(given, self.names)
        if missing := [name for name in self.names if name not in given]:
            raise ConfeviError(f"No value for {listing(missing)}. Give every parameter: {listing(self.names)}.")
        if len(given) > len(self.names):
            raise ConfeviError(f"A parameter is given twice among {listing(given)}. Keep one.")
        table = isinstance(designs, pd.DataFrame)
        return np.column_stack([_numbers(name, designs[name], table) for name in self.names])

    def to_unit(self, designs: np.ndarray) -> np.ndarray:
        """Map designs (..., d) so that each range becomes 0 to 1."""
        low, high = self._ends
        return (self._warp(designs) - low) / (high - low)

    def from_unit(self, unit: np.ndarray) -> np.ndarray:
        low, high = self._ends
        designs = low + np.asarray(unit, dtype=float) * (high - low)
        designs[..., self.logs] = np.exp(designs[..., self.logs])
        # Rounding must not push the end of a range outside it.
        return np.where((np.asarray(unit) >= 0) & (np.asarray(unit) <= 1), designs.clip(self.low, self.high), designs)

    def violations(self, design: np.ndarray) -> list[str]:
        """The constraints that one design (d,) breaks."""
        row = np.asarray(design, dtype=float).reshape(1, -1)
        return [text for text, test in zip(self.constraints, self._tests, strict=True) if not test.holds(row)[0]]

    def valid(self, designs: np.ndarray) -> np.ndarray:
        """Which designs (n, d) meet every constraint. Ranges are not checked."""
        designs = np.atleast_2d(np.asarray(designs, dtype=float))
        return np.all([np.ones(len(designs), bool), *(test.holds(designs) for test in self._tests)], axis=0)

    def margins(self, designs: np.ndarray) -> np.ndarray:
        """How far designs (n, d) lie inside each comparison of the constraints: (n, comparisons), negative outside."""
        designs = np.atleast_2d(np.asarray(designs, dtype=float))
        return np.column_stack([designs[:, :0], *(column for test in self._tests for column in test.margins(designs))])

    def sample(self, n: int, seed: int = 0) -> pd.DataFrame:
        """Independent valid designs, uniform over the ranges (in log where declared)."""
        random, batches = np.random.default_rng(seed), []
        for _ in range(_ROUNDS):
            drawn = self.from_unit(random.random((max(n, _DRAWS), len(self.parameters))))
            batches.append(drawn[self.valid(drawn)])
            if sum(map(len, batches)) >= n:
                return pd.DataFrame(np.concatenate(batches)[:n], columns=list(self.names))
        raise ConfeviError(f"Almost no design in the ranges meets {listing(self.constraints)}. Check the constraints.")

    def to_json(self) -> dict[str, Any]:
        return {"parameters": [asdict(item) for item in self.parameters], "constraints": list(self.constraints)}

    @classmethod
    def from_json(cls, state: Mapping[str, Any]) -> "ParameterSpace":
        return cls(tuple(Parameter(**item) for item in state["parameters"]), tuple(state["constraints"]))

    def __reduce__(self) -> tuple[Any, ...]:
        # Worker processes receive the text of the constraints, since parsed ones cannot be pickled.
        return type(self), (self.parameters, self.constraints)

    @cached_property
    def _tests(self) -> list[Constraint]:
        return [parse_constraint(text, self.names) for text in self.constraints]

    @cached_property
    def _ends(self) -> tuple[np.ndarray, np.ndarray]:
        return self._warp(self.low), self._warp(self.high)

    def _warp(self, designs: np.ndarray) -> np.ndarray:
        warped = np.array(designs, dtype=float)
        values = warped[..., self.logs]
        if (values <= 0).any():
            name = np.array(self.names)[self.logs][np.nonzero(values <= 0)[-1][0]]
            raise ConfeviError(f"{str(name)!r} is on a log scale and must be positive, but got {values.min():g}.")
        warped[..., self.logs] = np.log(values)
        return warped

    def _typical(self, designs: np.ndarray | None) -> np.ndarray:
        if designs is None or not self.valid(designs).any():
            centre = self.from_unit(np.full(len(self.parameters), 0.5))
            if not self.constraints:
                return centre
            designs = self.sample(256).to_numpy()
        designs = designs[self.valid(designs)]
        unit = self.to_unit(designs)
        return designs[np.argmin(np.square(unit - np.median(unit, axis=0)).sum(axis=1))]


def as_names(names: str | Iterable[str]) -> tuple[str, ...]:
    """A lone string is one item, not a sequence of letters."""
    return (names,) if isinstance(names, str) else tuple(map(str, names))


def check_known(given: Iterable[Any], names: Sequence[str]) -> None:
    if unknown := [name for name in given if name not in names]:
        raise ConfeviError(f"Unknown parameter {listing(unknown)}. The parameters are {listing(names, 64)}.")


def _bounds(name: str, pair: Any) -> tuple[float, float]:
    try:
        low, high = [pair] if isinstance(pair, str) else pair
        return float(low), float(high)
    except (TypeError, ValueError):
        raise ConfeviError(f"The range of {name!r} must be two numbers, low and high, but got {pair!r}.") from None


def _numbers(name: str, given: Any, table: bool) -> np.ndarray:
    try:
        values = np.asarray(given, dtype=float)
    except (TypeError, ValueError, OverflowError):
        values = pd.to_numeric(given, errors="coerce").to_numpy(float, na_value=np.nan) if table else np.array(np.nan)
    if values.ndim != table:
        raise ConfeviError(f"{name!r} must be one number. For several designs, pass a DataFrame.")
    if not np.isfinite(values).all():
        row = int(np.argmin(np.isfinite(values)))
        value, place = (given.iloc[row], f" in row {given.index[row]}") if table else (given, "")
        raise ConfeviError(f"{name!r} must be a finite number, but it is {listing([value])}{place}.")
    return values.reshape(-1)
