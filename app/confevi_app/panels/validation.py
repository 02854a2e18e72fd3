"""The Validation tab: how the model did on runs that it had not seen, and any of those runs in the picture."""

import os
from pathlib import Path

import panel as pn

from confevi_app import validating
from confevi_app.panels.section import Section
from confevi_app.panels.validation_charts import coverage_chart, error_chart, gate_chart
from confevi_app.panels.widgets import column, facts, heading, html, note, select, text
from confevi_core.evaluation import wording
from confevi_core.evaluation.evaluation import Evaluation
from confevi_core.progress import Progress

_LISTED = 200


class Validation(Section):
    def build(self) -> pn.viewable.Viewable:
        validating.restore(self.state)
        self.overview, self.details = column(gap=0.45), column(gap=1.4)
        self.run, self.outcome = select("Show a held-out run", []), text()
        self.picker = column(self.run, self.outcome, gap=0.3)
        self.report = self.download("Save the report", lambda: "evaluation.html", self._write_report)
        self.follow(self._show, "evaluation")
        self.link(self.run, "truth", "design", "evaluation", read=self._picked, write=self._pick)
        self.follow(self._show_outcome, "truth", "design", "evaluation")
        return column(self.overview, self.picker, self.details, self.report, self._scoring(), gap=1.4)

    def _scoring(self) -> pn.Column:
        options = {"margin": 0, "sizing_mode": "stretch_width"}
        self.source = pn.widgets.TextInput(label="Folder, file, pattern or recipe", **options)
        self.table = pn.widgets.TextInput(label="Table of parameters", placeholder="If not beside the runs", **options)
        self.score = self.task("Score these runs", self._score, self.state.announce)
        explanation = "Runs that neither fitted nor calibrated this model. Export then saves the scores with it."
        return column(heading("Score other runs", explanation), self.source, self.table, self.score, gap=0.45)

    def _show(self) -> None:
        evaluation = self.state.evaluation
        self.report.visible, self.picker.visible = evaluation is not None, bool(evaluation and evaluation.readers)
        if evaluation is None:
            self._show_held_out_errors()
            return
        scored = f"On {wording.count(evaluation.summary['runs'], 'run')} that the model had not seen."
        self.overview.objects = [heading("Validation", scored), text(facts(wording.headlines(evaluation)))]
        if not evaluation.readers:
            self.overview.append(note("The model file holds none of their fields. To see them, score them below."))
        self.run.options = {"Choose…": None, **_choices(evaluation)}
        charts = {
            "Trust gate": gate_chart(evaluation, lambda run: self.soon(lambda: self._pick(run))),
            "Intervals": coverage_chart(evaluation),
        }
        sections = wording.sections(evaluation)
        self.details.objects = [
            column(heading(title), *charts.get(title, ()), text(_lines(sections[title])), gap=0.35)
            for title in dict.fromkeys([*charts, *sections])
        ]

    def _show_held_out_errors(self) -> None:
        known = {name: self.surrogate.describe()[name] for name in ("Median error", "Skill", "Intervals")}
        explanation = "This model has not been scored on new runs. These are the errors that it measured when fitted."
        self.overview.objects = [heading("Validation", explanation), text(_lines(known)), error_chart(self.surrogate)]
        self.details.objects = []

    def _picked(self) -> object:
        run = validating.shown_run(self.state)
        return run if run in self.run.values else None

    def _pick(self, run: object) -> None:
        if run is not None:
            self.background(lambda: validating.show_run(self.state, run), self._shown_run)

    def _shown_run(self, _: None) -> None:
        with self.showing():
            self.run.value = self._picked()

    def _show_outcome(self) -> None:
        run, evaluation = validating.shown_run(self.state), self.state.evaluation
        words = "Puts its truth, the prediction, the error and the misses in the picture."
        if run is not None and evaluation is not None:
            words = wording.outcome(evaluation, run)
        self.outcome.object = html('<p class="hint">{}</p>', words)

    def _score(self, progress: Progress) -> str:
        source, table = (_typed_path(box.value_input or box.value or "") for box in (self.source, self.table))
        evaluation = validating.score(self.state, source, table or None, progress)
        return f"Scored {wording.count(evaluation.summary['runs'], 'run')}."

    def _write_report(self, path: Path, progress: Progress) -> None:
        from confevi_app.report.page import save_report

        if self.state.evaluation is not None:
            save_report(self.state.evaluation, path, progress=progress)


def _choices(evaluation: Evaluation) -> dict[str, object]:
    """The worst first."""
    errors = evaluation.runs.error
    return {
        f"Run {run}: {wording.share(errors[run])} error, {wording.place(evaluation, run)}": run
        for run in reversed(evaluation.spanning(_LISTED))
    }


def _lines(lines: dict[str, str]) -> str:
    entries = "".join(html("<dt>{}</dt><dd>{}</dd>", name, words) for name, words in lines.items())
    return f'<dl class="scores">{entries}</dl>'


def _typed_path(typed: str) -> str:
    """A file manager's "copy as path" adds quotes."""
    return os.path.expanduser(typed.strip().strip("\"'"))  # noqa: PTH111
