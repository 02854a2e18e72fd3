"""A value shows up where the tick labels say it is."""

import itertools

import numpy as np
import pytest
import xarray as xr

from confevi_app.scene.axes import Axis, proportions
from confevi_app.scene.scene import Scene
from confevi_app.scene.ticks import ticks
from confevi_app.view import CAMERAS, Camera, Scale, View
from tests.scene.known import Known, on_axes, picture, pixel_of

X, Y, Z = 10 + np.arange(9.0), 30 + np.arange(7.0), 50 + np.arange(5.0)
GREY = View(scales={"value": Scale("gray", (0, 1))})
DEPTH = [5.0, 15, 40, 100, 250, 600], {"units": "m", "positive": "down"}


def spot():
    field = on_axes(np.zeros((5, 7, 9)), z=Z, y=Y, x=X)
    field.loc[{"x": 16, "y": 31, "z": 53}] = 1
    return field


def centre_of(weights):
    return [np.average(index, weights=weights) for index in np.indices(weights.shape)]


@pytest.mark.parametrize("mode", ["volume", "isosurface", "exceedance"])
@pytest.mark.parametrize(
    ("camera", "where"), [("front", (16, 53)), ("back", (16, 53)), ("right", (31, 53)), ("top", (16, 31))]
)
def test_one_voxel_of_a_5_7_9_grid_is_drawn_at_its_coordinates(mode, camera, where):
    drawn = picture(spot(), View(mode=mode, camera=CAMERAS[camera], iso_value=0.5))
    assert centre_of(drawn.image[..., 3] > 100) == pytest.approx(pixel_of(drawn, *where), abs=3)


def test_the_box_is_right_handed_with_z_up():
    row, column = centre_of(picture(spot(), View(camera=CAMERAS["front"], axes=False)).image[..., 3] > 100)
    assert row < 150 < column
    row, column = centre_of(picture(spot(), View(camera=CAMERAS["top"], axes=False)).image[..., 3] > 100)
    assert min(row, column) > 150


@pytest.mark.parametrize("dims", list(itertools.permutations("zyx")))
def test_the_order_and_direction_of_storage_change_nothing(dims):
    stored = spot().transpose(*dims).isel({dims[0]: slice(None, None, -1)})
    np.testing.assert_array_equal(picture(stored, GREY).image, picture(spot(), GREY).image)


def test_a_slice_shows_the_values_on_its_plane():
    field = on_axes(np.arange(5 * 7 * 9).reshape(5, 7, 9) / 315, z=Z, y=Y, x=X)
    drawn = picture(field, GREY.replace(mode="slices", slices=(None, 2.5 / 7, None), camera=CAMERAS["front"]))
    for x, z in [(10, 50), (17, 51), (12, 54)]:
        assert drawn.image[pixel_of(drawn, x, z)][0] == pytest.approx(255 * field.sel(x=x, y=32, z=z).item(), abs=4)


def test_a_crop_keeps_coordinates_true():
    drawn = picture(spot(), View(camera=CAMERAS["front"], crop=((0.5, 1), (0, 1), (0.4, 1))))
    assert centre_of(drawn.image[..., 3] > 100) == pytest.approx(pixel_of(drawn, 16, 53), abs=4)
    assert "10" not in [label.text for label in drawn.labels]


def test_uneven_depth_points_down_and_is_drawn_to_scale():
    field = on_axes(np.outer(DEPTH[0], np.ones(9)) / 600, depth=DEPTH, x=X)
    drawn = picture(field, GREY, (400, 300))
    assert pixel_of(drawn, 12, 100)[0] < pixel_of(drawn, 12, 500)[0]
    for depth in (40, 180, 500):
        assert drawn.image[pixel_of(drawn, 12, depth)][0] == pytest.approx(255 * depth / 600, abs=3)
    assert "depth (m)" in [label.text for label in drawn.labels]


def test_a_whole_circle_of_longitudes_is_drawn_in_the_users_range():
    lon = (np.arange(5, 360, 10.0) + 200) % 360
    drawn = picture(on_axes(np.tile(lon / 360, (17, 1)), lat=np.arange(80, -81, -10.0), lon=lon), GREY, (400, 300))
    for east in (15, 195, 345):
        assert drawn.image[pixel_of(drawn, east, 0)][0] == pytest.approx(255 * east / 360, abs=3)


