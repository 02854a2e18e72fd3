import pytest
from playwright.sync_api import expect

import confevi_core as ce
from confevi_app.panels.next_runs import NextRuns
from confevi_app.panels.quantities import Quantities
from confevi_app.panels.quantity_picker import QuantityPicker
from confevi_app.panels.runs import Runs
from confevi_app.panels.search import Search
from confevi_app.panels.sensitivity import Sensitivity
from confevi_app.state import State
from confevi_core.ensemble.tables import read_table
from tests.app.driving import press
from tests.fronts import RANGES, front_designs, front_fields


def test_the_tabs_share_one_quantity_and_refuse_an_empty_box(state):
    one, other = QuantityPicker(state), QuantityPicker(state)
    one.measure.value = "volume_above"
    one.threshold.value, one.ends["x", 1].value = 2.5, 6
    assert state.quantity == ce.Quantity("volume_above", threshold=2.5, box={"x": (0, 6)})
    assert (other.measure.value, other.threshold.value, other.box.visible) == ("volume_above", 2.5, True)
    one.ends["x", 0].value = 5.9
    assert "holds no cell" in state.notice.text
    assert one.ends["x", 0].value == 0


def test_a_quantity_gets_its_interval_from_the_calibration_runs(state, tmp_path):
    tab = Quantities(state)
    assert "at 90%" in tab.reading.object
    assert not tab.declaring.visible
    state.publish(quantity=ce.Quantity("volume_above", threshold=2))
    assert "No interval" in tab.reading.object
    assert tab.declaring.visible

    designs = front_designs(100, seed=1)
    front_fields(designs).assign_coords({name: ("run", designs[name]) for name in designs}).to_netcdf(tmp_path / "c.nc")
    tab.source.value = str(tmp_path / "c.nc")
    press(tab.declare)
    assert "at 90%" in tab.reading.object
    assert (tab.curves["radius"].line.data["upper"] > tab.curves["radius"].line.data["prediction"]).all()


def test_indices_go_when_the_quantity_changes(state):
    tab = Sensitivity(state)
    press(tab.compute)
    assert tab.result.visible
    assert tab.bars.object.index("radius") < tab.bars.object.index("shift")
    state.publish(quantity=ce.Quantity("maximum"))
    assert not tab.result.visible


def test_matching_a_file(state, tmp_path):
    designs = front_designs(1, seed=4)
    front_fields(designs)[0].to_dataset().assign(other=lambda data: -data.energy).to_netcdf(tmp_path / "seen.nc")
    tab = Search(state)
    tab.goal.value, tab.observed.value = "match", str(tmp_path / "seen.nc")
    press(tab.start)
    assert tab.found.best == pytest.approx(designs.iloc[0].to_dict(), abs=0.05)


def test_every_tab_opens_on_a_small_uncalibrated_model_of_one_parameter():
    designs = front_designs(6, seed=0).assign(strength=2.0, shift=0.5)
    runs = ce.Ensemble(front_fields(designs, (30,)), designs[["radius"]], ranges={"radius": RANGES["radius"]})
    state = State(ce.fit(runs, model="latent", progress=False))
    _, quantities, _, search, next_runs = (tab(state) for tab in (Runs, Quantities, Sensitivity, Search, NextRuns))
    press(search.start)
    press(next_runs.start)
    state.scene.close()
    assert state.notice is None
    assert "No interval" in quantities.reading.object
    assert (len(search.cards), len(state.suggested), search.pessimistic.disabled) == (5, 10, True)


def test_from_the_runs_to_a_quantity(app, explorer, surrogate, tmp_path):
    app.open_tab("Runs")
    expect(app.button("Training 60")).to_be_visible()
    before = explorer.state.view.design
    chart = app.page.locator(".bk-Figure").first
    app.until(lambda: chart.click(position={"x": 400, "y": 150}) or explorer.state.view.design != before)
    assert explorer.state.view.design in surrogate.runs[list(RANGES)].to_dict("records")
    assert app.download("Export the map", tmp_path).read_bytes().startswith(b"\x89PNG")

    app.open_tab("Quantities")
    app.press("In a box")
    app.type("x to", 5)
    expect(app.text("mean, x 0 to 5")).to_be_visible()
    expect(app.text("the quantity is inside its interval")).to_be_visible()
    app.open_tab("Sensitivity")
    app.press("Compute")
    expect(app.text("First order")).to_be_visible()
    assert explorer.state.notice is None


def test_from_a_search_to_the_next_runs(app, explorer, surrogate, tmp_path):
    app.open_tab("Search")
    app.press("Minimise")
    app.press("Search")
    expect(app.text("Coverage is not promised")).to_be_visible()
    app.press("Show candidate 1")
    app.shows(lambda view: view.design["radius"] < 0.22)

    app.open_tab("Next runs")
    app.press("Suggest")
    table = read_table(app.download("Download the table", tmp_path))
    assert table.index.tolist() == list(range(100, 110))
    assert table.train_only.all()
