"""Giving each run its parameters, from a table or from what its source states."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from confevi_core.ensemble.columns import choose_columns, numbers
from confevi_core.ensemble.faults import NoParameters
from confevi_core.ensemble.limits import check_runs
from confevi_core.ensemble.naming import as_id
from confevi_core.ensemble.pairing import Pairing, is_counter, pair
from confevi_core.ensemble.runs import Runs
from confevi_core.ensemble.tables import UNNAMED
from confevi_core.ensemble.vocabulary import TRAIN_ONLY, counts_rows
from confevi_core.ensemble.wording import listing
from confevi_core.errors import ConfeviError

Groups: TypeAlias = str | Sequence[Any] | Mapping[Any, Any] | pd.Series | np.ndarray
_GROUP = "\0group"


@dataclass(frozen=True)
class Joined:
    """Tables and series are indexed by the ids of the runs that have both a field and a full row."""

    designs: pd.DataFrame
    positions: pd.Series
    unmatched: pd.DataFrame
    """The designs of the rows that have no usable field, indexed by their own ids."""
    groups: pd.Series | None
    train_only: pd.Series
    id_column: str | None
    problems: dict[Hashable, str]
    notes: list[str]


def join(
    runs: Runs,
    table: Any,
    *,
    columns: Sequence[str] | None,
    id_column: str | None,
    pairing: str | None,
    groups: Groups | None,
    declared: Sequence[str],
) -> Joined:
    wanted = [*(columns or ()), *declared, *([groups] if isinstance(groups, str) else ())]
    if isinstance(groups, pd.Series) and not groups.index.equals(getattr(table, "index", pd.RangeIndex(len(groups)))):
        groups = groups.to_dict()
    if table is None:
        table = pd.DataFrame() if runs.stated is None else runs.stated.reset_index(drop=True)
        if runs.likely is not None and columns is None:
            table = table[[name for name in table if name in (*runs.likely, *wanted, TRAIN_ONLY)]]
        if table.columns.difference([TRAIN_ONLY]).empty:
            raise NoParameters(
                "Nothing says how the runs differ. Give a table with `parameters`, or take them from the file "
                "names with a pattern such as 'runs/{id}_{speed}_{angle}.nc'."
            )
        ids = [as_id(run) for run in runs.ids]
        spare = [name for name in runs.unlikely if name not in table]
        also = f" These vary too, and `columns` can pick them: {listing(spare)}." if spare else ""
        paired = Pairing(ids, ids, None, f"Parameters come from {runs.stated_by}.{also}")
        rows, problems = _rows(runs, _with_groups(table, groups), paired)
    else:
        table = _as_table(table, runs)
        paired = pair(runs, table, id_column=id_column, pairing=pairing)
        rows, problems = _rows(runs, _with_groups(table, groups), paired)
        rows = _with_stated(rows, runs, paired, wanted)
    place = {run: position for position, run in enumerate(paired.runs)}
    labels = _labels(rows, groups)
    ignored = _id_columns(table, paired) + ([groups] if isinstance(groups, str) else [])
    candidates = rows.drop(columns=_GROUP, errors="ignore")
    names, notes = choose_columns(candidates, picked=columns, declared=declared, ids=ignored)
    designs = rows[names].apply(numbers)
    for run in designs.index[designs.isna().any(axis=1)]:
        name = designs.loc[run].isna().idxmax()
        cell = rows.loc[run, name]
        problems[run] = f"no value for {name!r}" if pd.isna(cell) else f"{name!r} is {listing([cell])}, not a number"
    designs = designs.dropna()
    if designs.empty:
        run, reason = next(reversed(problems.items()))
        raise ConfeviError(f"None of the runs has a full row of parameters. Run {run}: {reason}.")
    flags = rows[TRAIN_ONLY] if TRAIN_ONLY in rows else pd.Series(False, rows.index)
    return Joined(
        designs,
        pd.Series([place[run] for run in designs.index], designs.index),
        _unmatched(table, paired, names, problems),
        labels,
        flags.map(lambda flag: str(flag).lower() in ("true", "1", "1.0", "yes", "y", "x")),
        paired.column,
        problems,
        [paired.note, *notes],
    )


def _unmatched(
    table: pd.DataFrame, paired: Pairing, names: list[str], problems: Mapping[Hashable, str]
) -> pd.DataFrame:
    rows = table.reindex(columns=names).apply(numbers).set_axis(pd.Index(paired.rows, dtype=object))
    return rows[rows.index.isin(list(problems)) & ~rows.index.duplicated(keep=False)].dropna()


def _as_table(table: Any, runs: Runs) -> pd.DataFrame:
    """A table whose columns have text names, with its index among them if that holds ids."""
    if not isinstance(table, pd.DataFrame):
        try:
            table = pd.DataFrame(table)
        except (ValueError, TypeError) as error:
            raise ConfeviError(f"`parameters` must be a table with a row for each run: {error}.") from error
    check_runs(len(table))
    if table.empty:
        raise ConfeviError("The table of parameters is empty. It needs a row for each run.")
    unnamed = table.attrs.get(UNNAMED, False)
    table = table.rename(columns=lambda name: f"p{name}" if isinstance(name, int) else str(name))
    if not table.columns.is_unique:
        raise ConfeviError(f"Two columns are named {listing(table.columns[table.columns.duplicated()])}. Rename one.")
    index = table.index
    table = table.reset_index(drop=True)
    labelled = index.dtype.kind != "f" and not index.equals(pd.RangeIndex(len(index)))
    if index.nlevels == 1 and (index.name is not None or labelled):
        name = "index" if index.name is None else str(index.name)
        is_id = index.dtype.kind != "f" and (runs.numbered or index.name is not None)
        name = name if counts_rows(name) or not is_id else "run"
        if name not in table:
            table.insert(0, name, index.to_numpy())
    table.attrs = {UNNAMED: unnamed}
    return table


def _id_columns(table: pd.DataFrame, paired: Pairing) -> list[str]:
    """The columns that only identify runs. A sweep that names its files by the swept value keeps that column."""
    first = table.columns[0]
    found = [first] if table.attrs.get(UNNAMED) and "file" in table and (numbers(table[first]) % 1 == 0).all() else []
    if paired.column is not None and len(table.columns) > 1:
        column = table[paired.column]
        if table.attrs.get(UNNAMED) or is_counter(column.dropna().drop_duplicates()) or numbers(column).isna().any():
            found.append(paired.column)
    return found


def _rows(runs: Runs, table: pd.DataFrame, paired: Pairing) -> tuple[pd.DataFrame, dict[Hashable, str]]:
    """The row of each run that has exactly one, in the order of the runs, and the reason for each other id."""
    table = table.set_axis(pd.Index(paired.rows, dtype=object))
    table = table[~table.astype(str).reset_index(names="\0id").duplicated().to_numpy()]
    fields, counts = Counter(paired.runs), Counter(table.index)
    problems: dict[Hashable, str] = {}
    for position, run in enumerate(table.index):
        if run not in fields and run != "":
            failure = table["failure"].iloc[position] if "failure" in table else None
            problems[run] = f"failed: {failure}" if isinstance(failure, str) and failure else "missing: no field found"
    for run, count in fields.items():
        if count > 1:
            problems[run] = f"{count} fields have this id"
        elif run in runs.unreadable:
            problems[run] = runs.unreadable[run]
        elif counts[run] != 1:
            problems[run] = f"{counts[run]} different rows have this id" if counts[run] else "no row in the table"
    kept = [run for run in paired.runs if run not in problems]
    if not kept:
        run, reason = next(reversed(problems.items()))
        raise ConfeviError(f"No run has one field and one row of parameters. Run {run}: {reason}.")
    mixed = len({isinstance(run, str) for run in kept}) > 1
    index = pd.Index(kept, dtype=object if mixed else None, name="run")
    return table[table.index.isin(kept)].loc[kept].set_axis(index), problems


def _with_stated(rows: pd.DataFrame, runs: Runs, paired: Pairing, wanted: Sequence[str]) -> pd.DataFrame:
    """Check the table against what the files say of themselves, and add what it lacks."""
    if runs.stated is None:
        return rows
    stated = runs.stated.set_axis(pd.Index(paired.runs, dtype=object))
    stated = stated[stated.index.isin(rows.index)].set_axis(rows.index)
    for name in stated.columns.intersection(rows.columns):
        mine, theirs = numbers(rows[name]).to_numpy(), numbers(stated[name]).to_numpy()
        if np.isnan(mine).all():
            codes = pd.factorize(np.array([str(as_id(cell)) for cell in (*rows[name], *stated[name])]))[0]
            mine, theirs = codes.reshape(2, -1)
        slack = 0.02 * np.ptp(mine)
        wrong = np.abs(mine - theirs) > slack
        if wrong.any() and (np.abs(np.sort(mine) - np.sort(theirs)) <= slack).all():
            i = wrong.argmax()
            raise ConfeviError(
                f"The table's rows do not belong to these runs: it gives run {rows.index[i]} {name} = "
                f"{rows[name].iloc[i]}, but {runs.stated_by} say {stated[name].iloc[i]}. Correct the table's ids, "
                "or leave the table out."
            )
    extra = [name for name in stated if name not in rows and name in (*wanted, *runs.named, TRAIN_ONLY)]
    return rows.join(stated[extra])


def _with_groups(table: pd.DataFrame, groups: Groups | None) -> pd.DataFrame:
    """Labels that come a row at a time go into the table, so that they are joined with it."""
    if groups is None or isinstance(groups, str | Mapping):
        return table
    if np.ndim(groups) != 1 or len(groups) != len(table):
        raise ConfeviError(f"`groups` must be a column's name, or give a label to each of the {len(table)} rows.")
    return table.assign(**{_GROUP: np.asarray(groups)})


def _labels(rows: pd.DataFrame, groups: Groups | None) -> pd.Series | None:
    if isinstance(groups, str):
        if groups not in rows:
            raise ConfeviError(f"`groups` names no column: {groups!r}. The columns are {listing(rows, 40)}.")
        return rows[groups]
    if isinstance(groups, Mapping):
        labels = {as_id(run): label for run, label in groups.items()}
        if not labels.keys() & set(rows.index):
            raise ConfeviError(f"`groups` names the runs {listing(labels, 4)}, but they are {listing(rows.index, 4)}.")
        return pd.Series([labels.get(run) for run in rows.index], rows.index, dtype=object)
    return None if groups is None else rows[_GROUP]
