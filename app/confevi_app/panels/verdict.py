"""Whether to trust the answer on show, and why."""

import time
from collections.abc import Iterable
from typing import TYPE_CHECKING

import panel as pn

from confevi_app.observable import explain
from confevi_app.panels.glossary import TERMS
from confevi_app.panels.section import Section
from confevi_app.panels.widgets import Slider, column, heading, html, text

if TYPE_CHECKING:
    from confevi_core.trust.report import Check

_TOLERANCES = [0.001, 0.002, 0.005, 0.01, 0.02, 0.03, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3, 0.5]
_YIELD_SECONDS = 0.1
"""The picture goes first: a verdict needs a full prediction, and would compete with it for the processor."""


class Verdict(Section):
    def build(self) -> pn.viewable.Viewable:
        self.card = text(_card("Checking…", ""))
        self.tolerance = Slider(label="Tolerance", units="%", factor=100, stops=_TOLERANCES, hint=TERMS["Tolerance"])
        self.link(self.tolerance, "tolerance", read=lambda: self.state.tolerance, write=self.state.set_tolerance)
        self.follow(self._ask, "design", "confidence_level", "tolerance")
        layout = column(heading("Trust"), self.card, self.tolerance, gap=0.45)
        if self.state.runs:
            from confevi_app.panels.solver import SolverPanel

            layout.append(self.part(SolverPanel))
        return layout

    def _ask(self) -> None:
        self.background(self._assess, self._show)

    def _assess(self) -> str:
        """A failure replaces the verdict, since the old one was about another design."""
        time.sleep(_YIELD_SECONDS)
        self.soon(lambda: self.card.param.update(css_classes=["stale"]))
        self.state.rested()
        try:
            report = self.state.trust_report()
        except Exception as error:
            return _card("NO VERDICT", explain(error))
        return _card(report.decision, report.reason, report.checks)

    def _show(self, card: str) -> None:
        self.card.param.update(object=card, css_classes=[])


def _card(decision: str, reason: str, checks: Iterable["Check"] = ()) -> str:
    mark = '<li class="{}" tabindex="0" aria-description="{}">{}</li>'
    marks = "".join(html(mark, "pass" if check.passed else "fail", _explained(check), check.name) for check in checks)
    opening = html('<div class="verdict {}" role="status"><b>{}</b>', decision.lower(), decision)
    return f"{opening}<ul>{marks}</ul>{html('<p>{}</p>', reason)}</div>"


def _explained(check: "Check") -> str:
    return f"{check.detail}\n{TERMS.get(check.name, '')}".strip()
