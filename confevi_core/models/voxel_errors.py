"""Where in a run the error will be: the evidence head, which learns from errors on runs the model had not seen."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from confevi_core.evidence import Evidence
from confevi_core.models.process import Place
from confevi_core.models.run_errors import ErrorSize
from confevi_core.models.texture import neighbourhood_sum, roughness

CLUES = 6
FLOOR = 3e-3  # of a clue, as a share of the run's typical error
CHUNK = 1 << 16


@dataclass(frozen=True)
class Atlas:
    """Maps of where the errors were: one for all runs, and one for the runs near each of a few anchor designs."""

    anchors: Tensor  # (anchors, d), in warped coordinates
    reach: Tensor  # (d,)
    maps: Tensor  # (1 + anchors, voxels): sums of |error| over its run's rms
    counts: Tensor  # (1 + anchors,)

    def memberships(self, warped: Tensor) -> Tensor:
        """(n, 1 + anchors). Most are exactly 0, so that a design reads only two or three maps."""
        near = torch.softmax(-((warped[:, None] - self.anchors) / self.reach).square().sum(2), 1)
        return pad((near - 0.01).clamp_min(0), (1, 0), value=1.0)

    def read(self, warped: Tensor, without: Iterable[tuple[Tensor, Tensor]] = ()) -> tuple[Tensor, Tensor]:
        """The usual and the local map (voxels,) of one design, less some runs' (memberships, pattern)."""
        mix, maps, counts = self.memberships(warped)[0].tolist(), self.maps, self.counts
        for memberships, pattern in without:
            maps, counts = torch.addr(maps, memberships.to(maps), pattern, alpha=-1), counts - memberships.to(counts)
        total, *near = counts.tolist()
        usual = (maps[0] / max(total, 1)).clamp_min_(0)
        local = usual.clone()  # one run's worth of the usual map steadies it where few runs are near
        for weight, part in zip(mix[1:], maps[1:], strict=True):
            if weight:
                local.add_(part, alpha=weight)
        return usual, local.div_(1 + float(np.dot(mix[1:], near))).clamp_min_(0)


@dataclass(frozen=True)
class VoxelErrors:
    """A small network, the same for every voxel, from local clues to the deviation of the error there."""

    shape: tuple[int, ...]
    atlas: Atlas
    noise_share: Tensor  # (voxels,)
    log_usual: Tensor  # (voxels,): the log of the rms error at which that share holds
    weights: dict[str, Tensor]

    def __call__(self, gamma: Tensor, picture: Tensor, place: Place, size: ErrorSize) -> Evidence:
        """The evidence of one design, from its prediction `gamma` (voxels,) and the `picture` that it makes."""
        return self.judge(gamma, self.clues(gamma, picture, size, self.atlas.read(place.warped)), size)

    def judge(self, gamma: Tensor, clues: Tensor, size: ErrorSize) -> Evidence:
        logs = torch.cat([self.log_ratio(part) for part in clues.split(CHUNK, 1)]).add_(
            self.log_size(math.log(size.rms))
        )
        return self.split(gamma, logs, *self._noise, size.beyond)

    def clues(self, gamma: Tensor, picture: Tensor, size: ErrorSize, maps: tuple[Tensor, Tensor]) -> Tensor:
        """(clues, voxels), in log, each relative to the run's expected error."""
        steepness, curvature = roughness(picture, self.shape)
        around, floor = neighbourhood_sum(curvature, self.shape), gamma.new_tensor(FLOOR)
        parts = [(maps[0], 1.0), (maps[1], 1.0), (steepness, size.rms), (curvature, size.rms)]
        parts += [(around, size.rms * 3 ** len(self.shape)), (gamma.abs(), size.rms)]
        clues = gamma.new_empty(CLUES, len(gamma))
        for row, (values, unit) in zip(clues, parts, strict=True):
            _rough_log(torch.add(floor, values, alpha=1 / unit), out=row)
        return clues

    def log_ratio(self, clues: Tensor) -> Tensor:
        """The log of each voxel's deviation over the run's expected error."""
        w = self.weights
        return torch.addmv(clues[0] + w["offset"], torch.addmm(w["bias"], w["first"], clues).relu_().T, w["second"])

    def log_size(self, log_rms: Tensor | float) -> Tensor:
        """In a hard run the error is spread over more voxels, so a typical one's grows faster than the rms."""
        return log_rms + self.weights["slope"] * (log_rms - self.weights["middle"]).clamp(-3, 3)

    def split(self, gamma: Tensor, logs: Tensor, rest: Tensor, start: Tensor, most: Tensor, beyond: float) -> Evidence:
        """Divide a deviation into noise and doubt. Where a run is worse than usual, the excess is mostly doubt."""
        share = torch.minimum(torch.addcmul(start, rest, logs, value=-1), most).exp_()
        total = logs.exp()
        doubt = torch.addcmul(logs.new_tensor(beyond**2), share, share, value=-(beyond**2)).sqrt_()
        return Evidence(gamma, total * share, total * doubt, 1.25 + self.weights["tails"].exp())

    @cached_property
    def _noise(self) -> tuple[Tensor, Tensor, Tensor]:
        # Only where nearly all of the error is noise does a larger error mean more noise.
        rest, half_log = 1 - self.noise_share**3, self.noise_share.log() / 2
        return rest, half_log + rest * self.log_usual, half_log / 2


def _rough_log(values: Tensor, out: Tensor) -> None:
    """The natural log to within 0.03, at a fifth of its cost: a float's bits, as an integer, are its scaled log."""
    out.copy_(values.view(torch.int32).sub_(round(126.957 * 2**23))).mul_(math.log(2) / 2**23)
