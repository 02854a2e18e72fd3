"""The checks behind a verdict: constraints, ranges, design envelope, physics residual and error bound."""

import math
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import NamedTuple

import numpy as np

from confevi_core.calibration.calibration import Calibration
from confevi_core.calibration.promise import MIN_RUNS
from confevi_core.calibration.ranks import check_level, percent, rank, supported_rank
from confevi_core.errors import ConfeviError
from confevi_core.trust.report import APPROVED, REJECT, REVIEW, Check, TrustReport

ENVELOPE_RISK = RESIDUAL_RISK = 0.02
SPREAD_FLOOR = 0.25  # s₀, as a share of the training runs' median error


class Query(NamedTuple):
    """What is known of one design."""

    spread: float  # the relative error that the model expects
    distance: float  # from the training designs
    residual: float
    broken: list[str]  # constraints
    outside: list[str]  # parameters past the training runs


@dataclass(frozen=True)
class Gate:
    calibration: Calibration | None
    typical_error: float  # of the training runs, held out
    distances: np.ndarray  # of the calibration designs, or else of the training designs from one another
    residual_limit: float | None = None

    def check_request(self, tolerance: float, confidence_level: float) -> None:
        if not (isinstance(tolerance, Real) and 0 < tolerance < math.inf):
            raise ConfeviError(f"The tolerance is a relative error above 0, such as 0.05, but got {tolerance!r}.")
        self.error_bound(0.0, check_level(confidence_level))

    def error_bound(self, spread: float, confidence_level: float) -> float:
        if self.calibration is None:
            return math.inf
        ratio = self._ratios[supported_rank(confidence_level, len(self._ratios), 1) - 1]
        bound = float(ratio * (spread + SPREAD_FLOOR * self.typical_error))
        return math.inf if math.isnan(bound) else bound

    def judge(self, query: Query, tolerance: float, confidence_level: float) -> TrustReport:
        farther = int(np.count_nonzero(self.distances >= query.distance * (1 - 1e-9)))
        p, bound = (1 + farther) / (len(self.distances) + 1), self.error_bound(query.spread, confidence_level)
        critical, advisory = [self._envelope(farther, p)], [self._accuracy(bound, tolerance, confidence_level)]
        if query.broken:
            critical.insert(0, Check("Constraints", False, f"The design breaks {' and '.join(query.broken)}."))
        if self.residual_limit is not None:
            critical.append(_residual(query.residual, self.residual_limit))
        if query.outside:
            detail = f"No training run reaches this {' or '.join(query.outside)}, so the error bound may not hold."
            advisory.append(Check("Parameter ranges", False, detail))
        faults, doubts = ([check.detail for check in checks if not check.passed] for checks in (critical, advisory))
        decision = REJECT if faults else REVIEW if doubts else APPROVED
        reason = advisory[0].detail if decision == APPROVED else " ".join([*(faults or doubts), "Run the solver."])
        return TrustReport(decision, bound, p, query.residual, reason, (*advisory, *critical))

    def _envelope(self, farther: int, p: float) -> Check:
        passed = farther > 0 and p >= ENVELOPE_RISK
        share = "every" if farther == 0 else f"all but {farther} of the"
        far = f"is farther from the training runs than {share} held-out design{'s' * (farther > 0)}"
        detail = "lies among the training runs" if passed else far
        return Check("Design envelope", passed, f"The design {detail} (p = {p:.2g}).")

    def _accuracy(self, bound: float, tolerance: float, level: float) -> Check:
        if self.calibration is None:
            return Check("Error bound", False, f"No error bound: it needs {MIN_RUNS} independent runs.")
        passed, about = bound <= tolerance, "about " * self.calibration.cross_validated
        detail = (
            f"With {about}{percent(level)} confidence the error is at most {100 * bound:.3g}%, "
            f"{'within' if passed else 'which is above'} the tolerance of {percent(tolerance)}."
        )
        return Check("Error bound", passed, detail)

    @cached_property
    def _ratios(self) -> np.ndarray:
        assert self.calibration is not None
        spreads = self.calibration.spreads + SPREAD_FLOOR * self.typical_error
        return np.sort((self.calibration.errors / spreads).numpy())


def residual_limit(residuals: np.ndarray) -> float:
    """The conformal quantile of the calibration designs' residuals, or their largest where they are too few for it."""
    residuals = residuals[np.isfinite(residuals)]
    if not len(residuals):
        return -math.inf
    return float(np.sort(residuals)[min(rank(1 - RESIDUAL_RISK, len(residuals), 1), len(residuals)) - 1])


def _residual(residual: float, limit: float) -> Check:
    if not math.isfinite(residual):
        return Check("Physics residual", False, f"The physics residual is {residual}, which is not a finite number.")
    passed = residual <= limit
    detail = f"The physics residual is {residual:.3g}, {'within' if passed else 'above'} its limit of {limit:.3g}."
    return Check("Physics residual", passed, detail)
