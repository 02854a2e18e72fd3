"""Which runs may calibrate."""

import numpy as np

from confevi_core.ensemble.ensemble import Ensemble
from confevi_core.ensemble.grid import Grid
from confevi_core.ensemble.space import ParameterSpace
from confevi_core.errors import ConfeviError
from confevi_core.ledger import Ledger

MIN_CALIBRATION_RUNS = 3  # the fewest that support 50%


def check_ensemble(runs: object) -> None:
    if not isinstance(runs, Ensemble):
        raise ConfeviError(f"The runs must be an Ensemble, not a {type(runs).__name__}. Use open_ensemble or Ensemble.")


def calibration_runs(runs: Ensemble, grid: Grid, space: ParameterSpace, training: Ledger) -> Ensemble:
    """One run of each group, on the model's grid, without near-copies of training runs or runs chosen adaptively."""
    check_ensemble(runs)
    conformed = runs.conform(grid, space)
    usable = conformed.select(training.unrelated(conformed, "calibrate"))
    usable = usable.select(~usable.train_only)
    chosen = usable.select(one_of_each(usable.groups))
    if len(chosen) < MIN_CALIBRATION_RUNS:
        raise ConfeviError(
            f"Calibration needs at least {MIN_CALIBRATION_RUNS} independent runs (19 for 90%), but these {len(runs)} "
            f"hold {len(chosen)}. Repeats count once, and runs marked train_only do not count."
        )
    return chosen


def one_of_each(groups: np.ndarray) -> np.ndarray:
    """The position of one run of each group, drawn at random, since a group's first run may be special."""
    order = np.random.default_rng(0).permutation(len(groups))
    return np.sort(order[np.unique(groups[order], return_index=True)[1]])
