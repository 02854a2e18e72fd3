"""Fields on the points of a mesh, put on a regular grid so that they can be drawn. Models never see the result."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from scipy.sparse import coo_array, csr_array
from scipy.spatial import ConvexHull, Delaunay, KDTree, QhullError

from confevi_core.ensemble.grid import Grid
from confevi_core.errors import ConfeviError

DISPLAY_SHAPE = "display_shape"
"""The attribute of a field that states the shape to draw it on, slowest axis first, such as `"96 96 192"`."""

_MARGIN = 0.04
_PIXELS = {"plane": 160_000, "layers": 20_000, "volume": 64**3}


@dataclass(frozen=True, eq=False)
class Resampler:
    """Linear interpolation from a mesh to `grid`, whose axes rise, with x last. All but the layers are even."""

    mesh: Grid
    grid: Grid
    across: csr_array
    """The weight of each point in each pixel."""
    down: csr_array | None
    """The weight of each of the mesh's layers in each of the grid's."""

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Values of the mesh's shape as float32 of the grid's: NaN off the mesh, and where most neighbours are NaN."""
        along = self.mesh.dims.index(str(self.mesh.point_dim))
        columns = np.moveaxis(values, along, 0).reshape(values.shape[along], -1)
        if self.down is not None:
            columns = _average(self.down, columns.T).T
        return np.ascontiguousarray(_average(self.across, columns).T).reshape(self.grid.shape)

    def source_index(self, index: tuple[int, ...]) -> tuple[int, ...] | None:
        """The index into the mesh's values that counts most at an index of the grid, or None off the mesh."""
        layer, pixel = divmod(int(np.ravel_multi_index(index, self.grid.shape)), self.across.shape[0])
        if not self.across[[pixel]].nnz:
            return None
        point = int(self.across[[pixel]].argmax())
        layer = 0 if self.down is None else int(self.down[[layer]].argmax())
        return tuple(point if dim == self.mesh.point_dim else layer for dim in self.mesh.dims)


def resampler(mesh: Grid, shape: tuple[int, ...] | None = None) -> Resampler:
    """Prepare to draw fields on `mesh`. `shape` is slowest axis first; by default it follows the mesh's proportions."""
    layers = [dim for dim in mesh.dims if dim != mesh.point_dim]
    names, points = _spanned(mesh)
    shape = shape or tuple(int(size) for size in str(mesh.attrs.get(DISPLAY_SHAPE, "")).split())
    if (count := len(layers) + len(names)) > 3 or len(shape) not in (0, count):
        raise ConfeviError(f"Cannot draw a mesh of {mesh.describe()} on {len(shape) or count} axes.")
    globe = len(names) == 2 and names[0].lower().startswith("lon")
    low, high = points.min(axis=0), points.max(axis=0)
    if globe:
        low[0], high[0] = _longitudes(points[:, 0])
        points[:, 0] = (points[:, 0] - low[0]) % 360 + low[0]
    triangles = None if len(names) != 2 else mesh.cells if mesh.cells is not None else _triangulate(points, globe)
    if triangles is not None and mesh.cells is None and not globe and _is_curve(points, triangles):
        triangles, low, high = None, low - _MARGIN * (high - low), high + _MARGIN * (high - low)
    pixels = _PIXELS["volume" if len(names) == 3 else "layers" if layers else "plane"]
    sizes = shape[len(layers) :][::-1] or _sizes(high - low, pixels)
    step = (high - low) / sizes
    axes = {name: low[i] + (np.arange(sizes[i]) + 0.5) * step[i] for i, name in enumerate(names)}
    places = (points - low) / step - 0.5
    if triangles is None:
        across = _nearby(places, sizes)
    else:
        across = _rasterise(places, triangles, sizes, 360 / step[0] if globe else None)
    down = None
    if layers:
        axes[layers[0]], down = _layers(mesh.axis(layers[0]), shape[0] if shape else None)
    dims = tuple(axes)[::-1]
    coords = {dim: (dim, axes[dim], mesh.coords[dim].attrs if dim in mesh.coords else {}) for dim in dims}
    grid = Grid(mesh.name, dims, tuple(axes[dim].size for dim in dims), xr.Coordinates(coords), mesh.attrs)
    return Resampler(mesh, grid, across, down)


def _layers(levels: np.ndarray, count: int | None) -> tuple[np.ndarray, csr_array]:
    """They are spaced as the mesh's levels are, or an ocean's thin upper ones would all fall into the first."""
    order, places = np.argsort(levels), np.linspace(0, levels.size - 1, count or min(2 * levels.size, 96))
    layers = np.interp(places, np.arange(levels.size), levels[order])
    weights = [np.interp(layers, levels[order], row[order]) for row in np.eye(levels.size)]
    return layers, csr_array(np.array(weights, np.float32).T)


def _is_curve(points: np.ndarray, triangles: np.ndarray) -> bool:
    """Whether the triangles cover so little of the box that the points must trace a line."""
    sides = points[triangles[:, 1:]] - points[triangles[:, :1]]
    return bool(np.abs(np.linalg.det(sides)).sum() / 2 < 0.3 * np.ptp(points, axis=0).prod())


