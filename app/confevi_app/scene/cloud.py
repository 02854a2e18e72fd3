"""One panel's volume as the processor draws it, and what is kept to draw it from another side."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from confevi_app.scene.caster import cast
from confevi_app.scene.panels import Panel
from confevi_app.scene.projection import Projection
from confevi_app.scene.voxels import packed

if TYPE_CHECKING:
    from confevi_app.scene.stage import Relief


class Cloud:
    """It is made on the drawing thread, and any one thread may draw it."""

    def __init__(self, panel: Panel, values: np.ndarray, sides: np.ndarray) -> None:
        self.panel, self.beyond, self.ground = panel, panel.scale.beyond(values), None
        self._cells, self._sides = values, sides
        if panel.ground:
            from confevi_app.scene.ground import ground  # VTK is slow to load

            self.ground = ground(values, np.array(panel.window) * sides[:, None])

    def draw(
        self, projection: Projection, resolution: float, relief: "Relief | None", pause: Callable[[], None] | None
    ) -> Image.Image:
        """A picture with premultiplied alpha, over the `relief` of its ground."""
        if self._cells.ndim == 3:  # the values give way to their voxels
            self._cells = packed(self.panel, self._cells, self._sides, pause)
        volume = cast(self.panel, self._cells, projection, resolution, relief and relief.heights, pause)
        if relief is None:
            return volume
        return Image.alpha_composite(relief.image.convert("RGBA"), volume.convert("RGBA")).convert("RGBa")
