"""Which row of a table belongs to which run. Where two answers are possible, the user is asked."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from confevi_core.ensemble.faults import ChoiceNeeded
from confevi_core.ensemble.naming import as_id, varying_numbers
from confevi_core.ensemble.runs import Runs
from confevi_core.ensemble.tables import UNNAMED
from confevi_core.ensemble.vocabulary import counts_rows, is_bookkeeping, names_runs
from confevi_core.ensemble.wording import listing
from confevi_core.errors import ConfeviError

Ids = list[Hashable]
PAIRINGS = ("position", "from 0", "from 1")


@dataclass(frozen=True)
class Pairing:
    rows: Ids
    """For each row, the id of its run, which may have no field."""
    runs: Ids
    column: str | None
    note: str


def pair(runs: Runs, table: pd.DataFrame, *, id_column: str | None, pairing: str | None) -> Pairing:
    """`pairing` says what to do where ids cannot be compared: keep the order, or number the side that has none."""
    if id_column is not None and id_column not in table:
        raise ChoiceNeeded(f"The table has no column {id_column!r}.", "id_column", table)
    if pairing not in (None, *PAIRINGS):
        raise ChoiceNeeded(f"{pairing!r} is not a way of pairing rows with runs.", "pairing", PAIRINGS)
    ids = [as_id(run) for run in runs.ids]
    columns = [id_column] if id_column is not None else _id_columns(table, runs, ids)
    if pairing == "position":
        return _by_position(runs, ids, table, columns)
    if pairing is not None and runs.numbered:
        ids = [int(pairing[-1]) + position for position in range(len(ids))]
    elif pairing is not None and not [name for name in columns if not counts_rows(name)]:
        rows: Ids = [int(pairing[-1]) + position for position in range(len(table))]
        return Pairing(rows, ids, None, f"Joined by run id, with the table's rows numbered {pairing}.")
    if not columns or (runs.numbered and pairing is None):
        _check_order(runs, ids, table, columns)
        return _by_position(runs, ids, table, columns)
    return _by_id(runs, ids, table, columns)


def _id_columns(table: pd.DataFrame, runs: Runs, ids: Ids) -> list[str]:
    """The columns that may hold run ids. Those that are named as such exclude the rest."""
    labels = {name: [as_id(value) for value in table[name].dropna()] for name in table}
    distinct = {name: values for name, values in labels.items() if 2 * len(set(values)) > len(table)}
    distinct = {name: values for name, values in distinct.items() if not is_bookkeeping(name)}
    whole = [name for name, values in distinct.items() if not any(isinstance(value, float) for value in values)]
    if named := [name for name in whole if names_runs(name)]:
        return named
    first = table.columns[0]
    if runs.numbered:
        unnamed = table.attrs.get(UNNAMED) and len(table.columns) > 1 and is_counter(table[first])
        return [name for name in whole if counts_rows(name) or (name == first and unnamed)]
    found = []
    for name in distinct:
        rows, _ = _match(runs, ids, table[name])
        hits = len(set(rows) & set(ids))
        texts = all(isinstance(value, str) for value in labels[name])
        if counts_rows(name) and labels[name] == list(range(len(table))):
            # Pandas numbers rows from 0 whatever the runs are called, so this only counts if they start there too.
            found += [name] if 0 in ids and hits == len(set(ids)) else []
        elif 2 * hits > min(len(ids), len(table)) or (name == first and (texts or counts_rows(name))):
            found.append(name)
    return found


def is_counter(column: pd.Series) -> bool:
    """Whether a column holds whole numbers that count from about 0, in any order and with a few gaps."""
    values = [as_id(value) for value in column]
    numbers = [value for value in values if isinstance(value, int)]
    return len(set(numbers)) == len(values) > 2 and min(numbers) >= 0 and max(numbers) < 1.5 * len(numbers) + 1


def _match(runs: Runs, ids: Ids, column: pd.Series) -> tuple[Ids, bool]:
    """Each cell as a run id, and whether the cells are the very names of the runs' files."""
    labels = ["" if pd.isna(value) else as_id(value) for value in column]
    known = set(ids)
    options = [(labels, False)]
    for names in runs.aliases:
        owners = dict(zip(map(as_id, names), ids, strict=True))
        if len(owners) == len(known):
            tails = [str(label).rstrip("/").rpartition("/")[2] for label in labels]
            rows = [owners.get(label, owners.get(tail, label)) for label, tail in zip(labels, tails, strict=True)]
            options.append((rows, True))
    theirs, mine = varying_numbers([label for label in labels if label != ""]), varying_numbers(ids)
    if theirs and mine:
        owners, numbers = dict(zip(mine, ids, strict=True)), iter(theirs)
        counted = (label if label == "" else next(numbers) for label in labels)
        options.append(([owners.get(number, number) for number in counted], False))
    best = max(options, key=lambda option: len(known.intersection(option[0])))
    if best[1] and theirs and len(theirs) == len(labels):
        # Rows that have no file are listed under the same kind of id as those that have.
        rows = [row if row in known or n in known else n for row, n in zip(best[0], theirs, strict=True)]
        return rows, True
    return best


