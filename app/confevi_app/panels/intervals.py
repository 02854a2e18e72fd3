"""The kind of interval, its confidence level, and the sentence that says what they promise."""

import panel as pn

from confevi_app.panels.glossary import GUARANTEES, TERMS
from confevi_app.panels.section import Section
from confevi_app.panels.widgets import Choice, Slider, column, heading, html, option, text

_VOXEL_SHARES = [0.5, 0.8, 0.9, 0.95, 0.99, 1.0]


class Intervals(Section):
    def build(self) -> pn.viewable.Viewable:
        options = [self._option(guarantee) for guarantee in GUARANTEES]
        self.guarantee = Choice(label="Kind of interval", options=options, sizing_mode="stretch_width")
        self.level = Slider(label="Confidence level", units="%", factor=100, hint=TERMS["Confidence level"])
        self.share = Slider(label="Share of voxels inside", units="%", factor=100, stops=_VOXEL_SHARES)
        self.follow(self._offer_levels, "guarantee")
        self.link(self.guarantee, "guarantee", read=lambda: self.view.guarantee, write=self.state.set_guarantee)
        self.edits(self.level, "confidence_level")
        self.edits(self.share, "voxel_share")
        return column(heading("Interval"), self.guarantee, self.level, self.share, gap=0.45)

    def _option(self, guarantee: str) -> dict:
        label, hint = GUARANTEES[guarantee]
        if self.surrogate.levels(guarantee):
            return option(guarantee, label, hint)
        return option(guarantee, label, "This model has too few runs to be calibrated.", enabled=False)

    def _offer_levels(self) -> None:
        self.level.stops = list(self.surrogate.levels(self.view.guarantee))
        self.share.visible = self.view.guarantee == "field"


class Promise(Section):
    def build(self) -> pn.viewable.Viewable:
        self.sentence = text()
        self.follow(self._state_promise, "confidence_level", "guarantee", "voxel_share")
        return self.sentence

    def _state_promise(self) -> None:
        self.sentence.object = html('<p class="promise" role="status">{}</p>', self.state.promise(self.view))
