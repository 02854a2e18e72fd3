"""One Gaussian process for all voxels: how much each run says about a design, and how well the runs support it."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from confevi_core.models.kernel import Kernel, Points, fit_kernel, precision
from confevi_core.workspace import Workspace

MAX_REFIT_RUNS = 200  # with more, a kernel's few settings cannot overfit
REFITS = 6


class Place(NamedTuple):
    """Where n designs stand among the training runs."""

    units: Tensor  # (n, d)
    warped: Tensor  # (n, d)
    amplitude: Tensor  # (n,)
    correlation: Tensor  # (n, runs)
    weights: Tensor  # (n, runs): the prediction is this mix of the runs
    variance: Tensor  # (n,), without the noise, as a share of the prior's
    overshoot: Tensor  # (n,): the distance past the box that the runs span, in spans


@dataclass(frozen=True)
class Process:
    kernel: Kernel
    units: Tensor  # (runs, d): the training designs in the unit box

    def locate(self, units: Tensor) -> Place:
        warped = self.kernel.warp(units)
        points = self.kernel.embed_warped(warped)
        correlation = self.kernel.correlation(points.position, self._points.position)
        whitening, ones = self._whitening
        whitened = (correlation * self._points.amplitude * points.amplitude[:, None]) @ whitening.T
        unexplained = 1 - whitened @ ones  # the constant mean takes the weight that the runs leave
        share = unexplained / ones.dot(ones)
        variance = 1 + (unexplained * share - whitened.square().sum(1)) / points.amplitude.square()
        weights = torch.addr(whitened, share, ones) @ whitening
        low, high, span = self._box
        overshoot = torch.linalg.vector_norm((units - units.clamp(low, high)) / span, dim=1)
        return Place(units, warped, points.amplitude, correlation, weights, variance.clamp_min(1e-14), overshoot)

    @cached_property
    def _box(self) -> tuple[Tensor, Tensor, Tensor]:
        low, high = self.units.aminmax(dim=0)
        return low, high, (high - low).where(high > low, 1e-3)

    @cached_property
    def _points(self) -> Points:
        return self.kernel.embed(self.units)

    @cached_property
    def _whitening(self) -> tuple[Tensor, Tensor]:
        factor = torch.linalg.cholesky(self.kernel.covariance(self.units))
        whitening = torch.linalg.solve_triangular(factor, torch.eye(len(factor), dtype=factor.dtype), upper=False)
        return whitening.contiguous(), whitening.sum(1)


class Modes(NamedTuple):
    """The proper orthogonal decomposition of the runs, strongest mode first."""

    energy: Tensor  # (modes,)
    vectors: Tensor  # (runs, modes), orthonormal

    @classmethod
    def of(cls, gram: Tensor) -> "Modes":
        energy, vectors = torch.linalg.eigh(gram)
        return cls(energy.flip(0).clamp_min(0), vectors.flip(1))

    @property
    def scores(self) -> Tensor:
        return self.vectors * self.energy.sqrt()


def fit_process(units: Tensor, modes: Modes, groups: np.ndarray, workspace: Workspace) -> tuple[Process, Place]:
    """The process, and the place of each training design as if its whole group were unknown."""
    labels, scores = np.unique(groups, return_inverse=True)[1], modes.scores
    folds = REFITS if len(units) <= MAX_REFIT_RUNS and labels.max() >= 2 * REFITS else 0

    def fit(rows: np.ndarray, done: int) -> Kernel:
        def tick(share: float) -> None:
            workspace.progress("Fitting the kernel", (done + share) / (folds + 1))

        kept = workspace.checkpoint.remembered(
            f"kernel-{done}", lambda: vars(fit_kernel(units[rows], scores[rows], tick))
        )
        return Kernel(**kept)

    kernel = fit(np.arange(len(units)), 0)
    weights, variance = _leave_out(kernel, units, labels)
    # A kernel that was fitted to a few runs flatters them, so each is judged by a kernel that never saw it.
    for fold in range(folds):
        held = torch.from_numpy(labels % folds == fold)
        weights[held] = _leave_out(fit(np.flatnonzero(~held), fold + 1), units, labels)[0][held]
    points = kernel.embed(units)
    correlation = kernel.correlation(points.position, points.position)
    inside = torch.zeros_like(variance)
    places = Place(units, kernel.warp(units), points.amplitude, correlation, weights, variance, inside)
    return Process(kernel, units), places


def _leave_out(kernel: Kernel, units: Tensor, labels: np.ndarray) -> tuple[Tensor, Tensor]:
    inverse = precision(kernel.covariance(units))
    weights, variance = torch.eye(len(units), dtype=inverse.dtype), torch.empty(len(units), dtype=inverse.dtype)
    for label in range(labels.max() + 1):
        rows = torch.from_numpy(np.flatnonzero(labels == label))
        covariance = torch.linalg.inv(inverse[rows][:, rows])
        weights[rows] -= covariance @ inverse[rows]
        variance[rows] = covariance.diagonal()
    return weights, ((variance - kernel.noise) / kernel.embed(units).amplitude.square()).clamp_min(1e-14)