def test_a_region_across_the_seam_stays_in_one_piece():
    field = on_axes(np.tile(np.linspace(0, 1, 9), (7, 1)), lat=Y, lon=np.arange(340, 381, 5.0) % 360)
    assert [text for _, text in Scene(Known(field)).axes[0].ticks((0, 1), 3)] == ["340", "0", "20"]
    row = picture(field, GREY.replace(axes=False)).image[150]
    assert (np.diff(row[row[:, 3] > 0, 0].astype(int)) >= 0).all()


def test_a_flat_picture_zooms_inside_its_axes():
    drawn = picture(
        on_axes(np.tile((X - 10) / 8, (7, 1)), y=Y, x=X), GREY.replace(camera=Camera(zoom=3, pan=(-0.5, 0)))
    )
    assert drawn.image[pixel_of(drawn, 16, 33)][0] == pytest.approx(255 * 0.75, abs=3)
    assert drawn.image[150, 5, 3] == 0


def test_an_axis_of_one_cell_is_not_drawn():
    scene = Scene(Known(spot().isel(y=[1])))
    assert ([axis.name for axis in scene.axes], "slices" in scene.modes) == (["x", "z"], False)


def test_a_curve_passes_through_its_values():
    drawn = picture(on_axes(X**2, x=X), View(), (400, 300))
    assert drawn.lines[0].points[4][::-1] == pytest.approx(pixel_of(drawn, 14, 196), abs=1.5)


def test_points_of_a_mesh_are_drawn_in_place_and_holes_stay_open():
    x, y = np.random.default_rng(0).uniform(-1, 1, (2, 3000))
    x, y = x[np.hypot(x, y) > 0.3], y[np.hypot(x, y) > 0.3]
    field = xr.DataArray((x + 1) / 2, dims="point", coords={"x": ("point", x), "y": ("point", y)})
    drawn = picture(field, GREY.replace(probe=(7,)))
    assert drawn.image[pixel_of(drawn, 0.6, -0.5)][0] == pytest.approx(255 * 0.8, abs=3)
    assert drawn.image[pixel_of(drawn, 0, 0)][3] == 0
    assert drawn.lines[-1].points[:-1].mean(axis=0)[::-1] == pytest.approx(pixel_of(drawn, x[7], y[7]), abs=1.5)


@pytest.mark.parametrize("camera", [*CAMERAS.values(), Camera(45, 35), Camera(130, -50), Camera(3, 85)])
def test_a_turned_box_and_its_labels_stay_inside_the_picture(camera):
    drawn = picture(spot(), View(camera=camera))
    points = np.vstack([line.points for line in drawn.lines] + [(label.x, label.y) for label in drawn.labels])
    assert 0 <= np.nanmin(points) < np.nanmax(points) <= 300
    assert len({label.text for label in drawn.labels} & set("xyz")) >= 2


def test_sides_are_to_scale_only_in_the_same_units():
    metres = [Axis(name, "m", 0, length) for name, length in zip("xyz", (4, 2, 1), strict=True)]
    assert proportions(tuple(metres)).tolist() == [1, 0.5, 0.25]
    ocean = Axis("lon", "°E", 0, 360), Axis("lat", "°N", -90, 90), Axis("depth", "m", 5000, 0)
    assert proportions(ocean).tolist() == [1, 0.5, 0.45]


def test_ticks_are_distinct_and_say_their_values():
    random, plain = np.random.default_rng(0), str.maketrans("−⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "--0123456789")
    for _ in range(500):
        size = 10 ** random.uniform(-12, 12)
        low = size * random.normal()
        high, count = low + size * 10 ** random.uniform(-4, 4), int(random.integers(2, 8))
        values, texts = zip(*ticks(low, high, count, log=low > 0 and random.random() < 0.5), strict=True)
        written = [f"1×{text}" if "×" not in text and not text.lstrip("−").isascii() else text for text in texts]
        assert [float(text.replace("×10", "e").translate(plain)) for text in written] == pytest.approx(
            values, rel=1e-12, abs=0
        )
        assert 2 <= len(set(texts)) == len(texts) <= count + 2


def test_long_axis_names_are_shortened_and_keep_their_units():
    axes = {f"{name} along the rather long channel": (1e5 * X, {"units": "mm"}) for name in ("up", "across", "down")}
    drawn = picture(on_axes(np.ones((9, 9, 9)), **axes), View(), (260, 260))
    assert sum(label.text.endswith("(mm)") for label in drawn.labels) == 3
