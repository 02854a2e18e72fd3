"""The page's own Panel widgets. Each wraps native inputs, so that it works by keyboard and costs little to update."""

from collections.abc import Mapping
from typing import Any, ClassVar

import panel as pn
import param
from markupsafe import Markup
from panel.custom import JSComponent
from panel.widgets.base import WidgetBase


class Control(JSComponent, WidgetBase):
    """The base of a widget that is drawn by a script in `static/`.

    Only the server sets `value`. The browser proposes one value at a time, and shows the server's once its last
    proposal is answered. So moves never queue up, and two writers at once cannot leave a widget showing a stale value.
    """

    hint = param.String(doc="One line of explanation.")
    disabled = param.Boolean()
    answered = param.Integer(doc="How many proposals have been dealt with.")
    margin = pn.viewable.Margin(default=0)

    _rename: ClassVar = {"name": None}

    def _handle_msg(self, data: Any) -> None:
        if isinstance(data, dict):
            try:
                self.value = data["value"]
            finally:
                self.answered += 1


class Slider(Control):
    """A slider with a box to type in. A typed value is kept even if it lies beyond the slider's ends."""

    value = param.Number(0.0)
    start = param.Number(0.0)
    end = param.Number(1.0)
    log = param.Boolean()
    stops = param.List(doc="If given, the only values that dragging reaches.")
    units = param.String()
    factor = param.Number(1.0, doc="The box shows the value times this: 100 for a percentage.")
    beyond = param.String(doc="What to say about a value beyond the ends.")
    inline = param.Boolean(doc="One row, for a toolbar.")
    sizing_mode: Any = param.Selector(default="stretch_width", objects=["stretch_width", "fixed", None])

    _esm = "static/slider.js"


class Choice(Control):
    """A row of buttons. `value` is one option's key, or a list of keys if `multiple`."""

    value = param.Parameter()
    options = param.List(doc="Of `option(...)`.")
    multiple = param.Boolean()

    _esm = "static/choice.js"


class TaskButton(Control):
    """A button that turns into a progress bar, with a cancel button, while `stage` is set."""

    stage = param.String()
    done = param.Number(0.0, doc="The share that is done. At 0 the bar shows activity only.")
    primary = param.Boolean()
    cancellable = param.Boolean(True)
    sizing_mode: Any = param.Selector(default="stretch_width", objects=["stretch_width", "fixed", None])

    _esm = "static/task.js"

    def download(self, address: str) -> None:
        self._send_msg(address)


def option(key: str, label: str, hint: str = "", *, enabled: bool = True) -> dict[str, Any]:
    return {"key": key, "label": label, "hint": hint, "enabled": enabled}


def html(template: str, *values: object) -> str:
    """Fill the `{}` of a template. Values are escaped, so that names from users' files stay text."""
    return str(Markup(template).format(*values))


def text(content: str = "") -> pn.pane.HTML:
    """A pane for what `html` returns."""
    return pn.pane.HTML(content, margin=0, sizing_mode="stretch_width", align="center", disable_math=True)


def heading(title: str, explanation: str = "") -> pn.pane.HTML:
    return text(html("<h2>{}</h2>", title) + (html('<p class="hint">{}</p>', explanation) if explanation else ""))


def note(explanation: str) -> pn.pane.HTML:
    return text(html('<p class="hint">{}</p>', explanation))


def facts(rows: Mapping[str, str]) -> str:
    """A two-column table of names and values."""
    cells = "".join(html("<tr><th>{}</th><td>{}</td></tr>", name, value) for name, value in rows.items())
    return f'<table class="facts">{cells}</table>'


def select(label: str, options: Mapping[str, Any] | list[str]) -> pn.widgets.Select:
    return pn.widgets.Select(label=label, options=options, margin=0, sizing_mode="stretch_width")


def column(*objects: Any, gap: float = 0.7) -> pn.Column:
    """`gap` is in rem, which grow with the screen."""
    return pn.Column(*objects, margin=0, sizing_mode="stretch_width", styles={"gap": f"{gap}rem"})


def row(*objects: Any, gap: float = 0.5, wrap: bool = False) -> pn.Row:
    styles = {"gap": f"0.45rem {gap}rem", "flex-wrap": "wrap" if wrap else "nowrap"}
    return pn.Row(*objects, margin=0, sizing_mode="stretch_width", styles=styles)
