"""Muon: momentum whose update is orthogonalised, so that every direction of a layer learns at one pace.

torch's own always computes in bfloat16, which most laptops only emulate, at many times the cost of a whole step.
"""

from collections import defaultdict
from typing import Any, cast

import torch
from torch import Tensor

MOMENTUM = 0.95
_POLYNOMIAL = (3.4445, -4.7750, 2.0315)  # five rounds of it take every singular value to about 1


class Muon(torch.optim.Optimizer):
    """The weight decay falls as the `fading` power of the rate."""

    def __init__(
        self, matrices: list[Tensor], lr: float, weight_decay: float, dtype: torch.dtype, *, fading: int = 0
    ) -> None:
        super().__init__(matrices, {"lr": lr, "weight_decay": weight_decay})
        self._dtype, self._fading, self._batches = dtype, fading, defaultdict(list)
        for matrix in matrices:
            self._batches[tuple(sorted(matrix.shape))].append(matrix)
        self._momenta = {shape: same[0].new_zeros(len(same), *shape) for shape, same in self._batches.items()}

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        rate = self.param_groups[0]["lr"]
        kept = 1 - rate * self.defaults["weight_decay"] * (rate / self.defaults["lr"]) ** self._fading
        for shape, same in self._batches.items():
            slopes = torch.stack([_wide(cast(Tensor, matrix.grad)) for matrix in same])
            steps = slopes.lerp(self._momenta[shape].lerp_(slopes, 1 - MOMENTUM), MOMENTUM)
            for matrix, step in zip(same, _orthogonal(steps, self._dtype).float() * rate, strict=True):
                tallness = max(matrix.shape[0] / matrix.shape[1], 1)
                _wide(matrix).mul_(kept).add_(step, alpha=-(tallness**0.5))


def _wide(matrix: Tensor) -> Tensor:
    return matrix.T if matrix.shape[0] > matrix.shape[1] else matrix


def _orthogonal(x: Tensor, dtype: torch.dtype) -> Tensor:
    a, b, c = _POLYNOMIAL
    x = (x / (x.norm(dim=(1, 2), keepdim=True) + 1e-20)).to(dtype)
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x
