"""Calibrated intervals, per voxel and for the whole field."""

from bisect import bisect_left
from dataclasses import dataclass

import torch
from torch import Tensor

from confevi_core.calibration.ranks import stops, supported_rank
from confevi_core.evidence import Evidence

SCORES = ("scaled", "additive")
SHARES = (*(percent / 100 for percent in range(1, 100)), 0.995, 0.999, 0.9999, 1.0)
MIN_SCALE = 1e-20


@dataclass(frozen=True)
class Intervals:
    score: str
    offsets: Tensor  # (stops, 2, voxels), bfloat16: the lower and the upper order statistic of each voxel's score
    field_scores: Tensor  # (shares, runs), each row sorted: the quantile of |error| / scale within a run

    @property
    def runs(self) -> int:
        return self.field_scores.shape[1]

    def voxel(self, evidence: Evidence, confidence_level: float) -> Tensor:
        """Standardised bounds (2, voxels). A level between two stops takes the next one up."""
        levels = stops(self.runs, 2)
        stop = bisect_left(levels, confidence_level - 1e-12)
        offsets, scale = self.offsets[stop].float(), floored_scale(evidence)
        if self.score == "scaled":
            return torch.addcmul(evidence.gamma, offsets, scale)
        # The paper's bounds can cross. Swapping them there only adds to what they cover.
        return torch.stack(
            (symmetric(evidence.gamma, scale * evidence.quantile(levels[stop])) + offsets).aminmax(dim=0)
        )

    def field(self, evidence: Evidence, confidence_level: float, voxel_share: float) -> Tensor:
        scores = self.field_scores[bisect_left(SHARES, voxel_share - 1e-12)]
        reach = scores[supported_rank(confidence_level, self.runs, 1) - 1]
        return symmetric(evidence.gamma, floored_scale(evidence) * reach)


def symmetric(centre: Tensor, reach: Tensor) -> Tensor:
    return torch.stack([centre - reach, centre + reach])


def floored_scale(evidence: Evidence) -> Tensor:
    return evidence.scale.clamp_min_(MIN_SCALE)
