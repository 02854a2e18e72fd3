"""The paper's evidential CNN: dense layers, upsampling residual blocks, and four outputs for each voxel."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from confevi_core.errors import ConfeviError
from confevi_core.evidence import Evidence
from confevi_core.models.process import Place

_CONVOLUTIONS = {1: functional.conv1d, 2: functional.conv2d, 3: functional.conv3d}
_DENSE = (256, 512, 512)


@dataclass(frozen=True)
class Paper:
    """The size of the paper's network, for `fit(model=...)`: `k` upsampling blocks, the last of `ch` channels.

    The default has the paper's 212 MB at 64³. On a larger grid each further doubling adds a block of half the width.
    """

    ch: int = 56
    k: int = 4

    def __post_init__(self) -> None:
        if not all(isinstance(value, int) and value >= 1 for value in (self.ch, self.k)) or self.ch << self.k > 4096:
            raise ConfeviError(f"ch and k must be whole numbers from 1, with ch·2^k at most 4096, but got {self}.")

    def build(self, shape: tuple[int, ...], parameters: int, random: torch.Generator) -> "PaperNetwork":
        blocks = self.k + max(math.ceil(math.log2(max(shape) / 64)), 0)
        widths = [max((self.ch << self.k) >> block, 2) for block in range(blocks + 1)]
        dense = (parameters, *_DENSE, widths[0] * math.prod(-(-size >> blocks) for size in shape))
        sizes: dict[str, tuple[int, ...]] = {f"dense{i}": (dense[i + 1], dense[i]) for i in range(len(dense) - 1)}
        wide, point = (3,) * len(shape), (1,) * len(shape)
        for i in range(blocks):
            into, out = widths[i : i + 2]
            sizes |= {f"first{i}": (out, into, *wide), f"second{i}": (out, out, *wide), f"skip{i}": (out, into, *point)}
        weights = {}
        for name, size in (sizes | {"head": (4, widths[-1], *wide)}).items():
            gain = 0.1 if name == "head" else 1.0
            weights[name] = torch.randn(size, generator=random).mul_(gain / math.sqrt(math.prod(size[1:])))
            weights[f"{name}.bias"] = torch.randn(size[0], generator=random) * gain / 4
        return PaperNetwork(shape, blocks, weights)


@dataclass(frozen=True)
class PaperNetwork:
    shape: tuple[int, ...]
    blocks: int
    weights: dict[str, Tensor]

    def __call__(self, place: Place) -> Tensor:
        return self.fields(place.warped)

    def inputs(self, place: Place) -> Tensor:
        return place.warped

    def fields(self, warped: Tensor) -> Tensor:
        return self.evidence(warped).gamma

    def evidence(self, warped: Tensor) -> Evidence:
        """Each part (n, voxels). γ has no tanh, which could not predict beyond the training range."""
        x = (warped.to(self.weights["head"]) * 3).clamp(-20, 20)
        for i in range(len(_DENSE) + 1):
            x = functional.linear(x.relu() if i else x, self.weights[f"dense{i}"], self.weights[f"dense{i}.bias"])
        x = x.view(len(x), -1, *(-(-size >> self.blocks) for size in self.shape))
        for i in range(self.blocks):
            inner = self._convolve(f"first{i}", _doubled(_activated(x)))
            x = self._convolve(f"second{i}", _activated(inner)) + _doubled(self._convolve(f"skip{i}", x))
        grid = (slice(None), slice(None), *(slice(size) for size in self.shape))
        outputs = self._convolve("head", x.relu())[grid].flatten(2).float()
        nu, alpha, beta = (functional.softplus(outputs[:, 1:]) + 1e-6).unbind(1)
        return Evidence.of(outputs[:, 0], nu, 1.001 + alpha, beta)

    @property
    def device(self) -> torch.device:
        return self.weights["head"].device

    def describe(self) -> str:
        return f"the paper's CNN: {sum(weight.numel() for weight in self.weights.values()) / 1e6:.2g} million weights"

    def _convolve(self, name: str, x: Tensor) -> Tensor:
        return _CONVOLUTIONS[len(self.shape)](x, self.weights[name], self.weights[f"{name}.bias"], padding="same")


def _activated(x: Tensor) -> Tensor:
    # Normalising each design on its own keeps an answer independent of the batch that it is in.
    return functional.group_norm(x, 1).relu()


def _doubled(x: Tensor) -> Tensor:
    return functional.interpolate(x, scale_factor=2)
