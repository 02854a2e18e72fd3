"""The land and the sea floor of a volume whose depth points down, so that the water lies in a basin."""

import functools

import numpy as np
import pyvista as pv
from scipy.ndimage import gaussian_filter, zoom

_MOST_CELLS = 40, 96, 128


def ground(values: np.ndarray, bounds: np.ndarray) -> pv.PolyData | None:
    """The surface of any masked cells [z, y, x], facing the water and the sky. Panels with one mask share it."""
    dry = np.isnan(values)
    return _surface(np.packbits(dry).tobytes(), dry.shape, tuple(bounds.ravel())) if dry.any() else None


@functools.lru_cache(2)
def _surface(bits: bytes, shape: tuple[int, ...], ends: tuple[float, ...]) -> pv.PolyData:
    rock = np.unpackbits(np.frombuffer(bits, np.uint8), count=np.prod(shape)).reshape(shape).astype(np.float32)
    rock = zoom(rock, np.minimum(shape, _MOST_CELLS) / shape, order=1, mode="nearest", grid_mode=True)
    low, high = np.reshape(ends, (3, 2)).T
    spacing = (high - low) / rock.shape[::-1]
    rock = np.pad(0.3 * rock + 0.7 * gaussian_filter(rock, 1), 1, mode="edge")  # rounded, but thin spits stay
    rock[0], rock[-1] = 1, 0  # a floor under the deepest water, and a top on the land
    grid = pv.ImageData(dimensions=rock.shape[::-1], spacing=spacing, origin=low - spacing / 2)
    grid.point_data["rock"] = rock.ravel()
    surface = grid.contour([0.5], compute_normals=True, compute_scalars=False, method="flying_edges")
    surface.points = np.clip(surface.points, low, high).astype(np.float32)
    return surface
