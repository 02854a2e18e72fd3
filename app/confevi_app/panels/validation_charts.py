"""The charts of the Validation tab."""

from collections.abc import Callable, Hashable, Mapping
from typing import TYPE_CHECKING

import numpy as np
import panel as pn
from bokeh.models import ColumnDataSource, HoverTool, Span, TapTool
from bokeh.plotting import figure

from confevi_app.panels.charts import ACCENT, MUTED, WARM, chart
from confevi_app.panels.widgets import html, note, text
from confevi_app.scene.ticks import ticks
from confevi_core.evaluation.evaluation import Evaluation

if TYPE_CHECKING:
    from confevi_core.surrogate import Surrogate

_GREEN, _RED = "#2fa36b", "#d9544a"
_DECISIONS = {"APPROVED": _GREEN, "REVIEW": WARM, "REJECT": _RED}
_GUARANTEES = {"voxel": ("Per voxel", ACCENT), "field": ("Whole field", _GREEN), "none": ("Raw", WARM)}
_SMALLEST = 1e-9  # per cent: an exact answer still needs a place on a log axis


def error_chart(surrogate: "Surrogate") -> pn.pane.Bokeh:
    """The spread of the errors on the runs that were held out of the fit."""
    errors = (surrogate.calibrating or surrogate.training).errors
    errors = np.sort(100 * errors[np.isfinite(errors)]).clip(_SMALLEST)
    plot = chart("Relative L2 error (%)", "Runs at or below (%)", height=200, x_axis_type="log")
    plot.step(np.r_[errors[0], errors], np.linspace(0, 100, len(errors) + 1), mode="after", color=ACCENT, line_width=2)
    _round_ticks(plot, errors, plot.xaxis)
    return _pane(plot)


def coverage_chart(evaluation: Evaluation) -> list[pn.viewable.Viewable]:
    plot, key = chart("Confidence level (%)", "Coverage (%)", height=210), {}
    plot.line([50, 100], [50, 100], color=MUTED, line_dash="dashed")
    for guarantee, rows in evaluation.intervals.groupby("guarantee", sort=False):
        label, key[label] = _GUARANTEES[str(guarantee)]
        plot.line(100 * rows.level.to_numpy(), 100 * rows.coverage.to_numpy(), color=key[label], line_width=2)
    return [_pane(plot), _key(key)]


def gate_chart(evaluation: Evaluation, pick: Callable[[Hashable], object]) -> list[pn.viewable.Viewable]:
    """Each run's error against its bound. A click on a run whose field is at hand calls `pick`."""
    runs = evaluation.runs
    if not np.isfinite(runs.error_bound).all():
        return []
    ids, (bounds, errors) = runs.index.tolist(), (100 * runs[["error_bound", "error"]].to_numpy().T).clip(_SMALLEST)
    readable, both = runs.index.isin(list(evaluation.readers)), np.r_[bounds, errors]
    plot = chart("Error bound (%)", "Real error (%)", height=230, x_axis_type="log", y_axis_type="log")
    plot.line(*[[both.min(), both.max()]] * 2, color=MUTED)
    tolerance = 100 * evaluation.summary["tolerance"]
    plot.add_layout(Span(location=tolerance, dimension="width", line_color=MUTED, line_dash="dashed"))
    columns = {"x": bounds, "y": errors, "run": list(map(str, ids)), "colour": runs.decision.map(_DECISIONS).tolist()}
    source = ColumnDataSource(columns | {"size": np.where(readable, 8, 5), "alpha": np.where(readable, 0.9, 0.45)})
    dots = plot.scatter("x", "y", source=source, size="size", color="colour", alpha="alpha", line_width=0)
    dots.nonselection_glyph = None
    plot.add_tools(HoverTool(renderers=[dots], tooltips="Run @run"), TapTool(renderers=[dots]))

    def chosen(attr: str, old: list[int], new: list[int]) -> None:
        source.selected.indices = []  # so that the same run can be clicked again
        if hits := [index for index in new if readable[index]]:
            pick(ids[hits[0]])

    source.selected.on_change("indices", chosen)
    _round_ticks(plot, both, plot.axis)
    hint = "Below the diagonal the bound held. The dashed line is the tolerance."
    return [_pane(plot), _key(_DECISIONS), note(hint + " Click a large dot to see its run." * bool(readable.any()))]


def _round_ticks(plot: figure, values: np.ndarray, axes: list) -> None:
    """Bokeh would write powers of ten."""
    labels = dict(ticks(values.min() / 1.1, values.max() * 1.1, 6, log=True))
    for axis in axes:
        axis.update(ticker=list(labels), major_label_overrides=labels)
    plot.grid.visible = False


def _key(colours: Mapping[str, str]) -> pn.pane.HTML:
    entries = "".join(html('<i style="background: {}"></i>{}', colour, label) for label, colour in colours.items())
    return text(f'<p class="key">{entries}</p>')


def _pane(plot: figure) -> pn.pane.Bokeh:
    return pn.pane.Bokeh(plot, margin=0, sizing_mode="stretch_width")
