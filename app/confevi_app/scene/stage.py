"""The one hidden window in which 3D panels are drawn, one at a time. Use it from `scene`'s drawing thread only."""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyvista as pv
from PIL import Image
from vtkmodules.vtkCommonCore import vtkCommand, vtkFloatArray, vtkLogger, vtkUnsignedCharArray
from vtkmodules.vtkRenderingCore import vtkActor, vtkLight, vtkRenderer, vtkRenderWindow

from confevi_app.scene.opengl import check_opengl
from confevi_app.scene.projection import Projection
from confevi_app.scene.props import Props

_STRIP_SAMPLES = 4e6
_LIGHTS = ((-0.7, 0.7, 0.8), 0.85), ((0.9, -0.1, 0.6), 0.4)
"""Directions as the camera sees them, and strengths."""


class Relief(NamedTuple):
    image: Image.Image
    heights: np.ndarray
    """How much nearer to the viewer each pixel's surface is than the middle of the box. −1 where there is none."""


class Stage:
    def __init__(self) -> None:
        check_opengl()
        vtkLogger.SetStderrVerbosity(vtkLogger.VERBOSITY_ERROR)  # it warns of each kind of window that it passes over
        self._renderer, self._window = vtkRenderer(), vtkRenderWindow()
        self._renderer.SetBackgroundAlpha(0)
        self._renderer.GetActiveCamera().ParallelProjectionOn()
        for direction, strength in _LIGHTS:
            light = vtkLight()
            light.SetLightTypeToCameraLight()
            light.SetPosition(direction)
            light.SetIntensity(strength)
            self._renderer.AddLight(light)
        self._window.SetOffScreenRendering(True)
        if hasattr(self._window, "SetConnectContextToNSView"):
            self._window.SetConnectContextToNSView(False)  # macOS lets only the main thread open a real window
        self._window.SetMultiSamples(0)
        self._window.SetAlphaBitPlanes(True)
        self._window.AddRenderer(self._renderer)

    def draw(
        self, props: Props, projection: Projection, resolution: float, pause: Callable[[], None] | None = None
    ) -> Image.Image:
        """A picture with premultiplied alpha, from `resolution` samples along a pixel. Below 1 it is smaller.

        With `pause`, it is drawn in strips, and `pause` may raise before each to give up.
        """
        width, height = projection.samples(resolution)
        rows = math.ceil(height / math.ceil(width * height * props.steps / _STRIP_SAMPLES)) if pause else height
        self._window.SetSize(width, rows)
        image = Image.new("RGBa", (width, height))
        for top in range(0, height, rows):
            if pause:
                pause()
            self._aim(projection, (top + rows / 2) / height, rows / height)
            image.paste(self._shoot(props), (0, top))
        return image.resize(projection.size, Image.Resampling.BOX) if resolution > 1 else image

    def relief(self, props: Props, projection: Projection, resolution: float) -> Relief:
        """Of opaque props, at a resolution of at most 1."""
        image, depths = self.draw(props, projection, resolution), vtkFloatArray()
        self._window.GetZbufferData(0, 0, image.width - 1, image.height - 1, depths)
        return Relief(image, 1 - 2 * pv.convert_array(depths).reshape(image.size[::-1])[::-1])

    def strike(self, props: Props) -> None:
        """Free what these props hold on the graphics device."""
        self._window.MakeCurrent()
        for prop in props.owned():
            self._renderer.RemoveViewProp(prop)

    def _shoot(self, props: Props) -> Image.Image:
        for prop in props.shown:
            prop.VisibilityOn()
            self._renderer.AddViewProp(prop)
            if isinstance(prop, vtkActor) and not prop.GetMapper().HasObserver(vtkCommand.StartEvent):
                # Software OpenGL queues 300 bytes a triangle, and keeps the room that its longest queue took.
                prop.GetMapper().AddObserver(vtkCommand.StartEvent, lambda *_: self._window.WaitForCompletion())
        self._window.Render()
        for prop in props.shown:
            prop.VisibilityOff()  # removing it would free its textures
        (width, height), pixels = self._window.GetSize(), vtkUnsignedCharArray()
        self._window.GetRGBACharPixelData(0, 0, width - 1, height - 1, 1, pixels, 0)
        return Image.frombytes("RGBa", (width, height), pv.convert_array(pixels), "raw", "RGBa", 0, -1)

    def _aim(self, projection: Projection, middle: float, height: float) -> None:
        """Look at a strip, whose middle and height are shares of the picture's height."""
        _, up, back = projection.basis
        focus = projection.shares(np.multiply(projection.size, (0.5, middle))) * projection.sides
        camera = self._renderer.GetActiveCamera()
        camera.SetFocalPoint(focus)
        camera.SetPosition(focus + 3 * back)
        camera.SetViewUp(up)
        camera.SetClippingRange(2, 4)
        camera.SetParallelScale(height * projection.size[1] / 2 / projection.scale)


@functools.cache
def stage() -> Stage:
    return Stage()
