"""`save_report`, which `confevi evaluate` and the Validation tab share."""

import base64
import tempfile
from collections.abc import Callable, Hashable
from functools import partial
from pathlib import Path
from typing import Any

import jinja2

from confevi_app.figures.export import save_figure
from confevi_app.figures.plots import save_plot
from confevi_app.figures.style import suffix_of
from confevi_app.report import plots
from confevi_app.report.renders import with_render_scores
from confevi_app.view import TRUTH_FIELDS, View
from confevi_core.errors import ConfeviError
from confevi_core.evaluation import wording
from confevi_core.evaluation.evaluation import Evaluation
from confevi_core.files import check_writable, replacing
from confevi_core.progress import Progress, reporting

_DPI = 220
_PLOTS = {
    "Accuracy": (
        plots.accuracy,
        "The errors of the runs, beside two answers that need no surrogate. Below the line in b, the surrogate wins.",
    ),
    "Uncertainty": (
        plots.uncertainty,
        "A point for each run. In a, uncertainty should be larger in the runs with larger errors (member level). "
        "In b, it should be large where a run's error is (voxel level). All correlations are Pearson's.",
    ),
    "Intervals": (
        plots.intervals,
        "Coverage should follow the diagonal; the band is the sampling error of the per-voxel line. For the whole "
        "field, coverage is a share of runs. "
        "Dashed lines calibrate afresh on that many of these runs and score others.",
    ),
    "Trust gate": (
        plots.gate,
        "A point for each run. Where the model has an error bound, it held for the runs below the diagonal.",
    ),
}


def check_report(path: str | Path, *, overwrite: bool) -> None:
    suffix_of(path, (".html", ".htm"))
    check_writable(path, overwrite=overwrite)


def save_report(
    evaluation: Evaluation, path: str | Path, *, overwrite: bool = False, progress: Progress | bool = False
) -> Evaluation:
    """Write one HTML file that needs no other, and return the evaluation with the SSIM of its renders added.

    Where nothing can be drawn in 3D, as on many clusters, the report says so in place of the renders.
    """
    check_report(path, overwrite=overwrite)
    with reporting(progress) as report:
        try:
            evaluation = with_render_scores(evaluation, report)
            pictures, trouble = _pictures(evaluation, report), ""
        except ConfeviError as error:
            pictures, trouble = {}, str(error)
        charts: dict[str, tuple[str, str]] = {}
        for heading, (draw, caption) in _PLOTS.items():
            report("Plotting", len(charts) / len(_PLOTS))
            charts[heading] = _embedded(partial(save_plot, partial(draw, evaluation), aspect=2.6, dpi=_DPI)), caption
    template = Path(__file__).with_name("page.html").read_text(encoding="utf-8")
    page = jinja2.Template(template, autoescape=True, trim_blocks=True).render(
        title=wording.title(evaluation),
        model=evaluation.surrogate.describe(),
        headlines=wording.headlines(evaluation),
        sections=wording.sections(evaluation),
        charts=charts,
        worst=wording.worst_runs(evaluation),
        pictures=pictures,
        trouble=trouble,
    )
    with replacing(path, overwrite=overwrite) as draft:
        draft.write_text(page, encoding="utf-8")
    return evaluation


def _pictures(evaluation: Evaluation, progress: Progress) -> dict[str, str]:
    """The worst run whose field is at hand, and a typical one, by their captions."""
    pictures: dict[str, str] = {}
    for run in dict.fromkeys([*evaluation.spanning(2)[-1:], *evaluation.spanning(1)]):
        progress("Drawing runs", len(pictures) / 2)
        caption = f"Run {run}, {wording.place(evaluation, run)}: error {wording.share(evaluation.runs.error[run])}."
        pictures[caption] = _embedded(partial(_draw_run, evaluation, run))
    return pictures


def _draw_run(evaluation: Evaluation, run: Hashable, path: Path) -> None:
    view = View(
        evaluation.designs.loc[run].to_dict(), evaluation.summary["level"], fields=("prediction", *TRUTH_FIELDS)
    )
    options: dict[str, Any] = {"width": "230mm", "dpi": 180, "columns": 4, "letters": False, "caption": False}
    save_figure(evaluation.surrogate, view, path, truth=evaluation.truth(run), rescale=True, **options)


def _embedded(write: Callable[[Path], object]) -> str:
    with tempfile.TemporaryDirectory() as folder:
        write(path := Path(folder) / "picture.png")
        return f"data:image/png;base64,{base64.b64encode(path.read_bytes()).decode()}"
