"""Frames of a fitted surrogate: what changes with what, drafts, picking and refusals."""

import gc
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

from confevi_app.scene import cloud, fields, painter, props, stage, voxels
from confevi_app.scene.scales import COLORMAPS, colour_table
from confevi_app.scene.scene import Scene
from confevi_app.view import FIELDS, MODES, SCALES, Camera, Pin, Scale, View
from confevi_core import ConfeviError
from tests.scene.known import Known, on_axes

SIZE = 720, 420
VIEW = View()


@pytest.fixture(params=[True, False], ids=["software", "graphics card"])
def either_caster(request, monkeypatch):
    monkeypatch.setattr(painter, "is_software", lambda: request.param)


@pytest.fixture
def scene(surrogate):
    return Scene(surrogate)


@pytest.fixture
def draws(monkeypatch):
    """The field of each panel that is drawn."""
    fields, draw, cast = [], stage.Stage.draw, cloud.cast
    monkeypatch.setattr(cloud, "cast", lambda panel, *rest: fields.append(panel.field) or cast(panel, *rest))
    monkeypatch.setattr(
        stage.Stage, "draw", lambda self, props, *rest: fields.append(props.panel.field) or draw(self, props, *rest)
    )
    return fields


def changed_fields(scene, before, after):
    first, second = (scene.render(view, SIZE) for view in (before, after))
    rows, columns = np.nonzero((first != second).any(axis=2))
    return {scene.field_at(x, y) for x, y in zip(columns[::7], rows[::7], strict=True)} - {None}


def test_a_parameter_changes_every_view_and_the_level_only_the_interval(scene):
    assert changed_fields(scene, VIEW, VIEW.with_design({"radius": 0.3})) == set(FIELDS)
    assert changed_fields(scene, VIEW, VIEW.replace(confidence_level=0.5)) == {"lower", "upper", "width"}


def test_only_what_changed_is_redrawn(scene, draws, either_caster):
    scene.render(VIEW, SIZE)
    for view, redrawn in [
        (VIEW.replace(probe=(1, 2, 3)), []),
        (VIEW.with_scale("epistemic", colormap="gray"), ["epistemic"]),
        (VIEW.replace(confidence_level=0.5), ["epistemic", "lower", "upper", "width"]),
    ]:
        draws.clear()
        scene.render(view, SIZE, draft=True)
        assert (sorted(draws), scene.refined) == (redrawn, not redrawn)


def test_a_frame_does_not_depend_on_those_before_it(scene, surrogate, either_caster):
    for mode in MODES:
        scene.render(View(mode=mode, design={"radius": 0.6}, crop=((0, 0.5),) * 3, theme="dark"), (300, 200))
    scene.render(VIEW.with_design({"strength": 3}).with_scale("value", colormap="gray"), SIZE)
    np.testing.assert_array_equal(scene.render(VIEW, SIZE), Scene(surrogate).render(VIEW, SIZE))


def test_bounds_share_the_predictions_scale_and_scales_hold_still(scene, surrogate):
    bars = {panel.field: panel.bar for panel in scene.panels(VIEW)}
    assert bars["lower"] == bars["prediction"] == bars["upper"] != bars["width"]
    assert bars["prediction"].label == "energy (J)"
    moved = View(design={"strength": 3, "radius": 0.7}, confidence_level=0.5, guarantee="none")
    assert {panel.field: panel.bar for panel in Scene(surrogate).panels(moved)} == bars
    low, high = bars["prediction"].limits
    assert 0.7 < low <= 1.05 < 2.5 < high < 4.3  # the runs span 1 to 4


def test_a_field_that_spans_decades_gets_a_log_scale():
    decades, narrow = (on_axes(np.geomspace(1, top, 64).reshape(8, 8), y=range(8), x=range(8)) for top in (1e6, 9))
    assert [Scene(Known(field, log=True)).scale(VIEW, "value").log for field in (decades, narrow)] == [True, False]


@pytest.mark.parametrize("mode", MODES)
def test_a_draft_looks_like_the_refined_frame(scene, mode):
    view = View(mode=mode)
    draft, other = (scene.render(v, SIZE, draft=True).astype(int) for v in (view, view.with_design({"radius": 0.25})))
    refined = scene.render(view, SIZE)
    assert 0 < np.abs(draft - refined).mean() < min(2.5, np.abs(other - refined).mean())


