"""How values become colours: colour maps, and the colour bar that states one."""

import functools
import importlib
from typing import NamedTuple

import matplotlib
import numpy as np
from matplotlib.colors import Colormap

from confevi_app.scene.ticks import ticks
from confevi_core.ensemble.wording import with_units
from confevi_core.errors import ConfeviError

COLORMAPS = (
    *("plasma", "viridis", "inferno", "magma", "cividis", "cmc.batlow", "cmc.lipari", "magma_r", "viridis_r"),
    *("YlGnBu", "YlOrRd", "RdPu", "YlGnBu_r", "YlOrBr_r", "RdPu_r", "gray"),
    *("RdBu_r", "cmc.vik", "berlin"),
)
"""Those on offer. Any other of Matplotlib's, or of Crameri's as `cmc.NAME`, may be named too."""


def colormap(name: str) -> Colormap:
    if name.startswith("cmc."):
        importlib.import_module("cmcrameri")  # registers its maps, and is slow to load
    if name not in matplotlib.colormaps:
        raise ConfeviError(f"There is no colour map {name!r}. Choose a Matplotlib one, such as {', '.join(COLORMAPS)}.")
    return matplotlib.colormaps[name]


@functools.lru_cache(64)
def colour_table(name: str) -> np.ndarray:
    """256 opaque RGBA colours, uint8."""
    return np.round(255 * colormap(name)(np.linspace(0, 1, 256), alpha=1.0)).astype(np.uint8)


class Bar(NamedTuple):
    """A colour bar. Panels on one scale have equal bars."""

    name: str
    units: str
    colormap: str
    limits: tuple[float, float]
    log: bool

    @property
    def label(self) -> str:
        return with_units(self.name, self.units)

    def ticks(self, count: int) -> list[tuple[float, str]]:
        """(position from 0 to 1, text) of about `count` round values."""
        values, texts = zip(*ticks(*self.limits, count, log=self.log), strict=True)
        return list(zip(self.position(np.array(values)).clip(0, 1).tolist(), texts, strict=True))

    def position(self, values: np.ndarray) -> np.ndarray:
        """0 at the low end and 1 at the high end, not clipped. NaN stays NaN."""
        low, high = self.limits
        with np.errstate(over="ignore"):
            if self.log:
                return np.log(np.maximum(values / low, 1e-6)) / float(np.log(high / low))
            return (values - low) / (high - low)

    def colours(self, values: np.ndarray) -> np.ndarray:
        """RGBA as uint8, with a new last axis. Masked values are transparent black."""
        position = self.position(values)
        steps = np.where(np.isnan(position), 256, np.clip(position * 256, 0, 255)).astype(np.intp)
        table = np.append(colour_table(self.colormap).view(np.uint32), np.uint32(0))
        return table[steps][..., None].view(np.uint8)

    def beyond(self, values: np.ndarray) -> tuple[bool, bool]:
        """Whether any value lies below the bar, and above it."""
        low, high = self.limits
        return bool(np.fmin.reduce(values, axis=None) < low), bool(np.fmax.reduce(values, axis=None) > high)
