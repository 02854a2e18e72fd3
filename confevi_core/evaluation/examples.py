"""Held-out runs inside a model file, in two bytes a voxel.

What is stored is the run's departure from the prediction, so rounding is a two-thousandth of the error, and an exact
value stays exact. Rounding the field itself would put it outside the narrowest intervals.
"""

from typing import Any

import numpy as np

_LARGEST = 2.0**15  # near the top of float16, which leaves the most room for small errors


def spread_over(errors: np.ndarray, count: int) -> np.ndarray:
    """The positions of `count` runs, evenly spaced in rank from the best to the worst. One alone is the median."""
    ranks = np.linspace(0, len(errors) - 1, min(count, len(errors))) if count != 1 else np.array([len(errors) // 2])
    return np.argsort(errors, kind="stable")[ranks.round().astype(int)]


def packed(truth: np.ndarray, prediction: np.ndarray, *, log: bool) -> dict[str, Any]:
    limits = [float(np.nanmin(truth)), float(np.nanmax(truth))]
    log, truth = log and limits[0] > 0, truth.astype(float)
    departure = np.log(truth / prediction) if log else truth - prediction
    step = float(np.nanmax(np.abs(departure))) / _LARGEST or 1.0
    return {"departure": (departure / step).astype(np.float16), "step": step, "log": log, "limits": limits}


def unpacked(example: dict[str, Any], prediction: np.ndarray) -> np.ndarray:
    departure = example["departure"].astype(float) * example["step"]
    truth = prediction * np.exp(departure) if example["log"] else prediction + departure
    return truth.clip(*example["limits"]).astype(prediction.dtype)
