import numpy as np
import pytest

import confevi_core as ce
from confevi_core.analysis.estimates import Estimator
from tests.analysis.odd import odd_runs, weighted
from tests.fronts import front_designs, front_fields, front_runs

HOT = ce.Quantity("volume_above", threshold=2, box={"x": (2, 9)})
CELL = 10**3 / (9 * 11 * 13)


def roughness(field):
    return field.diff("x").std()


def covered(answer, truth):
    return float(((answer.lower <= truth) & (truth <= answer.upper)).mean())


@pytest.fixture(scope="module")
def calibration():
    return front_runs(100, seed=1)


@pytest.fixture(scope="module")
def declared(surrogate, calibration):
    return surrogate.with_quantities([HOT, ce.Quantity(roughness)], calibration)


@pytest.mark.parametrize(
    ("quantity", "slow"),
    [
        ("mean", lambda field: field.mean()),
        ("maximum", lambda field: field.max()),
        ("minimum", lambda field: field.min()),
        (ce.Quantity("integral", box={"z": (2, 8)}), lambda field: field.sel(z=slice(2, 8)).sum() * CELL),
        (HOT, lambda field: (field.sel(x=slice(2, 9)) > 2).sum() * CELL),
        ("roughness", roughness),
    ],
)
def test_intervals_hold_their_level(declared, calibration, quantity, slow):
    design = declared.space.defaults
    assert float(declared.quantity(quantity, design).prediction) == pytest.approx(
        float(slow(declared.predict(design).prediction)), rel=1e-5
    )
    # The 81st smallest of the 100 scores bounds the 80% interval, so that many calibration runs are inside, or ties.
    own = np.array([slow(field.astype(float)) for field in front_fields(calibration.parameters)])
    assert (
        0.81
        <= covered(declared.quantity(quantity, calibration.parameters, confidence_level=0.8), own)
        <= (0.95 if quantity is HOT else 0.83)
    )
    designs = front_designs(150, seed=5)
    truth = np.array([slow(field) for field in front_fields(designs)])
    assert covered(declared.quantity(quantity, designs, confidence_level=0.8), truth) == pytest.approx(0.8, abs=0.15)


def test_a_mean_is_far_surer_than_its_voxels(surrogate):
    answer = surrogate.quantity("mean", surrogate.space.defaults)
    assert answer.upper - answer.lower < surrogate.predict(surrogate.space.defaults).width.mean() / 2
    assert (answer.attrs["units"], "at least 90%" in answer.attrs["promise"]) == ("J", True)
    assert surrogate.quantity("integral", surrogate.space.defaults).attrs["units"] == "J m³"


def test_any_box_covers_at_least_its_rank_of_calibration_runs(odd):
    surrogate, kind = odd
    runs, random = odd_runs(kind, 19, 1), np.random.default_rng(0)
    calibrated = surrogate.conformalize(runs)
    for measure in ("mean", "integral") * 3:
        box = {axis: (low := random.uniform(0, 0.45), low + random.uniform(0.1, 0.5)) for axis in "xy"}
        answer = calibrated.quantity(ce.Quantity(measure, box=box), runs.parameters, confidence_level=0.7)
        assert covered(answer, weighted(runs, measure, box)) >= 14 / 19


def test_a_box_on_block_edges_is_as_tight_as_a_declared_one(odd):
    surrogate, kind = odd
    runs, edges = odd_runs(kind, 19, 1), surrogate.calibration.quantities.blocks.edges
    aligned = ce.Quantity("mean", box={axis: (edges[axis][3], edges[axis][15]) for axis in "xy"})
    by_blocks, own = (surrogate.conformalize(runs, quantities=given) for given in ([], [aligned]))
    loose, tight = (model.quantity(aligned, surrogate.space.defaults) for model in (by_blocks, own))
    assert 1 <= (loose.upper - loose.lower) / (tight.upper - tight.lower) < 1.1
    assert "cuts" not in loose.attrs["promise"]
    assert "cuts" in by_blocks.quantity(ce.Quantity("mean", box={"x": (0.31, 0.45)}), surrogate.space.defaults).promise


def test_cross_validated_intervals_say_so_and_cover(odd):
    surrogate, kind = odd
    test = odd_runs(kind, 60, 2)
    answer = surrogate.quantity("integral", test.parameters)
    assert answer.attrs["promise"].startswith("Approximate")
    assert covered(answer, weighted(test, "integral", {})) > 0.7


