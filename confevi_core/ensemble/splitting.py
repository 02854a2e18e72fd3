"""Which runs depend on each other, and splits that keep them on one side."""

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from confevi_core.ensemble.space import ParameterSpace

REPEAT = 1e-3
"""Designs within this share of every parameter's range are repeats."""

_LONGEST_CHAIN = 20 * REPEAT


def near(space: ParameterSpace, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Which designs of `a` (n, d) repeat which of `b` (m, d): bool (n, m)."""
    return cdist(space.to_unit(a), space.to_unit(b), "chebyshev") <= REPEAT


def group_runs(space: ParameterSpace, designs: np.ndarray, declared: np.ndarray | None = None) -> np.ndarray:
    """A label from 0 for each design (n, d). Repeats share one, and so do runs with the same `declared` value."""
    unit, inverse = np.unique(space.to_unit(designs), axis=0, return_inverse=True)
    labels = _components(KDTree(unit).query_pairs(REPEAT, p=np.inf, output_type="ndarray"), len(unit))
    # In a dense sweep of one parameter each design repeats its neighbour, and one chain would swallow the ensemble.
    by_label = pd.DataFrame(unit).groupby(labels)
    long = (by_label.transform("max") - by_label.transform("min")).to_numpy() > _LONGEST_CHAIN
    pieces = np.column_stack([labels, np.where(long, unit // _LONGEST_CHAIN, 0)])
    labels = np.unique(pieces, axis=0, return_inverse=True)[1].ravel()[inverse.ravel()]
    if declared is not None:
        codes = pd.factorize(declared)[0]
        links = np.column_stack([labels, len(designs) + codes])[codes >= 0]
        labels = _components(links, 2 * len(designs))[labels]
    return pd.factorize(labels)[0]


def split(groups: np.ndarray, share: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Positions of the runs kept and held out. `share` of the groups is held out, and at least one is kept."""
    labels = np.random.default_rng(seed).permutation(np.unique(groups))
    count = min(max(round(share * len(labels)), int(share > 0)), len(labels) - 1)
    held = np.isin(groups, labels[:count])
    return np.flatnonzero(~held), np.flatnonzero(held)


def _components(links: np.ndarray, count: int) -> np.ndarray:
    graph = coo_array((np.ones(len(links), bool), tuple(links.T)), shape=(count, count))
    return connected_components(graph, directed=False)[1]
