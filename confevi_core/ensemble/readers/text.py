"""Delimited text: a matrix, such as one with a run in each row, or named columns with a point in each row."""

from collections import Counter
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import xarray as xr

from confevi_core.ensemble.layout import Layout
from confevi_core.ensemble.naming import as_id, template
from confevi_core.ensemble.numerals import Numerals, is_missing, is_number
from confevi_core.ensemble.readers.access import by_rows, deferred
from confevi_core.ensemble.readers.bare import axis_name
from confevi_core.ensemble.table_layout import Row, TableLayout, is_comment, sniff, split
from confevi_core.ensemble.tables import read_columns
from confevi_core.ensemble.vocabulary import counts_rows, names_runs
from confevi_core.errors import ConfeviError

_SAMPLE_LINES, _SAMPLE_CELLS = 12, 4096


def read(path: Path, layout: Layout) -> xr.Dataset:
    try:
        with path.open(encoding="utf-8-sig") as file:
            lines = list(islice(file, _SAMPLE_LINES))
    except UnicodeDecodeError:
        raise ConfeviError(f"{path.name} is not UTF-8 text. If it is binary, state its `shape` and `dtype`") from None
    if not (found := sniff(lines)):
        raise ConfeviError(f"{path.name} holds no rows of numbers")
    separator, table = found
    values = _value_columns(table)
    if not values:
        return _points(path)
    sample = list(split(lines[table.start :], separator))
    numerals = Numerals((cell for row in sample for cell in row[:_SAMPLE_CELLS]), separator)
    offsets, facts = _scan(path, separator, table, [i for i in range(table.width) if i not in set(values)][:256])

    def run(position: int) -> np.ndarray:
        with path.open("rb") as file:
            file.seek(offsets[position])
            line = file.readline().decode("utf-8-sig")
        cells = next(split([line], separator))
        if (
            len(cells) > table.width
            or len(cells) + len(line.rstrip()) - len(line.rstrip().rstrip(separator)) < table.width
        ):
            raise ConfeviError(f"its row has {len(cells):,} cells, not {table.width:,}")
        cells += [""] * (table.width - len(cells))
        return _numbers([cells[i] for i in values], numerals, f"{path.name}, row {position + 1}")

    coords = {}
    for i, cells in facts.items():
        name = table.header[i] if table.header else "run"
        if names_runs(name) or (counts_rows(name) and cells != [str(n) for n in range(len(cells))]):
            coords["run"] = np.array([as_id(cell) for cell in cells], dtype=object)
        elif not counts_rows(name):
            coords[name] = np.array([numerals.read(cell, path.name) for cell in cells], dtype=float)
    shape = len(offsets), len(values)
    dims = "run" if coords else axis_name(0, shape[0]), axis_name(1, shape[1])
    variable = deferred(dims, shape, float, by_rows(shape[0], run))
    return xr.Dataset({layout.variable or "field": variable}, {name: ("run", cells) for name, cells in coords.items()})


def _value_columns(table: TableLayout) -> list[int]:
    """The columns that hold the field: those named alike but for a number. Ids and parameters may stand beside them."""
    if table.header is None:
        return [i for i in range(table.width) if i or i in table.numeric]
    forms = [template(name) for name in table.header[: table.width]]
    usual, count = Counter(forms).most_common(1)[0]
    return [i for i, form in enumerate(forms) if form == usual] if 2 * count > table.width and "*" in usual else []


def _scan(
    path: Path, separator: str, table: TableLayout, others: Sequence[int]
) -> tuple[list[int], dict[int, list[str]]]:
    """Where each row starts, and its cells in the `others` columns."""
    offsets, offset = [], 0
    facts: dict[int, list[str]] = {i: [] for i in others}
    with path.open("rb") as file:
        for number, line in enumerate(file):
            text = (line if others else line[:_SAMPLE_CELLS]).decode("utf-8-sig", errors="replace")
            row: Row = next(split([text.rstrip("\r\n")], separator), [])
            if number >= table.start and row and not is_comment(row):
                offsets.append(offset)
                for i in others:
                    facts[i].append(row[i] if i < len(row) else "")
            offset += len(line)
    return offsets, facts


def _numbers(cells: Row, numerals: Numerals, place: str) -> np.ndarray:
    try:
        return np.array(cells, dtype=float)
    except ValueError:
        if words := [cell for cell in cells if not is_missing(cell) and not is_number(cell)]:
            raise ConfeviError(f"its row holds {words[0]!r}, which is not a number") from None
        return np.array([numerals.read(cell, place) for cell in cells], dtype=float)


def _points(path: Path) -> xr.Dataset:
    table = read_columns(path).select_dtypes("number")
    return xr.Dataset({name: ("point", table[name].to_numpy()) for name in table if name})
