"""The kind of interval, its confidence level, and the sentence that says what they promise."""

import panel as pn

from confevi_app.panels.glossary import CALIBRATED, GUARANTEES, RAW, TERMS
from confevi_app.panels.section import Section
from confevi_app.panels.widgets import Choice, Slider, column, heading, html, option, row, text

_VOXEL_SHARES = [0.5, 0.8, 0.9, 0.95, 0.99, 1.0]


class Intervals(Section):
    def build(self) -> pn.viewable.Viewable:
        self._calibrated = "voxel"
        """The guarantee that the switch returns to."""
        switch = [self._option("raw", "none", RAW), self._option("calibrated", "voxel", CALIBRATED)]
        self.switch = Choice(label="Raw or calibrated", options=switch)
        options = [self._option(name, name, words) for name, words in GUARANTEES.items()]
        self.guarantee = Choice(label="Guarantee", options=options, sizing_mode="stretch_width")
        self.level = Slider(label="Confidence level", units="%", factor=100, hint=TERMS["Confidence level"])
        self.share = Slider(label="Share of voxels inside", units="%", factor=100, stops=_VOXEL_SHARES)
        self.follow(self._offer_levels, "guarantee")
        self.link(self.switch, "guarantee", read=self._switch_position, write=self._flip)
        self.link(self.guarantee, "guarantee", read=lambda: self.view.guarantee, write=self.state.set_guarantee)
        self.edits(self.level, "confidence_level")
        self.edits(self.share, "voxel_share")
        return column(row(heading("Interval"), self.switch), self.guarantee, self.level, self.share, gap=0.4)

    def _option(self, key: str, guarantee: str, words: tuple[str, str]) -> dict:
        if self.surrogate.levels(guarantee):
            return option(key, *words)
        return option(key, words[0], "This model has too few runs to be calibrated.", enabled=False)

    def _switch_position(self) -> str:
        return "raw" if self.view.guarantee == "none" else "calibrated"

    def _flip(self, position: str) -> None:
        self.state.set_guarantee("none" if position == "raw" else self._calibrated)

    def _offer_levels(self) -> None:
        guarantee = self.view.guarantee or "none"
        self.level.stops = list(self.surrogate.levels(guarantee))
        self.share.visible = guarantee == "field"
        if guarantee != "none":
            self._calibrated = guarantee


class Promise(Section):
    def build(self) -> pn.viewable.Viewable:
        self.sentence = text()
        self.follow(self._state_promise, "confidence_level", "guarantee", "voxel_share")
        return self.sentence

    def _state_promise(self) -> None:
        self.sentence.object = html('<p class="promise" role="status">{}</p>', self.state.promise(self.view))
