"""The start page: a bundled dataset or a model file to explore, or runs to fit."""

from collections.abc import Callable
from functools import partial

import panel as pn

from confevi_app.panels.header import new_bar
from confevi_app.panels.start_files import Files
from confevi_app.panels.start_fit import Fit, Result
from confevi_app.panels.start_part import StartPart, card
from confevi_app.panels.start_runs import Runs
from confevi_app.panels.widgets import column, heading, html, row, text
from confevi_core import bundled


class StartPage(StartPart):
    def build(self) -> pn.viewable.Viewable:
        self.bar = new_bar(self, link=["Back to the explorer", "./"] if self.state.workspace.state else [])
        self._explorer = self.state.workspace.state
        self.follow(self._leave, "job")
        self.files, self.runs, self.fit, self.result = map(self.part, (Files, Runs, Fit, Result))
        datasets = row(*map(self._dataset, bundled.names()), gap=1.2)
        own = row(self.files, column(self.runs, self.fit, self.result, gap=1.2), gap=1.2)
        return column(column(heading("Explore a dataset"), datasets), column(heading("Open your own"), own), gap=1.8)

    def _dataset(self, name: str) -> pn.viewable.Viewable:
        words = html('<h3>{}</h3><p class="hint">{}</p>', name, bundled.describe(name))
        opening: Callable[[], None] = partial(self.open, partial(self.state.open_dataset, name))
        return card(row(text(words), self.button(f"Explore {name}", opening, primary=True), gap=1.2))

    def _leave(self) -> None:
        if self.state.workspace.state is not self._explorer:
            self.bar.go("./")
