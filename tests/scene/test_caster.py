"""The processor's ray caster draws what OpenGL's does."""

import numpy as np
import pytest

from confevi_app.scene import painter
from confevi_app.scene.scene import Scene
from confevi_app.view import CAMERAS, Camera, View
from tests.scene.known import Known, on_axes
from tests.scene.test_basin import sea

ALONE = View(enlarged="prediction")


def blobs(shape=(20, 26, 33), sides=(0.6, 0.8, 1)):
    """No turn or mirror leaves it the same."""
    axes = [(np.arange(count) + 0.5) / count for count in shape]
    points = np.stack(np.meshgrid(*axes, indexing="ij"), -1)
    middles = {(0.3, 0.3, 0.2): 1, (0.7, 0.4, 0.7): 0.6, (0.4, 0.9, 0.9): 0.8}
    values = sum(top * np.exp(-30 * np.square(points - middle).sum(-1)) for middle, top in middles.items())
    return on_axes(values, **{name: at * side for name, at, side in zip("zyx", axes, sides, strict=True)})


@pytest.fixture
def mismatch(monkeypatch):
    """The mean difference of the two casters' frames, as a share of what the volume adds to a blank one."""

    def frame(field, view, size, draft, software):
        monkeypatch.setattr(painter, "is_software", lambda: software)
        return Scene(Known(field)).render(view, size, draft=draft).astype(int)

    def compare(field, view, size=(400, 320), draft=False):
        ours, theirs = (frame(field, view, size, draft, software) for software in (True, False))
        blank = frame(field, view.with_scale("value", opacity=((0, 0), (1, 0))), size, draft, False)
        return np.abs(ours - theirs).sum() / np.abs(theirs - blank).sum()

    return compare


@pytest.mark.parametrize("azimuth", [0, 45, 100, 200, -70])
@pytest.mark.parametrize("elevation", [0, 35, 90, -60])
def test_from_every_side(mismatch, azimuth, elevation):
    assert mismatch(blobs(), ALONE.replace(camera=Camera(azimuth, elevation))) < 0.08


@pytest.mark.parametrize(
    "entries",
    [
        {"theme": "dark"},
        {"crop": ((0.1, 0.5), (0, 0.6), (0.2, 1))},
        {"camera": Camera(20, 30, zoom=8, pan=(0.4, 0.1))},
        {"camera": Camera(20, 30, zoom=0.5, pan=(-0.4, 0.3))},
    ],
)
def test_with_any_view(mismatch, entries):
    assert mismatch(blobs(), ALONE.replace(**entries)) < 0.08


@pytest.mark.parametrize(("shape", "sides"), [((2, 30, 30), (0.1, 1, 1)), ((90, 3, 5), (1, 0.2, 0.3))])
def test_with_few_cells_along_an_axis(mismatch, shape, sides):
    assert mismatch(blobs(shape, sides), ALONE) < 0.08


def test_as_a_draft_and_across_several_tiles(mismatch):
    assert mismatch(blobs(), ALONE, draft=True) < 0.08
    assert mismatch(blobs(), ALONE, size=(900, 700)) < 0.08


@pytest.mark.parametrize(
    "camera", [Camera(), Camera(150, 20), CAMERAS["front"], Camera(60, 70, zoom=1.5, pan=(0.2, 0))]
)
def test_the_ground_hides_the_water_behind_it(mismatch, camera):
    assert mismatch(sea(land=np.s_[3:, 3:6]), ALONE.replace(camera=camera)) < 0.08


def test_a_box_that_has_left_the_picture_draws_nothing(monkeypatch):
    monkeypatch.setattr(painter, "is_software", lambda: True)
    view = ALONE.replace(camera=Camera(zoom=0.5, pan=(3, 3)), axes=False)
    assert (Scene(Known(blobs())).render(view, (400, 320))[40:, :280] == 255).all()
