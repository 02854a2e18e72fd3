"""Fitting the morph, by predicting each run from the others, and deciding whether to believe it."""

import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from confevi_core.checkpoints import Tensors
from confevi_core.models.morph import FEWER_NEIGHBOURS, NEIGHBOURS, Morph
from confevi_core.models.process import Place

MIN_VOXELS, MIN_GROUPS, MAX_VALUES = 1 << 10, 24, 1 << 29
MIN_SECONDS = 8  # a shorter fit is seldom believed, and its time is lost to the network
ATTEMPTS = ((150, 1.0), (1500, 0.85))
"""The steps of a trial and of the fit, and the share of the process's error that each must get below."""
RUNS, VOXELS = 32, 256  # in a step
RATES = {"grid": 0.15, "kernel": 0.08, "trait": 0.02}
ERROR_POWER = 0.3
JUDGES, JUDGED_VOXELS = 24, 1 << 13


def can_morph(fields: Tensor, shape: tuple[int, ...], groups: np.ndarray, seconds: float) -> bool:
    """The points of a mesh have no neighbours by index, and so nothing to bend."""
    enough = fields.shape[1] >= MIN_VOXELS and len(np.unique(groups)) >= MIN_GROUPS and seconds >= MIN_SECONDS
    return len(shape) > 1 and enough and fields.numel() <= MAX_VALUES


def fit_morph(
    morph: Morph,
    runs: np.ndarray,
    held: Place,
    groups: np.ndarray,
    varies: Tensor,
    random: torch.Generator,
    seconds: float,
    tick: Callable[[float], None],
) -> Tensors:
    """The morph's weights, or none unless it clearly beats the process on some runs that it never aimed at."""
    end, known, pictures = time.monotonic() + seconds, torch.from_numpy(runs), morph.volumes.flatten(1)
    mates, firsts = torch.from_numpy(groups[runs, None] == groups[runs]), np.unique(groups[runs], True)[1]
    rows = torch.from_numpy(firsts)[torch.randperm(len(firsts), generator=random)[: min(JUDGES, len(firsts) // 4)]]
    judges, designs = known[rows], morph.designs[known[rows]]
    plain = (held.weights[judges].float() @ pictures - pictures[judges]) * varies
    usual = (plain / (plain.norm(dim=1, keepdim=True) + 1e-30)).norm(dim=0)
    run_odds = held.amplitude[known].sqrt().float() * ~mates[rows].any(0)
    near = morph.near(morph.designs[known], known, FEWER_NEIGHBOURS, mates)
    drill = _Drill(known, near, run_odds, (usual / (usual.mean() + 1e-30) + 0.2) * varies, random)
    voxels, near = drill.voxels(JUDGED_VOXELS), morph.near(designs, known, NEIGHBOURS, mates[rows])
    for steps, limit in ATTEMPTS:
        fitted = drill.descend(morph, steps, end, tick)
        misses = fitted(designs, near, voxels) - pictures[judges[:, None], voxels]
        if not (drill.errors(misses, voxels) / drill.errors(plain[:, voxels], voxels)).log().mean().exp() < limit**2:
            return {}
    return fitted.weights


class _Drill:
    """Draws runs and voxels by their odds, and weights them so that the errors are unbiased."""

    def __init__(self, known: Tensor, near: Tensor, run_odds: Tensor, odds: Tensor, random: torch.Generator) -> None:
        self._known, self._near, self._run_odds, self._random = known, near, run_odds, random
        self._odds, self._reach = odds, odds.double().cumsum(0)

    def voxels(self, count: int) -> Tensor:
        """One from each equal stretch of the odds."""
        shares = (torch.arange(count) + torch.rand(count, generator=self._random, dtype=torch.float64)) / count
        return torch.searchsorted(self._reach, shares * self._reach[-1])

    def errors(self, misses: Tensor, voxels: Tensor) -> Tensor:
        return (misses.square() / self._odds[voxels]).mean(1) + 1e-12

    def descend(self, morph: Morph, steps: int, end: float, tick: Callable[[float], None]) -> Morph:
        weights = {name: weight.clone().requires_grad_() for name, weight in morph.weights.items()}
        morph, pictures, start = replace(morph, weights=weights), morph.volumes.flatten(1), time.monotonic()
        parts = [{"params": [w for name, w in weights.items() if name.startswith(kind)]} for kind in RATES]
        optimiser = torch.optim.Adam(parts, betas=(0.9, 0.99), eps=1e-12, fused=True)
        for step in range(steps):
            if (now := time.monotonic()) >= end:
                break
            tick(done := max(step / steps, (now - start) / (end - start)))
            rows = torch.multinomial(self._run_odds, RUNS, True, generator=self._random)
            runs, voxels = self._known[rows], self.voxels(VOXELS)
            with torch.enable_grad():
                misses = morph(morph.designs[runs], self._near[rows], voxels) - pictures[runs[:, None], voxels]
                (self.errors(misses, voxels).pow(ERROR_POWER) / self._run_odds[rows].sqrt()).mean().backward()
            if not torch.nn.utils.clip_grad_norm_(weights.values(), 1.0).isfinite():
                break
            for part, rate in zip(optimiser.param_groups, RATES.values(), strict=True):
                part["lr"] = rate * min(1 - done, (step + 1) / 20)
            optimiser.step()
            optimiser.zero_grad()
        return replace(morph, weights={name: weight.detach() for name, weight in weights.items()})
