"""The Gaussian-process kernel over designs, fitted by marginal likelihood in float64."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor

MAX_FIT_RUNS = 500  # the likelihood costs n³, and the few settings of a kernel are well known by then
STEPS = 60
NEARLY = 1.5  # the difference of bends within which an axis is as good as logarithmic


class Points(NamedTuple):
    position: Tensor  # (n, d), in correlation lengths
    amplitude: Tensor  # (n,)


@dataclass(frozen=True)
class Kernel:
    """A covariance over designs in the unit box.

    It bends every axis (from linear to logarithmic), maps the axes linearly, and mixes a rough, a medium and a smooth
    correlation. Its amplitude grows along a learned direction, since some corners of a design are far more violent.
    """

    bend: Tensor
    stretch: Tensor
    shear: Tensor
    growth: Tensor
    mixture: Tensor
    log_noise: Tensor
    origin: Tensor | float = 0.0  # the box that the settings refer to, where the runs are far from filling the ranges
    span: Tensor | float = 1.0

    @property
    def noise(self) -> Tensor:
        return self.log_noise.exp() + 1e-11

    def warp(self, units: Tensor) -> Tensor:
        """Centred designs (n, d). Outside the box the bend goes on along its tangent, so that it stays finite."""
        units = (units - self.origin) / self.span
        inside = units.clamp(0, 1)
        bend = torch.where(self.bend.abs() < 1e-6, 1e-6, self.bend)
        rise = torch.expm1(bend)
        return (torch.log1p(rise * inside) + (units - inside) * rise / (1 + rise * inside)) / bend - 0.5

    def in_ratios(self, zeros: Tensor) -> "Kernel":
        """With a true logarithm for each axis that is bent nearly so. `zeros` (d,) is where each parameter is 0.

        Physics mostly follows ratios and products of the parameters, which are then straight lines.
        """
        bend = torch.log1p(self.span / (self.origin - zeros))
        return replace(self, bend=bend.where((zeros < self.origin) & ((bend - self.bend).abs() < NEARLY), self.bend))

    def embed(self, units: Tensor) -> Points:
        return self.embed_warped(self.warp(units))

    def embed_warped(self, warped: Tensor) -> Points:
        stretched = warped * self.stretch.exp()
        inside = warped.clamp(-0.5, 0.5)
        trend = inside + torch.tanh(2 * (warped - inside)) / 2  # it levels off outside the box, without a kink
        return Points(stretched + stretched @ self.shear, (trend @ self.growth).exp())

    def correlation(self, a: Tensor, b: Tensor) -> Tensor:
        """(n, m), between two sets of positions."""
        squared = torch.addmm(a.square().sum(1, True) + b.square().sum(1), a, b.T, alpha=-2).clamp(1e-30, 1e4)
        distance = squared.sqrt()
        rough, medium, smooth = self.mixture.softmax(0).unbind()
        matern = torch.addcmul((rough + medium) * (1 + distance), squared, medium, value=1 / 3) / distance.exp()
        return torch.addcmul(matern, smooth, torch.exp(squared.clamp_max(200) / -2))

    def covariance(self, units: Tensor) -> Tensor:
        """(n, n), with the noise."""
        position, amplitude = self.embed(units)
        signal = self.correlation(position, position) * amplitude * amplitude[:, None]
        # Rounding errors grow with the matrix's norm, and so must the jitter that outweighs them.
        return signal + (self.noise + 1e-14 * signal.detach().trace()) * torch.eye(len(units), dtype=signal.dtype)

    def penalty(self) -> Tensor:
        """Minus the log of a prior that keeps small ensembles from extreme settings."""
        shear = 0.3 * min(6 / len(self.shear), 1)  # its d² settings would overfit many parameters
        terms = (self.bend / 2, (self.stretch + 0.5) / 3, self.shear / shear, self.growth, self.mixture / 4)
        return torch.stack([term.square().sum() for term in terms]).sum() / 2


def precision(covariance: Tensor) -> Tensor:
    """The inverse of a covariance, with an unknown constant mean integrated out. Its rows sum to zero."""
    inverse = torch.cholesky_inverse(torch.linalg.cholesky(covariance))
    sums = inverse.sum(1, True)
    return inverse - sums * sums.T / sums.sum()


def fit_kernel(units: Tensor, scores: Tensor, tick: Callable[[float], None]) -> Kernel:
    """Maximise the restricted likelihood of `scores` (n, modes), the runs' coordinates on their leading modes."""
    keep = torch.linspace(0, len(units) - 1, min(len(units), MAX_FIT_RUNS)).round().long()
    units, scores, d = units[keep], scores[keep, :MAX_FIT_RUNS], units.shape[1]
    energy = scores.square().sum(0).clamp_min(1e-100)
    effective_modes = energy.sum().square() / energy.square().sum()
    starts = [((d,), 0.01), ((d,), -0.5), ((d, d), 0.0), ((d,), 0.0), ((3,), 0.0), ((), -6.0)]
    settings = [torch.full(shape, value, dtype=torch.float64, requires_grad=True) for shape, value in starts]
    low, span = units.amin(0), units.amax(0) - units.amin(0)
    fills = (span > 0.5) & (span < 2) | (span == 0)
    box = {"origin": low.masked_fill(fills, 0), "span": span.masked_fill(fills, 1)}
    kernel = Kernel(*settings, **box)
    optimiser = torch.optim.Rprop(settings, lr=0.1, step_sizes=(1e-4, 1.0), foreach=True)
    with torch.enable_grad():
        for step in range(STEPS):
            covariance = kernel.covariance(units)
            inverse = precision(covariance.detach())
            weighted = inverse @ scores
            misfit = (weighted * scores).sum().clamp_min(1e-100) / (len(units) - 1)
            slope = effective_modes / 2 * (inverse - weighted @ weighted.T / misfit)
            optimiser.zero_grad()
            ((covariance * slope).sum() + kernel.penalty()).backward()
            optimiser.step()
            kernel.bend.data.clamp_(-9, 9)
            kernel.log_noise.data.clamp_(-28, 8)
            tick((step + 1) / STEPS)
    return Kernel(*(setting.detach() for setting in settings), **box)
