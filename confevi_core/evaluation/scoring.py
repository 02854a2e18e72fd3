"""One pass over the runs. Each leaves a row of numbers, so memory does not grow with their fields."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from confevi_core.calibration.promise import TAILS, Promise
from confevi_core.ensemble.ensemble import Ensemble
from confevi_core.errors import ConfeviError
from confevi_core.evaluation import metrics
from confevi_core.evaluation.baselines import Baselines
from confevi_core.evaluation.sizes import Sample
from confevi_core.evidence import Evidence

if TYPE_CHECKING:
    from confevi_core.surrogate import Surrogate

LEVEL, VOXEL_SHARE = 0.9, 0.95
UNCERTAINTIES = "epistemic", "aleatoric", "total"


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
        self._valid: Any = slice(None) if self._mask.all() else np.flatnonzero(self._mask)
        self.guarantee = "voxel" if surrogate.levels("voxel") else "none"
        self.level = min(LEVEL, max(surrogate.levels(self.guarantee)))
        self.promises = [
            Promise.checked(surrogate.calibration, level, guarantee, VOXEL_SHARE)
            for guarantee in TAILS
            for level in sorted({*surrogate.levels(guarantee), *[self.level] * bool(surrogate.levels(guarantee))})
        ]
        self.intervals = np.empty((len(runs), len(self.promises), 2))
        """For each run and promise: the share of voxels inside, and the mean width."""
        self.sample = Sample(surrogate.scaling, np.flatnonzero(self._mask), len(runs))
        self._designs, self._directions, self._directed = runs.designs, np.zeros(int(self._mask.sum())), 0

    def score(self, position: int) -> dict[str, Any]:
        surrogate, design = self._surrogate, self._designs[position]
        verdict = surrogate.trust_report(
            dict(zip(surrogate.space.names, design.tolist(), strict=True)),
            tolerance=self._tolerance,
            confidence_level=self.level,
        )
        unit = surrogate.space.to_unit(design)
        forecast = surrogate.model.forecast(torch.from_numpy(unit))
        evidence, run = surrogate.model.evidence(forecast), self._runs.read(position)
        self.sample.add(position, run, evidence)
        field, prediction = np.where(self._mask, run, math.nan), surrogate.scaling.decode(evidence.gamma)
        truth, structured = run.ravel()[self._valid].astype(float), surrogate.grid.structured
        misses = np.abs(prediction.numpy()[self._valid] - truth)
        size, rmse = max(_rms(truth), 1e-300), _rms(misses)
        row = {"error": rmse / size, "rmse": rmse, "mean_absolute_error": float(misses.mean())}
        row["psnr"] = metrics.psnr(rmse, self._peak)
        row["ssim"] = metrics.ssim(field, prediction.numpy().reshape(run.shape), self._peak) if structured else math.nan
        for name, guess in (("mean", self._baselines.mean), ("nearest", self._baselines.nearest(unit))):
            row[f"{name}_rmse"] = _rms(guess[self._valid] - truth)
            row[f"{name}_error"] = row[f"{name}_rmse"] / size
        row |= self._uncertainties(evidence, prediction, misses) | self._coverage(position, evidence, field)
        return row | {"decision": verdict.decision, "error_bound": verdict.error_bound}

    @property
    def fixed_map_correlation(self) -> float:
        """The highest voxel-level correlation that any one map can have with all these runs' errors.

        The mean correlation is linear in the map's direction, so the best is that of the errors' mean direction.
        """
        return float(np.linalg.norm(self._directions)) / self._directed if self._directed else math.nan

    def _uncertainties(self, evidence: Evidence, prediction: torch.Tensor, misses: np.ndarray) -> dict[str, float]:
        epistemic, aleatoric = (
            self._surrogate.scaling.deviation(part, prediction).numpy()[self._valid].astype(float)
            for part in (evidence.epistemic, evidence.aleatoric)
        )
        deviations = dict(zip(UNCERTAINTIES, (epistemic, aleatoric, np.hypot(epistemic, aleatoric)), strict=True))
        directions = {name: metrics.direction(values) for name, values in deviations.items()}
        if not np.isnan((pattern := metrics.direction(misses))[0]):
            self._directions += pattern
            self._directed += 1
        row = {name: float(values.mean()) for name, values in deviations.items()}
        row |= {f"{name}_correlation": float(values @ pattern) for name, values in directions.items()}
        return row | {"likeness": float(directions["epistemic"] @ directions["aleatoric"])}

    def _coverage(self, position: int, evidence: Evidence, field: np.ndarray) -> dict[str, float]:
        row, truth = {}, field.ravel()[self._valid]
        for index, promise in enumerate(self.promises):
            bounds = self._surrogate.scaling.decode(promise.bounds(evidence)).numpy()
            lower, upper = bounds[:, self._valid]
            coverage, width = _inside(truth, lower, upper), float((upper - lower).mean(dtype=float))
            self.intervals[position, index] = coverage, width
            if (promise.guarantee, promise.confidence_level) == (self.guarantee, self.level):
                steep = metrics.steepest(field) if self._surrogate.grid.structured else np.zeros(0, int)
                row = {"coverage": coverage, "steep_coverage": _inside(field.ravel()[steep], *bounds[:, steep])}
                score = metrics.interval_score(truth.astype(float), lower, upper, self.level)
                row |= {"width": width, "interval_score": score}
        return row


def _rms(values: np.ndarray) -> float:
    return float(np.linalg.norm(values)) / math.sqrt(len(values))


def _inside(truth: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> float:
    return int(np.count_nonzero((lower <= truth) & (truth <= upper))) / len(truth) if len(truth) else math.nan
