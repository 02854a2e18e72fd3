"""Where a position in the box lands in a picture. The view is orthographic, so lengths compare across it."""

import itertools
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from confevi_app.scene.lattice import Window
from confevi_app.view import Camera

CURVE_ASPECT = 1.6


@dataclass(frozen=True)
class Projection:
    """`sides` are those of the whole box and `window` the part that is drawn. `size` and `margins` (left, top, right,
    bottom) are in pixels, which count from the top left.
    """

    sides: tuple[float, ...]
    window: Window
    camera: Camera
    size: tuple[int, int]
    margins: tuple[float, ...]

    @property
    def flat(self) -> bool:
        return len(self.window) < 3

    @cached_property
    def basis(self) -> np.ndarray:
        """Rows: the picture's right, its up, and the direction to the viewer."""
        return np.eye(2) if self.flat else _basis(self.camera)

    @cached_property
    def extent(self) -> np.ndarray:
        return extent(self.sides, self.window, self.camera)

    @cached_property
    def fit(self) -> float:
        """Pixels a unit of length before zooming. A turning box shrinks where it must, and is never clipped."""
        left, top, right, bottom = self.margins
        room = np.maximum(np.subtract(self.size, (left + right, top + bottom)), np.multiply(self.size, 0.3))
        square_on = self.camera.azimuth % 90 == 0 and self.camera.elevation % 90 == 0
        needed = self.extent if square_on else np.maximum(self.extent, extent(self.sides, self.window, Camera()))
        return float((room / needed).min())

    @property
    def scale(self) -> float:
        return self.fit * self.camera.zoom

    @cached_property
    def middle(self) -> np.ndarray:
        left, top, right, bottom = self.margins
        return np.add(self.size, (left - right, top - bottom)) / 2

    @cached_property
    def shown(self) -> np.ndarray:
        return shown(self.window, self.camera)

    @cached_property
    def frame(self) -> np.ndarray:
        """The top left and bottom right corner of a flat picture's axes, on whole pixels."""
        return np.round(self.middle + np.outer([-0.5, 0.5], self.extent * self.fit))

    @cached_property
    def origin(self) -> np.ndarray:
        """The pixel of the middle of the box."""
        return self.middle + np.multiply(self.camera.pan, (1, -1)) * self.size[1]

    def samples(self, resolution: float) -> tuple[int, int]:
        """The size of a picture with this many samples along each pixel."""
        width, height = (max(round(length * resolution), 2) for length in self.size)
        return width, height

    def pixels(self, shares: np.ndarray) -> np.ndarray:
        """(..., axes) to (..., 2). A curve takes a second share too: its height within the axes."""
        if self.flat:
            shown = np.vstack([self.shown, (0, 1)])[:2]
            (left, top), (right, bottom) = self.frame
            return (left, bottom) + (shares - shown[:, 0]) / np.ptp(shown, axis=1) * (right - left, top - bottom)
        lengths = (shares - self.shown.mean(axis=1)) * self.sides
        return self.origin + lengths @ self.basis[:2].T * (self.scale, -self.scale)

    def shares(self, pixels: np.ndarray) -> np.ndarray:
        """The inverse of `pixels`. In 3D it gives the position at the depth of the middle of the box."""
        if self.flat:
            shown = np.vstack([self.shown, (0, 1)])[:2]
            (left, top), (right, bottom) = self.frame
            return shown[:, 0] + (pixels - (left, bottom)) / (right - left, top - bottom) * np.ptp(shown, axis=1)
        lengths = (pixels - self.origin) / (self.scale, -self.scale) @ self.basis[:2]
        return self.shown.mean(axis=1) + lengths / self.sides


def shown(window: Window, camera: Camera) -> np.ndarray:
    """(axes, 2) shares that the axes enclose. A flat picture zooms inside axes that stay put."""
    spans = np.array(window)
    if len(window) == 3:
        return spans
    half = np.ptp(spans, axis=1) / 2 / max(camera.zoom, 1)
    shift = np.array(camera.pan)[: len(half)] * 2 * half
    centre = np.clip(spans.mean(axis=1) - shift, spans[:, 0] + half, spans[:, 1] - half)
    return np.column_stack([centre - half, centre + half])


def extent(sides: tuple[float, ...], window: Window, camera: Camera) -> np.ndarray:
    """The width and height of the drawn box as the camera sees it."""
    if len(window) == 1:
        return np.array([CURVE_ASPECT, 1.0])
    corners = np.array(list(itertools.product(*window))) * sides
    return np.ptp(corners if len(window) == 2 else corners @ _basis(camera)[:2].T, axis=0)


def _basis(camera: Camera) -> np.ndarray:
    azimuth, elevation = np.radians([camera.azimuth, camera.elevation])
    right = np.array([np.cos(azimuth), np.sin(azimuth), 0])
    back = np.array([np.sin(azimuth), -np.cos(azimuth), 0]) * np.cos(elevation) + (0, 0, np.sin(elevation))
    return np.array([right, np.cross(back, right), back])
