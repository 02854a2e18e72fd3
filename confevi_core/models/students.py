"""How each kind of network learns: its batches, its loss and its optimisers."""

import math
from typing import Protocol

import torch
from torch import Tensor
from torch.optim import Adam, AdamW, Optimizer

from confevi_core.devices import has_bfloat16
from confevi_core.models.muon import Muon
from confevi_core.models.network import Network
from confevi_core.models.paper import PaperNetwork

ERROR_POWER = 0.2
"""Of a run's squared error. At 1 the few violent runs would take all the attention, and near 0 the calmest would."""


class Student(Protocol):
    network: Network | PaperNetwork
    batch: int
    """Runs in a step."""
    passes: float
    """Passes over the runs after which more training gains little."""

    def optimisers(self) -> list[Optimizer]: ...

    def loss(self, warped: Tensor, runs: Tensor) -> Tensor: ...


class TileStudent:
    """Learns from a sample of tiles, drawn more often where the errors are large."""

    batch, tiles_a_step = 48, 48

    def __init__(self, network: Network, fields: Tensor, varies: Tensor, random: torch.Generator) -> None:
        self.network: Network | PaperNetwork = network
        self._compact, self._fields, self._random = network, fields, random
        self._voxels = network.tiling.voxels.clamp_min(0)
        self._counted = ((network.tiling.voxels >= 0) & varies[self._voxels]).float()
        self._errors = self._counted.mean(1)
        self._live = (self._errors > 0).float()
        self._dtype = torch.bfloat16 if has_bfloat16(network.device) else torch.float32
        self.passes = 3000 * math.sqrt(max(float(self._live.sum()) / self.tiles_a_step, 1))

    def optimisers(self) -> list[Optimizer]:
        weights = {name: w for name, w in self.network.weights.items() if name not in ("middle", "spread")}
        grids = [w.requires_grad_() for w in weights.values() if w.ndim == 3]
        matrices = [w.requires_grad_() for w in weights.values() if w.ndim == 2]
        biases = [w.requires_grad_() for w in weights.values() if w.ndim == 1]
        groups = [
            {"params": grids, "lr": 0.04, "weight_decay": 0.005},
            {"params": biases, "lr": 0.003, "weight_decay": 0},
        ]
        return [AdamW(groups, betas=(0.9, 0.99), eps=1e-12, fused=True), Muon(matrices, 0.018, 0.02, self._dtype)]

    def loss(self, warped: Tensor, runs: Tensor) -> Tensor:
        tiles, importance = self._draw()
        device = self.network.device
        places = runs[:, None] * self._fields.shape[1] + self._voxels[tiles, None]
        truth = self._fields.view(-1).index_select(0, places.flatten()).view(places.shape).to(device)
        errors = (self._compact.tiles(warped, tiles.to(device), self._dtype) - truth).square()
        errors = (errors @ self._counted[tiles, :, None].to(device))[..., 0] / truth.shape[2]
        by_run = importance.to(device) @ errors + 1e-12
        self._errors[tiles] = self._errors[tiles].lerp((errors / by_run).mean(1).detach().cpu().nan_to_num(1.0), 0.1)
        return by_run.pow(ERROR_POWER).mean()

    def _draw(self) -> tuple[Tensor, Tensor]:
        """Tiles, and the weights that make a sum over them an estimate of the mean over all."""
        if (live := int(self._live.sum())) <= self.tiles_a_step:
            return self._live.nonzero()[:, 0], torch.full((live,), 1 / live)
        odds = self._errors.sqrt()
        odds = (odds + 0.1 * odds.mean()) * self._live
        steps = torch.arange(self.tiles_a_step) + torch.rand(self.tiles_a_step, generator=self._random)
        reach = odds.cumsum(0)
        tiles = torch.searchsorted(reach, (steps + 1e-4) / (self.tiles_a_step + 1e-3) * reach[-1])
        return tiles, reach[-1] / (odds[tiles] * live * self.tiles_a_step)


class EvidentialStudent:
    """Learns γ, ν, α and β together, with the paper's three-term loss."""

    batch, passes = 4, 500.0

    def __init__(self, network: PaperNetwork, fields: Tensor, varies: Tensor) -> None:
        self.network: Network | PaperNetwork = network
        self._paper, self._fields = network, fields
        self._share = (varies / varies.sum()).to(network.device)

    def optimisers(self) -> list[Optimizer]:
        # Adam moves every weight by about its rate, so a layer with more inputs needs a smaller one.
        weights = [weight.requires_grad_() for weight in self.network.weights.values()]
        groups = [{"params": [w], "lr": min(0.02 / math.sqrt(w[0].numel()), 3e-3)} for w in weights]
        return [Adam(groups, fused=True)]

    def loss(self, warped: Tensor, runs: Tensor) -> Tensor:
        device = self.network.device
        with torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device)):
            evidence = self._paper.evidence(warped)
        return (evidence.loss(self._fields[runs].to(device)) @ self._share).mean()
