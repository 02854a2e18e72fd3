import threading
import time
from dataclasses import replace
from importlib.resources import files

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from playwright.sync_api import expect

import confevi_core as ce
from confevi_app.panels.start import StartPage
from confevi_app.previews import preview
from confevi_app.server.host import host
from confevi_app.server.workspace import Workspace
from confevi_app.starting import Fitted, Start
from confevi_core import bundled
from tests.app.driving import press, until

FOLDER = "<i>café runs"


@pytest.fixture
def source(tmp_path):
    """Twelve runs of two variables, of which run 7 is empty, with a shuffled table."""
    folder = tmp_path / FOLDER
    folder.mkdir()
    table = pd.DataFrame(np.random.default_rng(0).uniform(1, 2, (12, 2)), pd.RangeIndex(1, 13, name="run"), ["a", "b"])
    y, x = np.mgrid[0:1:10j, 0:1:14j]
    for run, (a, b) in table.iterrows():
        fields = {"heat": (("y", "x"), np.sin(a * x) + b * y), "salt": (("y", "x"), a + b * x)}
        xr.Dataset(fields).to_netcdf(folder / f"run_{run}.nc")
    (folder / "run_7.nc").write_bytes(b"")
    table.sample(frac=1, random_state=0).to_csv(folder / "design.csv")
    return folder


@pytest.fixture
def start(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    start = Start(Workspace())
    yield start
    start.cancel.set()
    idle(start)
    start.workspace.close()
    if start.workspace.state:
        start.workspace.state.scene.close()


def idle(start):
    until(lambda: start.job is None)
    return start


def test_a_choice_becomes_a_setting_and_then_a_recipe(start, source):
    page = StartPage(start)
    start.find_runs(source)
    idle(start)
    assert [choice["key"] for choice in page.runs.choices.options] == ["heat", "salt"]
    page.runs.choices.value = "salt"

    assert idle(start).preview.runs.grid.name == "salt"
    assert ce.open_ensemble(start.save_recipe()).fingerprints == start.preview.runs.fingerprints


def test_a_table_is_looked_for_beside_the_runs(start, source):
    (source / "tables").mkdir()
    (source / "design.csv").rename(source / "tables" / "mine.csv")
    start.find_runs(source / "run_{id}.nc", 'variable = "heat"\nparameters = "tables/mine.csv"')
    assert len(idle(start).preview.runs) == 11


def test_a_table_next_to_the_folder_is_offered(start, source, tmp_path):
    (source / "design.csv").rename(tmp_path / "design.csv")
    start.find_runs(source, 'variable = "heat"')
    start.choose(*idle(start).trouble.choices)
    assert len(idle(start).preview.runs) == 11


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("variable = heat", "lines such as"),
        ('varible = "heat"', "varible"),
        ('variable = "wind"', "no variable 'wind'"),
    ],
)
def test_a_mistaken_setting_is_explained(start, source, settings, message):
    start.find_runs(source, settings)
    assert message in idle(start).trouble.message
    assert "Something went wrong" not in start.trouble.message


def test_saving_never_replaces_a_file(start, source, tmp_path):
    page, taken = StartPage(start), tmp_path / f"{FOLDER}.confevi"
    taken.write_text("precious")
    start.find_runs(source, 'variable = "heat"')
    idle(start).fit(model="latent")
    idle(start)
    assert page.result.path.value.endswith("-2.confevi")

    page.result.path.value_input = FOLDER
    page.result.save.clicks += 1
    assert "exists" in start.notice.text
    assert taken.read_text() == "precious"


def test_a_cancelled_fit_keeps_the_earlier_one(start, source, monkeypatch):
    start.find_runs(source, 'variable = "heat"')
    idle(start).fit(model="latent")
    earlier, began = idle(start).fitted, threading.Event()

    def endless(runs, progress, **options):
        while True:
            began.set()
            progress("Training", 0.5)
            time.sleep(0.01)

    monkeypatch.setattr(ce, "fit", endless)
    page = StartPage(start)
    press(page.fit.start)
    until(lambda: page.fit.start.stage == "Training")
    with pytest.raises(ce.ConfeviError, match="under way"):
        start.find_runs(source)
    start.cancel.set()
    assert idle(start).fitted is earlier


def test_a_failed_calibration_is_shown(start, surrogate):
    page = StartPage(start)
    start.publish(fitted=Fitted(replace(surrogate, calibration_failure="Calibration failed: <no room>."), "runs"))
    until(lambda: 'role="alert">Calibration failed: &lt;no room&gt;.' in page.result.report.object)


def test_a_damaged_model_file_is_reported(start, tmp_path):
    (tmp_path / "bad.confevi").write_text("not a model")
    page = StartPage(start)
    page.files.entries.value = "bad.confevi"
    assert idle(start).notice.error
    assert "bad.confevi" in start.notice.text
    assert start.workspace.state is None


def test_only_the_bundled_plume_comes_with_a_solver(start, surrogate, tmp_path):
    start.open_dataset("plume")
    assert start.workspace.state.runs.solver.name == "plume"
    assert np.isfinite(start.workspace.state.trust_report().residual)
    surrogate.save(tmp_path / "plume.confevi")
    start.open_model(tmp_path / "plume.confevi")
    assert start.workspace.state.runs is None


@pytest.mark.parametrize("shape", [(9,), (6, 9), (5, 6, 9), (1, 6, 9)])
def test_any_grid_has_a_preview(shape):
    rng = np.random.default_rng(0)
    fields = rng.random((8, *shape))
    fields[..., 0] = np.nan
    found = preview(ce.Ensemble(fields, pd.DataFrame({"a": rng.random(8)})))
    assert len(set(found.pictures.values())) == 6


def test_from_a_folder_to_the_explorer_in_a_browser(start, source, visit, tmp_path):
    app = visit(host().url(start.workspace))
    app.press(f"{FOLDER}/")
    expect(app.button("run_12.nc")).to_be_attached()
    app.press("Read the runs here")
    app.press("heat")
    expect(app.text("11 usable, 1 left out")).to_be_visible()
    expect(app.root.get_by_role("row").filter(has_text="empty")).to_contain_text("7")
    expect(app.root.get_by_role("img", name="Run 12")).to_be_visible()

    app.press("Latent")
    app.press("Fit a surrogate")
    app.box("Model file").fill("mine")
    app.press("Save")
    expect(app.text("Saved as mine.confevi")).to_be_visible()
    assert ce.load(tmp_path / "mine.confevi").space.names == ("a", "b")
    app.press("Explore")
    assert set(app.shows().design) == {"a", "b"}

    app.root.get_by_role("link", name="Open…").click()
    app.box("Folder, file or pattern").fill(f'"{tmp_path / "mine.confevi"}"')
    fitted = start.workspace.state
    app.box("Folder, file or pattern").press("Enter")
    app.shows()
    assert start.workspace.state is not fitted


@pytest.mark.parametrize("name", bundled.names())
def test_every_dataset_has_its_picture(name):
    assert (files("confevi_app") / "panels" / "static" / "datasets" / f"{name}.png").is_file()
