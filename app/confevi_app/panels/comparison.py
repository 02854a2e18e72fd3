"""The Compare tab: pinned designs, and a sweep of one parameter."""

from functools import partial

import panel as pn

from confevi_app.panels.section import Section
from confevi_app.panels.sweep import Sweep
from confevi_app.panels.widgets import Choice, column, heading, html, option, row, text
from confevi_app.view import Pin

_WAYS = {
    "off": ("Off", "The current design alone."),
    "side": ("Side by side", "A column for each design, on shared scales."),
    "difference": ("Difference", "The current design minus each pin."),
}


class Comparison(Section):
    def build(self) -> pn.viewable.Viewable:
        self.pin = self.button("Pin this design", self._pin, primary=True)
        self.pin.sizing_mode = "stretch_width"
        options = [option(name, *words) for name, words in _WAYS.items()]
        self.way = Choice(label="Comparison", options=options, sizing_mode="stretch_width")
        self.link(self.way, "compare", read=lambda: self.view.compare, write=self.state.set_comparison)
        self.explanation, self.pins = text(), column(gap=0.6)
        self._differences: dict[str, pn.pane.HTML] = {}
        self.follow(self._list_pins, "pins")
        self.follow(self._describe_pins, "pins", "design", "compare")
        self.sweep = self.part(Sweep)
        title = heading("Pinned designs", "Pin a design, then move the sliders to compare with it.")
        return column(column(title, self.pin, self.way, self.explanation, self.pins), self.sweep, gap=1.4)

    def _pin(self) -> None:
        self.state.pin()
        if self.view.compare == "off":
            self.state.set_comparison("side")

    def _list_pins(self) -> None:
        self.way.disabled = not self.view.pins
        self._differences = {pin.name: text() for pin in self.view.pins}
        self.pins.objects = [self._entry(pin) for pin in self.view.pins]

    def _entry(self, pin: Pin) -> pn.viewable.Viewable:
        back = self.button("Return to it", partial(self.state.set_parameters, pin.design), quiet=True)
        remove = self.button("Remove", partial(self.state.unpin, pin.name), quiet=True)
        return column(row(text(html("<h3>{}</h3>", pin.name)), back, remove), self._differences[pin.name], gap=0)

    def _describe_pins(self) -> None:
        self.explanation.object = html('<p class="hint">{}</p>', _WAYS[self.view.compare][1])
        for pin in self.view.pins:
            other = [f"{name} = {value:.6g}" for name, value in pin.design.items() if value != self.view.design[name]]
            words = ", ".join(other) or "The same as the current design."
            self._differences[pin.name].object = html('<p class="hint">{}</p>', words)
