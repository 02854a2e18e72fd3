"""No text leaves the page, or touches other text."""

import itertools
from contextlib import closing

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.textpath import TextToPath
from matplotlib.transforms import Affine2D, Bbox

from confevi_app.figures.options import Options
from confevi_app.figures.page import Page
from confevi_app.figures.pen import letter, shortened, text_width, wrapped
from confevi_app.figures.style import house_style
from confevi_app.scene.scene import Scene
from confevi_app.view import Pin, View


def composed(model, entries, options):
    first = model.space.parameters[0]
    values = np.linspace(first.low, first.high, entries.get("pins", 0))
    pins = [Pin(f"the design number {i}", model.space.defaults | {first.name: x}) for i, x in enumerate(values)]
    view = View(design=model.space.defaults).replace(**entries | {"pins": pins})
    with closing(Scene(model)) as scene, house_style():
        page = Page(model, scene, view, Options(dpi=72, **options), movie="sweep" in options)
        return page, page.compose(view, page.paint(view))


def outline(text):
    """The corners of the turned rectangle around a text's letters, in pixels."""
    width, height, descent = TextToPath().get_text_width_height_descent(
        text.get_text(), text.get_font_properties(), False
    )
    box = Bbox.from_bounds(-width / 2 * (text.get_ha() == "center"), -descent, width, height)
    place = Affine2D().rotate_deg(text.get_rotation()).translate(*text.get_transform().transform(text.get_position()))
    return place.transform(box.corners()[[0, 1, 3, 2]])


def overlap(a, b):
    """Two rectangles are apart if their shadows on one of their own sides are."""
    sides = np.vstack([np.diff(a[:3], axis=0), np.diff(b[:3], axis=0)]).T
    a, b = a @ sides, b @ sides
    return ((a.max(axis=0) > b.min(axis=0)) & (b.max(axis=0) > a.min(axis=0))).all()


@pytest.mark.parametrize(
    ("model", "entries", "options"),
    [
        ("surrogate", {"mode": "slices"}, {}),
        ("surrogate", {"mode": "slices"}, {"width": "single"}),
        ("surrogate", {"mode": "exceedance", "pins": 1, "compare": "side"}, {}),
        ("flat", {}, {"font_size": 11}),
        ("flat", {"fields": ("prediction", "width"), "pins": 5, "compare": "side"}, {}),
        ("flat", {"pins": 2, "compare": "difference"}, {"width": "single"}),
        ("flat", {"mode": "envelope"}, {"width": "50mm"}),
        ("flat", {"crop": ((0, 1), (0.4, 0.5), (0, 1))}, {}),
        ("flat", {"crop": ((0.4, 0.5), (0, 1), (0, 1))}, {}),
        ("flat", {"axes": False}, {"columns": 6}),
        ("flat", {}, {"sweep": "radius"}),
        ("curve", {}, {}),
        ("odd", {}, {}),
        ("odd", {}, {"width": "single"}),
        ("odd", {"mode": "exceedance", "pins": 2, "compare": "side"}, {}),
    ],
)
def test_text_is_whole_and_apart(request, model, entries, options):
    page, figure = composed(request.getfixturevalue(model), entries, options)
    assert FigureCanvasAgg(figure).get_width_height() == page.size
    outlines = [(text.get_text(), outline(text)) for text in figure.axes[0].texts]
    assert [text for text, box in outlines if not all(figure.bbox.contains(*point) for point in box)] == []
    pairs = itertools.combinations(outlines, 2)
    assert [(one, other) for (one, a), (other, b) in pairs if overlap(a, b)] == []


@pytest.mark.parametrize(
    ("entries", "options", "columns", "keys"),
    [
        ({}, {}, 3, "below"),
        ({}, {"width": "single"}, 2, "below"),
        ({"fields": ("prediction", "width")}, {}, 2, "beside"),
        ({"fields": ("prediction", "width"), "pins": 2, "compare": "side"}, {}, 3, "row"),
    ],
)
def test_the_grid_suits_the_page(flat, entries, options, columns, keys):
    layout = composed(flat, entries, options)[0].layout
    assert (layout.columns, layout.keys) == (columns, keys)


def test_long_text_wraps_and_then_loses_its_middle():
    lines = wrapped(["alpha", "beta", "gamma", "delta", "epsilon", "omega"], 80, 10, most=2)
    assert lines[0] == "alpha beta"
    assert (lines[1][:3], lines[1][-3:], "…" in lines[1]) == ("gam", "ega", True)
    assert text_width(shortened("x" * 100_000, 80, 10), 10) <= 80


def test_letters_go_on_past_z():
    assert [letter(i) for i in (0, 25, 26, 53)] == ["a", "z", "aa", "bb"]
