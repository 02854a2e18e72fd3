"""What an ensemble holds, in words."""

import numpy as np

from confevi_core.ensemble.ensemble import Ensemble
from confevi_core.ensemble.grid import Grid
from confevi_core.ensemble.wording import with_units


def describe(runs: Ensemble) -> dict[str, str]:
    """Facts by heading, as plain text."""
    count = f"{len(runs)} usable, {len(runs.problems)} left out"
    count += f"; {runs.train_only.sum()} train but never calibrate" if runs.train_only.any() else ""
    values = describe_values(*runs.limits, 1 - runs.mask.mean()) + ("; modelled in log" if runs.log else "")
    return {"Runs": count, **describe_grid(runs.grid), "Values": values}


def describe_grid(grid: Grid) -> dict[str, str]:
    names = [name for name in (*grid.dims, *grid.point_coords) if name in grid.coords]
    spans = (
        f"{name} {_span(grid.axis(name) if name in grid.dims else grid.coords[name].values, name in grid.dims)}"
        + (f" {grid.coords[name].attrs['units']}" if "units" in grid.coords[name].attrs else "")
        for name in names
    )
    facts = {
        "Field": with_units(grid.name, grid.units),
        "Grid": grid.describe() + ("" if grid.structured else ", unstructured"),
        "Coordinates": "; ".join(spans),
    }
    return {heading: text for heading, text in facts.items() if text}


def describe_values(low: float, high: float, masked: float) -> str:
    return f"{low:.6g} to {high:.6g}" + (f"; {masked:.1%} of the cells are masked" if masked else "")


def _span(values: np.ndarray, ordered: bool) -> str:
    first, last = (values[0], values[-1]) if ordered else (values.min(), values.max())
    return f"{first:.6g} to {last:.6g}"
