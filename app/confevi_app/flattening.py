"""Derivative volumes as flat pictures on one colour scale, for the page and for paper."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np

from confevi_app.scene.axes import Axis
from confevi_app.scene.lattice import Lattice
from confevi_core.ensemble.wording import listing
from confevi_core.errors import ConfeviError

SIGNED_COLOURS = "RdBu_r"
_WHOLE = ((0.0, 1.0),) * 3
_BRIGHTEST = 0.995  # the quantile at which the colours end, so that a few cells do not wash out the rest


@dataclass(frozen=True)
class Flattened:
    values: np.ndarray  # (parameters, up, across), or (parameters, across) on a line
    axes: tuple[Axis, ...]  # across, up
    aspect: float  # width over height
    caption: str

    @property
    def limits(self) -> np.ndarray:
        """For each parameter, the size of derivative at which its colours would end."""
        sizes = np.abs(self.values.reshape(len(self.values), -1))
        return np.array([_limit(row[row > 0]) for row in sizes])


def flatten(
    lattice: Lattice, volumes: Iterable[np.ndarray], along: str | None = None, at: float | None = None
) -> Flattened:
    """A volume is sliced across the axis `along`, at that share of its length, or else keeps each ray's strongest."""
    drawn = map(partial(lattice.arrange, window=_WHOLE[: lattice.ndim]), volumes)
    if lattice.ndim < 3:
        aspect = lattice.sides[0] / lattice.sides[1] if lattice.ndim == 2 else 1.6
        return Flattened(np.stack(list(drawn)), lattice.axes, aspect, "")
    names = [axis.name for axis in lattice.axes]
    if along not in (None, *names) or not (at is None or 0 <= at <= 1):
        raise ConfeviError(f"A slice lies across one of {listing(names)}, at 0 to 1, but got {along!r} and {at!r}.")
    index = names.index(along) if along else 1
    axis, values = lattice.axes[index], np.stack(list(map(partial(_seen, 2 - index, at), drawn)))
    caption = f"the strongest along {axis.title}" if at is None else f"at {axis.title} = {axis.at(at):.3g} {axis.units}"
    across, up = (other for other in range(3) if other != index)
    aspect = lattice.sides[across] / lattice.sides[up]
    return Flattened(values, (lattice.axes[across], lattice.axes[up]), aspect, caption.strip())


def _seen(axis: int, at: float | None, volume: np.ndarray) -> np.ndarray:
    if at is not None:
        return volume.take(min(int(at * volume.shape[axis]), volume.shape[axis] - 1), axis)
    high, low = (np.asarray(end.reduce(volume, axis)) for end in (np.fmax, np.fmin))
    return np.where(high >= -low, high, low)


def _limit(sizes: np.ndarray) -> float:
    return float(np.quantile(sizes, _BRIGHTEST)) if len(sizes) else 1e-30
