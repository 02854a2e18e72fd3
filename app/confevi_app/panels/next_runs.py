"""The Next runs tab: where the solver's time would improve the model most."""

from pathlib import Path

import pandas as pd
import panel as pn

from confevi_app.panels.analysis import pane, sidebar
from confevi_app.panels.runs import RunsSection
from confevi_app.panels.widgets import Slider, column, heading, html, note, row, text
from confevi_app.run_table import KINDS, RunTable
from confevi_core.ensemble.tables import write_table
from confevi_core.progress import Progress
from confevi_core.solvers.simulation import Outcome, simulate

_ABOUT = (
    "The designs that would remove the most error from the whole space. They lie where the model is weak, apart from "
    "each other, inside the constraints and away from failed runs."
)
_TRAIN_ONLY = "Keep the train_only column when you add these rows to your table: such runs train, but never calibrate."


class NextRuns(RunsSection):
    def build(self) -> pn.viewable.Viewable:
        charts = self.new_charts()
        self.count = Slider(label="How many", value=10, stops=[1, 2, 4, 5, 8, 10, 15, 20, 30, 40, 50, 75, 100])
        self.start = self.task(
            "Suggest",
            self._suggest,
            lambda table: self.state.publish(suggested=tuple(table.to_dict("index").items())),
            primary=True,
        )
        self.listing = text()
        self.export = self.download("Download the table", lambda: "next-runs.csv", self._write)
        self.solve = self.task(
            "Run them with the solver", self._solve, self._solved, visible=self.state.runs is not None
        )
        plot = self.exporter({"Export the plot": ("next-runs", self.save_runs)})
        self.actions = column(self.export, self.solve, note(_TRAIN_ONLY), plot)
        parallel = pane(charts.parallel(), "42vh")
        self.follow(self._show, "suggested")
        self.follow(lambda: charts.mark(self.unit), "design")
        self.follow(lambda: charts.recolour(self.view.theme), "theme")
        controls = sidebar(heading("Next runs", _ABOUT), self.count, self.start, self.actions)
        return row(controls, column(parallel, self.listing), gap=2)

    def _suggest(self, progress: Progress) -> pd.DataFrame:
        return self.surrogate.suggest(round(self.count.value), progress=progress)

    def _show(self) -> None:
        table = self.batch
        self.table, self.actions.visible = RunTable.of(self.surrogate, table), table is not None
        self.charts.show(self.table, list(KINDS), faded=table is not None)
        if table is None:
            self.listing.object = html('<p class="key">{}</p>', "The runs so far. Press Suggest to add the next ones.")
            return
        designs = table[list(self.surrogate.space.names)]
        head = "".join(html("<th>{}</th>", name) for name in (table.index.name, *designs))
        rows = "".join(
            html("<tr><td>{}</td>" + "<td>{:.4g}</td>" * len(values) + "</tr>", run, *values)
            for run, *values in designs.itertuples()
        )
        key = html(
            '<p class="key"><i style="background: {}"></i>{}</p>',
            KINDS["Suggested"],
            "Suggested. Click one to go to it.",
        )
        self.listing.object = f'{key}<div class="listed batch"><table><tr>{head}</tr>{rows}</table></div>'

    def _write(self, path: Path, _: Progress) -> None:
        assert self.batch is not None
        write_table(self.batch, path, overwrite=False)

    def _solve(self, progress: Progress) -> Outcome:
        runs = self.state.runs
        assert runs is not None and self.batch is not None  # noqa: PT018
        # The folder numbers them, since it may already hold runs that the model does not know of.
        return simulate(runs.solver, self.batch.reset_index(drop=True), runs.folder, progress=progress)

    def _solved(self, outcome: Outcome) -> None:
        assert self.state.runs is not None
        done, folder = len(outcome.solved) + len(outcome.reused), self.state.runs.folder
        failed = f", and {len(outcome.failed)} failed" if outcome.failed else ""
        self.state.announce(
            f"{done} runs are in {folder}{failed}. To train on them, add that folder to confevi fit's sources."
        )
