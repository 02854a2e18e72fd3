"""What the regions of the start page share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import panel as pn

from confevi_app.panels.region import Region
from confevi_app.panels.widgets import TaskButton, column
from confevi_app.starting import Job, Start


class StartPart(Region[Start]):
    def open(self, action: Callable[[], None]) -> None:
        """Have `action` make an explorer in the background. The page then leaves for it."""
        self.state.announce("Opening…")
        self.state.begin(Job("open", "Opening"), lambda _: action())

    def job_button(self, label: str, kind: str, start: Callable[[], None], **style: Any) -> TaskButton:
        """A button that shows the progress of any job of this kind, whichever page started it."""
        button = TaskButton(label=label, **style)

        def press(event: Any) -> None:
            with self.state.reporting():
                (start if event.data == "start" else self.state.cancel.set)()

        def show() -> None:
            job = self.state.job
            mine = job if job and job.kind == kind else Job(kind, "")
            button.param.update(stage=mine.stage, done=mine.done, disabled=job is not None)

        button.on_msg(press)
        self.follow(show, "job")
        return button


def card(*objects: Any) -> pn.Column:
    layout = column(*objects)
    layout.css_classes = ["start-card"]
    return layout


def text_box(label: str, **options: Any) -> pn.widgets.TextInput:
    return pn.widgets.TextInput(label=label, margin=0, sizing_mode="stretch_width", **options)


def shortened(path: Path) -> str:
    return str("~" / path.relative_to(Path.home()) if path.is_relative_to(Path.home()) else path)


def fill(box: pn.widgets.Widget, content: str) -> None:
    box.param.update(value=content, value_input=content)


def typed(box: pn.widgets.TextInput | pn.widgets.TextAreaInput) -> str:
    """Not its `value`, which is sent on leaving the box, and can arrive after a click on a button."""
    return box.value_input or ""
