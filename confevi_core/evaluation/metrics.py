"""The measures of one field against another, on plain arrays."""

import math

import numpy as np
from scipy.ndimage import minimum_filter, uniform_filter

WINDOW = 7
STEEPEST = 0.05  # of a run's voxels


def direction(values: np.ndarray) -> np.ndarray:
    """Centred and of length 1, so that the dot product of two is their Pearson correlation. NaN if constant."""
    centred = np.asarray(values, float) - np.mean(values, dtype=float)
    length = np.linalg.norm(centred)
    return centred / length if np.ptp(values) > 0 and 0 < length < math.inf else np.full(len(centred), math.nan)


def pearson(first: np.ndarray, second: np.ndarray) -> float:
    return float(direction(first) @ direction(second)) if len(first) > 2 else math.nan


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
    valid, cells = np.isfinite(first) & np.isfinite(second), math.prod(sides)
    whole = minimum_filter(valid, sides, mode="constant", cval=False)
    if cells == 1 or not whole.any():
        return math.nan
    level = first[valid].mean(dtype=float)  # taken out, so that a large offset does not swamp the variances
    x, y = (np.where(valid, (np.asarray(values, float) - level) / peak, 0) for values in (first, second))
    mean_x, mean_y, squares, products = (uniform_filter(part, sides)[whole] for part in (x, y, x * x + y * y, x * y))
    variances = (squares - mean_x**2 - mean_y**2) * cells / (cells - 1)
    covariance = (products - mean_x * mean_y) * cells / (cells - 1)
    mean_x, mean_y = mean_x + level / peak, mean_y + level / peak
    luminance = (2 * mean_x * mean_y + 0.01**2) / (mean_x**2 + mean_y**2 + 0.01**2)
    return float(np.mean(luminance * (2 * covariance + 0.03**2) / (variances + 0.03**2)))


def steepest(field: np.ndarray) -> np.ndarray:
    """The flat indices of the 5% of cells where the field changes most from cell to cell. None borders on a NaN."""
    values, squares = np.asarray(field, float), np.where(np.isnan(field), math.nan, 0)
    for axis in np.flatnonzero(np.array(field.shape) > 1):
        squares += np.gradient(values, axis=int(axis)) ** 2
    known = np.flatnonzero(~np.isnan(squares))
    count = math.ceil(STEEPEST * len(known))
    return known[np.argpartition(squares.ravel()[known], -count)[-count:]] if count else known
