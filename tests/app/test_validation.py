"""The Validation tab."""

import numpy as np
import panel as pn
import pytest
from bokeh.models import TapTool
from playwright.sync_api import expect

from confevi_app import Explorer
from confevi_app.panels.validation import Validation
from confevi_app.state import State
from confevi_app.view import FIELDS, TRUTH_FIELDS
from tests.app.driving import press
from tests.evaluation.saving import write_runs
from tests.fronts import front_runs


@pytest.fixture(scope="module")
def unseen():
    return front_runs(12, seed=2)


@pytest.fixture(scope="module")
def evaluation(surrogate, unseen):
    return surrogate.evaluate(unseen)


@pytest.fixture(scope="module")
def validated(surrogate, evaluation):
    return surrogate.with_evaluation(evaluation, examples=3)


def words(layout):
    return " ".join(pane.object for pane in layout.select() if isinstance(getattr(pane, "object", None), str))


def test_picking_a_run_shows_its_truth_until_the_sliders_leave(validated, evaluation):
    state, worst = State(validated), evaluation.worst(1).index[0]
    tab = Validation(state)
    assert tab.run.values[1] == worst
    tab.run.value = worst
    assert state.view.design == evaluation.designs.loc[worst].to_dict()
    assert set(state.view.fields) == {"prediction", *TRUTH_FIELDS}
    np.testing.assert_allclose(state.truth.field, evaluation.truth(worst), atol=1e-3)
    assert f"Error {100 * evaluation.runs.error[worst]:.3g}%" in tab.outcome.object
    state.set_parameters({"radius": 0.5})
    assert (tab.run.value, state.view.fields, state.notice) == (None, FIELDS, None)


def test_clicking_a_dot_shows_its_run_if_the_model_holds_it(validated):
    state = State(validated)
    tab = Validation(state)
    dots = tab.details.select(pn.pane.Bokeh)[0].object.select_one(TapTool).renderers[0].data_source
    held = state.evaluation.spanning(1)[0]
    dots.selected.indices = [next(run for run in range(12) if run not in state.evaluation.readers)]
    assert state.truth is None
    dots.selected.indices = [held]
    assert (state.truth.run, tab.run.value, state.notice) == (str(held), held, None)


def test_a_model_with_no_evaluation_shows_its_held_out_error_and_scores_a_source(state, unseen, runs, tmp_path):
    tab = Validation(state)
    assert state.surrogate.describe()["Median error"] in words(tab.overview)
    assert not tab.picker.visible
    for source, refusal in (("", "Type where"), (write_runs(runs, tmp_path / "train.nc"), "overlap")):
        tab.source.value = str(source)
        press(tab.score)
        assert refusal in state.notice.text
        assert state.evaluation is None
    tab.source.value = f' "{write_runs(unseen, tmp_path / "new.nc")}" '
    press(tab.score)
    assert state.notice.text == "Scored 12 runs."
    assert len(tab.run.values) == 13
    assert (state.surrogate.validation.summary["runs"], state.surrogate.validation.examples) == (12, [])
    assert Validation(state).run.values == tab.run.values  # as after a reload


def test_in_a_browser_a_held_out_run_takes_the_picture(validated, evaluation, visit):
    explorer, worst = Explorer(validated), evaluation.worst(1).index[0]
    try:
        app = visit(explorer.url)
        app.open_tab("Validation")
        expect(app.text("On 12 runs that the model had not seen")).to_be_visible()
        app.page.get_by_label("Show a held-out run").select_option(index=1)
        view = app.shows(lambda view: "misses" in view.fields)
        assert view.design == evaluation.designs.loc[worst].to_dict()
        expect(app.text(f"Error {100 * evaluation.runs.error[worst]:.3g}%")).to_be_visible()
    finally:
        explorer.close()