def test_a_draft_of_a_large_grid_asks_for_fewer_cells_and_a_turn_for_none():
    known = Known(xr.DataArray(np.broadcast_to(np.arange(100.0), (80, 90, 100))))
    scene, view = Scene(known), View(enlarged="prediction")
    scene.render(view, (200, 150), draft=True)
    assert set(known.strides) == {2}
    known.strides.clear()
    scene.render(scene.orbit(view, 20, 5), (200, 150), draft=True)
    scene.render(view, (200, 150))
    assert known.strides == [1]


def test_a_large_grid_looks_the_same_in_slabs_and_with_one_texture(monkeypatch, either_caster):
    values = np.sin(np.indices((40, 12, 14)) / 3).sum(0)
    values[20:27, :5] = np.nan
    field, view = xr.DataArray(values), View(fields=("prediction", "width"))
    whole = Scene(Known(field)).render(view, SIZE)
    for module, name in (fields, "LARGE"), (voxels, "_SLAB"):
        monkeypatch.setattr(module, name, 500)
    scene, patience = Scene(Known(field)), iter([False] * 7 + [True])
    assert scene.render(view.replace(design={"shift": 1}), SIZE, cancelled=lambda: next(patience, True)) is None
    np.testing.assert_array_equal(scene.render(view, SIZE), whole)
    assert (scene.render(view.replace(mode="isosurface"), SIZE) != whole).any()
    np.testing.assert_array_equal(scene.render(view, SIZE), whole)


@pytest.mark.parametrize("mode", ["isosurface", "envelope", "exceedance"])
def test_a_surface_looks_the_same_in_pieces(monkeypatch, surrogate, mode):
    view = View(mode=mode, enlarged="prediction")
    whole = Scene(surrogate).render(view, SIZE).astype(int)
    monkeypatch.setattr(props, "_TRIANGLES", 100)
    assert np.abs(Scene(surrogate).render(view, SIZE) - whole).max() <= 2


def test_a_frame_can_be_cancelled_part_of_the_way_through_one_volume(scene, surrogate, either_caster):
    view, answers = View(enlarged="prediction"), iter([False, False, False, True])
    assert scene.render(view, SIZE, cancelled=lambda: next(answers, True)) is None
    in_strips = scene.render(view, SIZE, cancelled=lambda: False).astype(int)
    assert np.abs(in_strips - Scene(surrogate).render(view, SIZE)).max() <= 3


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("camera", [Camera(), Camera(20, 50, zoom=1.3, pan=(0.1, -0.05))])
def test_a_click_picks_the_voxel_that_is_seen(mode, camera):
    values = np.zeros((9, 7, 5))
    values[6, 1, 3] = 1
    scene = Scene(Known(on_axes(values, x=range(9), y=range(7), z=range(5))))
    view = View(
        mode=mode, camera=camera, iso_value=0.7, enlarged="prediction", slices=(None, 1.5 / 7, None), axes=False
    )
    view = view.with_scale("value", colormap="Greens", limits=(0, 1))
    frame = scene.render(view, (500, 400)).astype(int)[60:, :390]
    rows, columns = np.nonzero(np.ptp(frame, axis=2) > 0.8 * np.ptp(frame, axis=2).max())
    assert scene.pick(columns.mean(), rows.mean() + 60) == (6, 1, 3)
    assert scene.pick(1, 1) is None


def test_a_masked_cell_cannot_be_picked():
    values = np.ones((4, 6))
    values[:, :3] = np.nan
    scene = Scene(Known(on_axes(values, y=range(4), x=range(6))))
    scene.render(View(enlarged="prediction", axes=False), (600, 400))
    assert {scene.pick(x, 170) for x in range(0, 600, 10)} == {None, (2, 3), (2, 4), (2, 5)}


def test_a_pan_follows_the_mouse(scene):
    view = View(enlarged="prediction", axes=False, camera=Camera(zoom=0.5))
    before = scene.render(view, SIZE)
    after = scene.render(scene.pan(view, 30, 10), SIZE)
    assert np.abs(after[110:310, 230:480].astype(int) - before[100:300, 200:450]).max() <= 3


