"""The measures of one field against another, on plain arrays."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import minimum_filter, uniform_filter

from confevi_core.voxelwise.slabs import spans

WINDOW = 7
STEEPEST = 0.05  # of a run's voxels
_SLAB = 1 << 21  # voxels


class Moments(NamedTuple):
    """Of a few series of equal length. Those of their parts can be joined."""

    size: int
    means: np.ndarray
    products: np.ndarray  # (series, series), summed about the means
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(cls, series: np.ndarray) -> "Moments":
        centred = series - (means := series.mean(1))[:, None]
        return cls(series.shape[1], means, np.einsum("av,bv->ab", centred, centred), series.min(1), series.max(1))

    @classmethod
    def joined(cls, parts: Sequence["Moments"]) -> "Moments":
        counts, means, products, low, high = map(np.array, zip(*parts, strict=True))
        apart = means - (middle := np.average(means, 0, counts))
        return cls(counts.sum(), middle, products.sum(0) + apart.T * counts @ apart, low.min(0), high.max(0))

    @property
    def lengths(self) -> np.ndarray:
        """Of each series less its mean. NaN if it is constant."""
        lengths = np.sqrt(self.products.diagonal())
        return np.where((self.high > self.low) & (lengths > 0) & (lengths < math.inf), lengths, math.nan)

    @property
    def correlations(self) -> np.ndarray:
        """Pearson's."""
        return self.products / self.lengths / self.lengths[:, None]


def pearson(first: np.ndarray, second: np.ndarray) -> float:
    return float(Moments.of(np.array([first, second], float)).correlations[0, 1]) if len(first) > 2 else math.nan


def psnr(rmse: float, peak: float) -> float:
    return math.inf if rmse == 0 else 20 * (math.log10(peak) - math.log10(rmse))


def interval_score(truth: np.ndarray, lower: np.ndarray, upper: np.ndarray, confidence_level: float) -> float:
    """The mean of width + (2/α)·(distance outside). Lower is better, and narrowing alone cannot lower it."""
    outside = np.maximum(np.maximum(lower - truth, truth - upper), 0).mean(dtype=float)
    return float((upper - lower).mean(dtype=float) + 2 / (1 - confidence_level) * outside)


def ssim(first: np.ndarray, second: np.ndarray, peak: float) -> float:
    """The structural similarity of Wang et al. (2004), over every window of 7 cells a side that holds no NaN.

    Windows are uniform, with sample covariances. A shorter axis gets a shorter window.
    """
    sides = [min(WINDOW, size - 1 + size % 2) for size in first.shape]
    total, count = 0.0, 0
    for part, _ in _layers(first, sides[0] // 2):
        found = _similarities(first[part], second[part], sides, peak)
        total, count = total + float(found.sum()), count + len(found)
    return total / count if count else math.nan


def _similarities(first: np.ndarray, second: np.ndarray, sides: list[int], peak: float) -> np.ndarray:
    valid, cells = np.isfinite(first) & np.isfinite(second), math.prod(sides)
    whole = minimum_filter(valid, sides, mode="constant", cval=False)
    if cells == 1 or not whole.any():
        return np.zeros(0)
    level = first[valid].mean(dtype=float)  # taken out, so that a large offset does not swamp the variances
    x, y = (np.where(valid, (np.asarray(values, float) - level) / peak, 0) for values in (first, second))
    mean_x, mean_y, squares, products = (uniform_filter(part, sides)[whole] for part in (x, y, x * x + y * y, x * y))
    variances = (squares - mean_x**2 - mean_y**2) * cells / (cells - 1)
    covariance = (products - mean_x * mean_y) * cells / (cells - 1)
    mean_x, mean_y = mean_x + level / peak, mean_y + level / peak
    luminance = (2 * mean_x * mean_y + 0.01**2) / (mean_x**2 + mean_y**2 + 0.01**2)
    return luminance * (2 * covariance + 0.03**2) / (variances + 0.03**2)


def steepest(field: np.ndarray) -> np.ndarray:
    """The flat indices of the 5% of cells where the field changes most from cell to cell. None borders on a NaN."""
    squares = np.where(np.isnan(field), math.nan, 0)
    for part, inner in _layers(field, 1):
        for axis in np.flatnonzero(np.array(field.shape) > 1):
            squares[part][inner] += np.gradient(np.asarray(field[part], float), axis=int(axis))[inner] ** 2
    unknown = np.isnan(squares)
    squares[unknown], count = -1, math.ceil(STEEPEST * np.count_nonzero(~unknown))
    return np.argpartition(squares.ravel(), -count)[squares.size - count :].copy()


def _layers(field: np.ndarray, halo: int) -> Iterator[tuple[slice, slice]]:
    """Ranges along the first axis, each with a halo on both sides, and where the range itself lies within that."""
    for part in spans(len(field), max(_SLAB // field[0].size, 4 * halo)):
        first = max(part.start - halo, 0)
        yield slice(first, part.stop + halo), slice(part.start - first, part.stop - first)
