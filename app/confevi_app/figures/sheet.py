"""How large a figure is, on paper and in pixels."""

import math
import re
from numbers import Real
from typing import Any, NamedTuple

from confevi_core.errors import ConfeviError

WIDTHS = {"single": 89, "medium": 136, "double": 183}
"""Journal column widths, in millimetres."""
MM = 1 / 25.4
MAX_MEGAPIXELS = 80

_INCHES = {"mm": MM, "cm": 10 * MM, "in": 1.0, "pt": 1 / 72}
_LENGTH = re.compile(r"(\d{1,6}(?:\.\d*)?) *(mm|cm|in|pt|px|)")
_DPI, _LEAST_PIXELS = 300, 2000


class Sheet(NamedTuple):
    """`width` and the font size `em` are in pixels, as is every length on a page."""

    width: int
    dpi: float
    em: float

    def size(self, height: float) -> tuple[int, int]:
        """Whole pixels, for a page of this height."""
        if self.width * height > MAX_MEGAPIXELS * 1e6:
            raise ConfeviError(
                f"A figure of {self.width} × {height:.0f} pixels is over the limit of {MAX_MEGAPIXELS} megapixels. "
                "Lower the dpi or the width."
            )
        return self.width, math.ceil(height)


def sheet_of(width: str | int | None, dpi: float | None, font_size: float, *, usual: float) -> Sheet:
    """A width in pixels with no dpi is the `usual` page, of that many inches, at another resolution."""
    check_number("The font size, in points,", font_size, 4, 48)
    if dpi is not None:
        check_number("The dpi", dpi, 30, 2400)
    length, unit = (usual, "in") if width is None else _parsed(width)
    if unit == "px":
        check_number("A width in pixels", length, 200, 16000)
        dpi = dpi or length / usual
        return Sheet(round(length), dpi, font_size * dpi / 72)
    inches = length * _INCHES[unit]
    check_number("The width, in millimetres,", round(inches / MM, 3), 25, 1300)
    dpi = dpi or _DPI * math.ceil(_LEAST_PIXELS / (_DPI * inches))
    return Sheet(round(inches * dpi), dpi, font_size * dpi / 72)


def check_number(what: str, value: Any, low: float, high: float) -> None:
    if not (isinstance(value, Real) and low <= float(value) <= high):
        raise ConfeviError(f"{what} must be a number from {low:g} to {high:g}, but got {value!r}.")


def _parsed(width: str | int) -> tuple[float, str]:
    text = str(width).strip().lower()
    if text in WIDTHS:
        return WIDTHS[text], "mm"
    match = _LENGTH.fullmatch(text)
    if match is None or (not match[2] and float(match[1]) < 200):
        raise ConfeviError(
            f"The width must be {', '.join(WIDTHS)}, or a length with its unit such as 120mm, 6.5in or 3000px, "
            f"but got {width!r}."
        )
    return float(match[1]), match[2] or "px"
