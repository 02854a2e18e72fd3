"""How much of each voxel's error no further run would remove."""

import math

import torch
from torch import Tensor

from confevi_core.models.process import Place, Process
from confevi_core.models.texture import neighbourhood_sum
from confevi_core.progress import Progress
from confevi_core.scratch import column_blocks

MIN_RUNS, MAX_RUNS = 40, 400
RATIOS = 24
TINY = 1e-30


def measure_noise(
    fields: Tensor,
    predictions: Tensor,
    sizes: Tensor,
    process: Process,
    held: Place,
    shape: tuple[int, ...],
    progress: Progress,
) -> tuple[Tensor, Tensor]:
    """For each voxel, the share of its squared error that is noise, and that squared error.

    Noise is the part of a voxel's values that is uncorrelated between designs, however close they are. It is measured
    on the runs with the smallest errors, `sizes`, since one violent run would pass for noise everywhere.
    """
    calm = sizes.argsort()[: min(max(len(sizes) // 2, MIN_RUNS), MAX_RUNS)]
    count = len(calm)
    contrasts = torch.linalg.svd(torch.ones(count, 1, dtype=torch.float64)).U[:, 1:]  # they remove the mean
    signal = process.kernel.covariance(process.units[calm]) - process.kernel.noise * torch.eye(count)
    spectrum, vectors = torch.linalg.eigh(contrasts.T @ signal @ contrasts)
    spectrum = spectrum.clamp_min(1e-13 * float(signal.trace()))
    ends = torch.stack([spectrum[0] / 30, spectrum[-1] * 10]).log10().tolist()
    ratios = torch.logspace(ends[0], ends[1], RATIOS, dtype=torch.float64)[:, None]
    variances = spectrum / ratios + 1  # of each contrast, in units of the noise
    whiten, complexity = (1 / variances / (count - 1)).float(), variances.log().sum(1, True).float()
    rotation = (contrasts @ vectors).T.float()
    # A held-out error holds the noise of its run and of the runs that predict it, so it bounds the noise from above.
    # Its mean size is less swayed than its square by a front that a few runs misplace.
    own = (math.sqrt(math.pi / 2) / count * (1 + held.weights[calm].square().sum(1)).rsqrt()).float()
    noise, most, error = torch.empty(3, fields.shape[1])
    for columns in column_blocks(fields):
        progress("Measuring the noise", columns.start / fields.shape[1])
        block = fields[:, columns][calm]
        candidates = (whiten @ (rotation @ block).square_()).add_(TINY)
        belief = torch.softmax(-((count - 1) * candidates.log() + complexity) / 2, 0)
        misses = (block - predictions[:, columns][calm]).abs_()
        noise[columns], most[columns] = (belief * candidates).sum(0), (own @ misses).square()
        error[columns] = misses.square().mean(0)
    # How much of that bound is noise varies slowly, even where the noise does not, so neighbours are averaged in it.
    live = (error > 0).float()
    filled = neighbourhood_sum((noise / (most + TINY)).clamp_max(1) * live, shape)
    share = filled / neighbourhood_sum(live, shape).clamp_min(1) * most / (error + TINY)
    ceiling = len(sizes) / (len(sizes) + process.units.shape[1] + 1)  # fitting even a plane leaves this much doubt
    return share.clamp(1e-4, ceiling), error + TINY
