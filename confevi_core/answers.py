"""From evidence to the six labelled fields that users get."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import torch
import xarray as xr
from torch import Tensor

from confevi_core.calibration.intervals import Reach, bounds
from confevi_core.calibration.promise import Promise
from confevi_core.ensemble.grid import Grid
from confevi_core.errors import ConfeviError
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
_SHARES = {"lower": (1, 0), "upper": (0, 1), "width": (-1, 1)}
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


def one_field(name: str, evidence: Evidence, promise: Promise, scaling: Scaling) -> np.ndarray:
    """One of the `six_fields`, with no work on the others."""
    if name in _SHARES:
        field, reach = empty(len(scaling.centre), like=scaling.centre), tuple(promise.reach(evidence))
        parts = evidence.gamma, evidence.aleatoric, evidence.epistemic, evidence.alpha
        apply(_of_bounds, parts, reach, scaling.centre, scaling.rule, _SHARES[name], out=[field])
    else:
        field = scaling.decode(evidence.gamma)
        field = field if name == "prediction" else scaling.deviation(getattr(evidence, name), field)
    return fetched([field])[0]


def _of_bounds(evidence: Values, reach: Values, centre: Values, rule: Values, shares: Values) -> tuple:
    _, _, _, lower, upper, _ = _six_fields(evidence, reach, centre, rule)  # the compiler drops what is not used
    return (shares[0] * lower + shares[1] * upper,)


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


def blank(grid: Grid) -> xr.Dataset:
    """An answer's labels, with no values. Filling a copy of it is several times quicker than building one."""
    name, units = grid.attrs.get("long_name", grid.name), {"units": grid.units} if grid.units else {}
    nothing = np.broadcast_to(np.float32(0), grid.shape)
    variables = {key: (grid.dims, nothing, {"long_name": title.format(name), **units}) for key, title in FIELDS.items()}
    return xr.Dataset(variables, grid.coords, {"variable": grid.name})


def check_stride(stride: int) -> None:
    if not (isinstance(stride, int | np.integer) and stride >= 1):
        raise ConfeviError(f"The stride must be a whole number from 1, but got {stride!r}.")


def part(labels: xr.Dataset, stride: int, region: Mapping[str, int | slice]) -> tuple[xr.Dataset, Tensor | slice]:
    """The labels of some of a grid's cells, and where those lie in the flattened grid."""
    check_stride(stride)
    if stride == 1 and not region:
        return labels, slice(None)
    sizes = labels.variables["width"].sizes
    kept: dict[Any, Any] = {dim: range(0, size, stride) for dim, size in sizes.items()}
    try:
        kept |= {dim: kept[dim][index] for dim, index in region.items()}
    except (AttributeError, KeyError, IndexError, TypeError, ValueError):
        spans = ", ".join(f"{dim} has {len(positions)} cells" for dim, positions in kept.items())
        raise ConfeviError(f"The region must give axes a position or a slice ({spans}), but got {region!r}.") from None
    # Slices, unlike lists of positions, leave the blank fields without memory.
    cut = labels.isel({dim: _slice(at) if isinstance(at, range) else at for dim, at in kept.items()})
    if 0 in cut.sizes.values():
        raise ConfeviError(f"The region {region!r} holds no cell. Widen it.")
    along, counts = [np.atleast_1d(positions) for positions in kept.values()], tuple(sizes.values())
    first, last = (int(np.ravel_multi_index([at[end] for at in along], counts)) for end in (0, -1))
    if last - first + 1 == math.prod(map(len, along)) and all(at[0] <= at[-1] for at in along):
        return cut, slice(first, last + 1)
    return cut, torch.from_numpy(np.ravel_multi_index(np.ix_(*along), counts).ravel())


def _slice(positions: range) -> slice:
    return slice(positions.start, positions.stop if positions.stop >= 0 else None, positions.step)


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
