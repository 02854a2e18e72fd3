"""The Guide tab: what the terms mean, how to steer, and what the model is."""

from collections.abc import Iterable

import panel as pn

from confevi_app.panels import glossary
from confevi_app.panels.section import Section
from confevi_app.panels.widgets import column, facts, heading, html, text

_STEERING = {
    "Turn": "drag, or arrow keys",
    "Slide": "Shift and drag, or Shift and arrows",
    "Zoom": "scroll, or + and −",
    "Reset the camera": "0",
    "Read a voxel": "click",
    "Enlarge a view, and back": "double-click",
}


class Guide(Section):
    def build(self) -> pn.viewable.Viewable:
        return column(
            heading("The six fields"),
            _definitions(glossary.FIELDS.values()),
            heading("Intervals and trust"),
            _definitions([glossary.RAW, glossary.CALIBRATED, *glossary.GUARANTEES.values(), *glossary.TERMS.items()]),
            heading("In the picture"),
            text(facts(_STEERING)),
            heading("This model"),
            text(facts(self.surrogate.describe() | self.state.scene.devices)),
        )


def _definitions(terms: Iterable[tuple[str, str]]) -> pn.pane.HTML:
    return text(f"<dl>{''.join(html('<dt>{}</dt><dd>{}</dd>', *term) for term in terms)}</dl>")
