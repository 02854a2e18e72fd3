"""How large a whole run's error will be, learned from the errors on runs that the model had not seen."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from confevi_core.models.process import Place

SUPPORTED = 0.95  # the quantile of held-out variance past which a design is beyond what the errors can teach
EXTRAPOLATION = 4.0  # growth of the error for each span outside the runs, where a stationary kernel is overconfident


class ErrorSize(NamedTuple):
    rms: float  # of the standardised error
    relative: float  # the relative L2 error, in the user's units
    beyond: float  # how many times less certain than that the design is, for lack of nearby runs


@dataclass(frozen=True)
class RunErrors:
    """A regression of both log errors on a few traits of the design and its prediction, and on nearby runs' errors."""

    low: Tensor  # (traits,): the least that the training runs had. No trait is extrapolated.
    high: Tensor
    slopes: Tensor  # (traits, 2)
    offset: Tensor  # (2,)
    local: Tensor  # (runs, 2)

    def __call__(self, place: Place, size: float, norm: float) -> ErrorSize:
        """For one design, whose prediction has the standardised rms `size` and the L2 norm `norm`."""
        traits = _traits(place, torch.tensor([[size, norm]], dtype=torch.float64)).numpy()[0]
        low, high, slopes, offset, local = self._arrays
        logs = np.minimum(np.maximum(traits, low), high) @ slopes + offset + place.correlation.numpy()[0] @ local
        rms, relative, unsupported = np.exp([*logs, max(traits[0] - high[0], 0)]).tolist()
        return ErrorSize(rms, relative, unsupported * (1 + EXTRAPOLATION * float(place.overshoot)))

    @cached_property
    def _arrays(self) -> list[np.ndarray]:
        """On so few numbers numpy is several times quicker."""
        return [part.numpy() for part in (self.low, self.high, self.slopes, self.offset, self.local)]


def fit_run_errors(
    held: Place, sizes: Tensor, errors: Tensor, unseen: np.ndarray, groups: np.ndarray
) -> tuple[RunErrors, list[ErrorSize]]:
    """The regression, and what it expects of each run without that run's group.

    `sizes` (runs, 2) holds each prediction's size and norm, and `errors` (runs, 2) its rms and relative error. Runs
    that are not `unseen` were trained on: they show which designs are hard, but not how hard.
    """
    raw = _traits(held, sizes)
    low, high = raw.amin(0), raw.amax(0)
    high[0] = raw[:, 0].quantile(SUPPORTED)
    traits = raw.clamp(low, high)
    middle, spread = traits.mean(0), traits.std(0).clamp_min(0.05)
    standard = (traits - middle) / spread
    # How much a model flatters the runs that it trained on differs over the design, and is no part of a prediction.
    seen = torch.from_numpy(~unseen).double()
    flattery = seen.outer(seen) * (100 + standard[:, 0].outer(standard[:, 0]) + 30 * held.correlation)
    prior = torch.zeros(len(low), 2, dtype=torch.float64)
    prior[0], prior[3, 1] = 1.0, -1.0
    target = errors.clamp_min(1e-12).log() - traits @ prior
    level = target.mean(0)
    linear, fixed = standard @ standard.T, 100 + flattery
    fits = [
        (*_ridge(a * linear + b * held.correlation + fixed, target - level, groups), a, b)
        for a, b in product((0.01, 0.1, 1.0), (0.0, 1.0, 10.0, 100.0))
    ]
    dual, misses, a, b = min(fits, key=lambda fit: float(fit[1][unseen].square().sum()))
    learned = a * (standard / spread).T @ dual
    model = RunErrors(low, high, prior + learned, level + 100 * dual.sum(0) - middle @ learned, b * dual)
    expected = (target + traits @ prior - misses).exp().tolist()
    beyond = (raw[:, 0] - high[0]).clamp_min(0).exp().tolist()
    return model, [ErrorSize(rms, relative, times) for (rms, relative), times in zip(expected, beyond, strict=True)]


def _traits(place: Place, sizes: Tensor) -> Tensor:
    return torch.cat([place.variance.sqrt()[:, None], place.amplitude[:, None], sizes + 1e-12], 1).log()


def _ridge(covariance: Tensor, target: Tensor, groups: np.ndarray) -> tuple[Tensor, Tensor]:
    """The dual weights of a kernel regression, and its leave-group-out residuals."""
    inverse = torch.cholesky_inverse(torch.linalg.cholesky(covariance + torch.eye(len(target))))
    dual = inverse @ target
    misses = dual / inverse.diagonal()[:, None]
    labels, counts = np.unique(groups, return_counts=True)
    for label in labels[counts > 1]:
        rows = torch.from_numpy(groups == label)
        misses[rows] = torch.linalg.solve(inverse[rows][:, rows], dual[rows])
    return dual, misses
