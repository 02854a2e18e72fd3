"""Where the errors have been: a usual map for all designs, and a local map for each, relative to a run's rms error."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from confevi_core.models.network import Network
from confevi_core.models.process import Place
from confevi_core.voxelwise.maths import ZERO, Values, at_least
from confevi_core.voxelwise.running import apply, mixed
from confevi_core.voxelwise.slabs import empty

Maps = Callable[[slice], Tensor]
"""The usual and the local map (2, cells) of any slab."""

GAIN = np.float32(3)  # brings the departures of a map's root to about the size of a standardised field


@dataclass(frozen=True)
class Atlas:
    """Maps of the errors: one for all runs, and one for the runs near each of a few anchor designs."""

    anchors: Tensor  # (anchors, d), in warped coordinates
    reach: Tensor  # (d,)
    maps: Tensor  # (1 + anchors, voxels), bfloat16: sums of |error| over its run's rms
    counts: Tensor  # (1 + anchors,)

    def memberships(self, warped: Tensor) -> Tensor:
        """(n, 1 + anchors). Most are exactly 0, so that a design reads only two or three maps."""
        near = torch.softmax(-((warped[:, None] - self.anchors) / self.reach).square().sum(2), 1)
        return pad((near - 0.01).clamp_min(0), (1, 0), value=1.0)

    def blend(self, warped: Tensor, left_out: Tensor | int = 0) -> Tensor:
        """(2, 1 + anchors): the weights of the maps in the usual map, and in one design's local map."""
        near, counts = self.memberships(warped)[0].numpy(), (self._counts - left_out).numpy()
        usual = np.zeros_like(near)
        usual[0] = near[0] = 1 / max(counts[0], 1)  # one run's worth of it steadies the local map where few are near
        return torch.from_numpy(np.stack([usual, near / (1 + near[1:] @ counts[1:])]))

    def __call__(self, place: Place) -> Maps:
        return partial(mixed, self.blend(place.warped), self.maps)

    def at(self, cells: Tensor) -> "Atlas":
        return replace(self, maps=self.maps[:, cells])

    def without(self, place: Place, warped: Tensor, patterns: Iterable[Tensor]) -> Tensor:
        """The usual and the local map (2, voxels) of one design, less the runs with these designs and patterns."""
        left_out = self.memberships(warped)
        blend = self.blend(place.warped, left_out.sum(0))
        maps = mixed(blend, self.maps)
        for memberships, pattern in zip(left_out, patterns, strict=True):
            maps.addr_((blend @ memberships).to(maps), pattern, alpha=-1)
        return maps.clamp_min_(0)

    @cached_property
    def _counts(self) -> Tensor:
        return self.counts.cpu().double()


@dataclass(frozen=True)
class LearnedAtlas:
    """A small network gives the local map. It follows a front far more closely than a few anchors can."""

    usual: Tensor  # (voxels,), bfloat16
    root: Tensor  # (voxels,), bfloat16: the mean square root of the local maps
    departures: Network | Callable[[Place], Tensor]  # of one design's root from that, times GAIN

    def __call__(self, place: Place) -> Maps:
        departures = self.departures(place)[0]

        def maps(cells: slice) -> Tensor:
            both = empty(2, len(departures[cells]), like=departures)
            apply(_maps, self.usual[cells], self.root[cells], departures[cells], out=both)
            return both

        return maps

    def without(self, place: Place, warped: Tensor, patterns: Iterable[Tensor]) -> Tensor:
        """As `Atlas.without`. This one never learned from the runs that are held out."""
        return self(place)(slice(None))

    def at(self, cells: Tensor) -> "LearnedAtlas":
        assert isinstance(self.departures, Network)
        return LearnedAtlas(self.usual[cells], self.root[cells], self.departures.at(cells))


def _maps(usual: Values, root: Values, departure: Values) -> tuple:
    local = at_least(root + departure / GAIN, ZERO)
    return usual, local * local
