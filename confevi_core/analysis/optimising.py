"""Several good designs that lie apart: a random screen, then a local search from each of its best."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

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
    for rows in np.array_split(screen, 8):
        progress("Screening designs", len(costs) / 8)
        costs.append(objective.costs(rows))
    screen = screen[np.argsort(np.concatenate(costs))]
    separation = min(SEPARATION, 0.5 * searches ** (-1 / len(space.names)))
    usual = np.median(space.margins(designs), axis=0).clip(1e-300)
    found: list[tuple[float, np.ndarray]] = []
    while len(screen) and len(found) < searches:
        others = np.reshape([unit for _, unit in found], (-1, len(space.names)))

        def margins(unit: np.ndarray, others: np.ndarray = others) -> np.ndarray:
            apart = cdist(unit[None], others)[0] - separation
            return np.nan_to_num(np.concatenate([space.margins(space.from_unit(unit[None]))[0] / usual, apart]), nan=-1)

        found.append(_descend(objective, screen[0], margins, lambda: progress("Refining", len(found) / searches)))
        screen = screen[1:][cdist(screen[1:], found[-1][1][None])[:, 0] > separation]
    return np.array([unit for _, unit in sorted(found, key=lambda pair: pair[0])[:count]])


def _descend(
    objective: Objective, start: np.ndarray, margins: Callable[[np.ndarray], np.ndarray], tick: Callable[[], None]
) -> tuple[float, np.ndarray]:
    """The lowest cost, and its design, among all that the search tried with every margin above 0."""
    from scipy.optimize import minimize

    best = float(objective.costs(start[None])[0]), start
    # The search starts by taking the slope for its step, so the cost is scaled to make that step a sensible one.
    scale = float(np.linalg.norm(objective.slope(start))) / FIRST_STEP
    if not 0 < scale < np.inf:
        return best
    first = best[0]

    def cost(unit: np.ndarray) -> float:
        nonlocal best
        tick()
        unit = unit.clip(0, 1)
        value = float(objective.costs(unit[None])[0])
        if value < best[0] and (margins(unit) > 0).all():
            best = value, unit
        return (value - first) / scale

    minimize(
        cost,
        start,
        jac=lambda unit: objective.slope(unit.clip(0, 1)) / scale,
        method="SLSQP",
        bounds=[(0, 1)] * len(start),
        constraints={"type": "ineq", "fun": lambda unit: np.append(margins(unit) - CLEARANCE, 1.0)},
        options={"maxiter": objective.iterations, "ftol": 1e-8},
    )
    return best
