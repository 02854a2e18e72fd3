"""Which position a click means: the one that shows most at that pixel."""

import numpy as np

from confevi_app.scene.lattice import indices
from confevi_app.scene.panels import Panel
from confevi_app.scene.projection import Projection

_STEPS = 2048


def picked(panel: Panel, arrays: list[np.ndarray], projection: Projection, pixel: np.ndarray) -> np.ndarray | None:
    """Shares of the box, or None where nothing is drawn."""
    ray = projection.shares(pixel)[None, : len(panel.window)]
    if not projection.flat:
        ray = ray + np.linspace(0.9, -0.9, _STEPS)[:, None] * projection.basis[2] / projection.sides
    ray = ray[((ray >= projection.shown[:, 0]) & (ray <= projection.shown[:, 1])).all(axis=1)]
    counts = arrays[0].shape[::-1]
    cells = tuple(
        np.round(indices(ray[:, i], panel.window[i], count)).astype(int).clip(0, count - 1)
        for i, count in reversed(list(enumerate(counts)))
    )
    seen = ~np.isnan(arrays[0][cells]) * (
        1.0 if projection.flat else _prominence(panel, arrays, projection, ray, cells)
    )
    return ray[seen.argmax()] if seen.any() else None


def _prominence(
    panel: Panel, arrays: list[np.ndarray], projection: Projection, ray: np.ndarray, cells: tuple[np.ndarray, ...]
) -> np.ndarray:
    """For each step of a ray from the viewer, a weight that is largest, or first nonzero, at what is seen."""
    if panel.mode == "volume":
        from confevi_app.scene.voxels import density, packed

        lengths = np.ptp(panel.window, axis=1) * projection.sides
        met = density(packed(panel, arrays[0], np.array(projection.sides))[cells])
        return met * np.exp(-np.cumsum(met) * 1.8 / _STEPS / lengths.max()) + 1e-9
    if panel.mode == "slices":
        planes = [(i, np.clip(at, *panel.window[i])) for i, at in enumerate(panel.slices) if at is not None]
        step = 1.8 / _STEPS * np.abs(projection.basis[2]) / projection.sides
        return sum((np.abs(ray[:, i] - at) <= step[i] for i, at in planes), np.zeros(len(ray))) > 0
    for values in arrays if panel.mode != "isosurface" else arrays[-1:]:
        side = np.sign(values[cells] - panel.iso_value)
        hits = side > 0 if panel.mode == "exceedance" else np.r_[False, side[1:] * side[:-1] < 0][: len(ray)]
        if hits.any():
            break
    return hits
