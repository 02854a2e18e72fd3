"""Moving one parameter to and fro by itself."""

import threading
import time

import numpy as np
import panel as pn

from confevi_app import jobs
from confevi_app.figures.sweeps import sweep_values
from confevi_app.panels.section import Section
from confevi_app.panels.widgets import column, heading, row, select

_SECONDS = 4.0
"""From one end of the range to the other. A slow machine skips values, rather than taking longer."""
_STEPS = 80
_LONGEST_WAIT_SECONDS = 2.0


class Sweep(Section):
    def build(self) -> pn.viewable.Viewable:
        self.parameter = select("", list(self.surrogate.space.names))
        self.parameter.param.watch(lambda _: self._stop.set(), "value")
        self.play = self.button("Play", self._toggle)
        self._stop = threading.Event()
        self._stop.set()
        title = heading("Sweep", "One parameter runs over the values that the constraints allow.")
        return column(title, row(self.parameter, self.play))

    def set_shown(self, shown: bool) -> None:
        self._stop.set()
        super().set_shown(shown)

    def close(self) -> None:
        self._stop.set()
        super().close()

    def _toggle(self) -> None:
        if not self._stop.is_set():
            self._stop.set()
            self.play.label = "Play"
            return
        name, stop = self.parameter.value, threading.Event()
        values = sweep_values(self.surrogate.space, self.view.design, name, _STEPS)
        self._stop, self.play.label = stop, "Pause"
        jobs.submit(lambda: self._run(name, values, stop), stop)

    def _run(self, name: str, values: np.ndarray, stop: threading.Event) -> None:
        """Ends when the user takes over that slider, or leaves the page."""
        value = self.view.design[name]
        there_and_back = np.concatenate([values, values[-2:0:-1]])
        first, began = int(np.abs(values - value).argmin()), time.monotonic()
        with self.state.reporting():
            while not stop.wait(_SECONDS / _STEPS) and self.connected and self.view.design[name] == value:
                step = first + round((time.monotonic() - began) / _SECONDS * len(values))
                value = float(there_and_back[step % len(there_and_back)])
                if value != self.view.design[name]:
                    self.state.drawn.clear()
                    self.state.set_parameters({name: value})
                    self.state.drawn.wait(_LONGEST_WAIT_SECONDS)
        stop.set()
        self.soon(lambda: self.play.param.update(label="Play" if self._stop.is_set() else "Pause"))
