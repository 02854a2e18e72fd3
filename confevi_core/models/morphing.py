"""Fitting the morph, by predicting each run from the others."""

import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from confevi_core.models.morph import Morph

STEPS, RUNS, VOXELS, NEIGHBOURS = 1500, 32, 256, 20
RATES = {"grid": 0.15, "kernel": 0.08, "trait": 0.02}
ERROR_POWER = 0.3


def fit_morph(
    morph: Morph,
    known: Tensor,
    run_odds: Tensor,
    voxel_odds: Tensor,
    groups: np.ndarray,
    random: torch.Generator,
    seconds: float,
    tick: Callable[[float], None],
) -> Morph:
    """Each step draws a few of the `known` runs and some voxels by their odds, and leaves out each run's group."""
    weights = {name: weight.clone().requires_grad_() for name, weight in morph.weights.items()}
    morph, labels = replace(morph, weights=weights), groups[known.numpy()]
    near = morph.near(morph.designs[known], known, NEIGHBOURS, torch.from_numpy(labels[:, None] == labels))
    parts = [{"params": [w for name, w in weights.items() if name.startswith(kind)]} for kind in RATES]
    optimiser, start = torch.optim.Adam(parts, betas=(0.9, 0.99), eps=1e-12, fused=True), time.monotonic()
    reach, pictures = voxel_odds.double().cumsum(0), morph.volumes.flatten(1)
    for step in range(STEPS):
        if (done := max(step / STEPS, (time.monotonic() - start) / seconds)) >= 1:
            break
        tick(done)
        rows = torch.multinomial(run_odds, RUNS, True, generator=random)
        runs, voxels = known[rows], drawn(reach, VOXELS, random)
        with torch.enable_grad():
            misses = morph(morph.designs[runs], near[rows], voxels) - pictures[runs[:, None], voxels]
            errors = (misses.square() / voxel_odds[voxels]).mean(1) + 1e-12
            (errors.pow(ERROR_POWER) / run_odds[rows].sqrt()).mean().backward()
        if not torch.nn.utils.clip_grad_norm_(weights.values(), 1.0).isfinite():
            break
        for part, rate in zip(optimiser.param_groups, RATES.values(), strict=True):
            part["lr"] = rate * min(1 - done, (step + 1) / 20)
        optimiser.step()
        optimiser.zero_grad()
    return replace(morph, weights={name: weight.detach() for name, weight in weights.items()})


def drawn(reach: Tensor, count: int, random: torch.Generator) -> Tensor:
    """One index from each equal stretch of some odds, whose running sum is `reach`."""
    shares = (torch.arange(count) + torch.rand(count, generator=random, dtype=torch.float64)) / count
    return torch.searchsorted(reach, shares * reach[-1]).clamp_max(len(reach) - 1)
