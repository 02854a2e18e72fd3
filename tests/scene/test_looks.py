"""What each mode shows, pixel by pixel."""

import numpy as np
import pytest
from matplotlib import colormaps
from matplotlib.colors import to_hex

from confevi_app.scene.scene import Scene
from confevi_app.scene.themes import THEMES
from confevi_app.view import CAMERAS, MODES, Pin, Scale, View
from tests.scene.known import Known, on_axes, picture, pixel_of

SIDE = np.linspace(-1, 1, 32)
RADIUS = np.sqrt(SIDE[:, None, None] ** 2 + SIDE[:, None] ** 2 + SIDE**2)
FRONT = View(camera=CAMERAS["front"])
LIGHT = THEMES["light"]


def cube(values):
    return on_axes(values, z=SIDE, y=SIDE, x=SIDE)


def ramp():
    return on_axes(np.tile(SIDE, (32, 1)), y=SIDE, x=SIDE)


def at(drawn, *where):
    return drawn.image[pixel_of(drawn, *where)].astype(int)


@pytest.mark.parametrize(("background", "unit"), [(0, 1), (5, 1), (1e3, 1e9), (0, 1e-9)])
def test_a_core_shows_through_the_front_around_it_in_any_units(background, unit):
    field = cube(unit * (background + 1 / (1 + np.exp(30 * (RADIUS - 0.7))) + 1 / (1 + np.exp(30 * (RADIUS - 0.25)))))
    drawn = picture(Known(field, reach=1e-3 * unit), FRONT)
    core, front, outside = at(drawn, 0, 0), at(drawn, 0.45, 0), at(drawn, 0.9, 0.9)
    assert outside[3] < 30 < front[3] < 230
    assert core[1] > front[1] + 25  # plasma turns from purple to yellow


@pytest.mark.parametrize("values", [0 * RADIUS, 0 * RADIUS + 7, np.random.default_rng(0).normal(size=RADIUS.shape)])
@pytest.mark.parametrize("name", ["prediction", "width"])
def test_no_field_makes_an_opaque_cube(values, name):
    assert 10 < np.median(picture(cube(values), FRONT.replace(enlarged=name)).image[100:200, 100:200, 3]) < 235


def test_the_size_of_the_domain_does_not_change_the_picture():
    tiny = on_axes(RADIUS, z=SIDE * 1e-6, y=SIDE * 1e-6, x=SIDE * 1e-6)
    images = [picture(field, View(axes=False)).image[..., 3].astype(int) for field in (tiny, cube(RADIUS))]
    assert np.abs(images[0] - images[1]).mean() < 0.1 < images[0].mean()


def test_the_users_opacity_is_obeyed():
    alphas = [
        picture(cube(RADIUS), FRONT.with_scale("value", opacity=[(0, level)])).image[..., 3].mean()
        for level in (0, 0.1, 1)
    ]
    assert 0 == alphas[0] < alphas[1] < 0.5 * alphas[2]


def test_a_volume_has_its_colour_bars_colour():
    view = FRONT.replace(enlarged="aleatoric").with_scale("aleatoric", colormap="viridis", limits=(0, 0.4))
    shown = at(picture(cube(RADIUS), view.with_scale("aleatoric", opacity=[(0, 1)]), spread=0.3), 0, 0)
    assert shown[:3] == pytest.approx(colormaps["viridis"](0.75, bytes=True)[:3], abs=70)
    assert np.argsort(shown[:3]).tolist() == np.argsort(colormaps["viridis"](0.75)[:3]).tolist()


@pytest.mark.parametrize("mode", MODES)
def test_masked_cells_are_cut_out(mode):
    field = cube(1 - RADIUS)
    drawn = picture(field.where(field.x < 0), FRONT.replace(mode=mode, iso_value=0.3))
    assert at(drawn, -0.4, 0.1)[3] > 20
    assert drawn.image[:, pixel_of(drawn, 0.1, 0)[1] :, 3].max() == 0


@pytest.mark.parametrize("mode", MODES)
def test_infinite_bounds_and_values_that_are_never_reached_draw_quietly(mode):
    known = Known(cube(RADIUS), spread=cube(np.where(RADIUS < 0.1, np.inf, 0.1)))
    assert Scene(known).render(View(mode=mode, iso_value=99), (400, 300), draft=True).std() > 0


