"""Sobol' indices that stay valid under constraints, as defined by Kucherenko, Tarantola and Annoni (2012).

Constraints make the parameters depend on each other, so the usual scheme of swapping columns between samples would
leave the valid region. Here a parameter is redrawn among the values that the others allow.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from confevi_core.analysis.checks import check_count, check_seed
from confevi_core.analysis.estimates import Estimator
from confevi_core.calibration.quantities import Quantity
from confevi_core.ensemble.space import ParameterSpace
from confevi_core.errors import ConfeviError
from confevi_core.progress import Progress, reporting

if TYPE_CHECKING:
    from confevi_core.surrogate import Surrogate

SAMPLES = 64, 20_000
KNOTS = 12
RESAMPLES = 200
REDRAWS = 500  # where all of them break a constraint, the parameter can hardly move, and stays
STANDARD_ERRORS = 1.96  # for 95%


def sensitivity(
    surrogate: "Surrogate",
    quantity: Quantity | str,
    *,
    samples: int = 512,
    seed: int = 0,
    progress: Progress | bool = False,
) -> pd.DataFrame:
    """Shares of a predicted quantity's variance over the valid designs, with a row for each parameter.

    `first` is the share that knowing this parameter alone explains. `total` is the share that is left when all the
    others are known. `first_error` and `total_error` reach to either side for 95% of the sampling error, and leave out
    the surrogate's own. It costs `samples` × (parameters + 1) predictions.
    """
    estimator = Estimator(surrogate, quantity)
    with reporting(progress) as report:
        table = indices(lambda units: estimator.values(units, report), surrogate.space, samples, seed)
    table.attrs["quantity"] = estimator.quantity.name
    return table


def indices(
    function: Callable[[np.ndarray], np.ndarray], space: ParameterSpace, samples: int, seed: int
) -> pd.DataFrame:
    """The table of `sensitivity`, for a function of designs (n, d) in the unit box."""
    check_count("The number of samples", samples, *SAMPLES)
    check_seed(seed)
    random, count = np.random.default_rng([seed, 1]), len(space.names)
    base = space.to_unit(space.sample(samples, seed).to_numpy())
    families = np.stack([base, *(_redrawn(base, column, space, random) for column in range(count))], 1)
    values = function(families.reshape(-1, count)).reshape(samples, -1)
    if not np.ptp(values) > 0:
        raise ConfeviError(f"The quantity is {values[0, 0]:g} at every design, so no parameter matters to it.")
    values = (values - values.mean()) / np.ptp(values)
    # The first row weighs every family once, and the others are bootstrap resamples of whole families.
    weights = np.vstack([np.ones(samples), random.dirichlet(np.ones(samples), RESAMPLES) * samples]) / samples
    squares = weights @ np.square(values).mean(1)
    variance = squares - np.square(weights @ values.mean(1))
    left = np.column_stack([squares - _explained(families[..., i], values, weights) for i in range(count)])
    shares = {
        "first": 1 - left / variance[:, None] * (samples - 1) / (samples - KNOTS),  # a fit flatters its own data
        "total": weights @ np.square(values[:, 1:] - values[:, :1]) / 2 / variance[:, None],
    }
    table = pd.DataFrame(index=pd.Index(space.names, name="parameter"))
    for name, rows in shares.items():
        table[name], table[f"{name}_error"] = rows[0].clip(0, 1), STANDARD_ERRORS * rows[1:].std(0)
    return table


def _redrawn(base: np.ndarray, column: int, space: ParameterSpace, random: np.random.Generator) -> np.ndarray:
    units, pending = base.copy(), np.arange(len(base))
    for _ in range(REDRAWS):
        trial = base[pending]
        trial[:, column] = random.random(len(pending))
        valid = space.valid(space.from_unit(trial))
        units[pending[valid]], pending = trial[valid], pending[~valid]
        if not len(pending):
            break
    return units


def _explained(positions: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each weighting, the mean square of the best broken line through values (families, members)."""
    knots = np.quantile(positions, np.linspace(0, 1, KNOTS))
    hats = np.stack([np.interp(positions, knots, peak) for peak in np.eye(KNOTS)], -1)
    gram = np.tensordot(weights, hats.transpose(0, 2, 1) @ hats, 1)
    moments = weights @ np.einsum("fmk,fm->fk", hats, values)
    return (moments * np.linalg.solve(gram, moments[..., None])[..., 0]).sum(1) / values.shape[1]
