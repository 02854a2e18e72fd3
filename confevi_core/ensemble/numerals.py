"""Numbers as people and spreadsheets write them."""

import re
from collections.abc import Iterable

from confevi_core.errors import ConfeviError

_FORMS = {
    mark: re.compile(
        rf"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group}'’ \u00a0\u202f]\d{{3}})+)(?:[{mark}]\d+|\.)?|[{mark}]\d+)"
        r"(?:[eEdD][-+]?\d+)?",
        re.ASCII,
    )
    for mark, group in (".,", ",.")
}
_MISSING = {"", "nan", "-nan", "na", "n/a", "#n/a", "null", "none", "-", "--", "–", "—", "?"}


def readings(cell: str) -> dict[str, float]:
    """What a cell is worth under each decimal mark that makes it a number."""
    cell = cell.replace("−", "-")
    return {
        mark: float(re.sub(rf"[^-+\deEdD{mark}]", "", cell).replace(mark, ".").lower().replace("d", "e"))
        for mark, form in _FORMS.items()
        if form.fullmatch(cell)
    }


def is_number(cell: str) -> bool:
    return any(form.fullmatch(cell.replace("−", "-")) for form in _FORMS.values())


def is_missing(cell: str) -> bool:
    return cell.lower() in _MISSING


class Numerals:
    """Reads the cells of one table. `1,234` and `1.234` are read as the table's other cells demand."""

    def __init__(self, cells: Iterable[str], separator: str) -> None:
        self._separator = separator
        marked = (readings(cell) for cell in cells if "," in cell or "." in cell)
        self._marks = {mark for found in marked if len(found) == 1 for mark in found}

    def read(self, cell: str, place: str) -> float | None:
        """The number, or None for text. `place` says where the cell is, for a message."""
        found = readings(cell)
        if len(set(found.values())) < 2:
            return next(iter(found.values()), None)
        if "." in cell and self._marks != {","}:
            return found["."]
        if "," in cell and (self._marks == {","} or (not self._marks and self._separator == ";")):
            return found[","]
        if "," in cell and self._marks == {"."} and self._separator != ";":
            return found["."]
        low, high = sorted(found.values())
        raise ConfeviError(
            f"{place}: {cell!r} could be {low:g} or {high:g}. Write every number with a decimal point "
            "and no thousands separator."
        )
