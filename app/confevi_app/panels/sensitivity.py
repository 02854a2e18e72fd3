"""The Sensitivity tab: which parameter matters to a quantity, and where each matters in the field."""

from pathlib import Path

import pandas as pd
import panel as pn

from confevi_app.panels.analysis import Analysis, sidebar
from confevi_app.panels.derivatives import Derivatives
from confevi_app.panels.quantity_picker import QuantityPicker
from confevi_app.panels.widgets import Choice, column, heading, html, note, option, row, text
from confevi_core.calibration.quantities import Quantity
from confevi_core.progress import Progress

_TOTAL = "The share of the variance that is left when all the other parameters are known."
_FIRST = "The share that this parameter explains alone. Under constraints, that includes what it tells of the others."
_KEY = (
    '<p class="key"><i class="total"></i><span tabindex="0" aria-description="{}">Total</span>'
    '<i class="first"></i><span tabindex="0" aria-description="{}">First order</span></p>'
)
_BAR = (
    '<div class="{}"><i style="width: {:.1%}"></i><u style="left: {:.1%}; right: {:.1%}"></u></div><span>{:.0%}</span>'
)


class Sensitivity(Analysis):
    def build(self) -> pn.viewable.Viewable:
        self._found: tuple[Quantity, pd.DataFrame] | None = None
        efforts = [option("256", "Quick", "256 samples"), option("2048", "Precise", "2,048 samples")]
        self.effort = Choice(label="Effort", options=efforts, value="256")
        self.compute = self.task("Compute", self._compute, self._keep, primary=True)
        self.bars = text()
        caveat = note("Whiskers show 95% of the sampling error, and leave out the surrogate's own.")
        self.result = column(
            self.bars, caveat, self.exporter({"Export the indices": ("sensitivity", self._save)}), gap=0.5
        )
        self.follow(self._show, "quantity")
        title = heading("Which parameter matters", "Shares of its variance over all valid designs.")
        controls = sidebar(title, self.part(QuantityPicker), row(self.effort, self.compute), self.result, width=21)
        self.derivatives = self.part(Derivatives)
        return row(controls, column(self.derivatives), gap=2)

    def _compute(self, progress: Progress) -> tuple[Quantity, pd.DataFrame]:
        quantity = self.state.quantity
        return quantity, self.surrogate.sensitivity(quantity, samples=int(self.effort.value), progress=progress)

    def _keep(self, found: tuple[Quantity, pd.DataFrame]) -> None:
        self._found = found
        self._show()

    def _show(self) -> None:
        """Indices never stand under another quantity's name."""
        self.result.visible = self._found is not None and self._found[0] == self.state.quantity
        if self._found:
            rows = self._found[1].sort_values("total", ascending=False).iterrows()
            bars = "".join(
                html("<b>{}</b>", name) + _bar(shares, "total") + _bar(shares, "first") for name, shares in rows
            )
            self.bars.object = f'<div class="indices">{bars}</div>{html(_KEY, _TOTAL, _FIRST)}'

    def _save(self, path: Path) -> None:
        from confevi_app.plots import save_indices

        assert self._found is not None
        save_indices(self._found[1], path)


def _bar(shares: pd.Series, name: str) -> str:
    share, error = float(shares[name]), float(shares[f"{name}_error"])
    return _BAR.format(name, share, max(share - error, 0), max(1 - share - error, 0), share)