def test_an_isosurface_has_the_right_radius_and_the_uncertainty_as_its_colour():
    view = FRONT.replace(mode="isosurface", iso_value=0.6, enlarged="aleatoric")
    known = Known(cube(RADIUS), spread=cube(0 * RADIUS + (SIDE > 0)))
    drawn = picture(known, view.with_scale("aleatoric", colormap="bwr", limits=(0, 1)))
    assert (at(drawn, 0.57, 0)[3], at(drawn, 0.63, 0)[3]) == (255, 0)
    assert (at(drawn, -0.3, 0)[:3].argmax(), at(drawn, 0.3, 0)[:3].argmax()) == (2, 0)


@pytest.mark.parametrize("mode", ["envelope", "exceedance"])
def test_surfaces_lie_at_the_ends_of_the_interval(mode):
    view = FRONT.replace(mode=mode, iso_value=0.4, confidence_level=0.5)
    drawn = picture(cube(1 - RADIUS), view, spread=0.4)  # the ends pass 0.4 at radii 0.4 and 0.8
    inside, between, outside = (at(drawn, radius, 0)[3] for radius in (0.36, 0.76, 0.84))
    assert inside == 255 > between > outside == 0


def test_flat_exceedance_has_the_legends_colours():
    drawn = picture(ramp(), View(mode="exceedance", iso_value=0, confidence_level=0.5), spread=0.4)
    colours = [to_hex(at(drawn, x, 0)[:3] / 255) for x in (-0.25, -0.15, 0.15, 0.25)]
    assert colours == [LIGHT.surely_not, LIGHT.possibly, LIGHT.possibly, LIGHT.surely]


def test_a_flat_envelope_is_three_contours():
    drawn = picture(ramp(), View(mode="envelope", iso_value=0, confidence_level=0.5), spread=0.4)
    columns = {line.colour: np.nanmean(line.points[:, 0]) for line in drawn.lines[:3]}
    wanted = {LIGHT.lower: 0.2, LIGHT.middle: 0, LIGHT.upper: -0.2}
    assert columns == pytest.approx({colour: pixel_of(drawn, x, 0)[1] for colour, x in wanted.items()}, abs=1.5)


def test_a_log_scale_spaces_decades_evenly():
    view = View(scales={"value": Scale("gray", (0.01, 100), log=True)})
    drawn = picture(100 ** ramp(), view)
    assert [at(drawn, x, 0)[0] for x in (-0.5, 0, 0.5)] == pytest.approx([64, 128, 191], abs=3)
    assert Scene(Known(ramp())).panels(view)[0].bar.ticks(5)[1] == (pytest.approx(0.25), "0.1")


def test_a_difference_is_now_minus_the_pin():
    view = View(design={"shift": 0.75}, pins=[Pin("A", {"shift": 0.25})], compare="difference")
    drawn = picture(ramp(), view.with_scale("difference", colormap="gray", limits=(-1, 1)))
    assert at(drawn, 0, 0)[0] == pytest.approx(191, abs=2)


def test_truth_error_and_misses():
    scene, names = Scene(Known(0 * ramp(), spread=1)), ("truth", "error", "misses")
    scene.set_truth({}, ramp().values)
    grey = Scale("gray", (-1, 1))
    view = View(fields=names, confidence_level=0.5, scales={"value": grey, "error": grey})
    panels = scene.panels(view)
    truth, error, misses = (scene.picture(view, panel, (300, 300), font_size=10) for panel in panels)
    assert [at(truth, 0.5, 0)[0], at(error, 0.5, 0)[0]] == pytest.approx([191, 64], abs=2)
    legend = dict(panels[2].legend)
    assert [to_hex(at(misses, x, 0)[:3] / 255) for x in (0.7, -0.7)] == list(legend.values())
    assert list(legend) == ["Above the interval", "Below the interval"]
    assert at(misses, 0.3, 0).min() > 240


def test_values_off_the_bar_are_flagged():
    limits = [(-2, 2), (0, 2), (-2, 0)]
    flags = [picture(ramp(), View().with_scale("value", limits=span)).beyond for span in limits]
    assert flags == [(False, False), (True, False), (False, True)]


@pytest.mark.parametrize("theme", THEMES)
def test_a_frame_is_on_the_themes_paper(theme):
    frame = Scene(Known(cube(RADIUS))).render(View(theme=theme), (501, 333))
    assert (frame.shape, to_hex(frame[0, 0] / 255)) == ((333, 501, 3), THEMES[theme].paper)
