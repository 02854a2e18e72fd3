"""Standardising the runs and finding their modes, with one reading of each run and one pass over the table."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from confevi_core.checkpoints import Tensors
from confevi_core.ensemble.ensemble import Ensemble
from confevi_core.errors import ConfeviError
from confevi_core.models.process import Modes
from confevi_core.scaling import Scaling
from confevi_core.scratch import Table, standardised
from confevi_core.voxelwise.slabs import BLOCK, blocks, spans, stripes
from confevi_core.workspace import Workspace


@dataclass(frozen=True)
class _Origin:
    """Departures from one run keep their digits when the values are large, and are exactly 0 in a constant voxel."""

    first: np.ndarray  # (voxels,), NaN where masked
    span: float
    log: bool

    def departure(self, values: np.ndarray, columns: slice) -> np.ndarray:
        first = self.first[columns].astype(float)
        result = np.log(values / first) if self.log else (values - first) / self.span
        return np.where(np.isnan(result), 0, result)

    def values(self, departure: np.ndarray, columns: slice) -> np.ndarray:
        return self.first[columns] * np.exp(departure) if self.log else self.first[columns] + self.span * departure


def standardise(runs: Ensemble, workspace: Workspace) -> tuple[Scaling, Tensor | Table, Modes, Modes]:
    """The scaling of these runs, their standardised fields (runs, voxels), and two sets of modes.

    The first are those of the standardised fields. The second count each voxel as an error in the field's own units
    does, which in log is in proportion to its rms value.
    """
    (low, high), count = runs.limits, len(runs)
    first = np.where(runs.mask, runs.read(0), math.nan).ravel()
    origin = _Origin(first, 1.0 if runs.log else (high - low) or 1.0, runs.log)
    table = workspace.table("fields", count, len(first))
    read = workspace.each("Reading runs", "fields", partial(_read, runs, origin, table), count, table)
    dtype = np.dtype(f"f{max(int(run['bytes']) for run in read)}")

    centre, offset = torch.from_numpy(np.empty(len(first), dtype)), torch.empty(len(first))
    varies = torch.empty(len(first), dtype=torch.bool)
    gram, weighted = torch.zeros(2, count, count, dtype=torch.float64)
    parts, task = stripes(table), partial(_correlate, origin, dtype, high, table)
    for columns, part in zip(
        parts, workspace.each("Finding modes", "fields-gram", task, len(parts), table), strict=True
    ):
        centre[columns], offset[columns], varies[columns] = part["centre"], part["offset"], part["varies"]
        gram += part["gram"]
        weighted += part["weighted"]
    deviation = math.sqrt(float(gram.trace()) / count / int(runs.mask.sum()))
    if deviation == 0:
        raise ConfeviError(f"All {count} runs hold the same {runs.grid.name!r}, so there is nothing to learn.")
    floor = None if low < 0 else max(low / 1000, float(np.finfo(dtype).tiny)) if low else 0.0
    scaling = Scaling(centre, varies, origin.span * deviation, runs.log, floor)
    modes = Modes.of(gram / deviation**2)
    judged = Modes.of(weighted / weighted.trace()) if weighted.trace() > 0 else modes
    return scaling, standardised(table, offset, 1 / deviation), modes, judged


def _read(runs: Ensemble, origin: _Origin, table: Tensor | Table, run: int) -> Tensors:
    values = runs.read(run).ravel()
    row = values if values.dtype == np.float32 else np.empty(len(values), np.float32)
    for columns in spans(len(values), BLOCK // 32):
        row[columns] = origin.departure(values[columns], columns)
    table[run] = torch.from_numpy(row)
    return {"bytes": torch.tensor(values.itemsize)}


def _correlate(origin: _Origin, dtype: np.dtype, peak: float, table: Tensor | Table, index: int) -> Tensors:
    """One stripe's mean, as values and as a departure, and the runs' Gram matrices about it: plain and weighted."""
    columns = stripes(table)[index]
    stripe = table[:, columns]
    departures, (gram, weighted) = stripe.numpy(), np.zeros((2, len(table), len(table)))
    centre = origin.values(departures.mean(0, dtype=float), columns).astype(dtype)
    offset = origin.departure(centre, columns).astype(np.float32)
    for part in blocks(stripe):
        block = (departures[:, part] - offset[part]).astype(float)
        gram += block @ block.T  # numpy sees the symmetry, and does half the work
        if origin.log:
            # Not its centre: a voxel that a front seldom reaches is mostly small, and yet has the largest errors.
            levels = block.astype(np.float32) + np.log(centre[part].astype(float) / peak).astype(np.float32)
            block *= np.nan_to_num(np.sqrt(np.exp(2 * levels).mean(0)))
            weighted += block @ block.T
    parts = {"centre": centre, "offset": offset, "varies": departures.any(0), "gram": gram, "weighted": weighted}
    return {name: torch.from_numpy(values) for name, values in parts.items()}
