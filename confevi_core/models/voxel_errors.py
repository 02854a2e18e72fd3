"""Where in a run the error will be: the evidence head, which learns from errors on runs the model had not seen."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from confevi_core.evidence import Evidence
from confevi_core.models.atlas import Atlas, LearnedAtlas
from confevi_core.models.process import Place
from confevi_core.models.run_errors import ErrorSize
from confevi_core.models.texture import Texture
from confevi_core.voxelwise.maths import ONE, Perceptron, Values, at_most, exp, perceive, rough_log, sqrt
from confevi_core.voxelwise.running import apply
from confevi_core.voxelwise.slabs import each, empty

CLUES = 6
FLOOR = np.float32(3e-3)  # of a clue, as a share of the run's typical error


@dataclass(frozen=True)
class VoxelErrors:
    """A small network, the same for every voxel, from local clues to the deviation of the error there."""

    shape: tuple[int, ...]
    atlas: Atlas | LearnedAtlas
    noise_share: Tensor  # (voxels,), float16
    log_usual: Tensor  # (voxels,), float16: the log of the rms error at which that share holds
    weights: dict[str, Tensor]

    def __call__(self, gamma: Tensor, texture: Callable[[slice], Texture], place: Place, size: ErrorSize) -> Evidence:
        """The evidence of one design, from its prediction `gamma` (voxels,) and the `texture` of any slab of it."""
        maps = self.atlas(place)

        def clues(cells: slice) -> tuple:
            return self._sources(gamma[cells], texture(cells), size, maps(cells))

        return self._judge(gamma, _from_sources, clues, size)

    def judge(self, gamma: Tensor, clues: Tensor, size: ErrorSize) -> Evidence:
        return self._judge(gamma, _deviations, lambda cells: tuple(clues[:, cells]), size)

    def clues(self, gamma: Tensor, texture: Texture, size: ErrorSize, maps: Tensor) -> Tensor:
        """(clues, voxels), in log, each relative to the run's expected error."""
        clues = empty(CLUES, len(gamma), like=gamma)
        apply(_clues, *self._sources(gamma, texture, size, maps), out=clues)
        return clues

    def log_ratio(self, clues: Tensor) -> Tensor:
        """The log of each voxel's deviation over the run's expected error."""
        return _log_ratio(clues, self._layers, self.weights["offset"])

    def log_size(self, log_rms: Tensor | float) -> Tensor:
        """In a hard run the error is spread over more voxels, so a typical one's grows faster than the rms."""
        return log_rms + self.weights["slope"] * (log_rms - self.weights["middle"]).clamp(-3, 3)

    def split(self, gamma: Tensor, logs: Tensor, noise_share: Tensor, log_usual: Tensor, beyond: float) -> Evidence:
        return Evidence(gamma, *_split(logs, noise_share, log_usual, beyond), self._alpha)

    def at(self, cells: Tensor, shape: tuple[int, ...]) -> "VoxelErrors":
        """For only these voxels, which form a grid of this shape."""
        return VoxelErrors(shape, self.atlas.at(cells), self.noise_share[cells], self.log_usual[cells], self.weights)

    def _sources(self, gamma: Tensor, texture: Texture, size: ErrorSize, maps: Tensor) -> tuple:
        """The arguments of `_clues`."""
        return maps, *texture, gamma, 1 / size.rms, 3.0 ** -len(self.shape)

    def _judge(self, gamma: Tensor, formula: Callable, clues: Callable[[slice], tuple], size: ErrorSize) -> Evidence:
        aleatoric, epistemic = (empty(len(gamma), like=gamma) for _ in range(2))
        layers, offset = self._layers, self.weights["offset"][0] + self.log_size(math.log(size.rms))

        def fill(cells: slice) -> None:
            noise, out = (self.noise_share[cells], self.log_usual[cells]), [aleatoric[cells], epistemic[cells]]
            apply(formula, clues(cells), layers, offset, *noise, size.beyond, out=out)

        each(fill, self.shape, gamma.device)
        return Evidence(gamma, aleatoric, epistemic, self._alpha)

    @property
    def _layers(self) -> Perceptron:
        return Perceptron(*(self.weights[name] for name in Perceptron._fields))

    @property
    def _alpha(self) -> Tensor:
        return 1.25 + self.weights["tails"].exp()


def _clues(
    maps: Values, steepness: Values, curvature: Values, around: Values, gamma: Values, per_rms: Values, per_box: Values
) -> tuple:
    return (
        rough_log(maps[0] + FLOOR),
        rough_log(maps[1] + FLOOR),
        rough_log(steepness * per_rms + FLOOR),
        rough_log(curvature * per_rms + FLOOR),
        rough_log(around * (per_rms * per_box) + FLOOR),
        rough_log(abs(gamma) * per_rms + FLOOR),
    )


def _log_ratio(clues: Values, layers: Perceptron, offset: Values) -> Values:
    return clues[0] + offset + perceive(clues, layers)


def _split(logs: Values, noise_share: Values, log_usual: Values, beyond: Values) -> tuple[Values, Values]:
    """Divide a deviation into noise and doubt. Where a run is worse than usual, the excess is mostly doubt."""
    rest = ONE - noise_share * noise_share * noise_share  # only where nearly all is noise does more error mean more
    usual = sqrt(noise_share)
    share, total = at_most(usual * exp(rest * (log_usual - logs)), sqrt(usual)), exp(logs)
    return total * share, total * beyond * sqrt(ONE - share * share)


def _deviations(
    clues: Values, layers: Perceptron, offset: Values, noise_share: Values, log_usual: Values, beyond: Values
) -> tuple:
    return _split(_log_ratio(clues, layers, offset), noise_share, log_usual, beyond)


def _from_sources(
    sources: Values, layers: Perceptron, offset: Values, noise_share: Values, log_usual: Values, beyond: Values
) -> tuple:
    """In one loop the clues never leave the processor."""
    return _deviations(_clues(*sources), layers, offset, noise_share, log_usual, beyond)
