"""Oceans: levels of equal height, true depths on the ticks, and ground where the field is masked."""

import numpy as np
import pytest

from confevi_app.scene.scene import Scene
from confevi_app.view import CAMERAS, Camera, Scale, View
from tests.scene.known import Known, on_axes, picture

DEPTHS = np.geomspace(5, 4000, 12)
NORTH = np.linspace(-40, 40, 9), {"units": "degrees_north"}


def sea(*, width=60, land=np.s_[:0], down=True):
    """It holds the share of the levels that lie above."""
    values = np.tile(np.linspace(0, 1, 12)[:, None, None], (1, 9, 10))
    values[land] = np.nan
    levels = DEPTHS, {"units": "m", "long_name": "depth", "positive": "down" if down else "up"}
    return on_axes(values, nVertLevels=levels, lat=NORTH, lon=(np.linspace(0, width, 10), {"units": "degrees_east"}))


def test_each_level_is_equally_high_and_the_ticks_give_its_depth():
    grey = {"value": Scale("gray", (0, 1))}
    drawn = picture(sea(), View(mode="slices", slices=(None, 0.5, None), camera=CAMERAS["front"], scales=grey))
    assert "depth (m)" in [label.text for label in drawn.labels]
    ticks = {int(label.text): label.y for label in drawn.labels if label.text in ("100", "1000")}
    assert ticks[100] < ticks[1000]
    for depth, row in ticks.items():
        level = np.interp(depth, DEPTHS, np.linspace(0, 1, 12))
        assert drawn.image[int(row), 170, 0] == pytest.approx(255 * level, abs=4)


@pytest.mark.parametrize("span", [(0, 1), (0.4, 0.45), (0.9, 1), (0, 0.02)])
def test_any_part_of_a_stretched_axis_has_true_ticks(span):
    axis = Scene(Known(sea())).axes[2]
    shares, texts = zip(*axis.ticks(span, 5), strict=True)
    assert len(texts) > 1
    assert [axis.at(share) for share in shares] == pytest.approx([float(text) for text in texts], abs=1e-6)


def test_a_far_coast_is_drawn_and_a_near_one_hides_nothing():
    def middle(field, camera, **entries):
        view = View(mode="isosurface", iso_value=2, camera=CAMERAS[camera], **entries)
        return picture(field, view).image[150, 170, 3]

    north = np.s_[:, -2:]
    assert middle(sea(land=north), "front") == 255
    assert middle(sea(land=north), "back") == 0
    assert middle(sea(land=north), "front", axes=False) == 0
    assert middle(sea(land=north, down=False), "front") == 0


def test_a_basin_opens_from_the_side_and_a_globe_from_above():
    basin, globe, air = (Scene(Known(field)).camera for field in (sea(), sea(width=324), sea(down=False)))
    assert basin.azimuth > 45 > abs(globe.azimuth)
    assert globe.elevation > basin.elevation
    assert air == Camera()
