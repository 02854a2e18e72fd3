"""The latent model: a prediction is a mix of the runs, kept as their leading modes."""

from dataclasses import dataclass

import torch
from torch import Tensor

from confevi_core.models.process import Place


@dataclass(frozen=True)
class Latent:
    loadings: Tensor  # (runs, modes), float64
    basis: Tensor  # (modes, voxels)

    def __call__(self, place: Place) -> Tensor:
        return (place.weights @ self.loadings).to(self.basis) @ self.basis

    @property
    def device(self) -> torch.device:
        return self.basis.device

    def describe(self) -> str:
        return f"latent: {len(self.basis)} modes and a Gaussian process"
