"""The explorer from Python, with no browser."""

from types import SimpleNamespace

import numpy as np
import pytest

from confevi_app import Explorer
from confevi_app.view import MAX_PINS, View
from confevi_core import ConfeviError


def test_it_opens_on_the_default_design_with_calibrated_intervals(explorer, surrogate):
    assert explorer.parameters == surrogate.space.defaults
    assert (explorer.view.guarantee, explorer.view.confidence_level) == ("voxel", 0.9)


def test_the_answer_is_the_models_at_what_is_on_show(explorer, surrogate, first):
    explorer.set_parameters({first.name: first.high})
    explorer.update(confidence_level=0.8, guarantee="field")
    design = surrogate.space.defaults | {first.name: first.high}
    assert explorer.answer.identical(surrogate.predict(design, confidence_level=0.8, guarantee="field"))


def test_a_value_outside_the_range_is_kept_and_rejected(explorer, first):
    far = first.high + 3 * (first.high - first.low)
    explorer.set_parameters({first.name: far})
    assert explorer.parameters[first.name] == far
    assert explorer.trust_report().decision == "REJECT"


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"design": {"nonsense": 1}}, "Unknown parameter"),
        ({"confidence_level": 0.99999}, "runs"),
        ({"confidence_level": 90}, "from 0 to 1"),
        ({"fields": []}, "at least one field"),
        ({"probe": (9999, 0, 0)}, "robe"),
        ({"colour": "red"}, "colour"),
    ],
)
def test_a_refused_change_changes_nothing(explorer, entries, message):
    before = explorer.view
    with pytest.raises(ConfeviError, match=message):
        explorer.update(theme="dark", **entries)
    assert explorer.view == before


@pytest.mark.parametrize("tolerance", [0, -1, np.nan, np.inf, "5%"])
def test_a_tolerance_must_be_positive(explorer, tolerance):
    with pytest.raises(ConfeviError, match="above zero"):
        explorer.tolerance = tolerance


def test_switching_to_a_calibrated_interval_lowers_a_level_that_the_runs_cannot_support(state, surrogate):
    state.update(guarantee="none", confidence_level=0.9999)
    state.set_guarantee("voxel")
    assert state.view.confidence_level == max(surrogate.levels("voxel"))


def test_pins_take_free_letters_and_the_last_one_ends_the_comparison(state):
    for _ in range(MAX_PINS):
        state.pin()
    with pytest.raises(ConfeviError, match="Remove one"):
        state.pin()
    state.update(compare="side")
    state.unpin("B")
    state.pin()
    assert "".join(pin.name for pin in state.view.pins) == "ACDEB"
    for name in "ABCDE":
        state.unpin(name)
    assert state.view.compare == "off"


def test_a_watcher_sees_each_change_until_it_stops_and_cannot_break_the_explorer(explorer):
    seen = []
    explorer.watch(lambda view: 1 / 0)
    stop = explorer.watch(lambda view: seen.append(view.theme))
    explorer.update(theme="dark")
    explorer.update(theme="dark")
    stop()
    explorer.update(theme="light")
    assert seen == ["dark"]
    assert "ZeroDivisionError" in explorer.state.notice.text


def test_a_saved_view_opens_another_explorer_as_it_was(explorer, surrogate, first, tmp_path):
    explorer.update(design={first.name: first.low}, mode="slices", theme="dark")
    explorer.pin("low")
    path = explorer.save_figure(tmp_path / "view.json")
    assert Explorer(surrogate, view=path).view == explorer.view
    explorer.view = View()
    assert explorer.parameters == surrogate.space.defaults


def test_an_unknown_part_is_refused(explorer):
    with pytest.raises(ConfeviError, match="among parameters"):
        explorer.embed(["sliders"])


def test_exact_answers_on_a_large_grid_wait_for_the_slider_to_rest(state, monkeypatch):
    moves, now, (name, value) = [1.01, 1.02], [0.0], next(iter(state.view.design.items()))

    def sleep(seconds):
        now[0] += seconds
        if moves:
            state.set_parameters({name: value * moves.pop(0)})

    monkeypatch.setattr("confevi_app.state.time", SimpleNamespace(monotonic=lambda: now[0], sleep=sleep))
    state.set_parameters({name: value * 0.9})
    assert state.rested().design[name] == value * 0.9
    state.scene.drafts = True
    assert state.rested().design[name] == value * 1.02
