"""Journeys through the explorer in Chromium. The `context` fixture fails any that asks another host for anything."""

import re

import numpy as np
import xarray as xr
from PIL import Image
from playwright.sync_api import expect

from confevi_app.view import FIELDS, Camera, View


def views_that_differ(app, explorer, before):
    """The fields whose part of the picture is not as it was."""
    changed = np.abs(app.pixels() - before).max(axis=2) > 8
    scene = explorer.state.scene
    fields = [scene.field_at(x, y) for y, x in np.argwhere(changed)[:: max(changed.sum() // 400, 1)]]
    return {field for field in fields if field}


def test_each_kind_of_slider_changes_the_right_views(app, explorer, first):
    before = app.pixels()
    app.slider(first.name).press("End")
    app.shows(lambda view: view.design[first.name] == first.high)
    assert views_that_differ(app, explorer, before) == set(FIELDS)

    before = app.pixels()
    app.slider("Confidence level").press("Home")
    app.shows(lambda view: view.confidence_level == 0.5)
    assert views_that_differ(app, explorer, before) == {"lower", "upper", "width"}

    for label, guarantee in ("Raw", "none"), ("Whole field", "field"):
        before = app.pixels()
        app.press(label)
        view = app.shows(lambda view, guarantee=guarantee: view.guarantee == guarantee)
        assert "width" in views_that_differ(app, explorer, before) - {"prediction"}
        expect(app.text(explorer.state.promise(view))).to_be_visible()
    expect(app.box("Share of voxels inside")).to_have_value("95")


def test_the_picture_follows_a_drag_before_the_mouse_is_released(app, first):
    box = app.slider(first.name).bounding_box()
    app.page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    app.page.mouse.down()
    app.page.mouse.move(box["x"] - 10, box["y"], steps=5)
    assert app.shows(lambda view: view.design[first.name] == first.low)


def test_the_verdict_follows_the_tolerance_and_typed_values_and_mistakes_are_explained(app, explorer, first):
    verdict = app.root.locator(".verdict")
    app.type("Tolerance", "0,001 %")
    expect(verdict).to_contain_text("REVIEW")
    assert explorer.tolerance == 1e-5
    app.type("Tolerance", 500)
    expect(verdict).to_contain_text("APPROVED")

    far = first.high + 3 * (first.high - first.low)
    app.type(first.name, far)
    expect(verdict).to_contain_text("REJECT")
    expect(app.text("Outside the training range")).to_be_visible()
    app.shows(lambda view: view.design[first.name] == far)

    for typed, complaint in ("abc", "is not a number"), ("1,000", "is ambiguous"):
        app.type(first.name, typed)
        expect(app.text(complaint)).to_be_visible()
    app.type("Confidence level", 99.999)
    expect(app.root.locator("#notice")).to_contain_text("runs")
    expect(app.box("Confidence level")).to_have_value("90")
    app.press("Reset")
    app.shows(lambda view: view.design[first.name] == first.default)


def test_inspect_fields_modes_camera_probe_crop_and_colours(app, explorer):
    for label in "Aleatoric", "Epistemic", "Lower", "Upper":
        app.press(label)
    app.shows(lambda view: view.fields == ("prediction", "width"))
    size = app.canvas.bounding_box()
    app.canvas.dblclick(position={"x": size["width"] / 4, "y": size["height"] / 4})
    app.shows(lambda view: view.enlarged == "prediction")
    app.canvas.press("ArrowLeft")
    app.shows(lambda view: view.camera != Camera())
    app.press("Top")
    app.shows(lambda view: view.camera.elevation == 90)
    for mode in "Isosurface", "Envelope", "Exceedance", "Slices":
        before = app.pixels()
        app.press(mode)
        app.shows(lambda view, mode=mode: view.mode == mode.lower())
        assert not np.array_equal(app.pixels(), before)

    app.canvas.click()
    index = app.shows(lambda view: view.probe).probe
    row = app.root.get_by_role("row", name=re.compile("^Prediction")).get_by_role("cell")
    assert np.isclose(float(row.inner_text().split()[0]), explorer.answer["prediction"][index], rtol=1e-3)
    expect(app.text("Calibrated 90%")).to_be_visible()
    axis = explorer.state.scene.axes[0]
    app.type(f"{axis.name} to", axis.at(0.5))
    app.shows(lambda view: np.allclose(view.crop[0], (0, 0.5)))

    app.press("Volume")
    app.open_tab("Colours")
    app.root.get_by_label("Colour map").select_option("cividis")
    app.shows(lambda view: "value" in view.scales and view.scales["value"].colormap == "cividis")
    app.slider("Opacity point 1").press("ArrowUp")
    app.shows(lambda view: view.scales["value"].opacity)
    app.press("Switch theme")
    app.shows(lambda view: view.theme == "dark")
    assert app.pixels()[0, 0].max() < 60


def test_compare_pins_a_difference_and_a_sweep(app, first):
    app.open_tab("Compare")
    app.press("Pin this design")
    app.shows(lambda view: view.compare == "side")
    app.type(first.name, first.high)
    app.press("Difference")
    app.shows(lambda view: view.compare == "difference" and view.design[first.name] == first.high)
    app.press("Return to it")
    app.shows(lambda view: view.design == view.pins[0].design)
    app.press("Remove")
    app.shows(lambda view: not view.pins)

    app.press("Play")
    seen = set()
    app.until(lambda: seen.add(app.canvas.get_attribute("data-view")) or len(seen) > 3)
    app.press("Pause")
    expect(app.button("Play")).to_be_visible()
    assert len({View.from_json(view).design[first.name] for view in seen}) > 3


def test_export_saves_a_figure_and_fields_and_a_figure_brings_its_view_back(app, explorer, first, tmp_path):
    explorer.update(design={first.name: first.high}, fields=["prediction"], mode="slices")
    view = app.shows(lambda view: view.mode == "slices")
    app.open_tab("Export")
    expect(app.button("PNG")).to_be_visible()
    figure = app.download("Export", tmp_path)
    with Image.open(figure) as picture:
        assert picture.width >= 2000

    app.press("Fields")
    expect(app.button("NetCDF")).to_be_visible()
    xr.testing.assert_allclose(xr.load_dataset(app.download("Export", tmp_path)), explorer.answer)

    explorer.view = View()
    app.shows(lambda view: view.mode == "volume")
    upload = app.root.locator("input[type=file]")
    upload.set_input_files({"name": "notes.json", "mimeType": "application/json", "buffer": b"[1, 2]"})
    expect(app.root.locator("#notice")).to_contain_text("view")
    upload.set_input_files(figure)
    app.shows(lambda shown: shown == view)
