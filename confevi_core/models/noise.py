"""How much of each voxel's error no further run would remove."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from confevi_core.models.process import Place, Process
from confevi_core.models.texture import neighbourhood_sum

MIN_RUNS, MAX_RUNS = 40, 400
RATIOS = 24
TINY = 1e-30


@dataclass(frozen=True)
class NoiseMeter:
    """Noise is the part of a voxel's values that is uncorrelated between designs, however close they are.

    It is measured on the runs with the smallest errors, since one violent run would pass for noise everywhere.
    """

    calm: Tensor  # those runs
    rotation: Tensor  # (calm - 1, calm): to contrasts that are independent under the process
    whiten: Tensor  # (ratios, calm - 1), for each ratio of signal to noise
    complexity: Tensor  # (ratios, 1)
    own: Tensor  # (calm,)
    ceiling: float

    @classmethod
    def of(cls, errors: Tensor, process: Process, held: Place) -> "NoiseMeter":
        calm = errors.argsort()[: min(max(len(errors) // 2, MIN_RUNS), MAX_RUNS)]
        count = len(calm)
        contrasts = torch.linalg.svd(torch.ones(count, 1, dtype=torch.float64)).U[:, 1:]  # they remove the mean
        signal = process.kernel.covariance(process.units[calm]) - process.kernel.noise * torch.eye(count)
        spectrum, vectors = torch.linalg.eigh(contrasts.T @ signal @ contrasts)
        spectrum = spectrum.clamp_min(1e-13 * float(signal.trace()))
        ends = torch.stack([spectrum[0] / 30, spectrum[-1] * 10]).log10().tolist()
        ratios = torch.logspace(ends[0], ends[1], RATIOS, dtype=torch.float64)[:, None]
        variances = spectrum / ratios + 1  # of each contrast, in units of the noise
        whiten, complexity = (1 / variances / (count - 1)).float(), variances.log().sum(1, True).float()
        # A held-out error holds the noise of its run and of the runs that predict it, so it bounds the noise from
        # above. Its mean size is less swayed than its square by a front that a few runs misplace.
        own = (math.sqrt(math.pi / 2) / count * (1 + held.weights[calm].square().sum(1)).rsqrt()).float()
        ceiling = len(errors) / (len(errors) + process.units.shape[1] + 1)  # even a plane leaves this much doubt
        return cls(calm, (contrasts @ vectors).T.float(), whiten, complexity, own, ceiling)

    def __call__(self, fields: Tensor, predictions: Tensor) -> Tensor:
        """(3, voxels) for a block (runs, voxels): the noise's variance, a bound on it, and the squared error."""
        block = fields.index_select(0, self.calm)
        candidates = (self.whiten @ (self.rotation @ block).square_()).add_(TINY)
        belief = torch.softmax(candidates.log().mul_(len(block) - 1).add_(self.complexity).div_(-2), 0)
        misses = block.sub_(predictions.index_select(0, self.calm)).abs_()
        return torch.stack([belief.mul_(candidates).sum(0), (self.own @ misses).square(), misses.square_().mean(0)])

    def shares(self, readings: Tensor, shape: tuple[int, ...]) -> tuple[Tensor, Tensor]:
        """For each voxel, the share of its squared error that is noise, and that squared error."""
        noise, most, error = readings
        # How much of the bound is noise varies slowly, even where the noise does not, so neighbours are averaged in it.
        live = (error > 0).float()
        filled = neighbourhood_sum((noise / (most + TINY)).clamp_max(1) * live, shape)
        share = filled / neighbourhood_sum(live, shape).clamp_min(1) * most / (error + TINY)
        return share.clamp(1e-4, self.ceiling), error + TINY
