"""Local measures of a flattened field. On a mesh, neighbours are the points before and after."""

import torch
from torch import Tensor


def roughness(field: Tensor, shape: tuple[int, ...]) -> tuple[Tensor, Tensor]:
    """For each voxel, the summed size of the steps to its neighbours, and the size of their sum (the Laplacian)."""
    values = field.view(shape)
    steepness, curvature = torch.zeros_like(values), torch.zeros_like(values)
    for axis, size in enumerate(shape):
        steps = values.diff(dim=axis)
        curvature.narrow(axis, 0, size - 1).add_(steps)
        curvature.narrow(axis, 1, size - 1).sub_(steps)
        steepness.narrow(axis, 0, size - 1).add_(steps.abs_())
        steepness.narrow(axis, 1, size - 1).add_(steps)
    return steepness.flatten(), curvature.abs_().flatten()


def neighbourhood_sum(field: Tensor, shape: tuple[int, ...]) -> Tensor:
    """The sum over each voxel's box of three cells a side."""
    values = field.view(shape)
    for axis, size in enumerate(shape):
        summed = values.clone()
        summed.narrow(axis, 0, size - 1).add_(values.narrow(axis, 1, size - 1))
        summed.narrow(axis, 1, size - 1).add_(values.narrow(axis, 0, size - 1))
        values = summed
    return values.flatten()
