"""Pairing runs with rows of parameters."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from confevi_core.ensemble.runs import Runs

Groups = str | Sequence[Any] | Mapping[Any, Any] | pd.Series | np.ndarray


@dataclass(frozen=True)
class Joined:
    designs: pd.DataFrame
    positions: pd.Series
    groups: pd.Series | None
    train_only: pd.Series
    id_column: str | None
    problems: dict[Hashable, str]
    notes: list[str]


def join(runs: Runs, table: pd.DataFrame | None, *, groups: Groups | None, **options: Any) -> Joined:
    table = runs.stated if table is None else table
    ids = runs.ids.rename("run")
    labels = None if groups is None else pd.Series(np.asarray(groups), ids)
    return Joined(
        table.astype(float).set_axis(ids), pd.Series(range(len(ids)), ids), labels, pd.Series(False, ids), None, {}, []
    )
