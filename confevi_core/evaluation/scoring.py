"""One pass over the runs. Each is measured slab by slab and leaves a row of numbers, so memory holds few fields."""

import math
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import torch

from confevi_core.calibration.promise import TAILS, Promise
from confevi_core.ensemble.ensemble import Ensemble
from confevi_core.errors import ConfeviError
from confevi_core.evaluation import metrics
from confevi_core.evaluation.baselines import Baselines
from confevi_core.evaluation.sizes import Sample
from confevi_core.evidence import Evidence
from confevi_core.voxelwise.slabs import CPU, each

if TYPE_CHECKING:
    from confevi_core.surrogate import Surrogate

LEVEL, VOXEL_SHARE = 0.9, 0.95
UNCERTAINTIES = "epistemic", "aleatoric", "total"


class _Case(NamedTuple):
    """One run and what was said of it, each as (voxels,)."""

    truth: np.ndarray
    steep: np.ndarray
    evidence: Evidence
    prediction: torch.Tensor
    guesses: list[np.ndarray]


class _Slab(NamedTuple):
    """Means over the valid voxels of one slab."""

    squares: list[float]  # of the truth, and of the errors of the prediction and of each guess
    moments: metrics.Moments  # of the error's size, and of each of the UNCERTAINTIES
    intervals: list[tuple[float, float]]
    interval_score: float
    steep_inside: int  # a count


