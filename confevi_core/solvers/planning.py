"""Which run each requested design is: one that a folder already has, or a new one."""

import itertools
import re

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from confevi_core.ensemble.limits import check_runs
from confevi_core.ensemble.space import ParameterSpace
from confevi_core.ensemble.vocabulary import TRAIN_ONLY
from confevi_core.ensemble.wording import listing
from confevi_core.errors import ConfeviError

RUN, FAILURE = "run", "failure"
BOOKKEEPING = RUN, TRAIN_ONLY, FAILURE

_SAME = 1e-10
"""Values closer than this share of their range are the same: a spreadsheet keeps only 15 digits."""

_ID = re.compile(r"\w[\w.+ -]{0,99}")


def checked(designs: pd.DataFrame, space: ParameterSpace, *, train_only: bool) -> pd.DataFrame:
    """Valid rows of `run` (the id, or "" for any), the parameters and `train_only`. A named index holds ids."""
    if designs.empty:
        raise ConfeviError("There are no designs to run. Give at least one.")
    check_runs(len(designs))
    values = space.to_array(designs.drop(columns=FAILURE, errors="ignore"))
    for row in np.flatnonzero(~space.valid(values))[:1]:
        place = f"The design in row {designs.index[row]}" if len(designs) > 1 else "This design"
        raise ConfeviError(f"{place} breaks {listing(space.violations(values[row]))}. Correct it; nothing was run.")
    marked = is_marked(designs[TRAIN_ONLY]) if TRAIN_ONLY in designs else False
    rows = pd.DataFrame(values, columns=list(space.names))
    return rows.assign(**{RUN: _ids(designs.index), TRAIN_ONLY: marked | train_only, FAILURE: ""})


def is_marked(flags: pd.Series) -> np.ndarray:
    """Whatever is not a plain no counts as `train_only`, since a doubtful run must not calibrate."""
    return np.array([str(flag).lower() not in ("false", "0", "0.0", "no", "n", "", "nan") for flag in flags], bool)


def merge(
    table: pd.DataFrame, designs: pd.DataFrame, finished: set[str], space: ParameterSpace
) -> tuple[pd.DataFrame, list[str]]:
    """A folder's table (indexed by run id) with the `designs` that it lacks, and the run id of every design."""
    runs, wanted = _match(table, designs, space), designs[RUN].tolist()
    known = np.array([run != "" for run in runs])
    table = table.copy()
    # A run may calibrate once any request shows that its design was drawn at random.
    table.loc[np.array(runs)[known & ~designs[TRAIN_ONLY].to_numpy()], TRAIN_ONLY] = False

    # A failed row gives way to a corrected one with its id.
    corrected = (set(table.index[table[FAILURE] != ""]) & set(wanted)) - finished - set(runs)
    table = table.drop(index=list(corrected))
    taken = {_folded(run) for run in [*table.index, *finished]}
    free = itertools.count(max((int(run) for run in taken if run.isdecimal()), default=-1) + 1)
    for row in np.flatnonzero(~known):
        if _folded(wanted[row]) in taken:
            raise ConfeviError(
                f"The folder already has a run {wanted[row]}, with other parameter values. "
                "Give the new designs other ids, or none, or choose another folder."
            )
        runs[row] = wanted[row] or str(next(free))
    added = designs.assign(**{RUN: runs})[~known].set_index(RUN)
    check_runs(len(table) + len(added))
    return pd.concat([table, added]), runs


def _match(table: pd.DataFrame, designs: pd.DataFrame, space: ParameterSpace) -> list[str]:
    """The id of the row with each design's values, or "". A row serves once, so that a table's repeats all run."""
    old, new = (space.to_unit(frame[list(space.names)].to_numpy(float)) for frame in (table, designs))
    ids = table.index.tolist()
    candidates = [[ids[row] for row in sorted(rows)] for rows in KDTree(old).query_ball_point(new, _SAME, p=np.inf)]
    runs = [run if run in same else "" for run, same in zip(designs[RUN], candidates, strict=True)]
    used = set(runs)
    for row, same in enumerate(candidates):
        runs[row] = runs[row] or next((run for run in same if run not in used), "")
        used.add(runs[row])
    return runs


def _ids(index: pd.Index) -> list[str]:
    if index.name is None and pd.api.types.is_integer_dtype(index):
        return [""] * len(index)
    ids = pd.Index([str(run) for run in index])
    if unfit := [run for run in ids if not _ID.fullmatch(run)]:
        raise ConfeviError(f"The run id {unfit[0]!r} cannot be part of a file name. Use letters, digits, '_' and '-'.")
    if index.hasnans:
        raise ConfeviError("A row has no run id. Give every row one, or remove the column.")
    if repeated := ids[ids.map(_folded).duplicated()].tolist():
        raise ConfeviError(f"The run id {repeated[0]!r} is used twice. Give every row its own.")
    return ids.tolist()


def _folded(run: str) -> str:
    """Ids that would name the same run: some file systems ignore case, and 007 is read back as 7."""
    return str(int(run)) if run.isdecimal() else run.casefold()
