"""Normal-Inverse-Gamma evidence: what every model gives for each voxel, and the loss that teaches it."""

import math
from dataclasses import dataclass

import torch
from scipy.special import stdtrit
from torch import Tensor

from confevi_core.voxelwise.maths import ONE, Values, hypot, sqrt

EVIDENCE_WEIGHT = 0.01  # λ
UNCERTAINTY_WEIGHT = 0.01  # ξ


@dataclass(frozen=True)
class Evidence:
    """A NIG distribution (γ, ν, α, β) for each voxel, held as the two standard deviations that it implies.

    That form stays finite where a voxel is certain, which ν and β do not. `alpha` may be one number for all voxels.
    """

    gamma: Tensor
    aleatoric: Tensor
    epistemic: Tensor
    alpha: Tensor

    @classmethod
    def of(cls, gamma: Tensor, nu: Tensor, alpha: Tensor, beta: Tensor) -> "Evidence":
        variance = beta / (alpha - 1)
        return cls(gamma, variance.sqrt(), (variance / nu).sqrt(), alpha)

    def at(self, cells: Tensor | slice) -> "Evidence":
        if isinstance(cells, slice) and cells == slice(None):
            return self
        alpha = self.alpha[cells] if self.alpha.ndim else self.alpha
        return Evidence(self.gamma[cells], self.aleatoric[cells], self.epistemic[cells], alpha)

    @property
    def nu(self) -> Tensor:
        return (self.aleatoric / self.epistemic).square()

    @property
    def beta(self) -> Tensor:
        return self.aleatoric.square() * (self.alpha - 1)

    @property
    def scale(self) -> Tensor:
        return student_scale(self.aleatoric, self.epistemic, self.alpha)

    def quantile(self, confidence_level: float) -> Tensor:
        """How many scales the raw interval reaches to either side of γ."""
        freedom = 2 * self.alpha.detach().cpu().double().numpy()
        return torch.as_tensor(stdtrit(freedom, (1 + confidence_level) / 2)).to(self.gamma)

    def log_density(self, values: Tensor) -> Tensor:
        alpha, scale = self.alpha, self.scale
        constant = torch.lgamma(alpha + 0.5) - torch.lgamma(alpha) - 0.5 * torch.log(2 * math.pi * alpha)
        return constant - scale.log() - (alpha + 0.5) * torch.log1p(((values - self.gamma) / scale) ** 2 / (2 * alpha))

    def loss(self, values: Tensor) -> Tensor:
        """NLL + λ·R + ξ·U for each voxel."""
        error = (values - self.gamma).abs()
        misplaced_evidence = error * (2 * self.nu + self.alpha)
        overconfidence = error.square() / (self.aleatoric.square() + self.epistemic.square())
        return -self.log_density(values) + EVIDENCE_WEIGHT * misplaced_evidence + UNCERTAINTY_WEIGHT * overconfidence


def student_scale(aleatoric: Values, epistemic: Values, alpha: Values) -> Values:
    """The scale of the predictive Student-t, √(β(1+ν)/(να)). It has 2α degrees of freedom."""
    return hypot(aleatoric, epistemic) * sqrt(ONE - ONE / alpha)
