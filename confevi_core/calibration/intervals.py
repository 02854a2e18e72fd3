"""Calibrated intervals, per voxel and for the whole field."""

from bisect import bisect_left
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from confevi_core.calibration.ranks import stops, supported_rank
from confevi_core.evidence import Evidence, student_scale
from confevi_core.scratch import Shelf
from confevi_core.voxelwise.maths import Values, at_least
from confevi_core.voxelwise.running import apply
from confevi_core.voxelwise.slabs import empty

SCORES = ("scaled", "additive")
SHARES = (*(percent / 100 for percent in range(1, 100)), 0.995, 0.999, 0.9999, 1.0)
MIN_SCALE = 1e-20


class Reach(NamedTuple):
    """An interval's ends, in Student-t scales from γ. Each is a number, or has one for each voxel."""

    low: Tensor | float
    high: Tensor | float
    least_scale: float = MIN_SCALE

    def bounds(self, evidence: Evidence) -> Tensor:
        """Standardised lower and upper bounds (2, voxels)."""
        both = empty(2, len(evidence.gamma), like=evidence.gamma)
        apply(bounds, evidence.gamma, evidence.aleatoric, evidence.epistemic, evidence.alpha, tuple(self), out=both)
        return both


@dataclass(frozen=True)
class Intervals:
    score: str
    offsets: Tensor | Shelf  # (stops, 2, voxels), bfloat16: the lower and upper order statistic of each voxel's score
    field_scores: Tensor  # (shares, runs), each row sorted: the quantile of |error| / scale within a run

    @property
    def runs(self) -> int:
        return self.field_scores.shape[1]

    def voxel(self, evidence: Evidence, confidence_level: float, cells: Tensor | slice = slice(None)) -> Reach:
        """For the evidence of these cells. A level between two stops takes the next one up."""
        levels = stops(self.runs, 2)
        stop = bisect_left(levels, confidence_level - 1e-12)
        low, high = self.offsets[stop][:, cells]
        if self.score == "scaled":
            return Reach(low, high)
        scale, raw = floored_scale(evidence), evidence.quantile(levels[stop])
        low, high = low / scale - raw, high / scale + raw
        # The paper's bounds can cross. Swapping them there only adds to what they cover.
        return Reach(torch.minimum(low, high), torch.maximum(low, high))

    def field(self, confidence_level: float, voxel_share: float) -> Reach:
        share, rank = bisect_left(SHARES, voxel_share - 1e-12), supported_rank(confidence_level, self.runs, 1)
        reach = float(self.field_scores[share, rank - 1])
        return Reach(-reach, reach)


def bounds(gamma: Values, aleatoric: Values, epistemic: Values, alpha: Values, reach: Values) -> tuple[Values, Values]:
    low, high, least_scale = reach
    scale = at_least(student_scale(aleatoric, epistemic, alpha), least_scale)
    return gamma + scale * low, gamma + scale * high


def floored_scale(evidence: Evidence) -> Tensor:
    return evidence.scale.clamp_min_(MIN_SCALE)