def test_the_file_keeps_declared_quantities_but_no_function(declared, tmp_path):
    declared.save(tmp_path / "m.confevi")
    loaded, design = ce.load(tmp_path / "m.confevi"), declared.space.defaults
    for quantity in (HOT, HOT.name, ce.Quantity("mean", box={"x": (1, 6.4)})):
        assert loaded.quantity(quantity, design).identical(declared.quantity(quantity, design))
    with pytest.raises(ce.ConfeviError, match="with_quantities"):
        loaded.quantity(ce.Quantity(roughness), design)
    assert np.isnan(loaded.quantity(ce.Quantity(roughness), design, confidence_level=None).lower)


def test_block_errors_take_under_7_kb_a_run(surrogate, tmp_path):
    from confevi_core import storage

    storage.write({"errors": surrogate.calibration.quantities}, tmp_path / "part", overwrite=False)
    assert len(surrogate.calibration.quantities.blocks.unit) == 1000
    assert (tmp_path / "part").stat().st_size < 7000 * surrogate.calibration.runs


def test_declaring_finds_the_calibration_runs_among_others(declared, surrogate, runs, calibration):
    pooled = surrogate.with_quantities([HOT], runs.extended(calibration))
    assert pooled.quantity(HOT, pooled.space.defaults).identical(declared.quantity(HOT, pooled.space.defaults))
    with pytest.raises(ce.ConfeviError, match="lack 60 of the model's 100 calibration runs"):
        surrogate.with_quantities([HOT], calibration.select(slice(40)))
    assert HOT in declared.conformalize(calibration.select(slice(20))).quantities


def test_fit_declares_quantities_and_refuses_bad_ones_before_training():
    runs = front_runs(20, 0, (4, 5))
    assert Estimator(ce.fit(runs, model="latent", quantities=[HOT], progress=False), HOT).scores is not None
    for quantities, words in (
        ([ce.Quantity(lambda field: field)], "one finite number"),
        ([ce.Quantity("mean", box={"t": (0, 1)})], "axis 't'"),
    ):
        with pytest.raises(ce.ConfeviError, match=words):
            ce.fit(runs, quantities=quantities, progress=lambda *_: pytest.fail("The fit began."))


@pytest.mark.parametrize(
    ("ask", "words"),
    [
        (lambda: ce.Quantity("median"), "one of mean"),
        (lambda: ce.Quantity("volume_above"), "threshold"),
        (lambda: ce.Quantity("mean", threshold=1), "Only volume_above"),
        (lambda: ce.Quantity("mean", box={"x": (3, 1)}), "low and then high"),
        (lambda: ce.Quantity("mean", box={"x": (20, 30)}), "holds no cell"),
        (lambda: ce.Quantity("maximum", box={"x": (0, 5)}), "keeps no calibration errors"),
        (lambda: "peak", "No quantity is called"),
    ],
)
def test_refusals(surrogate, ask, words):
    with pytest.raises(ce.ConfeviError, match=words):
        surrogate.quantity(ask(), surrogate.space.defaults)


def test_a_level_past_the_runs_is_refused(surrogate):
    with pytest.raises(ce.ConfeviError, match="at most 99%"):
        surrogate.quantity("mean", surrogate.space.defaults, confidence_level=0.995)


def test_response_curves_follow_the_field_and_stop_at_constraints(plane):
    curves = plane.response_curves("mean", {"a": 0.25, "b": 0.65}, steps=11)
    along_a = curves.sel(parameter="a")
    assert along_a.prediction.notnull().values.tolist() == [True] * 7 + [False] * 4
    np.testing.assert_allclose(along_a.prediction[:7], along_a.value[:7] + 0.325, atol=1e-3)
    assert not ((curves.lower > curves.prediction) | (curves.upper < curves.prediction)).any()


def test_the_verdict_map_agrees_with_the_gate(plane):
    verdicts = plane.verdict_map("b", "a", steps=4)
    for row, column in np.ndindex(4, 4):
        cell = verdicts.isel(y=row, x=column)
        assert cell.decision == plane.trust_report({"a": float(cell.y), "b": float(cell.x)}).decision
        assert cell.valid == (row < column)
