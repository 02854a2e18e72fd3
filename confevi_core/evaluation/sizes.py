"""What a calibration of another size would give.

A model keeps only the order statistics of its calibration. So here some of the scored runs calibrate it afresh, and the
others are scored, over several random splits and on a sample of the voxels.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from confevi_core.calibration.intervals import floored_scale
from confevi_core.calibration.ranks import STOPS, rank
from confevi_core.evidence import Evidence
from confevi_core.scaling import Scaling

SIZES = 9, 19, 39, 99, 199, 499  # the fewest runs for 80, 90, 95, 98, 99 and 99.6%
SHOWN, MIN_SCORED, MAX_SCORED = 3, 10, 50
SPLITS, VOXELS = 16, 2048


class Sample:
    """The truth, γ and scale of every run, at the same few voxels."""

    def __init__(self, scaling: Scaling, valid: np.ndarray, runs: int) -> None:
        self._voxels = np.sort(np.random.default_rng(0).choice(valid, min(len(valid), VOXELS), replace=False))
        self._scaling = replace(scaling, centre=scaling.centre[self._voxels], varies=scaling.varies[self._voxels])
        self._truth = torch.empty(runs, len(self._voxels), dtype=torch.float64)
        self._gamma, self._scale, self._scores = torch.empty(3, runs, len(self._voxels))

    def add(self, position: int, run: np.ndarray, evidence: Evidence) -> None:
        truth = run.ravel()[self._voxels]
        gamma, scale = evidence.gamma.cpu()[self._voxels], floored_scale(evidence).cpu()[self._voxels]
        self._truth[position], self._gamma[position], self._scale[position] = torch.from_numpy(truth), gamma, scale
        # A value that has no logarithm lies below every interval.
        self._scores[position] = ((self._scaling.encode(truth) - gamma) / scale).nan_to_num(-torch.inf)

    def curves(self, independent: np.ndarray) -> Iterator[dict[str, Any]]:
        """Coverage and width at each level that each size supports. `independent` holds the positions to use."""
        random = np.random.default_rng(0)
        for size in [size for size in SIZES if size + MIN_SCORED <= len(independent)][-SHOWN:]:
            highest = {rank(level, size, 2): level for level in STOPS}  # few runs give several levels one rank
            levels = [level for k, level in highest.items() if k <= size]
            splits = (random.permutation(independent) for _ in range(SPLITS))
            trials = [list(self._trial(order[:size], order[size:][:MAX_SCORED], levels)) for order in splits]
            for level, (coverage, width) in zip(levels, np.mean(trials, axis=0).tolist(), strict=True):
                yield {"calibration_runs": size, "level": level, "coverage": coverage, "width": width}

    def _trial(self, calibrating: np.ndarray, scored: np.ndarray, levels: list[float]) -> Iterator[tuple[float, float]]:
        ordered = self._scores[calibrating].sort(dim=0).values
        truth, gamma, scale = self._truth[scored], self._gamma[scored], self._scale[scored]
        for level in levels:
            k = rank(level, len(calibrating), 2)
            lower, upper = (self._scaling.decode(gamma + scale * ordered[end]).double() for end in (-k, k - 1))
            yield float(((lower <= truth) & (truth <= upper)).double().mean()), float((upper - lower).mean())
