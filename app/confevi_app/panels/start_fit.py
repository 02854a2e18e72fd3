"""On the start page: fitting the runs that were read, and the model that results."""

from functools import partial
from pathlib import Path

import panel as pn

from confevi_app.panels.start_part import StartPart, card, fill, shortened, text_box, typed
from confevi_app.panels.widgets import Choice, Slider, facts, html, option, row, text
from confevi_app.starting import MODEL_SUFFIX, free_path
from confevi_core.errors import ConfeviError

_MODELS = (
    option("auto", "Automatic", "Whichever does better on validation runs, within the time."),
    option("latent", "Latent", "Fits in seconds, and suits small ensembles."),
    option("cnn", "CNN", "Needs minutes and hundreds of runs, and follows sharp features."),
)
_MINUTES = [1, 2, 5, 10, 20, 30, 60, 120]


class Fit(StartPart):
    def build(self) -> pn.viewable.Viewable:
        self.model = Choice(label="Model", options=list(_MODELS), value="auto", sizing_mode="stretch_width")
        self.minutes = Slider(label="Time budget", units="min", stops=_MINUTES, value=10)
        self.start = self.job_button("Fit a surrogate", "fit", self._fit, primary=True)
        layout = card(self.model, self.minutes, self.start)
        self.follow(lambda: setattr(layout, "visible", self.state.preview is not None), "preview")
        return layout

    def _fit(self) -> None:
        self.state.fit(model=self.model.value, time_budget=60 * self.minutes.value)


class Result(StartPart):
    def build(self) -> pn.viewable.Viewable:
        self.report, self.path = text(), text_box("Model file")
        self.save = self.button("Save", self._save)
        self.explore = self.button("Explore", self._explore, primary=True)
        self.save.align = self.explore.align = "end"
        self.layout = card(self.report, row(self.path, self.save, self.explore))
        self.follow(self._show, "fitted")
        return self.layout

    def _show(self) -> None:
        fitted = self.state.fitted
        self.layout.visible = fitted is not None
        if fitted:
            mark = ("good", f"Saved as {fitted.saved.name}") if fitted.saved else ("hint", "Not saved yet")
            title = html('<h3>The surrogate of {} <small class="{}">{}</small></h3>', fitted.name, *mark)
            failure = fitted.surrogate.calibration_failure
            alert = html('<p class="alert" role="alert">{}</p>', failure) if failure else ""
            self.report.object = f'<div class="fitted">{title}{alert}{facts(fitted.surrogate.describe())}</div>'
            fill(self.path, shortened(fitted.saved or free_path(fitted.name, MODEL_SUFFIX)))

    def _save(self) -> None:
        if not (name := typed(self.path).strip().removesuffix(MODEL_SUFFIX)) or name.endswith("/"):
            raise ConfeviError(f"Give the model file a name, such as model{MODEL_SUFFIX}.")
        path = Path(name + MODEL_SUFFIX).expanduser().absolute()
        if path.exists():
            raise ConfeviError(f"{path} exists. Choose another name.")
        self.background(partial(self.state.save, path), lambda _: None, key="save")

    def _explore(self) -> None:
        if fitted := self.state.fitted:
            self.open(partial(self.state.explore, fitted.surrogate))
