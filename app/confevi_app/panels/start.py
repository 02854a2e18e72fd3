"""The start page: a bundled dataset or a model file to explore, or runs to fit."""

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
        self.bar = new_bar(self, exit=["Back to the explorer", "./"] if self.state.workspace.state else [])
        self._opened = self.state.opened
        self.follow(self._leave, "opened")
        self.files, self.runs, self.fit, self.result = map(self.part, (Files, Runs, Fit, Result))
        datasets = row(*map(self._dataset, bundled.names()), wrap=True)
        datasets.styles |= {"gap": "1.2rem"}
        controls = column(self.files, self.fit, gap=1.2)
        controls.styles |= {"flex": "0 0 25rem", "min-width": "0"}
        own = row(controls, column(self.result, self.runs, gap=1.2), gap=1.2)
        return column(column(heading("Explore a dataset"), datasets), column(heading("Open your own"), own), gap=1.4)

    def _dataset(self, name: str) -> pn.viewable.Viewable:
        words = text(html('<h3>{}</h3><p class="hint">{}</p>', name, bundled.describe(name)))
        button = self.button(f"Explore {name}", partial(self.open, partial(self.state.open_dataset, name)), quiet=True)
        picture = pn.pane.HTML(html('<img class="dataset" src="assets/datasets/{}.png" alt="">', name), margin=0)
        tile = card(row(picture, column(words, button, gap=0.2), gap=1.2))
        tile.styles |= {"flex": "1 1 40%"}  # two to a row
        return tile

    def _leave(self) -> None:
        if self.state.opened != self._opened:
            self.bar.go("./")
