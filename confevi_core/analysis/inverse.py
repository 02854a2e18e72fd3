"""Inverse search: the designs that give a wanted quantity, or that match an observed field."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import torch
import xarray as xr
from torch import Tensor

from confevi_core.analysis.estimates import PARTS, Estimator
from confevi_core.analysis.fields import traced
from confevi_core.analysis.optimising import Objective, distinct_optima
from confevi_core.calibration.quantities import Quantity
from confevi_core.ensemble.columns import beside
from confevi_core.errors import ConfeviError
from confevi_core.progress import Progress, reporting
from confevi_core.scaling import decoded, moved
from confevi_core.voxelwise.maths import Values, only
from confevi_core.voxelwise.running import apply, mapped, squares
from confevi_core.voxelwise.slabs import empty

if TYPE_CHECKING:
    from confevi_core.surrogate import Surrogate

GOALS = {"maximise": -1, "maximize": -1, "minimise": 1, "minimize": 1}
CAUTION = (
    "Coverage is not promised at an optimised design: a search is drawn to where the model errs in its favour. "
    "Run the solver on a candidate before you rely on it."
)
_STEP = 2e-3  # of a difference quotient, in the unit box
_COARSE_STEP = 2e-2  # for what may change a whole cell at a time


@dataclass(frozen=True, eq=False, repr=False)
class Candidates:
    """What a search found, best first. Both tables are indexed by rank, from 1.

    `results` holds `decision`, `error_bound` and `reason`, after the quantity's `prediction`, `lower` and `upper`, or
    after the `misfit`: the relative L2 distance of the prediction from the observed field.
    """

    goal: str
    designs: pd.DataFrame
    results: pd.DataFrame

    @property
    def best(self) -> dict[str, float]:
        return self.designs.iloc[0].to_dict()

    @property
    def table(self) -> pd.DataFrame:
        """Designs and results together. A result with a parameter's name gains an underscore."""
        return beside(self.designs, self.results)

    def __repr__(self) -> str:
        shown = self.table.iloc[:, :-1]
        return f"{self.goal}\n{shown.to_string(float_format='{:.5g}'.format)}\n{CAUTION}"


def search(
    surrogate: "Surrogate",
    quantity: Quantity | str,
    goal: str | float,
    *,
    pessimistic: bool = False,
    count: int = 5,
    confidence_level: float = 0.9,
    tolerance: float = 0.05,
    seed: int = 0,
    progress: Progress | bool = False,
) -> Candidates:
    """Distinct valid designs that maximise or minimise a quantity, or that bring it to a target.

    Args:
        goal: "maximise", "minimise", or the target.
        pessimistic: Judge each design by the worse end of its interval, and not by its prediction.
        tolerance: That of the candidates' verdicts.
    """
    if not (goal in GOALS if isinstance(goal, str) else isinstance(goal, Real) and math.isfinite(goal)):
        raise ConfeviError(f'The goal must be "maximise", "minimise" or a finite number to hit, but got {goal!r}.')
    estimator, judging = Estimator(surrogate, quantity), _judging(surrogate, tolerance, confidence_level)
    if pessimistic and estimator.scores is None:
        raise ConfeviError(f"{estimator.refusal} Or search on the prediction, which needs none.")
    level = None if estimator.scores is None else confidence_level

    def costs(units: np.ndarray) -> np.ndarray:
        values = estimator.intervals(units, level) if pessimistic else estimator.values(units)[None]
        return (GOALS[goal] * values if isinstance(goal, str) else np.square(values - goal)).max(0)

    def slope(unit: np.ndarray) -> np.ndarray:
        measure = estimator.quantity.measure
        steps = np.eye(len(unit)) * (_COARSE_STEP if callable(measure) or measure == "volume_above" else _STEP)
        above, below = (unit + steps).clip(0, 1), (unit - steps).clip(0, 1)
        return np.subtract(*costs(np.vstack([above, below])).reshape(2, -1)) / (above - below).diagonal()

    objective = Objective(costs, slope, *((96, 15) if pessimistic else (192, 24)))
    with reporting(progress) as report:
        units = distinct_optima(objective, surrogate.space, count, seed, report)
    name, worse = estimator.quantity.name, ", on the worse end of its interval" * pessimistic
    title = f"{goal.capitalize()} {name}" if isinstance(goal, str) else f"Bring {name} to {goal:g}"
    results = dict(zip(PARTS, estimator.intervals(units, level), strict=True))
    return _candidates(surrogate, title + worse, units, results, judging)