def _by_id(runs: Runs, ids: Ids, table: pd.DataFrame, columns: Sequence[str]) -> Pairing:
    known = set(ids)
    matches = {name: _match(runs, ids, table[name]) for name in columns}
    scores = {name: len(known.intersection(rows)) for name, (rows, _) in matches.items()}
    close = [name for name in columns if 2 * scores[name] > max(scores.values())]
    close = [name for name in close if matches[name][1]] or [name for name in close if not counts_rows(name)] or close
    if not close:
        raise ConfeviError(
            f"No run has a row: the runs are {listing(ids, 4)}, but the column {columns[0]!r} holds "
            f"{listing(table[columns[0]], 4)}. Name the right column with `id_column`, mark the id in the file names "
            "with a pattern such as 'run_{id}.nc', or set `pairing` to 'position'."
        )
    if len({tuple(row if row in known else None for row in matches[name][0]) for name in close}) > 1:
        raise ChoiceNeeded("Several columns could hold the run ids, and they disagree.", "id_column", close)
    name = close[0]
    rows, exact = matches[name]
    if not exact and _is_shifted(set(rows), known):
        raise ConfeviError(
            f"The runs are numbered from {min(ids, key=_number)} but the column {name!r} from "
            f"{min(rows, key=_number)}, so joining by id could pair each run with its neighbour's row. Renumber one "
            "side, or remove the row that has no run."
        )
    return Pairing(rows, ids, name, f"Joined by run id, on the column {name or 'with no name'!r}.")


def _number(run: Hashable) -> float:
    return run if isinstance(run, int) else np.inf


def _is_shifted(rows: set[Hashable], runs: set[Hashable]) -> bool:
    """Whether one side counts from 0 and the other from 1, to the same length."""
    if not all(isinstance(run, int) for run in rows | runs):
        return False
    ends = sorted((min(map(_number, side)), max(map(_number, side))) for side in (rows, runs))
    return ends[0][0] == 0 and ends[1] == (1, ends[0][1] + 1)


def _is_shuffled(ids: Ids) -> bool:
    """Whether these could be the positions of the other side's entries, in another order."""
    numbers = [_number(run) for run in varying_numbers(ids) or ()]
    start = min(numbers, default=2)
    return start in (0, 1) and numbers != sorted(numbers) == [start + i for i in range(len(numbers))]


def _check_order(runs: Runs, ids: Ids, table: pd.DataFrame, columns: Sequence[str]) -> None:
    """Refuse to pair by position where the side that has ids suggests another order."""
    if len(ids) != len(table):
        return
    if runs.numbered and not runs.in_memory and any(_is_shuffled(list(map(as_id, table[name]))) for name in columns):
        raise ChoiceNeeded(
            f"The runs have no ids, and the table's {columns[0]!r} is not in order. Are the runs in the order of "
            "the rows, or of those ids?",
            "pairing",
            PAIRINGS,
        )
    steps = {_number(b) - _number(a) for a, b in pairwise(ids) if isinstance(a, int)}
    even = len(steps) <= 1 and all(isinstance(run, int) for run in ids)
    if _is_shuffled(ids) or (runs.one_file_each and not even and len(ids) > 1):
        raise ChoiceNeeded(
            f"The table has no column of run ids, and the runs ({listing(ids, 6)}) do not simply count up. "
            "Add a column `run`, or say how rows and runs pair.",
            "pairing",
            PAIRINGS,
        )


def _by_position(runs: Runs, ids: Ids, table: pd.DataFrame, columns: Sequence[str]) -> Pairing:
    if len(ids) != len(table):
        fix = (
            "Make them match. If the runs lie along another axis, name it with `run_dim`; if the table's ids count "
            "the runs, set `pairing` to 'from 0' or 'from 1'."
            if runs.numbered
            else "Add a column `run`, or set `pairing` to 'from 0' or 'from 1' to number the rows."
        )
        raise ConfeviError(f"There are {len(ids)} runs but {len(table)} rows, and no run ids to join them by. {fix}")
    column = None
    if runs.numbered and columns and table[columns[0]].is_unique and table[columns[0]].notna().all():
        column = columns[0]
        ids = [as_id(value) for value in table[column]]
    rows = f"{len(ids)} rows" if runs.numbered else f"rows, in order, go with the runs {listing(ids, 3)}"
    return Pairing(ids, ids, column, f"Paired by position: the {rows}{' follow the runs' * runs.numbered}.")
