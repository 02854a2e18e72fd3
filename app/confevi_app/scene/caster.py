"""A volume drawn by the processor, several times quicker than by software OpenGL.

The view is orthographic, so parallel rays meet each slice of the box on an even grid, and neighbouring rays share
vector instructions. They make a sheared picture on the box's middle plane, which is then warped to the screen: Lacroute
and Levoy's shear-warp.
"""

import functools
import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageChops

from confevi_app.scene.panels import Panel
from confevi_app.scene.projection import Projection
from confevi_app.scene.scales import colour_table
from confevi_app.scene.shading import boost, f32, level_between, lit, opacity_between, steps_along
from confevi_app.scene.voxels import DENSEST
from confevi_core.voxelwise.loops import inlined, kept_with
from confevi_core.voxelwise.slabs import in_threads, spans

_LANES, _ROWS, _COLUMNS = 16, 32, 336
"""The rays of a vector instruction, and the rows and columns of a tile. Buffers of a fixed size compile to quicker loops."""
_SHARED_SAMPLES = 1 << 20  # fewer are not worth a second thread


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


class Aim(NamedTuple):
    across: Rays
    down: Rays
    along: Rays
    slices: int
    depth: float
    """The optical depth of a step through the most opaque voxels."""
    size: tuple[int, int]
    """Of the sheared picture."""
    warp: list[float]
    """The affine map from a sample on the screen to one in that picture."""


def cast(
    panel: Panel, voxels: np.ndarray, projection: Projection, resolution: float, pause: Callable[[], None] | None
) -> Image.Image:
    """A picture with premultiplied alpha, from at least `resolution` rays along a pixel. Below 1 it is a draft."""
    across, down, along, slices, depth, (width, height), warp = _aim(projection, voxels.shape[:3], resolution)
    packed, colours = (array.view(np.int32).reshape(-1) for array in (voxels, colour_table(panel.scale.colormap)))
    sheared = np.empty((height, width, 4), np.uint8)

    def draw(tile: tuple[slice, slice]) -> None:
        if pause:
            pause()
        rows, columns = tile
        rays, out = (across.after(columns.start), down.after(rows.start), along), np.empty_like(sheared[tile])
        _cast(packed, *rays, slices, colours, f32(depth), f32(panel.theme.exposure), out)
        sheared[tile] = out

    tiles = list(itertools.product(spans(height, _ROWS), spans(width, _COLUMNS)))
    in_threads(draw, tiles, worthwhile=width * height * slices > _SHARED_SAMPLES)
    return _warped(sheared, projection.samples(resolution), warp, sharp=resolution >= 1)


@functools.lru_cache(2)
def _aim(projection: Projection, shape: tuple[int, ...], resolution: float) -> Aim:
    """The panels of a frame share it."""
    lengths, back = np.ptp(projection.window, axis=1) * projection.sides, projection.basis[2]
    counts, strides = np.array(shape[::-1]), np.cumprod([1, *shape[:0:-1]])
    deep = int(np.abs(back).argmax())
    flat, cell = [axis for axis in range(3) if axis != deep], lengths / counts
    through = lengths[deep] / abs(back[deep])
    slices = math.ceil(through / lengths.max() * steps_along(lengths, shape, draft=resolution < 1))
    move = -back * through / slices

    to_pixels = projection.basis[:2, flat] * [[projection.scale], [-projection.scale]]
    to_plane, pitch = np.linalg.inv(to_pixels), 1 / resolution / np.linalg.norm(to_pixels, axis=0)
    corners = (np.array([(0, 0), (0, 1), (1, 0), (1, 1)]) * projection.size - projection.origin) @ to_plane.T
    reach = (lengths + slices * np.abs(move))[flat] / 2
    low, high = np.maximum(corners.min(0), -reach) - 2 * pitch, np.minimum(corners.max(0), reach) + 2 * pitch
    width, height = np.ceil((high - low) / pitch / (_LANES, 1)).clip(1).astype(int) * (_LANES, 1)
    per_sample = to_plane * projection.size / projection.samples(resolution)
    warp = np.column_stack([per_sample, -to_plane @ projection.origin - low]) / pitch[:, None]

    first, apart = (lengths - move * (slices - 1)) / 2, np.zeros(3)
    first[flat], apart[flat] = first[flat] + low + pitch / 2, pitch
    rays = list(map(Rays, first / cell, apart / cell, move / cell, counts, strides))
    depth = DENSEST * through / slices / lengths.max()
    return Aim(rays[flat[0]], rays[flat[1]], rays[deep], slices, depth, (width, height), warp.ravel().tolist())


def _warped(pixels: np.ndarray, size: tuple[int, int], matrix: list[float], *, sharp: bool) -> Image.Image:
    smoothing = Image.Resampling.BICUBIC if sharp else Image.Resampling.BILINEAR
    image = Image.frombytes("RGBa", pixels.shape[1::-1], pixels.data)
    image = image.transform(size, Image.Transform.AFFINE, matrix, smoothing)
    # A cubic overshoots, and a colour above its alpha would wrap round when it is pasted.
    return ImageChops.darker(image, Image.merge("RGBa", [image.getchannel("a")] * 4)) if sharp else image


@inlined
def _meet(rays: Rays, ray: int, layer: int) -> tuple:
    """The cell before a sample, the weight of the next cell, and the share of the step that lies in the box."""
    at = f32(rays.first + rays.drift * layer) + f32(rays.pitch) * f32(ray)
    half, cells = f32(max(abs(rays.drift), rays.pitch) / 2), f32(rays.cells)
    centred = min(max(at - f32(0.5), f32(0)), cells - f32(1))
    cell = np.floor(centred)
    return np.int32(cell), centred - cell, max(min(at + half, cells) - max(at - half, f32(0)), f32(0)) / (half + half)


