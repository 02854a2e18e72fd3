"""The colour and opacity of each voxel of a volume.

Light is worked in here, once, so that a ray costs one lookup a step and a draft looks like the refined frame.
"""

import numba
import numpy as np

from confevi_app.scene.panels import Panel
from confevi_app.scene.scales import colour_table
from confevi_app.view import SCALE_OF

DENSEST = 60.0
"""The optical depth of the box's longest side, were it filled with the most opaque voxels."""

_SAMPLES = 8191
_LIGHT = np.array([-0.62, -0.35, 0.7], np.float32)
_SHADE = 0.4
_EDGE_QUANTILE = 0.9
_FLAT_WEIGHT = 0.01
_HAZE = 1.2
"""The most optical depth that a ray meets on average. It is what keeps a volume from becoming a solid block."""


def voxels(panel: Panel, values: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """[z, y, x, RGBA] as uint8, for a box with these `sides`. Density is `DENSEST` × (A / 255)².

    A field is see-through where it is flat, which shows its fronts whatever the level of its background.
    An uncertainty or a difference is see-through where it is small.
    """
    position = panel.scale.position(values)
    cells = (np.array(values.shape[::-1]) / sides).astype(np.float32)
    steepness, light = _slopes(position, cells / cells.max(), _LIGHT)
    opacity = np.interp(np.linspace(0, 1, 256), *zip(*panel.opacity, strict=True)).astype(np.float32)

    chosen = np.random.default_rng(0).integers(values.size, size=_SAMPLES)
    chosen = chosen[~np.isnan(position.ravel()[chosen])]
    slopes, levels = steepness.ravel()[chosen], (position.ravel()[chosen].clip(0, 1) * 255).astype(int)
    by_edges = SCALE_OF[panel.field] == "value" and panel.layers[0].minus is None and slopes.any()
    edge = max(float(np.quantile(slopes, _EDGE_QUANTILE)), float(slopes.mean())) if by_edges else 1.0
    flat = _FLAT_WEIGHT if by_edges else 1.0
    depth = DENSEST * float(np.sum(opacity[levels] * _weight(slopes, edge, flat))) / _SAMPLES
    opacity *= min(1.0, _HAZE / max(depth, 1e-9))
    colours = np.empty((*values.shape, 4), np.uint8)
    table = colour_table(panel.scale.colormap)
    _paint(position.ravel(), steepness.ravel(), light.ravel(), table, opacity, edge, flat, colours.reshape(-1, 4))
    return colours


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _weight(steepness, edge, flat):  # type: ignore[no-untyped-def]
    ratio = (steepness / edge) ** 2
    return flat + (1 - flat) * ratio / (ratio + 4)


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _slopes(field: np.ndarray, cells: np.ndarray, light: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The size of the gradient, and how squarely the level surface faces the light. A mask is no slope."""
    nz, ny, nx = field.shape
    steepness, lit = np.empty_like(field), np.empty_like(field)
    zero, row = np.float32(0), np.empty(nx + 2, np.float32)
    for z in range(nz):
        for y in range(ny):
            row[0], row[-1] = field[z, y, 0], field[z, y, -1]
            for x in range(nx):
                row[x + 1] = field[z, y, x]
            front, back = field[z, max(y - 1, 0)], field[z, min(y + 1, ny - 1)]
            below, above = field[max(z - 1, 0), y], field[min(z + 1, nz - 1), y]
            for x in range(nx):
                dx = (row[x + 2] - row[x]) * cells[0]
                dy = (back[x] - front[x]) * cells[1]
                dz = (above[x] - below[x]) * cells[2]
                dx, dy, dz = dx if abs(dx) < 1e6 else zero, dy if abs(dy) < 1e6 else zero, dz if abs(dz) < 1e6 else zero
                size = np.sqrt(dx * dx + dy * dy + dz * dz)
                facing = abs(dx * light[0] + dy * light[1] + dz * light[2])
                steepness[z, y, x], lit[z, y, x] = size, (facing + np.float32(1e-4)) / (size + np.float32(1e-4))
    return steepness, lit


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _paint(
    position: np.ndarray,
    steepness: np.ndarray,
    light: np.ndarray,
    table: np.ndarray,
    opacity: np.ndarray,
    edge: float,
    flat: float,
    colours: np.ndarray,
) -> None:
    for i in range(position.size):
        masked = np.isnan(position[i])
        level = 0 if masked else int(min(max(position[i], 0), 1) * 255)
        brightness = 1 - _SHADE * (1 - min(light[i], 1))
        for channel in range(3):
            colours[i, channel] = table[level, channel] * brightness
        colours[i, 3] = 0 if masked else 255 * np.sqrt(opacity[level] * _weight(steepness[i], edge, flat)) + 0.5
