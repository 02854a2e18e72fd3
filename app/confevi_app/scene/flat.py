"""2D fields as images with contour lines, and 1D fields as curves. Neither needs OpenGL."""

import numpy as np
from contourpy import contour_generator
from matplotlib.colors import to_rgba_array

from confevi_app.scene.lattice import Window, indices, resample
from confevi_app.scene.marks import Line, broken
from confevi_app.scene.panels import Panel
from confevi_app.scene.projection import Projection


def magnified(values: np.ndarray, window: Window, shown: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """A [y, x] array that fills `window`, at the pixels of a picture of the part `shown`. Row 0 is the lowest."""
    for i in (0, 1):
        shares = shown[i][0] + (np.arange(size[i]) + 0.5) / size[i] * (shown[i][1] - shown[i][0])
        values = resample(values, 1 - i, indices(shares, window[i], values.shape[1 - i]))
    return values


def image(panel: Panel, arrays: list[np.ndarray], projection: Projection) -> np.ndarray:
    """RGBA of the projection's size, transparent outside the axes and where masked."""
    (left, top), (right, bottom) = projection.frame.astype(int).clip(0, projection.size)
    pixels = np.zeros((*projection.size[::-1], 4), np.uint8)
    if len(panel.window) == 1 or right == left or bottom == top:
        return pixels

    def spread(values: np.ndarray) -> np.ndarray:
        return magnified(values, panel.window, projection.shown, (right - left, bottom - top))[::-1]

    theme = panel.theme
    if panel.mode in ("envelope", "exceedance"):
        lower, upper = spread(arrays[0]), spread(arrays[2])
        names = [theme.surely_not, theme.possibly, theme.surely]
        names = names if panel.mode == "exceedance" else [theme.surely_not, theme.line, theme.surely_not]
        table = np.round(to_rgba_array([*names, "#00000000"]) * 255).astype(np.uint8)
        colours = table[np.where(np.isnan(lower), 3, (lower > panel.iso_value) * 1 + (upper > panel.iso_value))]
    else:
        values = spread(arrays[0])
        colours = panel.scale.colours(np.round(values) if panel.field == "misses" else values)
    pixels[top:bottom, left:right] = colours
    return pixels


def lines(panel: Panel, arrays: list[np.ndarray], projection: Projection, font_size: float) -> tuple[Line, ...]:
    """A 1D field's curve, or a 2D field's contours."""
    theme, width = panel.theme, font_size / 7
    if len(panel.window) == 1:
        along, colour = (
            _centres(panel.window[0], len(arrays[0])),
            theme.lower if panel.scale_name == "value" else theme.upper,
        )
        curves = [np.column_stack([along, panel.scale.position(values).clip(-100, 100)]) for values in arrays]
        first, *bounds = (_inside(projection.pixels(curve), projection) for curve in curves)
        return Line(first, colour, width), *(Line(bound, colour + "80", width / 2) for bound in bounds)
    if panel.mode == "isosurface":
        points = _contour(arrays[-1], panel, projection)
        return Line(points, theme.paper, 2.2 * width), Line(points, theme.ink, width)
    if panel.mode == "envelope":
        pairs = zip(arrays, panel.legend, strict=True)
        return tuple(Line(_contour(values, panel, projection), colour, width) for values, (_, colour) in pairs)
    return ()


def _centres(span: tuple[float, float], count: int) -> np.ndarray:
    return span[0] + (np.arange(count) + 0.5) / count * (span[1] - span[0])


def _contour(values: np.ndarray, panel: Panel, projection: Projection) -> np.ndarray:
    counts = values.shape[::-1]
    x, y = (np.r_[span[0], _centres(span, n), span[1]] for span, n in zip(panel.window, counts, strict=True))
    padded = np.ma.masked_invalid(np.pad(values, 1, mode="edge"))
    pieces = contour_generator(x, y, padded, line_type="Separate").lines(panel.iso_value)
    return _inside(projection.pixels(broken([np.asarray(piece) for piece in pieces])), projection)


def _inside(points: np.ndarray, projection: Projection) -> np.ndarray:
    """The line, cut where it leaves the axes."""
    low, high = projection.frame
    if not ((points < low - 1e-6) | (points > high + 1e-6)).any():
        return points
    starts, steps = points[:-1], np.diff(points, axis=0) + 1e-12
    crossings = np.sort([(low - starts) / steps, (high - starts) / steps], axis=0)
    enter, leave = crossings[0].max(axis=1).clip(0, None), crossings[1].min(axis=1).clip(None, 1)
    cuts = np.column_stack([enter, leave, np.full_like(enter, np.nan)])
    return (starts[:, None] + cuts[..., None] * steps[:, None])[enter < leave].reshape(-1, 2)
