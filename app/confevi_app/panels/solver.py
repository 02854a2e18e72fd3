"""Under the verdict: "Run the solver", and how the surrogate's answer compares with its result."""

import math
from functools import partial
from typing import Any

import panel as pn

from confevi_app import solving
from confevi_app.panels.section import Section
from confevi_app.panels.widgets import TaskButton, column, html, text
from confevi_app.solving import Score, Truth
from confevi_app.view import View


class SolverPanel(Section):
    def build(self) -> pn.viewable.Viewable:
        self.run = TaskButton(label="Run the solver", hint="Solve this design in full, and keep the run for training.")
        self.run.on_msg(self._on_press)
        self.card, self.back = text(), self.button("Return to the solved design", self._return, quiet=True)
        self.follow(self._show_activity, "solving")
        self.follow(self._offer_return, "truth", "design", "solving")
        self.follow(self._compare, "truth", "confidence_level", "guarantee", "voxel_share")
        return column(self.run, self.card, self.back, gap=0.45)

    def _on_press(self, event: Any) -> None:
        with self.state.reporting():
            if event.data == "start":
                solving.start(self.state)
            elif self.state.runs:
                self.state.runs.cancel.set()

    def _show_activity(self) -> None:
        runs = self.state.runs
        self.run.stage = f"Running {runs.solver.name}…" if runs and self.state.solving else ""

    def _offer_return(self) -> None:
        """The figures are about one design, so they never stand beside the verdict on another."""
        truth = self.state.truth
        self.card.visible = truth is not None and truth.design == self.view.design
        self.back.visible = truth is not None and not self.card.visible
        self.run.visible = self.state.solving or not self.card.visible

    def _return(self) -> None:
        if truth := self.state.truth:
            self.state.set_parameters(truth.design)

    def _compare(self) -> None:
        if truth := self.state.truth:
            self.background(partial(self._describe, truth), self._show)

    def _describe(self, truth: Truth) -> str:
        view, score = self.view, solving.score(self.state, truth)
        lines = "".join(html('<li class="{}">{}</li>', *line) for line in (_error(score), _interval(score, view)))
        if truth.folder:
            place = html('<p title="{}">Kept as run {} in {}</p>', truth.folder, truth.run, truth.folder.name)
        else:
            place = html("<p>Held-out run {}</p>", truth.run)
        return f'<div class="solved" role="status"><ul>{lines}</ul>{place}</div>'

    def _show(self, content: str) -> None:
        self.card.object = content


def _error(score: Score) -> tuple[str, str]:
    words = f"Real error {100 * score.error:.3g}%"
    if not math.isfinite(score.error_bound):
        return "plain", f"{words}, with no bound"
    mark, side = ("pass", "within") if score.error <= score.error_bound else ("fail", "above")
    return mark, f"{words}, {side} the bound"


def _interval(score: Score, view: View) -> tuple[str, str]:
    """Only the whole-field promise is about one run, so only it can pass or fail."""
    share = f"{math.floor(1000 * score.inside) / 10:g}% of voxels"  # one miss must not read as 100%
    if view.guarantee != "field":
        return "plain", f"The interval held in {share}"
    if score.inside >= view.voxel_share:
        return "pass", f"The interval held in {share}"
    return "fail", f"The interval failed: only {share}"