@inlined
def _byte(packed: np.int32, which: int) -> np.float32:
    return f32(np.int32(packed >> (8 * which) & 255))


@kept_with(boost, level_between, lit, opacity_between)
def _cast(
    voxels: np.ndarray,
    across: Rays,
    down: Rays,
    along: Rays,
    slices: int,
    colours: np.ndarray,
    depth: np.float32,
    exposure: np.float32,
    out: np.ndarray,
) -> None:
    """Fill one tile of the sheared picture."""
    rows, width, _ = out.shape
    pixels = np.zeros((_ROWS, 5, _COLUMNS), f32)  # red, green, blue, opacity, and 1 + the last sample's position
    cells, weights = np.empty((2, _COLUMNS), np.uint64), np.empty((2, _COLUMNS), f32)
    corners, lines, shades = (
        np.empty((4, _COLUMNS), np.int32),
        np.empty((2, 4, _COLUMNS), f32),
        np.empty((3, _COLUMNS), f32),
    )
    for layer in range(slices):
        start, stop = width, 0
        for ray in range(width):
            cell, weights[0, ray], weights[1, ray] = _meet(across, ray, layer)
            cells[0, ray], cells[1, ray] = cell * across.stride, min(cell + 1, across.cells - 1) * across.stride
        for ray in range(width):
            if weights[1, ray] > 0:
                start, stop = min(start, ray // _LANES * _LANES), (ray // _LANES + 1) * _LANES
        span, (plane, deeper, _) = range(np.uint64(start), np.uint64(stop)), _meet(along, 0, layer)
        near, far, ready = plane * along.stride, min(plane + 1, along.cells - 1) * along.stride, 0
        for row in range(rows):
            above, lower, share = _meet(down, row, layer)
            if share > 0:
                for line in range(max(above, ready), above + 2):  # a line of cells serves several rows
                    offset = min(line, down.cells - 1) * down.stride
                    _gather(voxels, np.uint64(near + offset), np.uint64(far + offset), cells, span, corners)
                    _blend(corners, weights, deeper, span, lines, line & 1)
                ready = above + 2
                _absorb(lines, above & 1, lower, weights, depth * share, span, pixels, row, shades)
                _colour(shades, colours, exposure, span, corners, pixels, row)
    for row in range(rows):
        for ray in range(width):
            factor = boost(pixels[row, 3, ray], exposure) * f32(255) if pixels[row, 3, ray] > 0 else f32(0)
            for c in range(4):
                out[row, ray, c] = np.uint8(min(pixels[row, c, ray] * factor + f32(0.5), f32(255)))


@inlined
def _gather(voxels: np.ndarray, near: int, far: int, cells: np.ndarray, span: range, corners: np.ndarray) -> None:
    for ray in span:
        left, right = cells[0, ray], cells[1, ray]
        corners[0, ray], corners[1, ray] = voxels[near + left], voxels[near + right]
        corners[2, ray], corners[3, ray] = voxels[far + left], voxels[far + right]


@inlined
def _blend(corners: np.ndarray, weights: np.ndarray, deeper: float, span: range, lines: np.ndarray, line: int) -> None:
    for ray in span:
        p, q, r, s, weight = corners[0, ray], corners[1, ray], corners[2, ray], corners[3, ray], weights[0, ray]
        for c in range(4):
            near, far = _mix(_byte(p, c), _byte(q, c), weight), _mix(_byte(r, c), _byte(s, c), weight)
            lines[np.uint64(line), c, ray] = _mix(near, far, deeper) * f32(1 / 255)


@inlined
def _absorb(
    lines: np.ndarray,
    line: int,
    lower: float,
    weights: np.ndarray,
    depth: float,
    span: range,
    pixels: np.ndarray,
    row: int,
    shades: np.ndarray,
) -> None:
    a, b = np.uint64(line), np.uint64(1 - line)
    for ray in span:
        position, haze = (
            _mix(lines[a, 0, ray], lines[b, 0, ray], lower),
            _mix(lines[a, 1, ray], lines[b, 1, ray], lower),
        )
        shell, light = _mix(lines[a, 2, ray], lines[b, 2, ray], lower), _mix(lines[a, 3, ray], lines[b, 3, ray], lower)
        before = pixels[row, 4, ray] - f32(1) if pixels[row, 4, ray] > 0 else position
        gained = (f32(1) - pixels[row, 3, ray]) * opacity_between(
            before, position, haze, shell, depth * weights[1, ray]
        )
        pixels[row, 3, ray], pixels[row, 4, ray] = pixels[row, 3, ray] + gained, position + f32(1)
        shades[0, ray], shades[1, ray], shades[2, ray] = gained, level_between(before, position), light


@inlined
def _colour(
    shades: np.ndarray,
    colours: np.ndarray,
    exposure: float,
    span: range,
    found: np.ndarray,
    pixels: np.ndarray,
    row: int,
) -> None:
    for ray in span:
        found[0, ray] = colours[np.uint8(np.int32(shades[1, ray] * f32(255)))]
    for ray in span:
        gained, level, light, colour = shades[0, ray], shades[1, ray], shades[2, ray], found[0, ray]
        for c in range(3):
            pixels[row, c, ray] += gained * lit(_byte(colour, c) * f32(1 / 255), level, light, exposure)


@inlined
def _mix(a: float, b: float, weight: float) -> float:
    return a + weight * (b - a)
