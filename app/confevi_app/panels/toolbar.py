"""Above the picture: how the fields are drawn, which of them, and from where."""

import panel as pn

from confevi_app.panels import glossary
from confevi_app.panels.axes import AxisSlider
from confevi_app.panels.section import Section
from confevi_app.panels.widgets import Choice, Slider, column, html, option, row, text
from confevi_app.view import CAMERAS, Scale
from confevi_core.errors import ConfeviError

_NEED_A_VALUE = "isosurface", "envelope", "exceedance"
_ONE_VIEW = "envelope", "exceedance"


class Toolbar(Section):
    def build(self) -> pn.viewable.Viewable:
        scene = self.state.scene
        modes = [option(mode, *glossary.MODES[mode]) for mode in scene.modes]
        if scene.ndim < 3:
            modes[0] |= {"label": "Field", "hint": "The field itself."}
        self.mode = self.edits(Choice(label="Drawing", options=modes, visible=len(modes) > 1), "mode")
        self.fields = Choice(label="Fields", multiple=True, value=[])
        self.follow(self._offer_fields, "truth", "design", "mode")
        self.link(self.fields, "fields", "enlarged", read=self._shown_fields, write=self._show_fields)
        self.details = row(gap=1.4, wrap=True)
        self._slices = [self._planes(), *map(self._slice, range(3))] if scene.ndim == 3 else []
        self.value = Slider(label="Value", units=self.surrogate.grid.units, inline=True)
        self.on_input(self.value, lambda value: self.state.update(iso_value=value))
        self.follow(self._offer_details, "mode")
        self.follow(self._find_value, "mode", "iso_value", "scales")
        return column(
            row(self.mode, self.fields, pn.HSpacer(), self._camera(), gap=0.9, wrap=True), self.details, gap=0
        )

    def _camera(self) -> pn.viewable.Viewable:
        if self.state.scene.ndim < 3:
            return self.button("Reset zoom", lambda: self.state.update(camera=CAMERAS["oblique"]))
        names = {"oblique": "3D", "front": "Front", "right": "Side", "top": "Top"}
        cameras = CAMERAS | {"oblique": self.state.scene.camera}
        return self.link(
            Choice(label="Camera", options=[option(name, label) for name, label in names.items()]),
            "camera",
            read=lambda: next((name for name in names if cameras[name] == self.view.camera), None),
            write=lambda name: self.state.update(camera=cameras[name]),
        )

    def _offer_fields(self) -> None:
        solved = self.state.truth is not None and self.state.truth.design == self.view.design
        known = glossary.FIELDS | (glossary.TRUTH_FIELDS if solved else {})
        options = [option(name, *words) for name, words in known.items()]
        self.fields.param.update(options=options, disabled=self.view.mode in _ONE_VIEW)

    def _shown_fields(self) -> list[str]:
        return [self.view.enlarged] if self.view.enlarged else list(self.view.fields)

    def _show_fields(self, names: list[str]) -> None:
        if not any(choice["key"] in names for choice in self.fields.options):
            raise ConfeviError("At least one field must be shown. Turn another on first.")
        self.state.update(fields=[n for n in glossary.FIELDS | glossary.TRUTH_FIELDS if n in names], enlarged=None)

    def _planes(self) -> Choice:
        names = [axis.name for axis in self.state.scene.axes]

        def write(chosen: list[str]) -> None:
            if not chosen:
                raise ConfeviError("At least one plane must be shown. Turn another on first.")
            places = (0.5 if at is None else at for at in self.view.slices)
            self.state.update(slices=[at if name in chosen else None for name, at in zip(names, places, strict=True)])

        def read() -> list[str]:
            return [name for name, at in zip(names, self.view.slices, strict=True) if at is not None]

        options = [option(axis.name, f"{axis.title} plane") for axis in self.state.scene.axes]
        planes = Choice(label="Planes", options=options, multiple=True, value=[], styles={"margin-top": "0.4rem"})
        return self.link(planes, "slices", read=read, write=write)

    def _slice(self, index: int) -> Slider:
        axis = AxisSlider(self.state.scene.axes[index])

        def move(value: float) -> None:
            slices = list(self.view.slices)
            slices[index] = axis.share(value)
            self.state.update(slices=slices)

        def read() -> float:
            return axis.value(0.5 if (share := self.view.slices[index]) is None else share)

        slider = axis.slider(inline=True)
        self.follow(lambda: slider.param.update(disabled=self.view.slices[index] is None), "slices")
        return self.link(slider, "slices", read=read, write=move)

    def _offer_details(self) -> None:
        mode = self.view.mode
        if mode in _NEED_A_VALUE:
            self.details.objects = [self.value, text(html('<p class="hint beside">{}</p>', glossary.MODES[mode][1]))]
        else:
            self.details.objects = self._slices if mode == "slices" else []

    def _find_value(self) -> None:
        if self.view.mode in _NEED_A_VALUE:
            self.background(self._measure_value, self._show_value)

    def _measure_value(self) -> tuple[Scale, float]:
        return self.state.scene.scale(self.view, "value"), self.state.scene.iso_value(self.view)

    def _show_value(self, measured: tuple[Scale, float]) -> None:
        (scale, automatic), chosen = measured, self.view.iso_value
        start, end = scale.limits or (0, 1)
        with self.showing():
            self.value.param.update(start=start, end=end, log=scale.log, value=automatic if chosen is None else chosen)
