"""Several good designs that lie apart: a random screen, then a local search from each of its best."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from confevi_core.analysis.checks import check_count, check_seed
from confevi_core.ensemble.space import ParameterSpace
from confevi_core.progress import Progress

MAX_CANDIDATES = 20
MIN_SEARCHES = 4  # even for one candidate, since the best start can lead to a lesser optimum
SEPARATION = 0.25  # in the unit box, where there is room for it
CLEARANCE = 1e-5  # from each constraint, as a share of its usual margin: a strict one must hold too
FIRST_STEP = 0.1


@dataclass(frozen=True)
class Objective:
    """A cost to lower, of designs in the unit box."""

    costs: Callable[[np.ndarray], np.ndarray]  # (n, d) to (n,)
    slope: Callable[[np.ndarray], np.ndarray]  # (d,) to (d,)
    screened: int
    iterations: int


def distinct_optima(
    objective: Objective, space: ParameterSpace, count: int, seed: int, progress: Progress
) -> np.ndarray:
    """Up to `count` valid designs in the unit box, best first. There are fewer where the constraints leave no room."""
    check_count("The number of candidates", count, 1, MAX_CANDIDATES)
    check_seed(seed)
    designs = space.sample(objective.screened, seed).to_numpy()
    screen, searches, costs = space.to_unit(designs), max(count, MIN_SEARCHES), []
    for done, rows in enumerate(np.array_split(screen, 8)):
        progress("Screening designs", done / 8)
        costs.append(objective.costs(rows))
    screen = screen[np.argsort(np.concatenate(costs))]
    separation = min(SEPARATION, 0.5 * searches ** (-1 / len(space.names)))
    usual = np.median(space.margins(designs), axis=0).clip(1e-300)
    found: list[tuple[float, np.ndarray]] = []

    def margins(unit: np.ndarray) -> np.ndarray:
        apart = [np.linalg.norm(unit - other) - separation for _, other in found]
        return np.nan_to_num(np.append(space.margins(space.from_unit(unit[None]))[0] / usual, apart), nan=-1)

    while len(screen) and len(found) < searches:
        rival = min((cost for cost, _ in found), default=np.inf)
        found.append(
            _descend(objective, screen[0], margins, rival, lambda: progress("Refining", len(found) / searches))
        )
        screen = screen[1:][np.linalg.norm(screen[1:] - found[-1][1], axis=1) > separation]
    return np.array([unit for _, unit in sorted(found, key=lambda pair: pair[0])[:count]])


def _descend(
    objective: Objective,
    start: np.ndarray,
    margins: Callable[[np.ndarray], np.ndarray],
    rival: float,
    tick: Callable[[], None],
) -> tuple[float, np.ndarray]:
    """The lowest cost, and its design, among all that were tried with every margin above 0.

    A search that has not beaten the cost `rival` after a third of its iterations ends there.
    """
    from scipy.optimize import minimize

    first, iterations = float(objective.costs(start[None])[0]), 0
    best = first, start
    # The search starts by taking the slope for its step, so the cost is scaled to make that step a sensible one.
    scale = float(np.linalg.norm(objective.slope(start))) / FIRST_STEP
    if not 0 < scale < np.inf:
        return best

    def cost(unit: np.ndarray) -> float:
        nonlocal best
        tick()
        unit = unit.clip(0, 1).round(9)  # so that the end of a range is that end exactly
        value = float(objective.costs(unit[None])[0])
        if value < best[0] and (margins(unit) > 0).all():
            best = value, unit
        return (value - first) / scale

    def slope(unit: np.ndarray) -> np.ndarray:
        nonlocal iterations
        iterations += 1
        if iterations > objective.iterations / 3 and best[0] >= rival:
            raise _Outrun
        return objective.slope(unit.clip(0, 1)) / scale

    with suppress(_Outrun):
        minimize(
            cost,
            start,
            jac=slope,
            method="SLSQP",
            bounds=[(0, 1)] * len(start),
            constraints={"type": "ineq", "fun": lambda unit: np.append(margins(unit) - CLEARANCE, 1.0)},
            options={"maxiter": objective.iterations, "ftol": 1e-9},
        )
    return best


class _Outrun(Exception):
    pass
