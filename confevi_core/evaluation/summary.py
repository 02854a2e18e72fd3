"""From the scores of single runs to those of the model. Runs, never voxels, are the samples behind a margin."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from confevi_core.calibration.promise import Promise
from confevi_core.evaluation.metrics import pearson, psnr
from confevi_core.evaluation.scoring import UNCERTAINTIES
from confevi_core.trust.report import APPROVED, REJECT, REVIEW

HARDEST = 0.25  # of the runs


def accuracy(runs: pd.DataFrame, peak: float) -> dict[str, float]:
    rmse = _pooled(runs.rmse)
    scores = {"median_error": runs.error.median(), "mean_error": runs.error.mean(), "worst_error": runs.error.max()}
    scores |= {"rmse": rmse, "psnr": runs.psnr.mean(), "pooled_psnr": psnr(rmse, peak), "ssim": runs.ssim.mean()}
    for name in ("mean", "nearest"):
        theirs = _pooled(runs[f"{name}_rmse"])
        scores[f"median_error_of_{name}"] = runs[f"{name}_error"].median()
        scores[f"skill_over_{name}"] = 1 - (rmse / theirs) ** 2 if theirs else math.nan
    return _plain(scores)


def uncertainty(runs: pd.DataFrame) -> dict[str, float]:
    scores = {"likeness": runs.likeness.mean()}
    for name in UNCERTAINTIES:
        scores[f"{name}_voxel_correlation"] = runs[f"{name}_correlation"].mean()
        scores[f"{name}_member_correlation"] = pearson(runs[name].to_numpy(), runs.mean_absolute_error.to_numpy())
    scores |= {name: runs[name].mean() for name in ("coverage", "steep_coverage", "width", "interval_score")}
    scores["hardest_coverage"] = runs.nlargest(math.ceil(HARDEST * len(runs)), "error").coverage.mean()
    return _plain(scores)


def gate(runs: pd.DataFrame, tolerance: float) -> dict[str, Any]:
    """How many runs got each decision, and how many of those are wrong: their error is above the tolerance."""
    counts: dict[str, Any] = {}
    for decision in (APPROVED, REVIEW, REJECT):
        errors = runs.error[runs.decision == decision]
        counts |= {decision.lower(): len(errors), f"{decision.lower()}_wrong": int((errors > tolerance).sum())}
    bounded = bool(np.isfinite(runs.error_bound).any())
    return counts | {"bound_coverage": float((runs.error <= runs.error_bound).mean()) if bounded else math.nan}


def intervals(promises: Sequence[Promise], scores: np.ndarray, independent: int) -> pd.DataFrame:
    """`scores` (runs, promises, 2) holds each run's share of voxels inside, and its mean width.

    Under the field guarantee, coverage is the share of runs that have enough voxels inside.
    """
    rows = []
    for promise, (inside, width) in zip(promises, scores.transpose(1, 2, 0), strict=True):
        level, spread = promise.confidence_level, inside.std(ddof=1) if len(inside) > 1 else math.nan
        if promise.guarantee == "field":
            inside, spread = inside >= promise.voxel_share, math.sqrt(level * (1 - level))
        samples = 1 / independent + (1 / promise.calibration.runs if promise.calibration else 0)
        rows.append((promise.guarantee, level, inside.mean(), 3 * spread * math.sqrt(samples), width.mean()))
    return pd.DataFrame(rows, columns=["guarantee", "level", "coverage", "margin", "width"])


def _pooled(rmse: pd.Series) -> float:
    return math.hypot(*rmse) / math.sqrt(len(rmse))


def _plain(scores: dict[str, Any]) -> dict[str, float]:
    return {name: float(value) for name, value in scores.items()}