def match(
    surrogate: "Surrogate",
    observed: xr.DataArray | np.ndarray,
    *,
    count: int = 5,
    confidence_level: float = 0.9,
    tolerance: float = 0.05,
    seed: int = 0,
    progress: Progress | bool = False,
) -> Candidates:
    """Distinct valid designs whose prediction is nearest to a field on the model's grid, which is NaN where unseen."""
    target, judging = _observed(surrogate, observed), _judging(surrogate, tolerance, confidence_level)
    scaling = surrogate.scaling
    seen = torch.from_numpy(np.isfinite(target.numpy())) & scaling.valid
    if not seen.any():
        raise ConfeviError("The observed field has no value in any cell that the model predicts. Check its mask.")
    norm = math.sqrt(squares(target.masked_fill_(~seen, math.nan)[None])[0]) or 1.0
    counted = seen.logical_and_(scaling.varies)

    def costs(units: np.ndarray) -> np.ndarray:
        totals = np.zeros(len(units))
        for rows, cells, gammas in surrogate.model.pieces(torch.tensor(units)):
            misses = mapped(_miss, gammas, target[cells], scaling.centre[cells], scaling.rule, like=target)
            totals[rows] += squares(misses, norm)
        return totals

    def slope(unit: np.ndarray) -> np.ndarray:
        (design, gamma), pull = traced(surrogate, unit), empty(len(target), like=target)
        apply(_pull, gamma.detach()[0], target, counted, scaling.centre, scaling.rule, 1 / norm, out=[pull])
        return 2 * torch.autograd.grad(gamma, design, pull[None].to(gamma.dtype).to(gamma.device))[0][0].numpy()

    with reporting(progress) as report:
        units = distinct_optima(Objective(costs, slope, 160, 60), surrogate.space, count, seed, report)
    return _candidates(surrogate, "Match the observed field", units, {"misfit": np.sqrt(costs(units))}, judging)


def _miss(gamma: Values, target: Values, centre: Values, rule: Values) -> tuple:
    return (decoded(gamma, centre, rule) - target,)


def _pull(gamma: Values, target: Values, counted: Values, centre: Values, rule: Values, per_norm: Values) -> tuple:
    """Half the slope of the squared misfit by one voxel's gamma."""
    prediction = decoded(gamma, centre, rule)
    return (only(counted, moved((prediction - target) * per_norm, prediction, rule) * per_norm),)


def _observed(surrogate: "Surrogate", observed: Any) -> Tensor:
    grid = surrogate.grid
    if isinstance(observed, xr.DataArray):
        observed = grid.conform(observed).values
    if not (isinstance(observed, np.ndarray) and observed.dtype.kind in "fiu"):
        raise ConfeviError(f"The observed field must be an array of numbers, not a {type(observed).__name__}.")
    if observed.shape != grid.shape:
        raise ConfeviError(f"The observed field has the shape {observed.shape}, but the grid is {grid.describe()}.")
    with np.errstate(over="ignore"):
        values = observed.astype(surrogate.scaling.centre.numpy().dtype, order="C")
    return torch.from_numpy(np.ma.filled(values, np.nan).ravel())


def _judging(surrogate: "Surrogate", tolerance: float, confidence_level: float) -> dict[str, float]:
    """The options of the verdicts, which are tried now so that a fault in them does not wait for the search."""
    options = {"tolerance": tolerance, "confidence_level": confidence_level}
    surrogate.trust_report(surrogate.space.defaults, **options)
    return options


def _candidates(
    surrogate: "Surrogate", goal: str, units: np.ndarray, results: dict[str, np.ndarray], judging: dict[str, Any]
) -> Candidates:
    ranks = pd.RangeIndex(1, len(units) + 1, name="rank")
    designs = pd.DataFrame(surrogate.space.from_unit(units), ranks, list(surrogate.space.names))
    verdicts = surrogate.assess(designs, **judging)[["decision", "error_bound", "reason"]]
    return Candidates(goal, designs, pd.DataFrame(results, ranks).join(verdicts))
