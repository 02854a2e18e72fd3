"""The Inspect tab: numbers at one voxel, and the region of interest."""

from functools import partial

import panel as pn

from confevi_app.panels.axes import AxisSlider
from confevi_app.panels.probe import Probe
from confevi_app.panels.section import Section
from confevi_app.panels.widgets import Slider, column, heading, row
from confevi_app.view import View

_THINNEST_CROP = 0.02


class Inspection(Section):
    def build(self) -> pn.viewable.Viewable:
        self.probe = self.part(Probe)
        self.crops = [self._crop(axis, end) for axis in range(self.state.scene.ndim) for end in (0, 1)]
        reset = self.button("Reset", lambda: self.state.update(crop=View().crop), quiet=True)
        self.axes = self.edits(pn.widgets.Checkbox(label="Show the axes", margin=0), "axes")
        crop = column(row(heading("Crop"), reset), column(*self.crops, gap=0), self.axes, gap=0.4)
        return column(self.probe, crop, gap=1.1)

    def _crop(self, index: int, end: int) -> Slider:
        axis = AxisSlider(self.state.scene.axes[index])
        return self.link(
            axis.slider(("from", "to")[end], inline=True, styles={"--label-width": "3.6rem"}),
            "crop",
            read=lambda: axis.value(self.view.crop[index][end]),
            write=lambda value: self.state.edit(partial(_cropped, index=index, end=end, share=axis.share(value))),
        )


def _cropped(view: View, index: int, end: int, share: float) -> View:
    """One end stops just short of the other."""
    crop = list(view.crop)
    low, high = crop[index]
    crop[index] = (
        (low, min(max(share, low + _THINNEST_CROP), 1)) if end else (max(min(share, high - _THINNEST_CROP), 0), high)
    )
    return view.replace(crop=crop)
