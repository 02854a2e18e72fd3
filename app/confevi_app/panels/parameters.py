"""A slider for each parameter, and the constraints that the design breaks."""

import panel as pn

from confevi_app.panels.section import Section
from confevi_app.panels.widgets import Slider, column, heading, html, row, text
from confevi_core.ensemble.space import Parameter


class Parameters(Section):
    def build(self) -> pn.viewable.Viewable:
        space = self.surrogate.space
        self.sliders = {parameter.name: self._slider(parameter) for parameter in space.parameters}
        self.broken = text()
        self.follow(self._name_broken_constraints, "design")
        reset = self.button("Reset", lambda: self.state.set_parameters(space.defaults), quiet=True)
        return column(row(heading("Parameters"), reset), *self.sliders.values(), self.broken, gap=0.3)

    def _slider(self, parameter: Parameter) -> Slider:
        name, longest = parameter.name, max(len(other.units) for other in self.surrogate.space.parameters)
        slider = Slider(
            label=name,
            start=parameter.low,
            end=parameter.high,
            log=parameter.log,
            units=parameter.units,
            beyond="Outside the training range",
            styles={"--units-width": f"{min(longest, 9)}ch"},
        )
        return self.link(
            slider,
            "design",
            read=lambda: self.view.design[name],
            write=lambda value: self.state.set_parameters({name: value}),
        )

    def _name_broken_constraints(self) -> None:
        space = self.surrogate.space
        broken = space.violations(space.to_array(self.view.design)[0])
        lines = (html('<p class="alert" role="alert">Breaks the constraint <b>{}</b></p>', rule) for rule in broken)
        self.broken.object = "".join(lines)
