"""Fitting the latent model: how many modes to keep, and what they predict of each run."""

import torch
from torch import Tensor

from confevi_core.models.latent import Latent
from confevi_core.models.process import Modes, Place
from confevi_core.progress import Progress
from confevi_core.scratch import column_blocks, new_table

MAX_BASIS = 1 << 29  # values, which take 2 GB
NEGLIGIBLE = 0.01  # the share of a run's squared error that dropping modes may add
HALF_PRECISION_ERROR = 5e-3  # above this standardised error, a float16 basis changes nothing


def fit_latent(fields: Tensor, modes: Modes, held: Place, progress: Progress) -> tuple[Latent, Tensor]:
    """The model, and its prediction (runs, voxels) of each run from the runs of the other groups."""
    predicted = held.weights @ modes.scores
    error = (modes.scores - predicted).square().sum(1, True).clamp_min(1e-100)
    dropped = (predicted.square().flip(1).cumsum(1).flip(1) / error).mean(0)
    wanted = max(int((dropped > NEGLIGIBLE).sum()), 1)
    count = min(wanted, MAX_BASIS // fields.shape[1])
    size = (modes.energy[:count] / fields.shape[1]).sqrt().clamp_min(1e-30)
    loadings, projection = modes.vectors[:, :count] * size, (modes.vectors[:, :count] / size).T
    half = (error.quantile(0.1) / fields.shape[1]).sqrt() > HALF_PRECISION_ERROR
    # The modes have seen every run, so they enter a held-out prediction only where dropping some costs accuracy.
    mix = held.weights @ loadings @ projection if count < wanted else held.weights
    basis, predictions = torch.empty(count, fields.shape[1]), new_table(*fields.shape)
    for columns in column_blocks(fields):
        progress("Building the basis", columns.start / fields.shape[1])
        block = fields[:, columns].double()
        basis[:, columns] = (projection @ block).to(torch.float16 if half else torch.float32)
        predictions[:, columns] = mix @ block
    return Latent(loadings, basis), predictions
