"""How each kind of network learns: its batches, its loss and its optimisers."""

import math
from typing import Protocol

import numpy as np
import torch
from torch import Tensor
from torch.optim import Adam, AdamW, Optimizer

from confevi_core.devices import has_bfloat16
from confevi_core.models.imagining import Imagination
from confevi_core.models.muon import Muon
from confevi_core.models.network import DESIGN_LAYERS, Network
from confevi_core.models.paper import PaperNetwork
from confevi_core.models.targets import Imagined, Targets

ERROR_POWER = 0.2
"""Of a run's squared error. At 1 the few violent runs would take all the attention, and near 0 the calmest would."""
GRID_DECAY, MATRIX_DECAY, DESIGN_DECAY = 0.008, 0.03, 0.25
"""The layers that see only the design have one example a run. With none imagined, they would learn it by heart."""
PASSES = 3000  # over the runs, where one step takes all the tiles
BATCHES = {False: (48, 48), True: (64, 192)}
"""The runs and the tiles of a step, without CUDA and with it."""
REAL_SHARE = 0.6  # the least of a step's runs, where there are imagined ones too
IMAGINING = 0.2  # the most of a span of training that goes to making those


class Student(Protocol):
    network: Network | PaperNetwork
    batch: int
    """Runs in a step."""
    passes: float
    """Passes over the runs after which more training gains little."""
    replayable: bool
    """Whether a step can be a CUDA graph."""

    def prepare(self, runs: np.ndarray, seconds: float) -> None:
        """Get ready to learn from these runs, in a small part of `seconds`."""

    def optimisers(self) -> list[Optimizer]: ...

    def loss(self, warped: Tensor, runs: Tensor) -> Tensor: ...


class TileStudent:
    """Learns from a sample of tiles, drawn more often where the errors are large."""

    def __init__(
        self,
        network: Network,
        fields: Tensor,
        varies: Tensor,
        random: torch.Generator,
        imagination: Imagination | None = None,
    ) -> None:
        self.network: Network | PaperNetwork = network
        self._imagination, self._real = imagination, len(fields)
        most, parameters = imagination.most if imagination else 0, len(network.weights["middle"])
        self._imagined = Imagined(most, parameters, network.tiling, network.device)
        self._compact, self._targets = network, Targets(fields, varies, network.tiling, network.device)
        self.batch, self._count = BATCHES[network.device.type == "cuda"]
        self.replayable = network.device.type == "cuda" and self._targets.resident
        self._errors, self._live = self._targets.shares.clone(), self._targets.shares.nonzero()[:, 0]
        self._places, self._strides = torch.rand(2, self._count, generator=random).to(network.device)
        self._dtype = torch.bfloat16 if has_bfloat16(network.device) else torch.float32
        self.passes = PASSES * math.sqrt(max(len(self._live) / self._count, 1))

    def prepare(self, runs: np.ndarray, seconds: float) -> None:
        if self._imagination is not None:
            for designs, fields in self._imagination.runs(runs, IMAGINING * seconds):
                self._imagined.add(designs, fields)

    def optimisers(self) -> list[Optimizer]:
        weights = {name: w for name, w in self.network.weights.items() if name not in ("middle", "spread")}
        grids = [w.requires_grad_() for w in weights.values() if w.ndim == 3]
        matrices = {name: w.requires_grad_() for name, w in weights.items() if w.ndim == 2}
        design = [matrices.pop(name) for name in list(matrices) if name.startswith(DESIGN_LAYERS)]
        biases = [w.requires_grad_() for w in weights.values() if w.ndim == 1]
        groups = [
            {"params": grids, "lr": 0.04, "weight_decay": GRID_DECAY},
            {"params": biases, "lr": 0.003, "weight_decay": 0},
        ]
        adam = AdamW(groups, betas=(0.9, 0.99), eps=1e-12, fused=True, capturable=self.replayable)
        shared = Muon(list(matrices.values()), 0.018, MATRIX_DECAY, self._dtype)
        decay, fading = (MATRIX_DECAY, 0) if self._imagined else (DESIGN_DECAY, 2)
        return [adam, shared, Muon(design, 0.018, decay, self._dtype, fading=fading)]

    def loss(self, warped: Tensor, runs: Tensor) -> Tensor:
        tiles, importance = self._draw()
        if self._imagined:
            real = round(len(runs) * max(REAL_SHARE, self._real / (self._real + len(self._imagined))))
            designs, values = self._imagined.take(len(runs) - real, tiles)
            warped = torch.cat([warped[:real], designs])
            truth = torch.cat([self._targets.read(tiles, runs[:real]), values], 1)
        else:
            truth = self._targets.read(tiles, runs)
        errors = self._targets.errors(*self._compact.shapes(warped, tiles, self._dtype), tiles, truth)
        by_run = importance @ errors + 1e-12
        self._errors[tiles] = self._errors[tiles].lerp((errors / by_run).mean(1).detach().nan_to_num(1.0), 0.1)
        return by_run.pow(ERROR_POWER).mean()

    def _draw(self) -> tuple[Tensor, Tensor]:
        """Tiles, and the weights that make a sum over them an estimate of the mean over all."""
        live, count = self._live, self._count
        if len(live) <= count:
            return live, self._errors.new_full(live.shape, 1 / len(live))
        odds = self._errors[live].sqrt()
        odds = odds + 0.1 * odds.mean()
        # One tile from each equal stretch of the odds, at a place in it that moves on by its own random stride.
        steps = torch.arange(count, device=live.device) + self._places.add_(0.2 + 0.6 * self._strides).frac_()
        reach = odds.cumsum(0)
        picks = torch.searchsorted(reach, steps / count * reach[-1]).clamp_max(len(live) - 1)
        return live[picks], reach[-1] / (odds[picks] * len(live) * count)


class EvidentialStudent:
    """Learns γ, ν, α and β together, with the paper's three-term loss."""

    batch, passes, replayable = 4, 500.0, False

    def __init__(self, network: PaperNetwork, fields: Tensor, varies: Tensor) -> None:
        self.network: Network | PaperNetwork = network
        self._paper, self._fields = network, fields
        self._share = (varies / varies.sum()).to(network.device)

    def prepare(self, runs: np.ndarray, seconds: float) -> None:
        pass

    def optimisers(self) -> list[Optimizer]:
        # Adam moves every weight by about its rate, so a layer with more inputs needs a smaller one.
        weights = [weight.requires_grad_() for weight in self.network.weights.values()]
        groups = [{"params": [w], "lr": min(0.02 / math.sqrt(w[0].numel()), 3e-3)} for w in weights]
        return [Adam(groups, fused=True)]

    def loss(self, warped: Tensor, runs: Tensor) -> Tensor:
        device = self.network.device
        with torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device)):
            evidence = self._paper.evidence(warped)
        return (evidence.loss(self._fields[runs.cpu()].to(device)) @ self._share).mean()
