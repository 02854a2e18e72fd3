"""Fitting the latent model in one pass over the runs: its basis, what it predicts of each run, and how well."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from confevi_core.checkpoints import Tensors
from confevi_core.models.latent import Latent
from confevi_core.models.measuring import Measures, squares
from confevi_core.models.noise import NoiseMeter
from confevi_core.models.process import Modes, Place, Process
from confevi_core.scaling import Scaling
from confevi_core.scratch import Table
from confevi_core.voxelwise.products import product
from confevi_core.voxelwise.slabs import blocks, empty, stripes
from confevi_core.workspace import Workspace

MAX_BASIS = 3 << 28  # bytes: 24 modes of 256³ in float16, which leaves the app room within 4 GB
NEGLIGIBLE = 0.01  # the share of a run's squared error that dropping modes may add
HALF_PRECISION_ERROR = 5e-3  # above this standardised error, a float16 basis changes nothing


class Reduced(NamedTuple):
    latent: Latent
    predictions: Tensor | Table  # (runs, voxels): of each run, from the runs of the other groups
    measures: Measures
    noise: tuple[Tensor, Tensor]


def fit_latent(
    scaling: Scaling,
    fields: Tensor | Table,
    modes: Modes,
    process: Process,
    held: Place,
    shape: tuple[int, ...],
    workspace: Workspace,
) -> Reduced:
    runs, voxels = fields.shape
    wanted, dtype = _needs(modes, held, voxels)
    count = min(wanted, MAX_BASIS // dtype.itemsize // voxels)
    size = (modes.energy[:count] / voxels).sqrt().clamp_min(1e-30)
    loadings, projection = modes.vectors[:, :count] * size, (modes.vectors[:, :count] / size).T
    # The modes have seen every run, so they enter a held-out prediction only where dropping some costs accuracy.
    truncated = count < wanted
    mix = held.weights @ loadings if truncated else held.weights
    errors = (modes.scores - mix @ (projection @ modes.scores if truncated else modes.scores)).norm(dim=1)
    meter, predictions = NoiseMeter.of(errors, process, held), workspace.table("predictions", runs, voxels)
    precision = torch.float32 if dtype == torch.float16 else torch.float64
    matrices = projection.to(precision).contiguous(), mix.to(precision)
    task = _Pass(scaling, fields, predictions, *matrices, truncated, dtype, meter)

    basis = empty(count, voxels, like=torch.zeros(0, dtype=dtype))
    noise, parts = torch.empty(3, voxels), stripes(fields)
    sums = torch.zeros(len(Measures._fields), runs, dtype=torch.float64)
    results = workspace.each("Building the basis", "predictions", task, len(parts), predictions)
    for columns, part in zip(parts, results, strict=True):
        basis[:, columns], noise[:, columns] = part["basis"], part["noise"]
        sums += part["sums"]
    return Reduced(Latent(loadings, basis), predictions, Measures.of(sums, scaling), meter.shares(noise, shape))


def _needs(modes: Modes, held: Place, voxels: int) -> tuple[int, torch.dtype]:
    """How many modes the held-out predictions make use of, and the precision to keep them in."""
    predicted = held.weights @ modes.scores
    error = (modes.scores - predicted).square().sum(1, True).clamp_min(1e-100)
    dropped = predicted.square().flip(1).cumsum(1).flip(1)
    wanted = max(int(((dropped / error).mean(0) > NEGLIGIBLE).sum()), 1)
    in_single = error[:, 0] + predicted[:, MAX_BASIS // 4 // voxels :].square().sum(1)
    half = (in_single.quantile(0.1) / voxels).sqrt() > HALF_PRECISION_ERROR
    return wanted, torch.float16 if half else torch.float32


@dataclass(frozen=True)
class _Pass:
    """The work on one stripe of voxels."""

    scaling: Scaling
    fields: Tensor | Table
    predictions: Tensor | Table
    projection: Tensor  # (modes, runs)
    mix: Tensor  # (runs, modes) if `truncated`, else (runs, runs)
    truncated: bool
    dtype: torch.dtype
    meter: NoiseMeter

    def __call__(self, index: int) -> Tensors:
        columns = stripes(self.fields)[index]
        stripe, scaling = self.fields[:, columns], self.scaling.at(columns)
        predicted, noise = empty(*stripe.shape, like=stripe), torch.empty(3, stripe.shape[1])
        basis = torch.empty(len(self.projection), stripe.shape[1], dtype=self.dtype)
        sums = torch.zeros(len(Measures._fields), len(stripe), dtype=torch.float64)
        for part in blocks(stripe):
            truth = stripe[:, part].contiguous()
            block = truth.to(self.mix.dtype)
            basis[:, part] = modes = product(self.projection, block)
            predicted[:, part] = gamma = product(self.mix, modes if self.truncated else block).float()
            noise[:, part] = self.meter(truth, gamma)
            sums += squares(scaling.at(part), truth, gamma)
        self.predictions[:, columns] = predicted
        return {"basis": basis, "noise": noise, "sums": sums}
