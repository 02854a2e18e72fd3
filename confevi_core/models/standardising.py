"""Measuring the scaling of some runs, and standardising them."""

import math

import torch
from torch import Tensor

from confevi_core.ensemble.ensemble import Ensemble
from confevi_core.errors import ConfeviError
from confevi_core.progress import Progress
from confevi_core.scaling import Scaling
from confevi_core.scratch import new_table


def standardise(runs: Ensemble, progress: Progress) -> tuple[Scaling, Tensor]:
    """The scaling of these runs, and their standardised fields (runs, voxels)."""
    scaling = _measure(runs, progress)
    table = new_table(len(runs), len(scaling.centre))
    for index in range(len(runs)):
        progress("Reading runs", 0.5 + index / len(runs) / 2)
        table[index] = scaling.encode(runs.read(index))
    return scaling, table


def _measure(runs: Ensemble, progress: Progress) -> Scaling:
    low, high = runs.limits
    span = 1.0 if runs.log else (high - low) or 1.0
    first = torch.from_numpy(runs.read(0)).flatten()
    dtype, first = first.dtype, first.double().where(torch.from_numpy(runs.mask).flatten(), math.nan)
    total, squares = torch.zeros_like(first), torch.zeros_like(first)
    for index in range(1, len(runs)):
        progress("Reading runs", index / len(runs) / 2)
        values = torch.from_numpy(runs.read(index)).flatten()
        dtype = torch.promote_types(dtype, values.dtype)
        # Departures from one run keep their digits when the values are large, and are exactly 0 in a constant voxel.
        departure = (values / first).log_() if runs.log else (values - first).div_(span)
        total += departure
        squares.addcmul_(departure, departure)
    mean = total / len(runs)
    scale = span * math.sqrt(max(float((squares / len(runs) - mean.square()).nanmean()), 0))
    if scale == 0:
        raise ConfeviError(f"All {len(runs)} runs hold the same {runs.grid.name!r}, so there is nothing to learn.")
    centre = first * mean.exp() if runs.log else first + span * mean
    floor = None if low < 0 else max(low / 1000, torch.finfo(dtype).tiny) if low else 0.0
    return Scaling(centre.to(dtype), squares > 0, scale, runs.log, floor)