class Scorer:
    """Scores in the user's units, over the voxels that the model and every run have a value for."""

    def __init__(
        self, surrogate: "Surrogate", runs: Ensemble, baselines: Baselines, *, tolerance: float, peak: float
    ) -> None:
        self._surrogate, self._runs, self._baselines = surrogate, runs, baselines
        self._tolerance, self._peak = tolerance, peak
        self._mask = surrogate.mask & runs.mask
        if not self._mask.any():
            raise ConfeviError("These runs have no value in any cell that the model predicts. Check their mask.")
        self.guarantee = "voxel" if surrogate.levels("voxel") else "none"
        self.level = min(LEVEL, max(surrogate.levels(self.guarantee)))
        self.promises = [
            Promise.checked(surrogate.calibration, level, guarantee, VOXEL_SHARE)
            for guarantee in TAILS
            for level in sorted({*surrogate.levels(guarantee), *[self.level] * bool(surrogate.levels(guarantee))})
        ]
        stated = [(promise.guarantee, promise.confidence_level) for promise in self.promises]
        self._shown = stated.index((self.guarantee, self.level))
        self.intervals = np.empty((len(runs), len(self.promises), 2))
        """For each run and promise: the share of voxels inside, and the mean width."""
        self.sample = Sample(surrogate.scaling, np.flatnonzero(self._mask), len(runs))
        self._designs, self._directions, self._directed = runs.designs, np.zeros(self._mask.size), 0

    def score(self, position: int) -> dict[str, Any]:
        surrogate, design = self._surrogate, self._designs[position]
        verdict = surrogate.trust_report(
            dict(zip(surrogate.space.names, design.tolist(), strict=True)),
            tolerance=self._tolerance,
            confidence_level=self.level,
        )
        unit, run = surrogate.space.to_unit(design), self._runs.read(position)
        field, structured = run if self._mask.all() else np.where(self._mask, run, math.nan), surrogate.grid.structured
        steep = np.zeros(run.size, bool)
        steep[metrics.steepest(field) if structured else []] = True
        evidence = surrogate._evidence(design)  # the verdict has just made its forecast
        self.sample.add(position, run, evidence)
        prediction = surrogate.scaling.decode(evidence.gamma)
        guesses = {"mean": self._baselines.mean, "nearest": self._baselines.nearest(unit)}
        case = _Case(run.ravel(), steep, evidence, prediction, list(guesses.values()))
        slabs = [slab for slab in each(partial(self._measure, case), prediction.shape, CPU) if slab]
        counts = [slab.moments.size for slab in slabs]
        size, rmse, *others = np.sqrt(np.average([slab.squares for slab in slabs], 0, counts)).tolist()
        size, moments = max(size, 1e-300), metrics.Moments.joined([slab.moments for slab in slabs])
        row = {"error": rmse / size, "rmse": rmse, "mean_absolute_error": float(moments.means[0])}
        row["psnr"] = metrics.psnr(rmse, self._peak)
        row["ssim"] = metrics.ssim(field, prediction.numpy().reshape(run.shape), self._peak) if structured else math.nan
        for name, other in zip(guesses, others, strict=True):
            row |= {f"{name}_rmse": other, f"{name}_error": other / size}
        row |= self._uncertainties(case, moments)
        self.intervals[position] = np.average([slab.intervals for slab in slabs], 0, counts)
        coverage, width = self.intervals[position, self._shown].tolist()
        inside = sum(slab.steep_inside for slab in slabs) / steep.sum() if steep.any() else math.nan
        score = float(np.average([slab.interval_score for slab in slabs], 0, counts))
        row |= {"coverage": coverage, "steep_coverage": inside, "width": width, "interval_score": score}
        return row | {"decision": verdict.decision, "error_bound": verdict.error_bound}

    @property
    def fixed_map_correlation(self) -> float:
        """The highest voxel-level correlation that any one map can have with all these runs' errors.

        The mean correlation is linear in the map's direction, so the best is that of the errors' mean direction.
        """
        return float(np.linalg.norm(self._directions)) / self._directed if self._directed else math.nan

    def _measure(self, case: _Case, cells: slice) -> _Slab | None:
        """None if the whole slab is masked."""
        if not (mask := self._mask.ravel()[cells]).any():
            return None
        valid: Any = slice(None) if mask.all() else np.flatnonzero(mask)
        scaling, evidence, prediction = (
            self._surrogate.scaling.at(cells),
            case.evidence.at(cells),
            case.prediction[cells],
        )
        given = case.truth[cells][valid]
        truth = given.astype(float)
        misses = np.abs(prediction.numpy()[valid] - truth)
        parts = truth, misses, *(guess[cells][valid] - truth for guess in case.guesses)
        epistemic, aleatoric = (
            scaling.deviation(part, prediction).numpy()[valid].astype(float)
            for part in (evidence.epistemic, evidence.aleatoric)
        )
        moments = metrics.Moments.of(np.stack([misses, epistemic, aleatoric, np.hypot(epistemic, aleatoric)]))
        intervals = []
        for index, promise in enumerate(self.promises):
            lower, upper = scaling.decode(promise.reach(evidence, cells).bounds(evidence)).numpy()[:, valid]
            inside = (lower <= given) & (given <= upper)
            intervals.append((int(np.count_nonzero(inside)) / len(inside), float((upper - lower).mean(dtype=float))))
            if index == self._shown:
                score = metrics.interval_score(truth, lower, upper, self.level)
                steep = int(np.count_nonzero(inside & case.steep[cells][valid]))
        return _Slab([np.square(part).mean() for part in parts], moments, intervals, score, steep)

    def _uncertainties(self, case: _Case, moments: metrics.Moments) -> dict[str, float]:
        correlations, mean, length = moments.correlations.tolist(), moments.means[0], moments.lengths[0]

        def add(cells: slice) -> None:
            misses = np.abs(case.prediction.numpy()[cells] - case.truth[cells].astype(float))
            self._directions[cells] += np.where(self._mask.ravel()[cells], (misses - mean) / length, 0)

        if not math.isnan(length):
            each(add, case.truth.shape, CPU)
            self._directed += 1
        row = dict(zip(UNCERTAINTIES, moments.means[1:].tolist(), strict=True))
        row |= {f"{name}_correlation": value for name, value in zip(UNCERTAINTIES, correlations[0][1:], strict=True)}
        return row | {"likeness": correlations[1][2]}
