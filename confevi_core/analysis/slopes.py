"""Which parameter matters where: the derivative of the whole field."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import torch
import xarray as xr

from confevi_core.analysis.fields import traced, unit_of
from confevi_core.scaling import decoded, moved
from confevi_core.voxelwise.maths import ZERO, Values, only
from confevi_core.voxelwise.running import apply
from confevi_core.voxelwise.slabs import empty

if TYPE_CHECKING:
    from confevi_core.surrogate import Surrogate


def derivatives(
    surrogate: "Surrogate", parameters: Mapping[str, float] | pd.Series | None = None, *, per_range: bool = False
) -> xr.DataArray:
    """The derivative of the prediction by each `parameter`, on the user's grid, at one design or at the default one.

    It is in the field's units for each unit of the parameter. With `per_range` it is for the parameter's whole range
    (on its own scale), so that parameters compare.
    """
    space, grid, unit = surrogate.space, surrogate.grid, unit_of(surrogate, parameters)
    one = np.dtype((surrogate.scaling.centre.numpy().dtype, grid.shape))
    slopes = np.fromiter(each_derivative(surrogate, parameters), one, len(unit))
    if not per_range:
        for slope, item, value in zip(slopes, space.parameters, space.from_unit(unit), strict=True):
            slope /= value * np.log(item.high / item.low) if item.log else item.high - item.low
    attrs = {"long_name": f"derivative of {grid.name}"} | ({"units": grid.units} if per_range and grid.units else {})
    volumes = xr.DataArray(slopes, grid.coords, ("parameter", *grid.dims), "derivative", attrs)
    return volumes.assign_coords(parameter=list(space.names))


def each_derivative(surrogate: "Surrogate", parameters: Mapping[str, float] | pd.Series | None) -> Iterator[np.ndarray]:
    """The volumes of `derivatives(per_range=True)`, one at a time."""
    scaling, (design, gamma) = surrogate.scaling, traced(surrogate, unit_of(surrogate, parameters))
    with torch.enable_grad():
        # The gradient of w·gamma is linear in w, and its own gradient by w is a column of the Jacobian.
        weights = gamma.new_zeros(1).expand(gamma.shape).requires_grad_()
        entries = torch.autograd.grad(gamma, design, weights, create_graph=True)[0][0].unbind()

    def derivative(entry: torch.Tensor) -> np.ndarray:
        (steps,) = torch.autograd.grad(entry, weights, retain_graph=True)
        slope = empty(len(scaling.centre), like=scaling.centre)
        apply(_slope, steps[0], gamma.detach()[0], scaling.varies, scaling.centre, scaling.rule, out=[slope])
        return slope.numpy().reshape(surrogate.grid.shape)

    return map(derivative, entries)


def _slope(step: Values, gamma: Values, varies: Values, centre: Values, rule: Values) -> tuple:
    return (only(varies, moved(step, decoded(gamma, centre, rule), rule)) + centre * ZERO,)
