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
from confevi_app.scene.rays import COLUMNS, LANES, ROWS, Rays, march
from confevi_app.scene.scales import colour_table
from confevi_app.scene.shading import f32, steps_along
from confevi_app.scene.voxels import DENSEST
from confevi_core.voxelwise.slabs import in_threads, spans

_SHARED_SAMPLES = 1 << 20  # fewer are not worth a second thread


class Aim(NamedTuple):
    across: Rays
    down: Rays
    along: Rays
    slices: int
    depth: float
    """The optical depth of a step through the most opaque voxels."""
    size: tuple[int, int]
    """Of the sheared picture."""
    warp: np.ndarray
    """(2, 3): the affine map from a sample on the screen to one in that picture."""
    slant: np.ndarray
    """(4,): the slice in which a ray is at some height, as a sum of its column, its row, 1 and that height."""


def cast(
    panel: Panel,
    voxels: np.ndarray,
    projection: Projection,
    resolution: float,
    heights: np.ndarray | None,
    pause: Callable[[], None] | None,
) -> Image.Image:
    """A picture with premultiplied alpha, from at least `resolution` rays along a pixel. Below 1 it is a draft.

    Rays end at the `heights` of a `Relief`. `pause` is called before each tile, and may raise to give up.
    """
    across, down, along, slices, depth, (width, height), warp, _ = aim = _aim(projection, voxels.shape[:3], resolution)
    ends = np.full((height, width), slices, f32) if heights is None else _ends(aim, heights)
    packed, colours = (array.view(np.int32).reshape(-1) for array in (voxels, colour_table(panel.scale.colormap)))
    sheared = np.empty((height, width, 4), np.uint8)

    def draw(tile: tuple[slice, slice]) -> None:
        if pause:
            pause()
        rows, columns = tile
        rays, out = (across.after(columns.start), down.after(rows.start), along), np.empty_like(sheared[tile])
        march(packed, rays, slices, ends[tile].copy(), colours, (f32(depth), f32(panel.theme.exposure)), out)
        sheared[tile] = out

    tiles = list(itertools.product(spans(height, ROWS), spans(width, COLUMNS)))
    in_threads(draw, tiles, worthwhile=width * height * slices > _SHARED_SAMPLES)
    return _warped(sheared, projection.samples(resolution), warp.ravel().tolist(), sharp=resolution >= 1)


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
    width, height = np.ceil((high - low) / pitch / (LANES, 1)).clip(1).astype(int) * (LANES, 1)
    per_sample = to_plane * projection.size / projection.samples(resolution)
    warp = np.column_stack([per_sample, -to_plane @ projection.origin - low]) / pitch[:, None]

    first, apart = (lengths - move * (slices - 1)) / 2, np.zeros(3)
    first[flat], apart[flat] = first[flat] + low + pitch / 2, pitch
    rays = list(map(Rays, first / cell, apart / cell, move / cell, counts, strides))
    depth = DENSEST * through / slices / lengths.max()
    slant = np.array([*(pitch * back[flat]), (low + pitch / 2) @ back[flat] + through / 2, -1]) * slices / through
    return Aim(rays[flat[0]], rays[flat[1]], rays[deep], slices, depth, (width, height), warp, slant)


def _ends(aim: Aim, heights: np.ndarray) -> np.ndarray:
    """How many slices each ray crosses."""
    back = np.linalg.inv(np.vstack([aim.warp, (0, 0, 1)]))[:2].ravel().tolist()
    met = np.asarray(Image.fromarray(heights).transform(aim.size, Image.Transform.AFFINE, back, fillcolor=-1))
    rows, columns = np.indices(met.shape, f32, sparse=True)
    a, b, c, d = aim.slant.astype(f32)
    return a * columns + b * rows + c + d * met


def _warped(pixels: np.ndarray, size: tuple[int, int], matrix: list[float], *, sharp: bool) -> Image.Image:
    smoothing = Image.Resampling.BICUBIC if sharp else Image.Resampling.BILINEAR
    image = Image.frombytes("RGBa", pixels.shape[1::-1], pixels.data)
    image = image.transform(size, Image.Transform.AFFINE, matrix, smoothing)
    # A cubic overshoots, and a colour above its alpha would wrap round when it is pasted.
    return ImageChops.darker(image, Image.merge("RGBa", [image.getchannel("a")] * 4)) if sharp else image