def _average(weights: csr_array, columns: np.ndarray) -> np.ndarray:
    valid = ~np.isnan(columns)
    total = weights @ np.where(valid, columns, 0).astype(np.float32, copy=False)
    share = weights @ (valid if not valid.all() else valid[:, :1]).astype(np.float32)
    return total / np.where(share >= 0.5, share, np.nan)


def _spanned(mesh: Grid) -> tuple[list[str], np.ndarray]:
    """The coordinates that vary: a flat mesh is often stored with a constant z."""
    points = mesh.points
    varies = np.ptp(points, axis=0) > 1e-9 * np.ptp(points, axis=0).max()
    return [name for name, kept in zip(mesh.point_coords, varies, strict=True) if kept], points[:, varies]


def _longitudes(values: np.ndarray) -> tuple[float, float]:
    """The whole circle for a global mesh, or else the shortest arc that holds every point."""
    ordered = np.unique(values % 360)
    gaps = np.diff(ordered, append=ordered[0] + 360)
    if gaps.max() < 15:
        return (-180, 180) if values.min() < 0 else (0, 360)
    if np.ptp(values) <= 360 - gaps.max() + 1e-6:
        return values.min(), values.max()
    start = ordered[(gaps.argmax() + 1) % ordered.size]
    start -= 360 * (start > 180)
    return start, start + 360 - gaps.max()


def _sizes(extent: np.ndarray, pixels: int) -> tuple[int, ...]:
    """Nearly square pixels, but a thin domain gets more across, since it is drawn stretched."""
    extent = np.maximum(extent, extent.max() / 2.5)
    side = (extent.prod() / pixels) ** (1 / extent.size)
    return tuple(int(size) for size in (extent / side).round().clip(8, 1024))


def _triangulate(points: np.ndarray, globe: bool) -> np.ndarray:
    """Delaunay triangles, less those that reach across land or a hole."""
    if globe:
        lon, lat = np.radians(points.T)
        points = np.column_stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])
    try:
        triangles = (ConvexHull if globe else Delaunay)(points).simplices
    except QhullError:
        return np.empty((0, 3), int)
    neighbours = min(3 if globe else 12, len(points) - 1)
    spacing = KDTree(points).query(points, [neighbours + 1])[0][triangles, 0]
    longest = np.linalg.norm(points[triangles] - points[np.roll(triangles, 1, axis=1)], axis=2).max(axis=1)
    return triangles[longest <= (1.9 if globe else 2.5) * np.median(spacing, axis=1)]


def _rasterise(places: np.ndarray, triangles: np.ndarray, sizes: tuple[int, ...], period: Any) -> csr_array:
    """Barycentric weights of every pixel centre that lies in a triangle. `places` are in pixels."""
    corners = places[triangles]
    if period:
        corners[..., 0] += np.round((corners[:, :1, 0] - corners[..., 0]) / period) * period
        corners = np.concatenate([corners + np.array([turn * period, 0]) for turn in (-1, 0, 1)])
        triangles = np.tile(triangles, (3, 1))
    first = np.ceil(corners.min(axis=1)).clip(0).astype(int)
    spans = (np.floor(corners.max(axis=1)).clip(max=np.array(sizes) - 1).astype(int) - first + 1).clip(0)
    counts = spans.prod(axis=1)
    owner = np.repeat(np.arange(len(corners)), counts)
    rank = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
    pixel = first[owner] + np.column_stack(np.divmod(rank, spans[owner, 0])[::-1])
    arms = corners[owner] - pixel[:, None]
    after, before = np.roll(arms, -1, axis=1), np.roll(arms, 1, axis=1)
    areas = after[..., 0] * before[..., 1] - after[..., 1] * before[..., 0]
    with np.errstate(all="ignore"):
        weights = areas / areas.sum(axis=1, keepdims=True)
    inside = np.flatnonzero((weights >= -1e-9).all(axis=1))
    rows, chosen = np.unique(pixel[inside] @ [1, sizes[0]], return_index=True)
    return _matrix(rows, triangles[owner[inside[chosen]]], weights[inside[chosen]], sizes, len(places))


def _nearby(places: np.ndarray, sizes: tuple[int, ...]) -> csr_array:
    """Inverse-distance weights, for each pixel that is no further from a point than that point's neighbours are."""
    neighbours, share = (7, 1.0) if len(sizes) == 3 else (3, 0.75)
    tree, ranks = KDTree(places), list(range(1, min(neighbours, len(places)) + 1))
    reach = np.maximum(share * tree.query(places, ranks[-1:])[0][:, 0], 0.012 * max(sizes))
    pixels = np.indices(sizes[::-1]).reshape(len(sizes), -1)[::-1].T
    distances, nearest = tree.query(pixels, ranks)
    rows = np.flatnonzero(distances[:, 0] <= reach[nearest[:, 0]])
    weights = 1 / (distances[rows] ** 2 + 1e-9)
    return _matrix(rows, nearest[rows], weights / weights.sum(axis=1, keepdims=True), sizes, len(places))


def _matrix(rows: np.ndarray, columns: np.ndarray, weights: np.ndarray, sizes: tuple[int, ...], count: int) -> Any:
    entries = weights.ravel().astype(np.float32), (np.repeat(rows, columns.shape[1]), columns.ravel())
    return coo_array(entries, shape=(math.prod(sizes), count)).tocsr()
