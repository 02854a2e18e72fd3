import threading
from dataclasses import dataclass, field

import numpy as np
import pytest
from playwright.sync_api import expect

import confevi_core as ce
from confevi_app import Explorer, solving
from confevi_app.panels.solver import SolverPanel
from confevi_app.state import State
from confevi_core.solvers.plume import PLUME_2D
from confevi_core.solvers.protocol import RunCancelled, RunFailed
from tests.app.driving import press, until


@dataclass
class Rigged:
    """A solver whose field is the surrogate's own prediction, after `change`. It waits for `go`."""

    surrogate: object
    change: object = lambda values: 1.25 * values
    go: threading.Event = field(default_factory=threading.Event)
    name = fingerprint = "rigged"
    residual = None

    @property
    def space(self):
        return self.surrogate.space

    def solve(self, parameters, cancel=None):
        while not self.go.wait(0.01):
            if cancel.is_set():
                raise RunCancelled
        return self.change(self.surrogate.grid.label(self.surrogate.predict(parameters)["prediction"].values))


@pytest.fixture
def solver(surrogate):
    solver = Rigged(surrogate)
    solver.go.set()
    return solver


@pytest.fixture
def state(surrogate, solver, tmp_path):
    state = State(surrogate, solver=solver, runs_folder=tmp_path / "runs")
    yield state
    state.scene.close()


def test_a_run_is_shown_and_kept_for_training(state, tmp_path):
    truth = solving.run(state)
    kept = ce.open_ensemble(tmp_path / "runs")

    assert state.truth is truth
    assert kept.parameters.iloc[0].to_dict() == state.view.design
    assert kept.train_only.all()
    np.testing.assert_array_equal(kept.read(0), truth.field)


def test_the_comparison_is_on_show_only_at_the_solved_design(state, first):
    state.update(fields=["epistemic"])
    solving.run(state)
    assert {"truth", "error", "misses"} <= set(state.view.fields)
    state.set_parameters({first.name: first.high})
    assert state.view.fields == ("epistemic",)
    state.set_parameters(state.truth.design)
    assert "truth" in state.view.fields
    solving.run(state)
    state.set_parameters({first.name: first.high})
    assert state.view.fields == ("epistemic",)


def test_the_score_is_about_the_solved_design(state, first):
    answer, truth = state.answer(), solving.run(state)
    state.set_parameters({first.name: first.high})
    score = solving.score(state, truth)

    assert score.error == pytest.approx(0.2, rel=1e-4)
    inside = (answer.lower <= truth.field) & (truth.field <= answer.upper)
    assert score.inside == pytest.approx(inside.values[state.surrogate.mask].mean())


def test_a_field_with_its_axes_in_another_order_is_put_on_the_models_grid(state, solver):
    solver.change = lambda values: values.T
    assert solving.score(state, solving.run(state)).error == 0


@pytest.mark.parametrize(
    ("factor", "words"),
    [(1, ["within the bound", "interval held in 100%"]), (9, ["above the bound", "interval failed"])],
)
def test_the_panel_says_whether_the_promises_held(state, solver, first, factor, words):
    solver.change = lambda values: factor * values
    state.set_guarantee("field")
    panel = SolverPanel(state)
    press(panel.run)
    until(lambda: all(part in panel.card.object for part in words) and not state.solving)

    state.set_parameters({first.name: first.high})
    assert (panel.card.visible, panel.back.visible) == (False, True)


def test_a_failure_is_reported_and_frees_the_solver(state, solver):
    def fail(values):
        raise RunFailed("Negative pressure.")

    solver.change = fail
    solving.start(state)
    assert until(lambda: state.notice).text == "Negative pressure."
    assert (state.solving, state.truth) == (False, None)


def test_a_run_on_another_grid_is_kept_but_not_shown(state, solver, tmp_path):
    solver.change = lambda values: values[1:]
    with pytest.raises(ce.ConfeviError, match="does not fit the model"):
        solving.run(state)
    assert state.truth is None
    assert len(ce.open_ensemble(tmp_path / "runs")) == 1


def test_one_run_at_a_time(state, solver):
    solver.go.clear()
    solving.start(state)
    with pytest.raises(ce.ConfeviError, match="already running"):
        solving.run(state)
    solver.go.set()
    until(lambda: state.truth and not state.solving)


def test_the_solver_must_take_the_models_parameters(surrogate):
    with pytest.raises(ce.ConfeviError, match="plume2d takes 'speed'"):
        State(surrogate, solver=PLUME_2D)
    with pytest.raises(ce.ConfeviError, match="No solver is attached"):
        solving.run(State(surrogate))


def test_the_solvers_residual_joins_the_gate(surrogate, solver):
    solver.residual = lambda parameters, values: 0.125
    assert State(surrogate, solver=solver).trust_report().residual == 0.125


def test_running_the_solver_in_a_browser(surrogate, solver, first, visit, tmp_path):
    explorer = Explorer(surrogate, solver=solver, runs_folder=tmp_path / "<b>runs")
    solver.go.clear()
    app = visit(explorer.url)
    app.press("Run the solver")
    app.press("Cancel")
    expect(app.text("The solver was stopped.")).to_be_visible()

    app.press("Run the solver")
    expect(app.text("Running rigged")).to_be_visible()
    app.page.reload()
    expect(app.text("Running rigged")).to_be_visible()
    app.type(first.name, first.high)
    app.shows(lambda view: view.design[first.name] == first.high)
    solver.go.set()

    app.press("Return to the solved design")
    app.shows(lambda view: view.design[first.name] == first.default and "truth" in view.fields)
    expect(app.text("Real error 20%")).to_be_visible()
    expect(app.text("run 0 in <b>runs")).to_be_visible()
    explorer.close()
