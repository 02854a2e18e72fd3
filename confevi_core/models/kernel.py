"""Gaussian-process kernels over designs, fitted by marginal likelihood. All of it is batched and in float64."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn

MAX_FIT_RUNS = 500  # the likelihood costs n³, and the few settings of a kernel are well known by then
STEPS = 60
JITTER = 1e-11


class Kernels(nn.Module):
    """`count` kernels over `dimensions` parameters, scaled to the unit box.

    Each bends every axis (from linear to logarithmic), maps the axes linearly, and mixes a rough, a medium and a smooth
    correlation. Its amplitude grows along a learned direction, since some corners of a design are far more violent.
    """

    def __init__(self, count: int, dimensions: int) -> None:
        super().__init__()

        def setting(*shape: int, value: float = 0.0) -> nn.Parameter:
            return nn.Parameter(torch.full((count, *shape), value, dtype=torch.float64))

        self.bend = setting(1, dimensions, value=0.01)
        self.stretch = setting(1, dimensions, value=-0.5)
        self.shear = setting(dimensions, dimensions)
        self.growth = setting(dimensions, 1)
        self.mixture = setting(3, 1, 1)
        self.log_noise = setting(value=-6.0)

    @property
    def noise(self) -> Tensor:
        return self.log_noise.exp() + JITTER

    def warp(self, units: Tensor) -> Tensor:
        """(n, d) -> (count, n, d), centred. Outside the box the bend goes on straight, so that it stays finite."""
        inside = units.clamp(0, 1)
        bend = torch.where(self.bend.abs() < 1e-6, 1e-6, self.bend)
        return torch.log1p(torch.expm1(bend) * inside) / bend + (units - inside) - 0.5

    def embed(self, units: Tensor) -> tuple[Tensor, Tensor]:
        """Coordinates in correlation lengths (count, n, d), and amplitudes (count, n, 1)."""
        warped = self.warp(units)
        stretched = warped * self.stretch.exp()
        return stretched + stretched @ self.shear, (warped.clamp(-1, 1) @ self.growth).exp()

    def between(self, a: tuple[Tensor, Tensor], b: tuple[Tensor, Tensor]) -> Tensor:
        """The covariance (count, n, m) of two embeddings."""
        (x, x_amplitude), (y, y_amplitude) = a, b
        squared = torch.baddbmm(x.square().sum(-1, True) + y.square().sum(-1)[:, None], x, y.mT, alpha=-2)
        squared = squared.clamp_min(1e-30)
        distance = squared.sqrt()
        rough, medium, smooth = self.mixture.softmax(1).unbind(1)
        matern = ((rough + medium) * (1 + distance) + medium / 3 * squared) * torch.exp(-distance)
        return (matern + smooth * torch.exp(-squared / 2)) * x_amplitude * y_amplitude.mT

    def covariance(self, units: Tensor) -> Tensor:
        embedded = self.embed(units)
        return self.between(embedded, embedded) + torch.diag_embed(self.noise[:, None].expand(-1, len(units)))

    def penalty(self) -> Tensor:
        """Minus the log of a prior that keeps small ensembles from extreme settings."""
        terms = (self.bend / 2, (self.stretch + 0.5) / 3, self.shear / 0.3, self.growth, self.mixture / 4)
        return torch.stack([term.square().sum() for term in terms]).sum() / 2

    def repeated(self, count: int) -> "Kernels":
        """`count` copies of a single kernel."""
        copies = Kernels(count, self.shear.shape[-1])
        copies.load_state_dict({name: v.expand(count, *v.shape[1:]) for name, v in self.state_dict().items()})
        return copies


class Solved(NamedTuple):
    """The inverse of a covariance with an unknown constant mean integrated out."""

    precision: Tensor  # (count, n, n); its rows sum to zero
    mean_weights: Tensor  # (count, n, 1): the best estimate of that mean, as weights on the runs
    mean_variance: Tensor  # (count, 1, 1)


def solve(covariance: Tensor) -> Solved:
    # Rounding errors grow with the matrix's norm, and so must the jitter that outweighs them.
    jitter = 1e-14 * covariance.diagonal(dim1=1, dim2=2).sum(-1, True).expand(covariance.shape[:2])
    inverse = torch.cholesky_inverse(torch.linalg.cholesky(covariance + torch.diag_embed(jitter)))
    sums = inverse.sum(-1, True)
    variance = 1 / sums.sum(1, True)
    return Solved(inverse - sums * sums.mT * variance, sums * variance, variance)


def fit_kernels(kernels: Kernels, units: Tensor, scores: Tensor, tick: Callable[[float], None]) -> Kernels:
    """Maximise each kernel's restricted likelihood of its own columns, `scores` (count, n, modes), in place."""
    keep = torch.linspace(0, len(units) - 1, min(len(units), MAX_FIT_RUNS)).round().long()
    units, scores = units[keep], scores[:, keep]
    energy = scores.square().sum(1).clamp_min(1e-100)
    effective_modes = (energy.sum(1).square() / energy.square().sum(1))[:, None, None]
    # Rprop treats each setting on its own, so that the kernels of a batch do not slow one another.
    optimiser = torch.optim.Rprop(kernels.parameters(), lr=0.1, step_sizes=(1e-4, 1.0), foreach=True)
    with torch.enable_grad():
        for step in range(STEPS):
            covariance = kernels.covariance(units)
            precision = solve(covariance.detach()).precision
            weighted = precision @ scores
            misfit = (weighted * scores).sum((1, 2), True).clamp_min(1e-100) / (len(units) - 1)
            slope = effective_modes / 2 * (precision - weighted @ weighted.mT / misfit)
            optimiser.zero_grad()
            ((covariance * slope).sum() + kernels.penalty()).backward()
            optimiser.step()
            kernels.bend.data.clamp_(-9, 9)
            kernels.log_noise.data.clamp_(-28, 8)
            tick((step + 1) / STEPS)
    return kernels.requires_grad_(False)
