"""How far each training run's prediction is from it, summed a block of voxels at a time."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.linalg import vector_norm

from confevi_core.progress import Progress
from confevi_core.scaling import Scaling
from confevi_core.voxelwise.slabs import blocks


class Measures(NamedTuple):
    """Each is float64 (runs,). The norms are those of `Scaling.norm`."""

    size: Tensor  # the standardised rms of the prediction
    rms: Tensor  # and of its error
    norm: Tensor  # of the prediction
    truth: Tensor  # of the run
    error: Tensor  # of the prediction's error
    departure: Tensor  # of the error of the runs' mean

    @classmethod
    def of(cls, sums: Tensor, scaling: Scaling) -> "Measures":
        """From the total of `squares` over all voxels."""
        sums = sums.clamp_max(torch.finfo(sums.dtype).max)  # in log, a wild prediction can overflow
        norms = sums[2:].sqrt() / (1 if scaling.log else scaling.scale)
        return cls(*(sums[:2] / len(scaling.centre)).sqrt(), *norms)

    @property
    def relative(self) -> Tensor:
        return self.error / self.truth.clamp_min(1e-30)


def measure(scaling: Scaling, fields: Tensor, predictions: Tensor, progress: Progress) -> Measures:
    sums = torch.zeros(len(Measures._fields), len(fields), dtype=torch.float64)
    for columns in blocks(fields):
        progress("Measuring the errors", columns.start / fields.shape[1])
        sums += squares(scaling.at(columns), fields[:, columns], predictions[:, columns])
    return Measures.of(sums, scaling)


def squares(scaling: Scaling, truth: Tensor, gamma: Tensor) -> Tensor:
    """(measures, runs): the sums of squares in one block (runs, voxels), which `scaling` is the part for."""
    unit = magnitude(scaling)
    field, prediction, mean = (scaling.decode(z).nan_to_num_() for z in (truth, gamma, torch.zeros_like(truth[:1])))
    decoded = (prediction / unit, field / unit, prediction.sub_(field).div_(unit), field.sub_(mean).div_(unit))
    norms = [vector_norm(values, dim=1).double() for values in (gamma, truth - gamma)]
    return torch.stack(norms + [vector_norm(values, dim=1).double() * unit for values in decoded]).square()


def magnitude(scaling: Scaling) -> float:
    """Values over this can be squared and summed in their own precision."""
    return max(float(scaling.centre.nan_to_num().abs().max()), 1e-30 if scaling.log else scaling.scale)
