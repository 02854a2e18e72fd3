"""From evidence to the six labelled fields that users get."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import torch
import xarray as xr

from confevi_core.calibration.intervals import Reach, bounds
from confevi_core.calibration.promise import Promise
from confevi_core.ensemble.grid import Grid
from confevi_core.evidence import Evidence
from confevi_core.scaling import Scaling, decoded, deviation
from confevi_core.voxelwise.maths import Values
from confevi_core.voxelwise.running import apply
from confevi_core.voxelwise.slabs import empty, fetched

FIELDS = {
    "prediction": "predicted {}",
    "aleatoric": "aleatoric standard deviation of {}",
    "epistemic": "epistemic standard deviation of {}",
    "lower": "lower bound of {}",
    "upper": "upper bound of {}",
    "width": "interval width of {}",
}
EAGER_BYTES = 1 << 30
"""The answer to a table is lazy when it would be larger."""


def six_fields(evidence: Evidence, reach: Reach, scaling: Scaling) -> list[np.ndarray]:
    """Fresh arrays (voxels,), in the order of FIELDS."""
    fields = [empty(len(scaling.centre), like=scaling.centre) for _ in FIELDS]
    parts = evidence.gamma, evidence.aleatoric, evidence.epistemic, evidence.alpha
    apply(_six_fields, parts, tuple(reach), scaling.centre, scaling.rule, out=fields)
    return fetched(fields)


def _six_fields(evidence: Values, reach: Values, centre: Values, rule: Values) -> tuple:
    gamma, aleatoric, epistemic, alpha = evidence
    low, high = bounds(gamma, aleatoric, epistemic, alpha, reach)
    prediction, lower, upper = decoded(gamma, centre, rule), decoded(low, centre, rule), decoded(high, centre, rule)
    noise, doubt = deviation(aleatoric, prediction, rule), deviation(epistemic, prediction, rule)
    return prediction, noise, doubt, lower, upper, upper - lower


def stacked(one: Callable[[int], list[np.ndarray]], count: int, shape: tuple[int, ...], dtype: np.dtype) -> Any:
    """The answers to `count` designs as (fields, runs, *shape): a dask array if they are too large to hold."""
    whole = (len(FIELDS), count, *shape)
    if np.prod(whole, dtype=float) * dtype.itemsize > EAGER_BYTES:
        import dask.array

        return dask.array.map_blocks(
            lambda block_id: np.stack(one(block_id[1]))[:, None],
            chunks=((len(FIELDS),), (1,) * count, *((size,) for size in shape)),
            meta=np.empty((0,) * len(whole), dtype),
            name=f"answers-{np.random.default_rng().integers(1 << 62)}",
        )
    fields = np.empty(whole, dtype)
    for row in range(count):
        np.stack(one(row), out=fields[:, row])
    return fields


def blank(grid: Grid, runs: int | None = None) -> xr.Dataset:
    """An answer's labels, with no values. Filling a copy of it is several times quicker than building one."""
    dims, shape = (grid.dims, grid.shape) if runs is None else (("run", *grid.dims), (runs, *grid.shape))
    name, units = grid.attrs.get("long_name", grid.name), {"units": grid.units} if grid.units else {}
    nothing = np.broadcast_to(np.float32(0), shape)
    variables = {field: (dims, nothing, {"long_name": title.format(name), **units}) for field, title in FIELDS.items()}
    return xr.Dataset(variables, grid.coords, {"variable": grid.name})


def filled(labels: xr.Dataset, fields: Any, promise: Promise, *, log: bool) -> xr.Dataset:
    answer = labels.copy(data={field: fields[index] for index, field in enumerate(FIELDS)})
    answer.attrs |= {"confidence_level": promise.confidence_level, "guarantee": promise.guarantee}
    answer.attrs |= {"voxel_share": promise.voxel_share} if promise.guarantee == "field" else {}
    answer.attrs["promise"] = promise.sentence(log=log)
    return answer


def density(evidence: Evidence, scaling: Scaling, voxel: int) -> xr.DataArray:
    """The Student-t density at one voxel, in the user's units. It is empty where the voxel is masked or certain."""
    parts = (evidence.gamma, evidence.aleatoric, evidence.epistemic, evidence.alpha.expand_as(evidence.gamma))
    here = Evidence(*(part[voxel].cpu().double() for part in parts))
    steps = torch.linspace(-2.5, 2.5, 201 if here.scale > 0 and scaling.valid[voxel] else 0, dtype=torch.float64)
    z = here.gamma + here.scale * steps.sinh()
    values = replace(scaling, centre=scaling.centre[voxel].double(), floor=None).decode(z)
    heights = here.log_density(z).exp() / scaling.scale / (values if scaling.log else 1)
    return xr.DataArray(heights.numpy(), {"value": values.numpy()}, "value", "density")
