"""Where to run the solver next: the designs that would remove the most error from the whole space.

The model's Gaussian process says how much a run at one design would teach about every other. Its variance is rescaled
to the error that the model has learned to expect at each design. Runs are then picked one at a time, each as if the
earlier ones had been run, which spreads a batch out. Noise would favour repeats, so they also keep a least distance.
"""

import re
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import torch
from scipy.spatial import KDTree
from torch import Tensor

from confevi_core.analysis.checks import check_count, check_seed
from confevi_core.ensemble.splitting import REPEAT
from confevi_core.ensemble.vocabulary import TRAIN_ONLY
from confevi_core.errors import ConfeviError
from confevi_core.models.process import Process
from confevi_core.progress import Progress, reporting
from confevi_core.roster import Id

if TYPE_CHECKING:
    from confevi_core.surrogate import Surrogate

MAX_BATCH, MAX_POOL = 1000, 10_000
REFERENCES = 512  # the designs over which the error is summed
CANDIDATES = 2048
LAST_RESORT = 1e-9  # the factor on the gain of a design that is taken only if no other is left


def suggest(
    surrogate: "Surrogate",
    count: int,
    pool: pd.DataFrame | None = None,
    *,
    seed: int = 0,
    progress: Progress | bool = False,
) -> pd.DataFrame:
    """The next `count` runs, most useful first, with ids that continue those of the runs.

    Their `train_only` column must stay with them in your table: runs that a model chose must never calibrate it.

    Args:
        pool: Designs to choose from, which keep their ids. Default: any design inside the ranges and constraints.
    """
    check_count("The number of runs", count, 1, MAX_BATCH)
    check_seed(seed)
    space = surrogate.space
    drawn = space.sample(REFERENCES + CANDIDATES + count, seed)
    table = drawn[REFERENCES:] if pool is None else _checked_pool(surrogate, pool)
    table = table[_new(surrogate, table.to_numpy())]
    if len(table) < count:
        raise ConfeviError(
            f"Only {len(table)} designs{' of the pool' * (pool is not None)} meet the constraints and have not been "
            f"run, but {count} were asked for. Ask for fewer."
        )
    references, candidates = (space.to_unit(part.to_numpy()) for part in (drawn[:REFERENCES], table))
    with reporting(progress) as report:
        errors = _expected_errors(surrogate, references, report) * torch.from_numpy(_promising(surrogate, references))
        chosen = _greedy(
            surrogate.model.process, references, errors, candidates, _promising(surrogate, candidates), count
        )
    table = table.iloc[chosen].assign(**{TRAIN_ONLY: True})
    if pool is not None:
        return table
    last = surrogate.roster.last_id
    return table.set_axis(pd.Index(following(last, count), name=id_column(surrogate)))


def id_column(surrogate: "Surrogate") -> str:
    """What the user's table calls its ids."""
    name = surrogate.roster.id_column
    return name if name and name not in surrogate.space.names else "run"


def following(last: Id, count: int) -> list[Id]:
    """The ids after `last`: 8 after 7, and "case_010" after "case_009"."""
    steps = range(1, count + 1)
    if not isinstance(last, str):
        return [int(last) + step for step in steps]
    start, digits, end = found.groups() if (found := re.fullmatch(r"(.*?)(\d+)(\D*)", last)) else ("run_", "0", "")
    return [f"{start}{int(digits) + step:0{len(digits)}}{end}" for step in steps]


def _checked_pool(surrogate: "Surrogate", pool: pd.DataFrame) -> pd.DataFrame:
    if not isinstance(pool, pd.DataFrame):
        raise ConfeviError(f"The pool must be a DataFrame with a row for each design, not a {type(pool).__name__}.")
    if len(pool) > MAX_POOL:
        raise ConfeviError(f"A pool of {len(pool):,} designs is past the limit of {MAX_POOL:,}. Use a sample of it.")
    names = list(surrogate.space.names)
    designs = surrogate.space.to_array(pool.loc[:, pool.columns.isin(names)])
    return pd.DataFrame(designs, pool.index, names).drop_duplicates()


