import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import confevi_core as ce
from confevi_core import answers
from confevi_core.models.model import Model
from tests.fronts import front_designs, front_fields, front_runs

DESIGN = {"radius": 0.4, "strength": 2.0, "shift": 0.5}


@pytest.fixture(scope="module")
def test():
    return front_runs(150, seed=2)


def inside(answer, runs):
    truth = runs.fields.values
    return ((answer.lower.values <= truth) & (truth <= answer.upper.values)).reshape(len(runs), -1).mean(1)


def test_an_answer_is_on_the_users_grid_and_in_their_units(surrogate, runs):
    answer = surrogate.predict(DESIGN)
    assert list(answer) == ["prediction", "aleatoric", "epistemic", "lower", "upper", "width"]
    xr.testing.assert_identical(answer.x, runs.fields.x)
    assert {(field.dims, field.attrs["units"]) for field in answer.values()} == {(("z", "y", "x"), "J")}
    np.testing.assert_allclose(answer.prediction, front_fields(pd.DataFrame([DESIGN]))[0], atol=0.2)
    np.testing.assert_array_equal(answer.width, answer.upper - answer.lower)


@pytest.mark.parametrize("level", [0.5, 0.8, 0.9, 0.95])
def test_voxel_coverage_is_within_sampling_error(surrogate, test, level):
    shares = inside(surrogate.predict(test.parameters, confidence_level=level), test)
    assert abs(shares.mean() - level) < 3 * shares.std() * np.sqrt(1 / 150 + 1 / 100)


def test_the_field_guarantee_holds_where_the_voxel_one_does_not(surrogate, test):
    field = inside(surrogate.predict(test.parameters, guarantee="field", voxel_share=0.99), test) >= 0.99
    assert 0.8 < field.mean() < 0.98
    assert (inside(surrogate.predict(test.parameters), test) >= 0.99).mean() < 0.6


def test_a_table_gives_each_rows_own_answer_and_is_lazy_when_large(surrogate, monkeypatch):
    table = front_designs(3, 4).set_axis(["a", "b", "c"])
    eager = surrogate.predict(table)
    xr.testing.assert_equal(eager.sel(run="b").reset_coords(drop=True), surrogate.predict(table.loc["b"]))
    monkeypatch.setattr(answers, "EAGER_BYTES", 0)
    assert surrogate.predict(table).upper.chunks
    xr.testing.assert_identical(surrogate.predict(table).compute(), eager)


def test_a_stride_keeps_every_other_cell(surrogate):
    halved = dict.fromkeys("zyx", slice(None, None, 2))
    xr.testing.assert_identical(surrogate.predict(DESIGN, stride=2), surrogate.predict(DESIGN).isel(halved))


def test_a_draft_refuses_a_bad_stride(surrogate):
    with pytest.raises(ce.ConfeviError, match="stride"):
        surrogate.draft(DESIGN, stride=0)


@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize(
    "region", [{"z": slice(2, 5)}, {"z": 1, "y": -1, "x": 3}, {"y": 2}, {"x": slice(None, None, -1), "z": slice(1, 2)}]
)
def test_a_region_is_that_part_of_the_answer(surrogate, region, stride):
    for designs in (DESIGN, front_designs(2, 4)):
        whole = surrogate.predict(designs, stride=stride)
        xr.testing.assert_identical(surrogate.predict(designs, stride=stride, region=region), whole.isel(region))


@pytest.mark.parametrize("region", [{"w": 1}, {"z": 10}, {"z": 0.5}, {"z": slice(3, 3)}, [1, 2]])
def test_a_region_off_the_grid_is_refused(surrogate, region):
    with pytest.raises(ce.ConfeviError, match="region"):
        surrogate.predict(DESIGN, region=region)


def test_a_new_level_costs_no_model_pass_and_answers_are_the_callers_own(surrogate, monkeypatch):
    first = surrogate.predict(DESIGN)
    kept = first.copy(deep=True)
    monkeypatch.setattr(Model, "forecast", None)
    for field in first.values():
        field.values[:] = 0
    assert surrogate.predict(DESIGN, confidence_level=0.5).width.mean() < kept.width.mean()
    assert surrogate.predict(DESIGN).equals(kept)


def test_copies_of_a_surrogate_share_the_last_design_until_it_is_forgotten(surrogate, monkeypatch):
    answer, copy = surrogate.predict(DESIGN), replace(surrogate, title="copy")
    monkeypatch.setattr(Model, "forecast", None)
    assert copy.predict(DESIGN).equals(answer)
    surrogate.forget()
    with pytest.raises(TypeError):
        copy.predict(DESIGN)


def test_a_surrogate_that_has_answered_can_go_to_another_process(surrogate):
    surrogate.draft(DESIGN, stride=2)
    assert pickle.loads(pickle.dumps(surrogate)).predict(DESIGN).equals(surrogate.predict(DESIGN))


def test_threads_get_their_own_answers(surrogate):
    designs = front_designs(40, 3).to_dict("records")
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(surrogate.predict, designs))
    assert all(answer.equals(surrogate.predict(design)) for answer, design in zip(found, designs, strict=True))


def test_the_density_matches_the_raw_interval(surrogate):
    density, raw = surrogate.density(DESIGN, (5, 6, 2)), surrogate.predict(DESIGN, guarantee="none").isel(z=5, y=6, x=2)
    mass = density.cumulative_integrate("value").interp(value=[float(raw.lower), float(raw.upper)])
    np.testing.assert_allclose(mass, [0.05, 0.95], atol=0.005)


@pytest.mark.parametrize("far", [30.0, -1e300])
def test_a_far_design_still_gets_numbers(surrogate, far):
    assert np.isfinite(surrogate.predict(DESIGN | {"strength": far}).to_array()).all()


@pytest.mark.parametrize(
    ("design", "options", "cause"),
    [
        (DESIGN | {"speed": 1}, {}, "Unknown parameter 'speed'"),
        ({"radius": 0.4}, {}, "No value for"),
        (DESIGN | {"shift": np.nan}, {}, "finite"),
        (DESIGN, {"confidence_level": 90}, "between 0 and 1"),
        (DESIGN, {"confidence_level": 0.99}, "199 calibration runs; this model has 100.* 98%"),
        (DESIGN, {"guarantee": "all"}, "voxel, field, none"),
        (DESIGN, {"guarantee": "field", "voxel_share": 95}, "voxel_share"),
        (DESIGN, {"stride": 0}, "stride"),
    ],
)
def test_a_bad_question_is_named(surrogate, design, options, cause):
    with pytest.raises(ce.ConfeviError, match=cause):
        surrogate.predict(design, **options)


def test_conformalize_replaces_the_calibration_in_a_copy(surrogate):
    again = surrogate.conformalize(front_runs(19, seed=3))
    assert (again.levels()[-1], surrogate.levels()[-1]) == (0.9, 0.98)


def test_overlap_is_judged_by_content_and_never_by_id(surrogate, runs):
    fresh = front_designs(20, 3)
    fields = front_fields(fresh)
    assert surrogate.conformalize(ce.Ensemble(fields, fresh)).calibration.runs == 20  # the training runs' ids
    fields[7] = runs.read(2)
    with pytest.raises(ce.ConfeviError, match="1 of these 20 runs overlap"):
        surrogate.conformalize(ce.Ensemble(fields, fresh))
    with pytest.raises(ce.ConfeviError, match="overlap"):
        ce.fit(runs, calibration=ce.Ensemble(runs.fields.round(2), runs.parameters))
