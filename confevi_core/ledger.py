"""Which runs a model has seen, so that they are never mistaken for new ones."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from confevi_core.ensemble.columns import beside
from confevi_core.ensemble.ensemble import Ensemble
from confevi_core.ensemble.space import ParameterSpace
from confevi_core.ensemble.splitting import REPEAT
from confevi_core.ensemble.wording import listing
from confevi_core.errors import ConfeviError

SAME = 1e-6  # as a share of each range: one design, written with more or fewer digits


@dataclass(frozen=True)
class Ledger:
    """The runs of one split."""

    ids: list[int | float | str]
    designs: np.ndarray  # (runs, d)
    fingerprints: list[str]
    groups: np.ndarray
    errors: np.ndarray  # relative L2, from a model that had not seen the run; NaN where there is none

    @classmethod
    def of(cls, runs: Ensemble, errors: np.ndarray) -> "Ledger":
        ids = [run if isinstance(run, int | float) else str(run) for run in runs.parameters.index.tolist()]
        return cls(ids, runs.designs, runs.fingerprints, np.asarray(runs.groups, np.int64), errors)

    @cached_property
    def typical_error(self) -> float:
        return float(np.nanmedian(self.errors))

    def table(self, space: ParameterSpace, split: str) -> pd.DataFrame:
        table = pd.DataFrame(self.designs, pd.Index(self.ids, name="run"), list(space.names))
        return beside(table, {"split": split, "error": self.errors})

    def unrelated(self, runs: Ensemble, purpose: str, split: str = "training") -> np.ndarray:
        """The positions of the runs that are no near-copies of these. Raises ConfeviError if any is one of these."""
        known = KDTree(runs.space.to_unit(self.designs))
        apart = known.query(runs.space.to_unit(runs.designs), p=np.inf)[0]
        seen = (apart <= SAME) | np.isin(runs.fingerprints, self.fingerprints)
        distinct = known.data[np.unique(self.groups, return_index=True)[1]]
        # In a dense sweep every design has a close neighbour, and that is no sign of dependence.
        sparse = np.median(KDTree(distinct).query(distinct, k=2, p=np.inf)[0][:, 1]) > 20 * REPEAT
        near = (apart <= REPEAT) & sparse
        if seen.any() or near.all():
            overlap = runs.parameters.index[seen if seen.any() else near]
            raise ConfeviError(
                f"{len(overlap)} of these {len(runs)} runs overlap with the {split} runs, by their values or their "
                f"design: {listing(overlap.tolist())}. To {purpose}, use only runs that the model has not seen."
            )
        return np.flatnonzero(~near)
