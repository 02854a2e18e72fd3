"""A quantity at any design, with its own conformal interval."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
import torch
import xarray as xr

from confevi_core.analysis.fields import units_of
from confevi_core.calibration.blocks import MIN_SCALE, Cover
from confevi_core.calibration.promise import MIN_RUNS
from confevi_core.calibration.quantities import MEASURES, SUMS, Gauge, Quantity, as_quantities
from confevi_core.calibration.quantity_errors import QuantityTally, prediction_and_deviation
from confevi_core.calibration.ranks import percent, supported_rank
from confevi_core.calibration.runs import check_ensemble
from confevi_core.calibration.trials import Trials
from confevi_core.ensemble.ensemble import Ensemble
from confevi_core.ensemble.wording import listing
from confevi_core.errors import ConfeviError
from confevi_core.evidence import Evidence
from confevi_core.models.model import MOST_ROWS, PIECE, Forecast
from confevi_core.progress import Progress, reporting, silent
from confevi_core.voxelwise.slabs import spans

if TYPE_CHECKING:
    from confevi_core.surrogate import Surrogate

PARTS = ("prediction", "lower", "upper")


class Scores(NamedTuple):
    """The calibration runs' scores for one quantity, sorted, and the blocks that they come from, if any."""

    values: np.ndarray
    cover: Cover | None


