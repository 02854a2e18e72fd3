"""What each voxel of a volume holds: its place on the colour bar, two densities, and how it is lit.

A volume is a haze with glassy shells in it. The shells lie at evenly spaced values. A field's haze gathers on its
fronts, whatever the level of its background; that of an uncertainty or a difference gathers where it is large.
"""

import functools
from collections.abc import Callable

import numpy as np

from confevi_app.scene.panels import Panel
from confevi_core.voxelwise.loops import kept
from confevi_core.voxelwise.slabs import in_threads, spans

DENSEST = 80.0
"""The optical depth of the box's longest side, were it filled with the most opaque voxels."""

_LIGHT = np.array([-0.62, -0.35, 0.7], np.float32)
_DEPTH = 1.7
"""The optical depth of a typical ray that meets anything. Holding it keeps a volume from becoming a solid block."""
_RAYS, _STEPS = 256, 32
_SLAB, _HALO = 1 << 20, 3  # voxels, and layers
_LEVELS = np.linspace(0, 1, 256)

_compiled = kept()


def voxels(
    panel: Panel, values: np.ndarray, sides: np.ndarray, out: np.ndarray, pause: Callable[[], None] | None = None
) -> None:
    """Fill `out`, [z, y, x, 4] uint8, for a box with these sides: position, haze, shell, light. A density is
    `DENSEST` × (n / 255)². `pause` is called before each slab, and may raise to give up.
    """
    cells = (np.array(values.shape[::-1]) / sides).astype(np.float32)
    layer, rays = values[0].size, _rays(values.shape)
    parts = spans(len(values), len(values) if values.size <= 2 * _SLAB else max(_SLAB // layer, 4 * _HALO))

    @functools.lru_cache(1)
    def measured(start: int, stop: int) -> tuple[list[np.ndarray], slice]:
        """A slab's position, steepness, ridges and light, with the halo that they need. Then the slab within them."""
        if pause:
            pause()
        first = max(start - _HALO, 0)
        position = panel.scale.position(values[first : stop + _HALO])
        steepness, light = _slopes(position, cells / cells.max(), _LIGHT)
        return [position, steepness, _ridges(steepness), light], slice(start - first, stop - first)

    sampled = np.empty((3, len(rays)), np.float32)

    def sample(part: slice) -> None:
        (arrays, inner), shifted = measured(part.start, part.stop), rays - part.start * layer
        met = (shifted >= 0) & (rays < part.stop * layer)
        sampled[:, met] = [array[inner].ravel()[shifted[met]] for array in arrays[:3]]

    in_threads(sample, parts)
    slopes = sampled[1].astype(float)
    edge = np.float32(max((np.sum(slopes**1.5) / max(slopes.sum(), 1e-30)) ** 2, 1e-5))
    fronts, shells = np.float32(panel.scale_name == "value"), np.float32(panel.scale_name != "misses")

    def pack(arrays: list[np.ndarray], curve: tuple[tuple[float, float], ...], gain: float, into: np.ndarray) -> None:
        opacity = (gain * np.interp(_LEVELS, [at for at, _ in curve], [level for _, level in curve])).astype(np.float32)
        _pack(*(array.ravel() for array in arrays), opacity, edge, fronts, shells, into.view(np.int32).reshape(-1))

    trial = np.empty((len(rays), 4), np.uint8)
    pack([*sampled, sampled[1]], panel.automatic_opacity, 0.5, trial)
    depths = 2 * density(trial).reshape(_RAYS, _STEPS).mean(axis=1)
    wanted = _DEPTH * depths.sum() / np.sum(depths**2) if depths.any() else 1.0
    gain = wanted if fronts else min(wanted, wanted**0.7)

    def fill(part: slice) -> None:
        arrays, inner = measured(part.start, part.stop)
        if np.isnan(arrays[0].min()):
            _unmask(*arrays[:2])
        pack([array[inner] for array in arrays], panel.opacity, gain, out[part])

    in_threads(fill, parts[::-1])


def packed(panel: Panel, values: np.ndarray, sides: np.ndarray, pause: Callable[[], None] | None = None) -> np.ndarray:
    """The `voxels` of a panel's window in a whole box with these sides."""
    voxels(panel, values, np.ptp(panel.window, axis=1) * sides, out := np.empty((*values.shape, 4), np.uint8), pause)
    return out


def density(voxels: np.ndarray) -> np.ndarray:
    """Haze and shells together, averaged over the gaps between shells."""
    return DENSEST * (np.square(voxels[..., 1] / 255) + np.square(voxels[..., 2] / 255))


@functools.lru_cache(4)
def _rays(shape: tuple[int, ...]) -> np.ndarray:
    """Flat indices along fixed slanting rays, which wrap round the box."""
    random = np.random.default_rng(0)
    directions = random.normal(size=(_RAYS, 1, 3))
    steps = directions / np.linalg.norm(directions, axis=2, keepdims=True) * np.linspace(0, 1, _STEPS)[:, None]
    cells = ((random.random((_RAYS, 1, 3)) + steps) % 1 * shape).astype(int).reshape(-1, 3)
    return np.ravel_multi_index(tuple(cells.T), shape, mode="clip")


@_compiled
def _differences(before: np.float32, here: np.float32, after: np.float32, scale: np.float32) -> tuple:
    """The first and second. The step onto a masked or infinite voxel counts as none."""
    up, on, huge, none = here - before, after - here, np.float32(1e6), np.float32(0)
    up, on = up if abs(up) < huge else none, on if abs(on) < huge else none
    return (on + up) * scale, (on - up) * scale


@_compiled
def _slopes(field: np.ndarray, cells: np.ndarray, light: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How fast the field changes about each voxel, a lone peak included, and how squarely it faces the light."""
    nz, ny, nx = field.shape
    steepness, lit, row = np.empty_like(field), np.empty_like(field), np.empty(nx + 2, np.float32)
    (sx, sy, sz), (lx, ly, lz), tiny = cells, light, np.float32(1e-4)
    for z in range(nz):
        for y in range(ny):
            row[0], row[-1] = field[z, y, 0], field[z, y, -1]
            for x in range(nx):
                row[x + 1] = field[z, y, x]
            front, back = field[z, max(y - 1, 0)], field[z, min(y + 1, ny - 1)]
            below, above = field[max(z - 1, 0), y], field[min(z + 1, nz - 1), y]
            sizes, facing = steepness[z, y], lit[z, y]
            for x in range(nx):
                here = row[x + 1]
                dx, cx = _differences(row[x], here, row[x + 2], sx)
                dy, cy = _differences(front[x], here, back[x], sy)
                dz, cz = _differences(below[x], here, above[x], sz)
                square = dx * dx + dy * dy + dz * dz
                sizes[x] = np.sqrt(square + cx * cx + cy * cy + cz * cz)
                facing[x] = (abs(dx * lx + dy * ly + dz * lz) + tiny) / (np.sqrt(square) + tiny)
    return steepness, lit


@_compiled
def _ridges(steepness: np.ndarray) -> np.ndarray:
    """How much steeper each voxel is than those two cells away, which picks out the middle of a front."""
    nz, ny, nx = steepness.shape
    ridges, row = np.empty_like(steepness), np.empty(nx + 4, np.float32)
    for z in range(nz):
        for y in range(ny):
            row[0] = row[1] = steepness[z, y, 0]
            row[-1] = row[-2] = steepness[z, y, -1]
            for x in range(nx):
                row[x + 2] = steepness[z, y, x]
            front, back = steepness[z, max(y - 2, 0)], steepness[z, min(y + 2, ny - 1)]
            below, above, out = steepness[max(z - 2, 0), y], steepness[min(z + 2, nz - 1), y], ridges[z, y]
            for x in range(nx):
                around = row[x] + row[x + 4] + front[x] + back[x] + below[x] + above[x]
                out[x] = max(row[x + 2] - around * np.float32(1 / 6), np.float32(0))
    return ridges


@_compiled
def _pack(
    position: np.ndarray,
    steepness: np.ndarray,
    ridges: np.ndarray,
    light: np.ndarray,
    opacity: np.ndarray,
    edge: np.float32,
    fronts: np.float32,
    shells: np.float32,
    packed: np.ndarray,
) -> None:
    f = np.float32  # narrow types and three plain loops let the compiler use vector instructions
    strengths = np.empty(position.size, np.float32)
    for i in range(position.size):
        packed[i] = _byte(position[i] if position[i] > f(0) else f(0))
    for i in range(position.size):
        strengths[i] = opacity[np.uint8(packed[i])]
    for i in range(position.size):
        strength = strengths[i] if (position[i] == position[i]) & (steepness[i] >= f(0)) else f(0)
        steep = abs(steepness[i]) / (abs(steepness[i]) + f(1.5) * edge)
        ridge = ridges[i] / (ridges[i] + f(0.5) * edge)
        haze = strength * (fronts * (f(1.2) * ridge * ridge + f(0.001)) + (f(1) - fronts) * f(0.35))
        shell = strength * shells * steep * steep * f(1.4)
        packed[i] |= _byte(np.sqrt(haze)) << 8 | _byte(np.sqrt(shell)) << 16 | _byte(light[i]) << 24


@_compiled
def _byte(share: np.float32) -> np.int32:
    return np.int32((share if share < np.float32(1) else np.float32(1)) * np.float32(255) + np.float32(0.5))


@_compiled
def _unmask(position: np.ndarray, steepness: np.ndarray) -> None:
    """Give masked voxels a neighbour's position, or a false shell would coat the mask. Their steepness becomes −1."""
    nz, ny, nx = position.shape
    for z, y, x in np.ndindex(position.shape):
        if np.isnan(position[z, y, x]):
            steepness[z, y, x] = -1
    for z, y, x in np.ndindex(position.shape):
        if steepness[z, y, x] < 0:
            for k in range(max(z - 1, 0), min(z + 2, nz)):
                for j in range(max(y - 1, 0), min(y + 2, ny)):
                    for i in range(max(x - 1, 0), min(x + 2, nx)):
                        if steepness[k, j, i] >= 0:
                            position[z, y, x] = position[k, j, i]
