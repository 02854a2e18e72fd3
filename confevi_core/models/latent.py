"""The latent model: a prediction is a mix of the runs, kept as their leading modes."""

from dataclasses import dataclass

import torch
from torch import Tensor

from confevi_core.models.process import Place
from confevi_core.voxelwise.running import Product, mixed


@dataclass(frozen=True)
class Latent:
    loadings: Tensor  # (runs, modes), float64
    basis: Tensor  # (modes, voxels), float16 unless the model is more exact than that

    def __call__(self, place: Place) -> Tensor:
        amounts = self.amounts(place)
        return Product.apply(amounts, self.basis, False) if amounts.requires_grad else mixed(amounts, self.basis)

    def amounts(self, place: Place) -> Tensor:
        """Of each mode: (n, modes)."""
        return (place.weights @ self.loadings).float().to(self.device)

    def at(self, cells: Tensor) -> "Latent":
        """A predictor of only these voxels."""
        return Latent(self.loadings, self.basis.index_select(1, cells))

    @property
    def device(self) -> torch.device:
        return self.basis.device

    def describe(self) -> str:
        return f"latent: {len(self.basis)} modes and a Gaussian process"
