"""Any Matplotlib plot, in the sizes, formats and style of the other figures."""

from collections.abc import Callable
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter, NullFormatter
from matplotlib.transforms import offset_copy

from confevi_app.figures.options import FONT_SIZE
from confevi_app.figures.pen import letter
from confevi_app.figures.sheet import MM, WIDTHS, check_number, sheet_of
from confevi_app.figures.style import STILLS, house_style, new_figure, suffix_of, write
from confevi_app.scene.ticks import ticks
from confevi_core.files import replacing


def save_plot(
    draw: Callable[[Figure], object],
    path: str | Path,
    *,
    width: str | int | None = None,
    aspect: float = 1.6,
    dpi: float | None = None,
    font_size: float = FONT_SIZE,
    transparent: bool = False,
    letters: bool = True,
    overwrite: bool = False,
) -> Path:
    """Write what `draw` puts on an empty figure as .png, .pdf or .svg. `aspect` is its width over its height.

    It takes a function because a finished figure has its fonts and line widths fixed. Text is never read as TeX.
    """
    suffix_of(path, STILLS)
    check_number("The aspect", aspect, 0.1, 10)
    sheet = sheet_of(width, dpi, font_size, usual=WIDTHS["double"] * MM)
    with replacing(path, overwrite=overwrite) as draft, house_style(font_size):
        figure = new_figure(sheet.size(sheet.width / aspect), sheet.dpi, layout="constrained")
        draw(figure)
        for axes in figure.axes:
            for axis in (axes.xaxis, axes.yaxis):
                if isinstance(axis.get_major_formatter(), LogFormatter):
                    _letter_logarithms(axis)
        if letters:
            _letter_panels(figure, font_size)
        write(figure, draft, transparent=transparent)
    return Path(path).expanduser()


def _letter_logarithms(axis: Axis) -> None:
    """Matplotlib's own labels are TeX."""
    low, high = sorted(axis.get_view_interval())
    labels: dict[float, str] = {}
    if axis.get_scale() == "log":
        labels = {value: text for value, text in ticks(low, high, 6, log=True) if low <= value <= high}
        axis.set_ticks(list(labels))
    axis.set_major_formatter(lambda value, _: labels.get(value, f"{value:g}".replace("-", "−")))
    axis.set_minor_formatter(NullFormatter())


def _letter_panels(figure: Figure, font_size: float) -> None:
    """A twin shares its panel's letter. Colour bars, and axes that are switched off, get none."""
    plots = [axes for axes in figure.axes if axes.axison and axes.get_visible() and axes.get_label() != "<colorbar>"]
    panels: dict[object, Axes] = {}
    for axes in plots:
        panels.setdefault(axes.get_subplotspec() or axes, axes)
    for i, axes in enumerate(panels.values() if len(panels) > 1 else ()):
        corner = offset_copy(axes.transAxes, figure, -0.6 * font_size, 6, units="points")
        axes.text(0, 1, letter(i), transform=corner, ha="right", size=font_size * 8 / 7, weight="bold")
