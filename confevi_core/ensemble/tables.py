"""Tables with a row for each run: delimited text, Excel and NumPy files."""

import csv
import os
import re
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from confevi_core.ensemble.faults import ChoiceNeeded
from confevi_core.ensemble.limits import MAX_PARAMETERS, MAX_RUNS, MAX_TABLE_BYTES, check_runs
from confevi_core.ensemble.numerals import Numerals, is_missing, is_number
from confevi_core.ensemble.table_layout import SAMPLE_LINES, Row, TableLayout, is_comment, locate, sniff, split, trimmed
from confevi_core.ensemble.vocabulary import counts_rows, names_runs
from confevi_core.ensemble.wording import listing
from confevi_core.errors import ConfeviError
from confevi_core.files import replacing

TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".out")
EXCEL_SUFFIXES = (".xlsx", ".xlsm")
UNNAMED = "unnamed_columns"
"""The key in a table's `attrs` that is True if the file has no header, so that the columns are `p0`, `p1`…"""

_FORMULA = ("=", "+", "-", "@")


def read_table(path: str | Path, *, sheet: str | None = None) -> pd.DataFrame:
    """The table in a file. If one column plainly holds run ids, it is the index, under its own name."""
    table = read_columns(path, sheet=sheet)
    ids = [name for name in table if names_runs(name)] or [name for name in table.columns[:1] if counts_rows(name)]
    if not ids or table[ids[0]].duplicated().any() or len(table.columns) == 1:
        return table
    return table.set_index(ids[0]).rename_axis(ids[0] or "run")


def read_columns(path: str | os.PathLike[str], *, sheet: str | None = None) -> pd.DataFrame:
    """Every column of a table. A cell of text among numbers is kept as text; an empty cell is NaN."""
    path = Path(path).expanduser()
    with opening_table(path):
        if path.stat().st_size > MAX_TABLE_BYTES:
            raise ConfeviError(f"{path.name} is past the limit of {MAX_TABLE_BYTES >> 20} MB for a table. Split it.")
        if path.suffix.lower() in (".xls", ".ods", ".numbers", ".parquet", ".json"):
            raise ConfeviError(f"{path.name}: a table must be text, .xlsx or .npy. Save it as CSV.")
        if path.suffix.lower() == ".npy":
            return _array_table(path)
        return _excel_table(path, sheet) if path.suffix.lower() in EXCEL_SUFFIXES else _text_table(path)


def is_table(path: Path) -> bool:
    """Whether a file is narrow enough to be a table of parameters, rather than a field in each row."""
    suffix = path.suffix.lower()
    if not path.is_file() or suffix not in (*TEXT_SUFFIXES, ".npy"):
        return suffix in EXCEL_SUFFIXES
    with opening_table(path), path.open("rb") as file:
        if suffix == ".npy":
            shape = (np.lib.format.read_magic(file) == (1, 0) and np.lib.format.read_array_header_1_0(file)[0]) or ()
            return len(shape) == 2 and shape[1] <= MAX_PARAMETERS
        return max(len(re.split(rb"[,;\s]+", line)) for line in file.readlines(2**16) or [b""]) <= 4 * MAX_PARAMETERS


def write_table(table: pd.DataFrame, path: str | Path, *, overwrite: bool) -> None:
    """Write CSV, TSV or Excel with every digit. The index is written if it has a name."""
    suffix = Path(path).suffix.lower()
    if suffix not in (".csv", ".tsv", ".txt", ".xlsx"):
        raise ConfeviError(f"Cannot write {path}: a table's name must end in .csv, .tsv, .txt or .xlsx.")
    flat = table.reset_index(drop=table.index.name is None)
    flat = flat.apply(lambda column: column if column.dtype.kind in "fiub" else column.map(_inert))
    flat = flat.rename(columns=_inert)
    with replacing(path, overwrite=overwrite) as draft:
        if suffix == ".xlsx":
            flat.to_excel(draft, index=False, engine="openpyxl")
        else:
            flat.to_csv(draft, index=False, sep="," if suffix == ".csv" else "\t", encoding="utf-8")


@contextmanager
def opening_table(path: Path) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError as error:
        raise ConfeviError(f"{path.name} is not UTF-8 text. Save it as UTF-8 (in Excel, “CSV UTF-8”).") from error
    except csv.Error as error:
        raise ConfeviError(f"Cannot read {path.name}: {error}. Check its quotation marks.") from error
    except ValueError as error:
        raise ConfeviError(f"{path.name} is truncated or damaged ({error}).") from error
    except OSError as error:
        raise ConfeviError(f"Cannot read the table {path}: {error.strerror}.") from error


def _inert(cell: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA) and not is_number(cell) else cell


def _as_typed(cell: str) -> str:
    return cell[1:] if cell.startswith(tuple(f"'{sign}" for sign in _FORMULA)) else cell