def test_pins_sit_side_by_side_on_one_scale(scene):
    view = View(fields=("prediction", "width"), pins=[Pin("A", {"radius": 0.3})], compare="side")
    panels = scene.panels(view)
    assert [panel.title for panel in panels[:2]] == ["Prediction: now", "Prediction: A"]
    assert (len(panels), scene.columns(view), panels[0].bar) == (4, 2, panels[1].bar)
    assert scene.panels(view.with_design({"radius": 0.3})) == panels[1::2]


def test_the_solvers_fields_show_only_at_its_design(scene, runs):
    design, view = runs.parameters.iloc[0].to_dict(), View(fields=("truth", "error", "misses"))
    scene.set_truth(design, runs.fields[0])
    assert [panel.field for panel in scene.panels(view.with_design(design))] == ["truth", "error", "misses"]
    assert [panel.field for panel in scene.panels(view)] == ["prediction"]
    with pytest.raises(ConfeviError, match="10 z × 12 y × 14 x"):
        scene.set_truth(design, np.zeros((3, 3)))


def test_a_histogram_counts_the_values_along_the_bar(scene, surrogate):
    counts, edges = scene.histogram(VIEW, "value")
    expected = np.histogram(surrogate.predict(surrogate.space.defaults).prediction, edges)[0]
    assert np.abs(counts - expected).sum() <= 4 < expected.sum()
    assert [scene.histogram(VIEW, name)[0].any() for name in SCALES] == [True] * 4 + [False] * 3


@pytest.mark.parametrize("size", [(1, 1), (30, 400), (900, 25)])
def test_a_cramped_frame_is_still_drawn(scene, size):
    flat = Scene(Known(on_axes(np.eye(3), y=range(3), x=range(3))))
    assert scene.render(VIEW, size).shape == flat.render(VIEW, size).shape == (size[1], size[0], 3)


def test_any_thread_may_draw(scene):
    views = [View(enlarged=name) for name in FIELDS]
    with ThreadPoolExecutor(3) as pool:
        frames = list(pool.map(lambda view: scene.render(view, (200, 150)), views))
    for view, frame in zip(views, frames, strict=True):
        np.testing.assert_array_equal(frame, scene.render(view, (200, 150)))


def test_closed_and_forgotten_scenes_leave_nothing_on_the_stage(surrogate):
    def on_stage():
        gc.collect()
        scene = Scene(surrogate)
        scene.render(VIEW, (200, 150))
        scene.close()
        return stage.stage()._renderer.GetViewProps().GetNumberOfItems()

    before = on_stage()
    Scene(surrogate).render(VIEW, (200, 150))
    assert on_stage() <= before


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"probe": (10, 0, 0)}, "10 z × 12 y × 14 x"),
        ({"probe": (1, 1)}, "must be an index"),
        ({"scales": {"value": Scale("rainbows")}}, "no colour map 'rainbows'"),
        ({"scales": {"difference": Scale(log=True)}}, "both sides of zero"),
        ({"design": {"radios": 1}}, "radios"),
    ],
)
def test_a_view_that_cannot_be_drawn_is_refused(scene, changes, words):
    with pytest.raises(ConfeviError, match=words):
        scene.render(View(**changes), SIZE)


def test_other_refusals(scene):
    negative = Scene(Known(on_axes(-1 - np.eye(3), y=range(3), x=range(3))))
    with pytest.raises(ConfeviError, match="values above zero"):
        negative.check(VIEW.with_scale("value", log=True))
    with pytest.raises(ConfeviError, match="2D field has no 'slices'"):
        negative.check(View(mode="slices"))
    with pytest.raises(ConfeviError, match="8192 pixels"):
        scene.render(VIEW, (100_000, 100))


def test_every_colour_map_on_offer_exists():
    assert len({colour_table(name).tobytes() for name in COLORMAPS}) == len(COLORMAPS)


@pytest.mark.skipif(Path("/dev/nvidiactl").exists() or sys.platform != "linux", reason="Only Mesa can be hidden.")
def test_missing_opengl_is_a_message_and_not_a_crash():
    hidden = os.environ | {"LIBGL_ALWAYS_SOFTWARE": "1", "GALLIUM_DRIVER": "none", "DISPLAY": ""}
    code = "from confevi_app.scene.opengl import check_opengl; check_opengl()"
    result = subprocess.run([sys.executable, "-c", code], env=hidden, capture_output=True, text=True)
    assert result.returncode == 1
    assert "ConfeviError" in result.stderr
    assert "apt install libegl1" in result.stderr
