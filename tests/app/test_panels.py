"""The parts of the page, with no browser."""

import numpy as np
import pytest
from panel.pane import HTML

import confevi_core as ce
from confevi_app.panels.colours import Colours
from confevi_app.panels.comparison import Comparison
from confevi_app.panels.export import Export
from confevi_app.panels.guide import Guide
from confevi_app.panels.header import Header
from confevi_app.panels.inspection import Inspection
from confevi_app.panels.intervals import Intervals, Promise
from confevi_app.panels.parameters import Parameters
from confevi_app.panels.probe import Probe
from confevi_app.panels.toolbar import Toolbar
from confevi_app.panels.verdict import Verdict
from confevi_app.server import downloads
from confevi_app.state import State
from confevi_app.view import FIELDS
from tests.app.driving import press
from tests.fronts import front_designs, front_fields

HOSTILE = "<img src=x> é"
SECTIONS = Parameters, Intervals, Promise, Verdict, Toolbar, Inspection, Colours, Comparison, Export, Guide


@pytest.fixture(scope="module")
def small():
    """Flat, masked in a corner, too few runs to calibrate, and with markup for a name."""
    designs = front_designs(12, seed=0)
    fields = front_fields(designs, (9, 11)).rename(HOSTILE)
    fields[:, :3, 4:6] = np.nan
    runs = ce.Ensemble(fields, designs.rename(columns={"radius": HOSTILE}))
    return ce.fit(runs, model="latent", progress=False)


def test_a_broken_constraint_is_named_until_it_is_met(state):
    parameters, verdict = Parameters(state), Verdict(state)
    parameters.sliders["strength"].value = 0.1
    assert "radius &lt; strength" in parameters.broken.object
    assert "REJECT" in verdict.card.object
    parameters.sliders["strength"].value = 2
    assert parameters.broken.object == ""


def test_the_level_slider_stops_where_the_runs_do_and_the_switch_remembers_the_guarantee(state, surrogate):
    intervals = Intervals(state)
    assert intervals.level.stops == list(surrogate.levels("voxel"))
    assert {0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 0.98} <= set(intervals.level.stops)
    intervals.guarantee.value = "field"
    intervals.switch.value = "raw"
    assert state.view.guarantee == "none"
    intervals.switch.value = "calibrated"
    assert state.view.guarantee == "field"


def test_the_last_field_and_the_last_plane_stay_on(state):
    state.update(mode="slices")
    toolbar = Toolbar(state)
    planes = toolbar.details[0]
    toolbar.fields.value, planes.value = ["width"], ["z"]
    toolbar.fields.value, planes.value = [], []
    assert (state.view.fields, state.view.slices) == (("width",), (None, None, 0.5))
    assert (toolbar.fields.value, planes.value) == (["width"], ["z"])
    assert state.notice.error


def test_the_probe_shows_the_answer_at_its_voxel_and_along_its_line(state):
    probe = Probe(state)
    state.update(probe=(2, 5, 9))
    probe.along.value = "y"
    answer, raw = state.answer(), state.answer(state.view.replace(guarantee="none"))
    np.testing.assert_array_equal(probe.profile.data["upper"], answer["upper"][2, :, 9])
    assert probe.intervals.data["lower"] == [raw["lower"][2, 5, 9], answer["lower"][2, 5, 9]]
    assert probe.places["x"].value == answer["x"][9]
    probe.places["x"].value = 0.1
    assert state.view.probe == (2, 5, 0)
    probe.widest.clicks += 1
    assert answer["width"][state.view.probe] == answer["width"].max()


def test_a_colour_range_that_is_upside_down_is_refused_and_put_back(state):
    colours = Colours(state)
    colours.high.value = 3.0
    limits = state.view.scales["value"].limits
    colours.low.value = 5.0
    assert "low to high" in state.notice.text
    assert (colours.low.value, colours.high.value) == limits == state.view.scales["value"].limits
    colours.log.value = True
    assert state.view.scales["value"].log


def test_comparing_narrows_six_fields_to_two_and_back(state):
    comparison = Comparison(state)
    comparison.pin.clicks += 1
    assert (state.view.compare, state.view.fields) == ("side", ("prediction", "width"))
    comparison.way.value = "off"
    assert state.view.fields == FIELDS


def test_a_hidden_tab_rests_and_catches_up(state):
    header = Header(state)
    header.bar.tab = "Compare"
    comparison = header._built["Compare"]
    header.bar.tab = "Guide"
    state.pin()
    assert len(comparison.pins) == 0
    header.bar.tab = "Compare"
    assert len(comparison.pins) == 1
    header.close()
    assert not state._listeners


@pytest.mark.parametrize(
    ("choices", "name", "signature"),
    [
        ({"picture": ".pdf", "width": "single"}, "energy.pdf", b"%PDF"),
        ({"kind": "fields", "format": ".vti"}, "energy.vti", b"VTKFile"),
        ({"kind": "fields", "format": ".zarr"}, "energy.zarr.zip", b"energy.zarr/"),
        ({"kind": "view"}, "energy.json", b"confevi_view"),
        ({"kind": "model"}, "energy.confevi", b"confevi"),
    ],
)
def test_the_export_button_writes_each_kind_of_file(state, choices, name, signature):
    state.update(fields=["prediction"], mode="slices")
    export, offered = Export(state), []
    export.export.download = offered.append
    for widget, value in choices.items():
        getattr(export, widget).value = value
    press(export.export)
    path = downloads._offers[offered[0].removeprefix("download/")]
    assert path.name == name
    assert signature in path.read_bytes()


def test_a_movie_is_asked_for_with_its_motion_and_length(state, monkeypatch):
    export, asked = Export(state), {}
    monkeypatch.setattr(state, "save_figure", lambda path, **options: asked.update(options, name=path.name))
    export.kind.value, export.seconds.value = "movie", 8
    export.motion.value = export.motion.options["Sweep shift"]
    press(export.export)
    assert (asked["name"], asked["sweep"], asked["seconds"]) == ("energy.mp4", "shift", 8)


def test_a_small_flat_masked_model_works_in_every_part_and_its_names_stay_text(small):
    state = State(small)
    sections = {kind: kind(state) for kind in SECTIONS}
    state.update(probe=(1, 0))
    sections[Comparison].pin.clicks += 1
    state.set_parameters({HOSTILE: 0.5})
    assert len(sections[Inspection].probe.band.data["xs"]) == 2  # the mask cuts the line in two
    state.update(probe=(1, 4))
    assert "masked" in sections[Inspection].probe.numbers.object
    assert (state.view.guarantee, state.notice) == ("none", None)
    assert [choice["enabled"] for choice in sections[Intervals].switch.options] == [True, False]
    assert "APPROVED" not in sections[Verdict].card.object
    markup = "".join(pane.object for section in sections.values() for pane in section.__panel__().select(HTML))
    assert "&lt;img src=x&gt; é" in markup
    assert "<img" not in markup
