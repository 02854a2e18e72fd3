"""What an interval promises, checked and put into words."""

from dataclasses import dataclass
from numbers import Real

from torch import Tensor

from confevi_core.calibration.calibration import Calibration
from confevi_core.calibration.intervals import Reach
from confevi_core.calibration.ranks import STOPS, check_level, percent, stops, supported_rank
from confevi_core.errors import ConfeviError
from confevi_core.evidence import Evidence

TAILS = {"voxel": 2, "field": 1, "none": 0}
MIN_RUNS = 20
"""With fewer, even cross-validation is too unsteady to promise anything."""


@dataclass(frozen=True)
class Promise:
    calibration: Calibration | None
    confidence_level: float
    guarantee: str
    voxel_share: float

    @classmethod
    def checked(
        cls,
        calibration: Calibration | None,
        confidence_level: float = 0.9,
        guarantee: str | None = None,
        voxel_share: float = 0.95,
    ) -> "Promise":
        guarantee = guarantee if guarantee is not None else "none" if calibration is None else "voxel"
        tails, level = _tails(guarantee), check_level(confidence_level)
        if not (isinstance(voxel_share, Real) and 0 < voxel_share <= 1):
            raise ConfeviError(f"voxel_share must be above 0 and at most 1, but got {voxel_share!r}.")
        if tails and calibration is None:
            raise ConfeviError(
                f"The {guarantee} guarantee needs calibration, which takes at least {MIN_RUNS} independent runs. "
                "Add runs, or use guarantee='none' for raw intervals."
            )
        if tails and calibration is not None:
            supported_rank(level, calibration.runs, tails)
        return cls(calibration if tails else None, level, guarantee, float(voxel_share))

    def reach(self, evidence: Evidence, cells: Tensor | slice = slice(None)) -> Reach:
        """For the evidence of these cells."""
        if self.calibration is None:
            raw = evidence.quantile(self.confidence_level)
            return Reach(-raw, raw, 0.0)
        if self.guarantee == "voxel":
            return self.calibration.intervals.voxel(evidence, self.confidence_level, cells)
        return self.calibration.intervals.field(self.confidence_level, self.voxel_share)

    def sentence(self, *, log: bool) -> str:
        level = percent(self.confidence_level)
        median = " The field is modelled in log, so the prediction is a median." if log else ""
        if self.calibration is None:
            return f"Raw {level} Student-t intervals: they are not calibrated, and promise no coverage.{median}"
        share = "every voxel is" if self.voxel_share == 1 else f"at least {percent(self.voxel_share)} of the voxels are"
        claim = "any one voxel is inside its" if self.guarantee == "voxel" else f"{share} inside the"
        runs = self.calibration.runs
        if self.calibration.cross_validated:
            return (
                f"Approximate, from {runs} cross-validated runs: for a new run drawn like them, "
                f"{claim} interval with a probability of about {level}.{median}"
            )
        return (
            f"For a new run drawn like the {runs} calibration runs, "
            f"{claim} interval with a probability of at least {level}.{median}"
        )


def levels(calibration: Calibration | None, guarantee: str) -> tuple[float, ...]:
    tails = _tails(guarantee)
    return STOPS if not tails else () if calibration is None else stops(calibration.runs, tails)


def _tails(guarantee: str) -> int:
    if guarantee not in tuple(TAILS):
        raise ConfeviError(f"The guarantee must be one of {', '.join(TAILS)}, but got {guarantee!r}.")
    return TAILS[guarantee]
