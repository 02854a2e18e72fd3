"""What a surrogate is and how good it is, in a few lines."""

from typing import TYPE_CHECKING

from confevi_core.calibration.promise import MIN_RUNS
from confevi_core.calibration.ranks import highest_level, percent
from confevi_core.ensemble.wording import with_units

if TYPE_CHECKING:
    from confevi_core.surrogate import Surrogate

NO_SKILL = 0.05


def describe(surrogate: "Surrogate") -> dict[str, str]:
    grid, held_out = surrogate.grid, surrogate.calibrating or surrogate.training
    source = "calibration runs" if surrogate.calibrating else "runs held out in turn"
    return {
        "Field": f"{with_units(grid.name, grid.units)} on {grid.describe()}{', in log' * surrogate.log}",
        "Model": f"{surrogate.model.predictor.describe()}, fitted on {len(surrogate.training.ids)} runs",
        "Median error": f"{100 * held_out.typical_error:.3g}% (relative L2, on {source})",
        "Skill": _skill(surrogate.skill),
        "Intervals": _intervals(surrogate),
    }


def _skill(skill: float) -> str:
    if skill < NO_SKILL:
        return f"no skill ({skill:.2f}): the model predicts no better than the ensemble mean. Do not rely on it"
    return f"{min(skill, 0.9999):.4g} (0 is the ensemble mean, 1 is perfect)"


def _intervals(surrogate: "Surrogate") -> str:
    if surrogate.calibration is None:
        few = len(set(surrogate.training.groups)) < MIN_RUNS
        return "raw, not calibrated" + f": that needs {MIN_RUNS} independent runs" * few
    runs = surrogate.calibration.runs
    how = "approximate, cross-validated" if surrogate.calibration.cross_validated else "calibrated"
    return f"{how} on {runs} runs, up to {percent(highest_level(runs, 2))}"
