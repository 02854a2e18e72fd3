"""Moving away from one design: a quantity along each parameter, and the verdict over two."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import xarray as xr

from confevi_core.analysis.checks import check_count
from confevi_core.analysis.estimates import PARTS, Estimator
from confevi_core.analysis.fields import unit_of
from confevi_core.calibration.quantities import Quantity
from confevi_core.ensemble.space import check_known
from confevi_core.errors import ConfeviError
from confevi_core.progress import Progress, reporting

if TYPE_CHECKING:
    from confevi_core.surrogate import Surrogate

MAX_STEPS = 1000


def response_curves(
    surrogate: "Surrogate",
    quantity: Quantity | str,
    parameters: Mapping[str, float] | pd.Series | None = None,
    *,
    steps: int = 25,
    confidence_level: float | None = 0.9,
    progress: Progress | bool = False,
) -> xr.Dataset:
    """A quantity and its interval over (`parameter`, `step`), as each parameter's `value` runs over its range.

    The others stay at `parameters`, or at the model's defaults. Designs that break a constraint are NaN.
    """
    check_count("The number of steps", steps, 2, MAX_STEPS)
    estimator, space = Estimator(surrogate, quantity), surrogate.space
    attrs, along, count = estimator.attrs(confidence_level), np.linspace(0, 1, steps), len(space.names)
    centre = unit_of(surrogate, parameters)
    units = np.where(np.eye(count, dtype=bool)[:, None], along[:, None], centre)
    valid = space.valid(space.from_unit(units.reshape(-1, count))).reshape(count, steps)
    parts = np.full((len(PARTS), count, steps), np.nan)
    with reporting(progress) as report:
        parts[:, valid] = estimator.intervals(units[valid], confidence_level, report)
    dims, values = ("parameter", "step"), space.from_unit(along[:, None].repeat(count, 1)).T
    coords = {"parameter": list(space.names), "value": (dims, values), "design": ("parameter", space.from_unit(centre))}
    return xr.Dataset({name: (dims, part) for name, part in zip(PARTS, parts, strict=True)}, coords, attrs)


def verdict_map(
    surrogate: "Surrogate",
    x: str,
    y: str,
    parameters: Mapping[str, float] | pd.Series | None = None,
    *,
    steps: int = 20,
    tolerance: float = 0.05,
    confidence_level: float = 0.9,
    progress: Progress | bool = False,
) -> xr.Dataset:
    """The `decision`, the `error_bound` and whether the design is `valid`, at the centres of a grid over two ranges.

    The dimensions are `y` and `x`. The other parameters stay at `parameters`, or at the model's defaults.
    """
    space = surrogate.space
    check_known([x, y], space.names)
    check_count("The number of steps", steps, 2, MAX_STEPS)
    if x == y:
        raise ConfeviError(f"A map needs two different parameters, but both are {x!r}.")
    across, up, along = space.names.index(x), space.names.index(y), (np.arange(steps) + 0.5) / steps
    units = np.tile(unit_of(surrogate, parameters), (steps, steps, 1))
    units[..., across], units[..., up] = np.meshgrid(along, along)
    designs = space.from_unit(units)
    table = pd.DataFrame(designs.reshape(steps * steps, -1), columns=list(space.names))
    verdicts = surrogate.assess(table, tolerance=tolerance, confidence_level=confidence_level, progress=progress)
    maps = {name: np.array(verdicts[name].tolist()).reshape(steps, steps) for name in ("decision", "error_bound")}
    maps["valid"] = np.array([space.valid(row) for row in designs])
    return xr.Dataset(
        {name: (("y", "x"), values) for name, values in maps.items()},
        {"x": ("x", designs[0, :, across], {"long_name": x}), "y": ("y", designs[:, 0, up], {"long_name": y})},
        {"tolerance": tolerance, "confidence_level": confidence_level},
    )
