"""Whether to trust the answer on show, and why."""

import time
from functools import partial
from typing import TYPE_CHECKING

import panel as pn

from confevi_app.panels.glossary import TERMS
from confevi_app.panels.section import Section
from confevi_app.panels.widgets import Slider, column, heading, html, text

if TYPE_CHECKING:
    from confevi_core.trust.report import TrustReport

_TOLERANCES = [0.001, 0.002, 0.005, 0.01, 0.02, 0.03, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3, 0.5]
_YIELD_SECONDS = 0.1
"""The picture goes first: a verdict needs a full prediction, and would compete with it for the processor."""


class Verdict(Section):
    def build(self) -> pn.viewable.Viewable:
        self.card = text('<div class="verdict"><b>Checking…</b></div>')
        self.tolerance = Slider(label="Tolerance", units="%", factor=100, stops=_TOLERANCES, hint=TERMS["Tolerance"])
        self.link(self.tolerance, "tolerance", read=lambda: self.state.tolerance, write=self.state.set_tolerance)
        self.follow(partial(self.background, self._assess, self._show), "design", "confidence_level", "tolerance")
        layout = column(heading("Trust"), self.card, self.tolerance, gap=0.45)
        if self.state.runs:
            from confevi_app.panels.solver import SolverPanel

            layout.append(self.part(SolverPanel))
        return layout

    def _assess(self) -> "TrustReport":
        time.sleep(_YIELD_SECONDS)
        view, tolerance = self.view, self.state.tolerance
        return self.surrogate.trust_report(view.design, tolerance=tolerance, confidence_level=view.confidence_level)

    def _show(self, report: "TrustReport") -> None:
        marks = "".join(
            html('<li class="{}" title="{}">{}</li>', "pass" if check.passed else "fail", check.detail, check.name)
            for check in report.checks
        )
        opening = html('<div class="verdict {}" role="status"><b>{}</b>', report.decision.lower(), report.decision)
        self.card.object = f"{opening}<ul>{marks}</ul>{html('<p>{}</p>', report.reason)}</div>"