def _failed(surrogate: "Surrogate") -> np.ndarray:
    designs = surrogate.roster.failed_designs
    return designs[((designs > 0) | ~surrogate.space.logs).all(1)]


def _finished(surrogate: "Surrogate") -> np.ndarray:
    return surrogate.runs[list(surrogate.space.names)].to_numpy()


def _new(surrogate: "Surrogate", designs: np.ndarray) -> np.ndarray:
    """Which designs are valid, and no repeat of a run."""
    space = surrogate.space
    known = KDTree(space.to_unit(np.vstack([_finished(surrogate), _failed(surrogate)])))
    return space.valid(designs) & (known.query(space.to_unit(designs), p=np.inf)[0] > REPEAT)


def _promising(surrogate: "Surrogate", units: np.ndarray) -> np.ndarray:
    """Which designs have a finished run nearer than any failed one. The rest would be suggested again and again."""
    finished = _finished(surrogate)
    return KDTree(surrogate.space.to_unit(np.vstack([finished, _failed(surrogate)]))).query(units)[1] < len(finished)


def _expected_errors(surrogate: "Surrogate", units: np.ndarray, progress: Progress) -> Tensor:
    sizes = surrogate.model.error_sizes(torch.tensor(units), lambda _, done: progress("Looking for weak places", done))
    return torch.tensor([size.rms * size.beyond for size in sizes], dtype=torch.float64)


def _greedy(
    process: Process, references: np.ndarray, errors: Tensor, candidates: np.ndarray, promising: np.ndarray, count: int
) -> list[int]:
    """The positions of the candidates that in turn remove the most squared error at the references."""
    posterior = _Posterior(process, torch.from_numpy(np.vstack([references, candidates])))
    first, variance = len(references), posterior.variance.clone()
    weights, links = errors.square() / variance[:first], posterior.rows(slice(first))[:, first:]
    factors = variance.new_zeros(count, len(variance))
    chosen: list[int] = []
    preference = torch.from_numpy(np.where(promising, 1.0, LAST_RESORT**2))
    sample = references[: 2 * count + 8]
    separation = np.median(KDTree(sample).query(sample, k=2)[0][:, 1]) / 2
    for step in range(count):
        observed = variance[first:].clamp_min(1e-12 * posterior.variance[first:]) + process.kernel.noise
        gains = weights @ links.square() / observed * preference
        gains[chosen] = -1
        chosen.append(int(gains.argmax()))
        crowded = np.linalg.norm(candidates - candidates[chosen[-1]], axis=1) < separation
        preference[crowded] = preference[crowded].clamp_max(LAST_RESORT)
        row = first + chosen[-1]
        covariance = posterior.rows(slice(row, row + 1))[0] - factors[:step, row] @ factors[:step]
        factors[step] = factor = covariance / observed[chosen[-1]].sqrt()
        variance -= factor.square()
        links.addr_(factor[:first], factor[first:], alpha=-1)
    return chosen


class _Posterior:
    """The covariance of the process's errors at some designs."""

    def __init__(self, process: Process, units: Tensor) -> None:
        self._kernel, place = process.kernel, process.locate(units)
        self._points, self._weights = self._kernel.embed(units), place.weights
        self._links = place.correlation * place.amplitude[:, None] * self._kernel.embed(process.units).amplitude
        self._excess = self._weights @ self._kernel.covariance(process.units) - self._links
        self.variance = place.variance * place.amplitude.square()

    def rows(self, chosen: slice) -> Tensor:
        position, amplitude = self._points
        prior = self._kernel.correlation(position[chosen], position) * amplitude[chosen, None] * amplitude
        return prior - self._weights[chosen] @ self._links.T + self._excess[chosen] @ self._weights.T
