"""Which parameter matters where: the derivative of the whole field."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import torch
import xarray as xr

from confevi_core.analysis.fields import unit_of, unmasked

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
    with torch.enable_grad():
        design = torch.tensor(unit[None], requires_grad=True)
        field = unmasked(surrogate).fields(design)
        # The gradient of w·field is linear in w, and its own gradient by w is a column of the Jacobian.
        weights = torch.zeros_like(field, requires_grad=True)
        (pulled,) = torch.autograd.grad(field, design, weights, create_graph=True)
        columns = [torch.autograd.grad(entry, weights, retain_graph=True)[0] for entry in pulled[0]]
    slopes = torch.cat(columns).masked_fill_(~surrogate.scaling.valid, np.nan).numpy()
    if not per_range:
        for slope, item, value in zip(slopes, space.parameters, space.from_unit(unit), strict=True):
            slope /= value * np.log(item.high / item.low) if item.log else item.high - item.low
    attrs = {"long_name": f"derivative of {grid.name}"} | ({"units": grid.units} if per_range and grid.units else {})
    volumes = xr.DataArray(slopes.reshape(-1, *grid.shape), grid.coords, ("parameter", *grid.dims), "derivative", attrs)
    return volumes.assign_coords(parameter=list(space.names))
