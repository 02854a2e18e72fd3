"""The compiled loops that take a tile of parallel rays through a volume, one slice and one row of rays at a time.

Each loop over `span` does one short job, so that all but the look-ups become vector instructions.
"""

from typing import NamedTuple

import numpy as np

from confevi_app.scene.shading import boost, f32, level_between, lit, opacity_between
from confevi_core.voxelwise.loops import inlined, kept_with
from confevi_core.voxelwise.maths import ONE, ZERO, Values

LANES = 16
"""The rays of one vector instruction. A tile's width is a multiple of it."""
ROWS, COLUMNS = 32, 336
"""Of the largest tile. Buffers of a fixed size make quicker loops."""
_ALPHA, _LAST = 3, 4  # a pixel holds red, green, blue, these: its opacity, and 1 + the position that it met last


class Rays(NamedTuple):
    """Where rays meet the slices along one axis, in cells from the box's wall."""

    first: float
    pitch: float
    """From one ray to the next."""
    drift: float
    """From one slice to the next."""
    cells: int
    stride: int

    def after(self, skipped: int) -> "Rays":
        return self._replace(first=self.first + skipped * self.pitch)


@kept_with(opacity_between, level_between, lit, boost)
def march(
    voxels: np.ndarray, rays: tuple, slices: int, ends: np.ndarray, colours: np.ndarray, look: tuple, out: np.ndarray
) -> None:
    """Fill `out` (rows, columns, 4). A voxel and a colour are each one int32. `rays` are across, down and along, `ends`
    is how many slices each ray crosses, and `look` holds a step's optical depth and the exposure.
    """
    (across, down, along), (depth, exposure), (rows, width, _) = rays, look, out.shape
    pixels, lines = np.zeros((ROWS, 5, COLUMNS), f32), np.empty((2, 4, COLUMNS), f32)
    cells, weights = np.empty((2, COLUMNS), np.int64), np.empty((2, COLUMNS), f32)
    found, steps = np.empty((4, COLUMNS), np.int32), np.empty((3, COLUMNS), f32)
    for layer in range(slices):
        span, (plane, deeper, _) = _columns(across, layer, width, cells, weights), _meet(along, 0, layer)
        near, far, ready = _offset(along, plane), _offset(along, plane + 1), 0
        for row in range(rows):
            above, lower, inside = _meet(down, row, layer)
            if inside == 0:
                continue
            for line in range(max(above, ready), above + 2):  # a line of cells serves several rows
                _gather(voxels, near + _offset(down, line), far + _offset(down, line), cells, span, found)
                _blend(found, weights, deeper, span, lines, np.uint64(line & 1))
            ready = above + 2
            for ray in span:
                steps[0, ray] = depth * inside * weights[1, ray] * min(max(ends[row, ray] - f32(layer), ZERO), ONE)
            _absorb(lines, ONE - lower if above & 1 else lower, span, steps, pixels, row)
            _colour(steps, colours, exposure, span, found, pixels, row)
    for row in range(rows):
        for ray in range(width):
            factor = boost(pixels[row, _ALPHA, ray], exposure) * f32(255) if pixels[row, _ALPHA, ray] > 0 else ZERO
            for c in range(4):
                out[row, ray, c] = np.uint8(min(pixels[row, c, ray] * factor + f32(0.5), f32(255)))


@inlined
def _meet(rays: Rays, ray: int, layer: int) -> tuple:
    """The cell before a sample, the weight of the next cell, and the share of the step that lies in the box."""
    at = f32(rays.first + rays.drift * layer) + f32(rays.pitch) * f32(ray)
    half, cells = f32(max(abs(rays.drift), rays.pitch) / 2), f32(rays.cells)
    centred = min(max(at - f32(0.5), ZERO), cells - ONE)
    inside = max(min(at + half, cells) - max(at - half, ZERO), ZERO) / max(half + half, f32(1e-20))
    return np.int64(centred), centred - np.floor(centred), inside


@inlined
def _offset(rays: Rays, cell: int) -> int:
    return min(cell, rays.cells - 1) * rays.stride


@inlined
def _columns(across: Rays, layer: int, width: int, cells: np.ndarray, weights: np.ndarray) -> range:
    """Note where each column of rays meets a slice. Gives the columns that may be in the box."""
    start, stop = width, 0
    for ray in range(width):
        cell, weights[0, ray], weights[1, ray] = _meet(across, ray, layer)
        cells[0, ray], cells[1, ray] = _offset(across, cell), _offset(across, cell + 1)
        if weights[1, ray] > 0:
            start, stop = min(start, ray // LANES * LANES), (ray // LANES + 1) * LANES
    return range(np.uint64(start), np.uint64(stop))  # unsigned, or each index is checked for wrapping


@inlined
def _gather(voxels: np.ndarray, near: int, far: int, cells: np.ndarray, span: range, found: np.ndarray) -> None:
    for ray in span:
        left, right = cells[0, ray], cells[1, ray]
        p, q = voxels[np.uint64(near + left)], voxels[np.uint64(near + right)]
        r, s = voxels[np.uint64(far + left)], voxels[np.uint64(far + right)]
        found[0, ray], found[1, ray], found[2, ray], found[3, ray] = p, q, r, s


@inlined
def _blend(found: np.ndarray, weights: np.ndarray, deeper: Values, span: range, lines: np.ndarray, to: Values) -> None:
    for ray in span:
        p, q, r, s, weight = found[0, ray], found[1, ray], found[2, ray], found[3, ray], weights[0, ray]
        for c in range(4):
            near, far = _mix(_byte(p, c), _byte(q, c), weight), _mix(_byte(r, c), _byte(s, c), weight)
            lines[to, c, ray] = _mix(near, far, deeper) * f32(1 / 255)


@inlined
def _absorb(lines: np.ndarray, odd: Values, span: range, steps: np.ndarray, pixels: np.ndarray, row: int) -> None:
    """`steps` come with their optical depths, and leave with the opacity that each adds, its level and its light."""
    for ray in span:
        position, haze = _mix(lines[0, 0, ray], lines[1, 0, ray], odd), _mix(lines[0, 1, ray], lines[1, 1, ray], odd)
        shell, light = _mix(lines[0, 2, ray], lines[1, 2, ray], odd), _mix(lines[0, 3, ray], lines[1, 3, ray], odd)
        alpha, last = pixels[row, _ALPHA, ray], pixels[row, _LAST, ray]
        before = last - ONE if last > 0 else position
        gained = (ONE - alpha) * opacity_between(before, position, haze, shell, steps[0, ray])
        pixels[row, _ALPHA, ray], pixels[row, _LAST, ray] = alpha + gained, position + ONE
        steps[0, ray], steps[1, ray], steps[2, ray] = gained, level_between(before, position), light


@inlined
def _colour(
    steps: np.ndarray, table: np.ndarray, exposure: Values, span: range, found: np.ndarray, pixels: np.ndarray, row: int
) -> None:
    for ray in span:
        found[1, ray] = np.int32(steps[1, ray] * f32(255))
    for ray in span:
        found[0, ray] = table[np.uint8(found[1, ray])]
    for ray in span:
        gained, level, light, colour = steps[0, ray], steps[1, ray], steps[2, ray], found[0, ray]
        for c in range(3):
            pixels[row, c, ray] += gained * lit(_byte(colour, c) * f32(1 / 255), level, light, exposure)


@inlined
def _byte(packed: int, which: int) -> Values:
    return f32(np.int32(packed >> (8 * which) & 255))


@inlined
def _mix(a: Values, b: Values, weight: Values) -> Values:
    return a + weight * (b - a)