class Estimator:
    """One quantity of one surrogate. Designs are in the unit box, (n, d)."""

    def __init__(self, surrogate: "Surrogate", quantity: Any) -> None:
        self.surrogate, self.quantity = surrogate, _named(surrogate, quantity)
        self.gauge = Gauge(self.quantity, surrogate.grid, surrogate.scaling.valid)
        self.units = self.quantity.units(surrogate.grid)

    def values(self, units: np.ndarray, progress: Progress = silent) -> np.ndarray:
        """The predicted quantity (n,). It needs no calibration."""
        model, scaling, designs = self.surrogate.model, self.surrogate.scaling, torch.tensor(units)
        if not callable(self.quantity.measure):
            pieces = model.pieces(designs, progress)
            return self.gauge.read(((rows, at, scaling.at(at).decode(z)) for rows, at, z in pieces), len(units))
        values = np.empty(len(units))
        for rows in spans(len(units), min(PIECE // len(scaling.centre), MOST_ROWS)):
            progress("Asking the model", rows.start / len(units))
            values[rows] = [self.gauge(field) for field in model.fields(designs[rows])]
        return values

    def intervals(self, units: np.ndarray, confidence_level: float | None, progress: Progress = silent) -> np.ndarray:
        """(3, n), in the order of PARTS. Without a level the bounds are NaN."""
        if confidence_level is None:
            return np.pad(self.values(units, progress)[None], ((0, 2), (0, 0)), constant_values=np.nan)
        model, rows = self.surrogate.model, np.empty((len(units), 3))
        forecasts = model.forecasts(torch.tensor(units))
        for row in range(len(units)):
            progress("Asking the model", row / len(units))
            rows[row] = self.interval(next(forecasts), model.evidence, confidence_level)
        return rows.T

    def interval(
        self, forecast: Forecast, evidence: Callable[[Forecast], Evidence], confidence_level: float
    ) -> np.ndarray:
        """(3,), of one design."""
        factor, cover = self._factor(confidence_level), self.scores and self.scores.cover
        said = partial(prediction_and_deviation, self.surrogate.scaling, evidence(forecast))
        value, scale = self.gauge.judged(said, forecast.spread)
        scale = cover.integral.judged(said, forecast.spread)[1] * self.gauge.factor if cover else scale
        reach = factor * max(scale, MIN_SCALE)
        # Every run's quantity lies within the limits, so the clipped interval covers whenever the whole one does.
        return np.clip([value, value - reach, value + reach], *self._limits)

    def promise(self, confidence_level: float | None) -> str:
        if confidence_level is None:
            return "The predicted value alone: no interval was asked for."
        self._factor(confidence_level)
        assert self.scores is not None and self.surrogate.calibration is not None  # noqa: PT018
        runs, level = len(self.scores.values), percent(confidence_level)
        lead, odds = f"For a new run drawn like the {runs} calibration runs", f"at least {level}"
        if self.surrogate.calibration.cross_validated:
            lead, odds = f"Approximate, from {runs} cross-validated runs: for a new run like them", f"about {level}"
        wide = " The box cuts through the model's blocks, which widens the interval; declare it for a tight one."
        return f"{lead}, the quantity is inside its interval with a probability of {odds}.{wide * self.loose}"

    @property
    def calibrated(self) -> bool:
        """Whether there are `scores`, without the pass over the grid that finds them for a box."""
        usual = self.quantity in self.surrogate.quantities or self.quantity.measure in SUMS
        return usual and self.surrogate.calibration is not None

    @cached_property
    def scores(self) -> Scores | None:
        """None if the model holds nothing that calibrates this quantity."""
        if not (self.calibrated and self.surrogate.calibration):
            return None
        errors = self.surrogate.calibration.quantities
        if self.quantity in errors.declared:
            return Scores(np.sort(errors.scores[errors.declared.index(self.quantity)]), None)
        cover = errors.blocks.cover(self.gauge, self.surrogate.scaling.valid)
        return Scores(np.sort(errors.blocks.scores(cover)), cover)

    @property
    def loose(self) -> bool:
        """Whether the interval is wider than it would be if the quantity were declared."""
        return self.scores is not None and self.scores.cover is not None and bool(self.scores.cover.cut.any())

    @property
    def refusal(self) -> str:
        """Why there are no `scores`, and what would give some."""
        lack = f"The model keeps no calibration errors for {self.quantity.name!r}, so it has no interval."
        if self.surrogate.calibration is None:
            return f"{lack} Calibration takes at least {MIN_RUNS} independent runs."
        if self.surrogate.calibrating is None:
            return f"{lack} Fit again, and declare it with quantities=[...]."
        return f"{lack} Declare it with the calibration runs: with_quantities([...], runs)."

    def _factor(self, confidence_level: float) -> float:
        if self.scores is None:
            raise ConfeviError(f"{self.refusal} For the predicted value alone, pass confidence_level=None.")
        scores = self.scores.values
        return float(scores[supported_rank(confidence_level, len(scores), 1) - 1]) * (1 + 1e-5)

    @property
    def _limits(self) -> tuple[float, float]:
        if self.quantity.measure == "volume_above":
            return 0.0, self.gauge.size * (1 + 1e-12)
        signed = self.surrogate.scaling.floor is None or callable(self.quantity.measure)
        return -math.inf if signed else 0.0, math.inf

    def attrs(self, confidence_level: float | None) -> dict[str, Any]:
        level = {} if confidence_level is None else {"confidence_level": confidence_level}
        return {"quantity": self.quantity.name, "units": self.units, **level, "promise": self.promise(confidence_level)}


def estimate(
    surrogate: "Surrogate",
    quantity: Quantity | str,
    parameters: Mapping[str, float] | pd.Series | pd.DataFrame,
    *,
    confidence_level: float | None = 0.9,
) -> xr.Dataset:
    """A quantity's `prediction`, `lower` and `upper` at one design, or along `run` for a table of them.

    Args:
        quantity: A Quantity, the name of a declared one, or a measure such as "mean".
        confidence_level: None gives the prediction alone, which needs no calibration.
    """
    estimator = Estimator(surrogate, quantity)
    attrs = estimator.attrs(confidence_level)
    designs = surrogate.space.to_array(parameters)
    if len(designs) == 1 and confidence_level is not None:  # the design that was last answered costs no second pass
        forecast = surrogate._forecast(designs[0])
        parts = estimator.interval(forecast, lambda _: surrogate._evidence(designs[0]), confidence_level)[:, None]
    else:
        parts = estimator.intervals(units_of(surrogate, parameters), confidence_level)
    answer = xr.Dataset({name: ("run", values) for name, values in zip(PARTS, parts, strict=True)}, attrs=attrs)
    table = isinstance(parameters, pd.DataFrame)
    return answer.assign_coords(run=parameters.index.to_numpy()) if table else answer.isel(run=0)  # type: ignore[union-attr]


def with_quantities(
    surrogate: "Surrogate", quantities: Sequence[Quantity], runs: Ensemble, *, progress: Progress | bool = False
) -> "Surrogate":
    """A copy with intervals for these quantities too. `runs` must hold its calibration runs, and may hold others."""
    calibration, ledger = surrogate.calibration, surrogate.calibrating
    if calibration is None or ledger is None:
        raise ConfeviError("This model has no calibration runs of its own. Fit again, with quantities=[...].")
    check_ensemble(runs)
    runs = runs.conform(surrogate.grid, surrogate.space)
    units, prints = surrogate.space.to_unit(runs.designs), np.array(runs.fingerprints)
    # Different designs can give one field, so both must match.
    found = [
        np.flatnonzero((prints == fingerprint) & np.isclose(units, unit, atol=1e-4).all(1))
        for fingerprint, unit in zip(ledger.fingerprints, surrogate.space.to_unit(ledger.designs), strict=True)
    ]
    if missing := [run for run, rows in zip(ledger.ids, found, strict=True) if not len(rows)]:
        raise ConfeviError(
            f"These runs lack {len(missing)} of the model's {len(found)} calibration runs: {listing(missing)}. "
            "Give all of them, or calibrate anew with conformalize(runs, quantities=[...])."
        )
    tally = QuantityTally(surrogate.quantities + as_quantities(quantities), surrogate.grid, surrogate.scaling)
    trials, measured = Trials(surrogate.model, runs)([rows[0] for rows in found]), []
    with reporting(progress) as report:
        for done in range(len(found)):
            report("Calibrating", done / len(found))
            measured.append(tally.measure(next(trials)))
    return replace(surrogate, calibration=replace(calibration, quantities=tally.finish(measured)))


def _named(surrogate: "Surrogate", quantity: Any) -> Quantity:
    declared = {item.name: item for item in surrogate.quantities}
    if isinstance(quantity, str) and quantity in declared:
        return declared[quantity]
    if isinstance(quantity, str) and quantity not in MEASURES:
        raise ConfeviError(f"No quantity is called {quantity!r}. The model has {listing(list(declared))}.")
    return quantity if isinstance(quantity, Quantity) else Quantity(quantity)
