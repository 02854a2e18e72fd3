"""Where the table is in a file that people have typed: its separator, its header and its first row."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from confevi_core.ensemble.numerals import is_missing, is_number
from confevi_core.ensemble.vocabulary import names_runs

Row = list[str]

SAMPLE_LINES = 200
_SEPARATORS = (",", ";", "\t", "|", " ")
_MARKS = "#%"
_UNIT = re.compile(r"|-|1|%|[(\[].*[)\]]|units?|[°µ]\w*|\w{1,3}[/^]\S+|[kcmMG]?(m|g|s|Pa|J|W|N|Hz)[23]?|K|deg\w*")


@dataclass(frozen=True)
class TableLayout:
    header: Row | None
    start: int
    """The position of the first row after the header and its units."""
    width: int
    numeric: frozenset[int]
    """The columns that mostly hold numbers."""
    stray: int | None = None
    """The position of a row that stands where the header would, but does not fit the columns."""


def split(lines: Iterable[str], separator: str) -> Iterator[Row]:
    """The cells of each row, without surrounding blanks or empty cells at the end."""
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    for row in csv.reader(lines, delimiter=separator, skipinitialspace=True):
        yield trimmed(row)


def trimmed(row: Iterable[str]) -> Row:
    cells = [cell.strip() for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def is_comment(row: Row) -> bool:
    return bool(row) and row[0].startswith(tuple(_MARKS)) and not is_missing(row[0])


def sniff(lines: Sequence[str]) -> tuple[str, TableLayout] | None:
    """The separator that gives the first lines a header, and leaves the most digits inside numbers."""
    best: tuple[tuple[bool, int], str, TableLayout] | None = None
    for separator in _SEPARATORS:
        try:
            rows = list(split(lines, separator))
        except csv.Error:
            continue
        if layout := locate(rows, row_names=any(line.startswith('"') for line in lines[:1])):
            cells = (cell for row in rows[layout.start :] if not is_comment(row) for cell in row if is_number(cell))
            score = layout.header is not None, sum(sum(map(str.isdigit, cell)) for cell in cells)
            if best is None or score > best[0]:
                best = score, separator, layout
    return best and best[1:]


def locate(rows: Sequence[Row], *, row_names: bool = False) -> TableLayout | None:
    """None if the rows hold no column of numbers. With `row_names` the header may lack its first cell, as in R."""
    filled = [row for row in rows if not is_comment(row) and any(map(is_number, row))]
    if not filled:
        return None
    lengths = Counter(map(len, filled))
    width = max(lengths, key=lambda length: (lengths[length], length))
    full = [row for row in filled if len(row) == width]
    numeric = frozenset(i for i in range(width) if 2 * sum(is_number(row[i]) for row in full) > len(full))
    if not numeric:
        return None

    def is_data(row: Row) -> bool:
        found = sum(is_number(row[i]) for i in numeric if i < len(row))
        return not is_comment(row) and 2 * found > len(numeric)

    first = next((position for position, row in enumerate(rows) if is_data(row)), None)
    if first is None:
        return None
    above = {position: row for position, row in enumerate(rows[:first]) if row}
    named = {position: names for position, row in above.items() if (names := _names(row, width, numeric, row_names))}
    headers = {position: names for position, names in named.items() if not is_comment(rows[position])} or named
    if not headers and _is_numbering(rows[first], rows[first + 1 : first + 2]):
        return TableLayout(rows[first], first + 1, width, numeric)
    if not headers:
        typed = [position for position, row in above.items() if not is_comment(row) and not any(map(is_number, row))]
        start = next(i for i, row in enumerate(rows) if i == first or (len(row) == width and i > max(typed or [-1])))
        return TableLayout(None, start, width, numeric, max(typed, default=None))
    last = [position for position, names in headers.items() if not _is_units(names)][-1:] or [min(headers)]
    units = last[0] + 1 < first and _is_units(rows[last[0] + 1])
    return TableLayout(headers[last[0]], last[0] + 1 + units, width, numeric)


def _names(row: Row, width: int, numeric: frozenset[int], row_names: bool) -> Row | None:
    """The row as names for the columns, if it can be their header."""
    names = list(row)
    if is_comment(row):
        names[0] = names[0].lstrip(_MARKS).strip()
        names = names[1:] if not names[0] and len(names) > width else names
        names = names[0].split() if len(names) == 1 < width else names
        if len(names) != width:
            return None
    if row_names and len(names) == width - 1:
        names = ["", *names]
    if len(names) < width:
        return None
    labels = [names[i] for i in numeric if i or names[i]]
    return names if labels and not any(is_number(label) or is_missing(label) for label in labels) else None


def _is_numbering(row: Row, below: Sequence[Row]) -> bool:
    """The header that pandas writes for unnamed columns, as opposed to the row of run 0."""
    if row[0] == "0" and below and below[0][:1] == ["1"] and len(row) < 4:
        return False
    cells = row[1:] if names_runs(row[0]) or not row[0] else row
    return len(cells) > 1 and all(cell == str(i) for i, cell in enumerate(cells))


def _is_units(row: Row) -> bool:
    return any(row) and all(_UNIT.fullmatch(cell.lstrip(_MARKS).strip()) for cell in row)
