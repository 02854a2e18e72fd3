"""The Search tab: from a wanted quantity, or an observed field, back to designs."""

from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import panel as pn

from confevi_app import solving
from confevi_app.panels.analysis import Analysis
from confevi_app.panels.charts import spell
from confevi_app.panels.quantity_picker import QuantityPicker
from confevi_app.panels.widgets import Choice, Slider, column, heading, html, note, option, row, text
from confevi_core.analysis.estimates import Estimator
from confevi_core.analysis.inverse import CAUTION, Candidates
from confevi_core.ensemble.faults import ChoiceNeeded
from confevi_core.ensemble.opening import read_field
from confevi_core.ensemble.tables import write_table
from confevi_core.errors import ConfeviError
from confevi_core.progress import Progress

_GOALS = [
    option("maximise", "Maximise"),
    option("minimise", "Minimise"),
    option("target", "Target", "Bring the quantity to a value."),
    option("match", "Match", "Find the designs whose prediction is nearest to an observed field."),
]
_TYPICAL = 24  # designs, whose quantities span the target's slider


class Search(Analysis):
    def build(self) -> pn.viewable.Viewable:
        self.found: Candidates | None = None
        self.goal = Choice(label="Goal", options=_GOALS, value="maximise", sizing_mode="stretch_width")
        self.target = Slider(label="Target")
        self.pessimistic = pn.widgets.Checkbox(label="Judge by the worse end of the interval", margin=0)
        self.observed = pn.widgets.TextInput(
            label="Observed field",
            placeholder="The path of a file with one field",
            margin=0,
            sizing_mode="stretch_width",
        )
        self._by_quantity = column(self.part(QuantityPicker), self.target, self.pessimistic, gap=0.5)
        self._by_field = column(
            self.observed, note("It must be on the model's grid. Empty cells count as not observed."), gap=0.3
        )
        self.start = self.task("Search", self._search, self._show, primary=True)
        self.title, self.cards = text(), column(gap=0.4)
        export = self.exporter({"Plot": ("candidates", self._save)})
        export.append(self.download("Table", lambda: "candidates.csv", self._write, sizing_mode=None))
        attach = "" if self.state.runs else " To do so from here, start the app with --solver FILE."
        self.results = column(self.title, text(html('<p class="caution">{}</p>', CAUTION + attach)), self.cards, export)
        self.results.visible = False
        self.on_input(self.goal, lambda _: self._offer())
        self.follow(self._adapt, "quantity", "surrogate")
        self.follow(self._mark, "design")
        self._offer()
        return column(heading("Inverse search"), self.goal, self._by_quantity, self._by_field, self.start, self.results)

    def _offer(self) -> None:
        self._by_field.visible, self._by_quantity.visible = self.goal.value == "match", self.goal.value != "match"
        self.target.visible = self.goal.value == "target"

    def _adapt(self) -> None:
        estimator, space = Estimator(self.surrogate, self.state.quantity), self.surrogate.space
        self.pessimistic.disabled = not estimator.calibrated
        self.pessimistic.value &= not self.pessimistic.disabled

        def span(progress: Progress) -> dict[str, Any]:
            values = estimator.values(space.to_unit(space.sample(_TYPICAL).to_numpy()), progress)
            low, high = float(values.min()), float(values.max())
            return {"start": low, "end": high if high > low else low + 1, "units": estimator.units}

        self.latest(span, self._span_target)

    def _span_target(self, span: dict[str, Any]) -> None:
        typed = self.target.answered and span["start"] <= self.target.value <= span["end"]
        middle = float(spell((span["start"] + span["end"]) / 2, 10 * (span["end"] - span["start"])))
        self.target.param.update(**span, value=self.target.value if typed else middle)

    def _search(self, progress: Progress) -> Candidates:
        options: dict[str, Any] = {
            "confidence_level": self.level,
            "tolerance": self.state.tolerance,
            "progress": progress,
        }
        if self.goal.value != "match":
            goal = self.target.value if self.goal.value == "target" else self.goal.value
            return self.surrogate.search(self.state.quantity, goal, pessimistic=self.pessimistic.value, **options)
        if not (location := (self.observed.value_input or self.observed.value or "").strip()):
            raise ConfeviError("Type the path of the observed field.")
        try:
            field = read_field(location)
        except ChoiceNeeded:
            field = read_field(location, variable=self.surrogate.grid.name)
        return self.surrogate.match(field, **options)

    def _show(self, found: Candidates) -> None:
        self.found = found
        self.title.object = html("<h3>{}</h3>", found.goal)
        self.cards[:] = [
            self._card(found.designs.loc[rank].to_dict(), result) for rank, result in found.results.iterrows()
        ]
        self.results.visible = True
        self._mark()

    def _card(self, design: dict[str, float], result: pd.Series) -> pn.Column:
        rank, decision = result.name, result["decision"]
        opening = '<div class="candidate {}"><p><b>{}</b> {}</p><em tabindex="0" aria-description="{}">{}</em>'
        values = "".join(html('<span title="{0}">{0}</span><span>{1:.3g}</span>', *pair) for pair in design.items())
        content = (
            html(opening, decision.lower(), *_outcome(result), result["reason"], decision)
            + f"<div>{values}</div></div>"
        )
        buttons = [self.button(f"Show candidate {rank}", partial(self.state.set_parameters, design), quiet=True)]
        if self.state.runs:
            buttons.append(self.button("Run the solver on it", partial(self._solve, design), quiet=True))
        return column(text(content), row(*buttons, gap=0.8), gap=0.1)

    def _mark(self) -> None:
        for card, design in zip(self.cards, self.found.designs.to_dict("records") if self.found else [], strict=True):
            card.css_classes = ["start-card", "slim", *["chosen"] * (design == self.view.design)]

    def _solve(self, design: dict[str, float]) -> None:
        self.state.set_parameters(design)
        solving.start(self.state)

    def _save(self, path: Path) -> None:
        from confevi_app.plots import save_candidates

        assert self.found is not None
        save_candidates(self.surrogate, self.found, path)

    def _write(self, path: Path, _: Progress) -> None:
        assert self.found is not None
        write_table(self.found.table, path, overwrite=False)


def _outcome(result: pd.Series) -> tuple[str, str]:
    if "misfit" in result:
        return f"{100 * result['misfit']:.3g}%", "misfit"
    say = partial(spell, spread=result["upper"] - result["lower"])
    return say(result["prediction"]), "" if pd.isna(
        result["lower"]
    ) else f"({say(result['lower'])} to {say(result['upper'])})"
