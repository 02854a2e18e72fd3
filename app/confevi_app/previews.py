"""A first look at an ensemble: the same section through a few of its runs."""

import base64
import io
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from confevi_core.ensemble.ensemble import Ensemble
    from confevi_core.ensemble.grid import Grid

_RUNS, _PIXELS = 6, 192


@dataclass(frozen=True, eq=False)
class Preview:
    """`pictures` maps run ids to PNG data addresses. They share one colour scale, which `caption` states."""

    runs: "Ensemble"
    pictures: dict[str, str]
    caption: str


def preview(runs: "Ensemble") -> Preview:
    from matplotlib.colors import LogNorm, Normalize

    from confevi_core.ensemble.resampling import resampler

    regular = None if runs.grid.structured else resampler(runs.grid)
    grid = regular.grid if regular else runs.grid
    positions = np.linspace(0, len(runs) - 1, min(len(runs), _RUNS)).round().astype(int)
    sections, index = {}, None
    for position in positions:
        values = np.where(runs.mask, runs.read(position), np.nan)
        values = _upright(regular(values) if regular else values, grid)
        index = _liveliest(values) if index is None else index
        sections[str(runs.parameters.index[position])] = values[index].copy()
    known = np.concatenate([section[np.isfinite(section)] for section in sections.values()])
    low, high = (known.min(), known.max()) if known.size else runs.limits
    scale = (LogNorm if runs.log else Normalize)(low, high)
    pictures = {run: _picture(np.ma.filled(scale(section), np.nan), grid) for run, section in sections.items()}

    z = grid.xyz[2]
    place = f"Sections at {z} = {_ascending(grid, z)[index]:.4g}. " if z else ""
    span = f"{low:.3g} to {high:.3g} {grid.units}".strip()
    return Preview(runs, pictures, f"{place}Colours run from {span}{' on a log scale' * runs.log}.")


def _ascending(grid: "Grid", dim: str) -> np.ndarray:
    return np.sort(grid.axis(dim))


def _upright(values: np.ndarray, grid: "Grid") -> np.ndarray:
    """The values as (z, y, x), with each coordinate rising."""
    dims = [dim for dim in reversed(grid.xyz) if dim]
    values = values.transpose([grid.dims.index(dim) for dim in dims])
    values = values[np.ix_(*(np.argsort(grid.axis(dim)) for dim in dims))]
    return values.reshape((1,) * (3 - len(dims)) + values.shape)


def _liveliest(values: np.ndarray) -> int:
    """The layer whose values vary most, so that a small feature is not missed."""
    layers = (layer[np.isfinite(layer)] for layer in values)
    return int(np.argmax([layer.std(dtype=float) if layer.size else -1 for layer in layers]))


def _picture(shares: np.ndarray, grid: "Grid") -> str:
    """`shares` (y, x) are positions along the colour scale."""
    from matplotlib.figure import Figure

    from confevi_app.scene.scales import COLORMAPS

    x, y = (_ascending(grid, dim) if dim else np.zeros(1) for dim in grid.xyz[:2])
    ratio = 0.6 if 1 in shares.shape else np.clip(np.ptp(y) / np.ptp(x), 0.4, 1.2)
    figure = Figure(figsize=(1, ratio), dpi=_PIXELS)
    axes = figure.add_axes((0, 0, 1, 1), frameon=False, xticks=[], yticks=[])
    if 1 in shares.shape:
        axes.plot(x if x.size > 1 else y, shares.ravel(), linewidth=0.6)
        axes.set_ylim(-0.05, 1.05)
    else:
        axes.pcolormesh(x, y, shares, cmap=COLORMAPS[0], vmin=0, vmax=1)
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", transparent=True)
    return f"data:image/png;base64,{base64.b64encode(buffer.getvalue()).decode()}"