def _text_table(path: Path) -> pd.DataFrame:
    lines = path.read_text(encoding="utf-8-sig").splitlines(keepends=True)
    if len(lines) > 2 * MAX_RUNS:
        check_runs(len(lines))
    if not (found := sniff(lines[:SAMPLE_LINES])):
        raise ConfeviError(f"{path.name} holds no column of numbers. It needs a header and a row for each run.")
    separator, layout = found
    return _frame(path.name, list(split(lines, separator)), layout, separator)


def _excel_table(path: Path, sheet: str | None) -> pd.DataFrame:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # openpyxl lists the styles and extensions that it skips
            book = pd.read_excel(
                path, sheet_name=None, header=None, dtype=object, na_filter=False, nrows=2 * MAX_RUNS, engine="openpyxl"
            )
    except Exception as error:  # a bad archive, bad XML and a missing part each raise their own type
        raise ConfeviError(f"{path.name} is not a readable Excel workbook ({error}). Save it again.") from error
    sheets = {name: [trimmed(map(_spelled, row)) for row in cells.to_numpy()] for name, cells in book.items()}
    layouts = {name: layout for name, rows in sheets.items() if (layout := locate(rows[:SAMPLE_LINES]))}
    if not layouts:
        raise ConfeviError(f"{path.name} holds no column of numbers. It needs a header and a row for each run.")
    if sheet not in layouts and (sheet or len(layouts) > 1):
        raise ChoiceNeeded(f"{path.name} has tables on these sheets.", "sheet", layouts)
    name = sheet or next(iter(layouts))
    return _frame(path.name, sheets[name], layouts[name], "\t")


def _spelled(cell: Any) -> str:
    """With an exponent, a number cannot be mistaken for one with thousands separators."""
    return np.format_float_scientific(cell) if isinstance(cell, float) else str(cell)


def _frame(name: str, rows: Sequence[Row], layout: TableLayout, separator: str) -> pd.DataFrame:
    if layout.stray is not None:
        raise ConfeviError(
            f"{name}, line {layout.stray + 1}: the header {listing(rows[layout.stray], 6)} does not give one name to "
            f"each of the {layout.width} columns below it. Name every column, and put quotes around any name or "
            "number that holds the separator."
        )
    width = max(layout.width, len(layout.header or ()))
    body = {
        line: row
        for line, row in enumerate(rows[layout.start :], layout.start + 1)
        if row != layout.header and not is_comment(row) and (sum(map(bool, row)) > 1 or any(map(is_number, row)))
    }
    check_runs(len(body))
    for line, row in body.items():
        if len(row) > width or (separator == " " and len(row) < width):
            raise ConfeviError(
                f"{name}, line {line}: {len(row)} cells where the table has {width} columns. Give every row one cell "
                "for each column, with quotes around any cell that holds the separator."
            )
    numerals = Numerals((cell for row in body.values() for cell in row), separator)
    header = [_as_typed(label) for label in layout.header or ()]
    unnamed = all(label.isdigit() or not label for label in header)
    header = [label and f"p{label}" for label in header] if unnamed else header
    columns = []
    for i in range(width):
        cells = {line: row[i] if i < len(row) else "" for line, row in body.items()}
        label = header[i] if header else f"p{i}"
        if label or any(cells.values()):
            columns.append(_column(cells, numerals, name).rename(label))
    if twice := [label for label, count in Counter(column.name for column in columns).items() if count > 1]:
        raise ConfeviError(f"{name} has more than one column named {listing(twice)}. Give each its own name.")
    table = pd.concat(columns, axis=1)
    table.attrs[UNNAMED] = unnamed
    return table


def _column(cells: dict[int, str], numerals: Numerals, name: str) -> pd.Series:
    values: list[Any] = []
    for line, cell in cells.items():
        if cell.isascii() and cell.isdigit() and len(cell) < 19:
            values.append(int(cell))
        elif (number := numerals.read(cell, f"{name}, line {line}")) is not None:
            values.append(number)
        else:
            values.append(np.nan if is_missing(cell) else _as_typed(cell))
    return pd.Series(values)


def _array_table(path: Path) -> pd.DataFrame:
    try:
        array = np.load(path, allow_pickle=False)
    except (ValueError, EOFError) as error:
        raise ConfeviError(f"{path.name} is not a plain NumPy array of numbers ({error}).") from error
    if array.ndim not in (1, 2):
        raise ConfeviError(f"{path.name} has shape {array.shape}, but a table needs a row for each run.")
    check_runs(len(array))
    if array.dtype.names:
        return pd.DataFrame({name: array[name].tolist() for name in array.dtype.names})
    table = pd.DataFrame(array.astype(array.dtype.newbyteorder("="))).add_prefix("p")
    table.attrs[UNNAMED] = True
    if (beside := path.with_name("names.txt")).is_file():
        # This file lists either each row's field file or each column's name.
        names = [line.strip() for line in beside.read_text(encoding="utf-8-sig").splitlines() if line.strip()]
        if len(names) == len(table) != len(table.columns):
            table["file"] = names
        elif len(set(names)) == len(names) in (len(table.columns), len(table.columns) - 1):
            table.columns, table.attrs = ["index", *names][-len(table.columns) :], {}
    return table
