"""`evaluate` against what a user would compute from `predict` and `assess`."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.spatial.distance import cdist

import confevi_core as ce
from confevi_core.evaluation import metrics
from confevi_core.evaluation.evaluation import Evaluation
from confevi_core.voxelwise import slabs
from tests.fronts import RANGES, front_designs, front_fields, front_runs


def flat(fields):
    return fields.values.reshape(len(fields), -1).astype(float)


def correlations(first, second):
    return [np.corrcoef(a, b)[0, 1] for a, b in zip(first, second, strict=True)]


def inside(answer, truth):
    return (flat(answer.lower) <= truth) & (truth <= flat(answer.upper))


def fitted(fields, designs, **options):
    return ce.fit(ce.Ensemble(fields, designs, ranges=RANGES, **options), model="latent", progress=False)


@pytest.fixture(scope="module")
def truth(unseen):
    return flat(unseen.fields)


@pytest.fixture(scope="module")
def answer(surrogate, unseen):
    return surrogate.predict(unseen.parameters)


def test_accuracy(evaluation, truth, answer, runs):
    squares, peak = (flat(answer.prediction) - truth) ** 2, np.ptp(truth)
    errors = np.sqrt(squares.sum(axis=1) / (truth**2).sum(axis=1))
    expected = {
        "peak": peak,
        "median_error": np.median(errors),
        "worst_error": errors.max(),
        "rmse": np.sqrt(squares.mean()),
        "psnr": np.mean(10 * np.log10(peak**2 / squares.mean(axis=1))),
        "pooled_psnr": 10 * np.log10(peak**2 / squares.mean()),
        "skill_over_mean": 1 - squares.mean() / np.mean((flat(runs.fields).mean(axis=0) - truth) ** 2),
    }
    assert {name: evaluation.summary[name] for name in expected} == pytest.approx(expected, rel=1e-5)
    assert evaluation.worst(3).index.tolist() == np.argsort(-errors)[:3].tolist()
    assert 0.9 < evaluation.summary["ssim"] < 1


def test_correlations(evaluation, truth, answer):
    misses, scores = np.abs(flat(answer.prediction) - truth), evaluation.summary
    for name in ("epistemic", "aleatoric"):
        deviation = flat(answer[name])
        assert scores[f"{name}_voxel_correlation"] == pytest.approx(np.mean(correlations(deviation, misses)))
        member = np.corrcoef(deviation.mean(axis=1), misses.mean(axis=1))[0, 1]
        assert scores[f"{name}_member_correlation"] == pytest.approx(member)
    best = ((misses - misses.mean(axis=1, keepdims=True)) / misses.std(axis=1, keepdims=True)).mean(axis=0)
    scored = [np.mean(correlations([one] * len(misses), misses)) for one in (best, misses.mean(0), misses.std(0))]
    assert scores["fixed_map_correlation"] == pytest.approx(scored[0])
    assert scored[0] > max(scored[1:])


@pytest.mark.parametrize(("guarantee", "level"), [("none", 0.6), ("voxel", 0.9), ("voxel", 0.98), ("field", 0.8)])
def test_coverage_and_width(evaluation, surrogate, unseen, truth, guarantee, level):
    answer = surrogate.predict(unseen.parameters, confidence_level=level, guarantee=guarantee)
    shares = inside(answer, truth).mean(axis=1)
    row = evaluation.intervals.set_index(["guarantee", "level"]).loc[guarantee, level]
    assert row.coverage == pytest.approx(np.mean(shares >= 0.95) if guarantee == "field" else shares.mean())
    assert row.width == pytest.approx(flat(answer.width).mean())
    if guarantee == "voxel":
        assert row.margin == pytest.approx(3 * shares.std(ddof=1) * np.sqrt(1 / 32 + 1 / 100))


def test_coverage_where_it_is_hardest(evaluation, unseen, truth, answer):
    held, lower, upper = inside(answer, truth), flat(answer.lower), flat(answer.upper)
    slopes = np.linalg.norm(np.gradient(unseen.fields.values.astype(float), axis=(1, 2, 3)), axis=0).reshape(held.shape)
    steep = np.take_along_axis(held, np.argsort(-slopes)[:, :84], axis=1)
    outside = (lower - truth) * (truth < lower) + (truth - upper) * (truth > upper)
    assert evaluation.summary["steep_coverage"] == pytest.approx(
        steep.mean(), abs=0.01
    )  # the front's symmetry has ties
    assert evaluation.summary["hardest_coverage"] == pytest.approx(held[evaluation.worst(8).index].mean())
    assert evaluation.summary["interval_score"] == pytest.approx(np.mean(upper - lower + 20 * outside))


def test_other_calibration_sizes_cover_as_their_ranks_say(evaluation):
    sizes = evaluation.sizes
    assert sizes.groupby("calibration_runs")["level"].max().to_dict() == {9: 0.8, 19: 0.9}
    assert sizes.coverage.to_numpy() == pytest.approx(sizes.level.to_numpy(), abs=0.04)
    assert sizes[sizes.calibration_runs == 19].width.is_monotonic_increasing


def test_the_gates_record(evaluation, surrogate, unseen):
    verdicts, scores = surrogate.assess(unseen.parameters, tolerance=0.03), evaluation.summary
    assert evaluation.runs.decision.tolist() == verdicts.decision.tolist()
    assert scores["approved"] + scores["review"] + scores["reject"] == 32
    assert scores["review_wrong"] == sum((verdicts.decision == "REVIEW") & (evaluation.runs.error > 0.03))
    assert scores["bound_coverage"] == np.mean(evaluation.runs.error <= verdicts.error_bound)


def test_the_nearest_run_is_the_real_one_if_given_and_is_labelled_otherwise(surrogate, evaluation, runs, unseen, truth):
    nearest = cdist(*(runs.space.to_unit(some.designs) for some in (unseen, runs))).argmin(axis=1)
    exact = surrogate.evaluate(unseen.select([0, 1]), training=runs.select(slice(None, None, -1)), peak=7)
    modelled = flat(surrogate.predict(runs.parameters.iloc[nearest]).prediction)
    for result, fields in ((exact, flat(runs.fields)[nearest]), (evaluation, modelled)):
        expected = np.sqrt(np.mean((fields - truth) ** 2, axis=1))[: len(result.runs)]
        assert result.runs.nearest_rmse.to_numpy() == pytest.approx(expected, rel=1e-4)
        assert ("model's own field" in repr(result)) == (result is evaluation)
    assert exact.summary["peak"] == 7
    with pytest.raises(ce.ConfeviError, match="lack 50 of the 60"):
        surrogate.evaluate(unseen, training=runs.select(slice(10)))


def test_runs_that_the_model_has_seen_are_refused_whatever_their_ids(surrogate, runs, unseen):
    with pytest.raises(ce.ConfeviError, match=r"2 of these 34 runs overlap with the training runs.*To evaluate"):
        surrogate.evaluate(unseen.extended(runs.select([3, 4])))
    with pytest.raises(ce.ConfeviError, match="overlap with the calibration runs"):
        surrogate.evaluate(front_runs(100, seed=1).select([5]))


def test_near_copies_are_left_out_and_counted(surrogate, runs):
    designs = pd.concat([front_designs(3, 9), runs.parameters.iloc[:1] + 1e-4], ignore_index=True)
    result = surrogate.evaluate(ce.Ensemble(front_fields(designs), designs))
    assert result.runs.index.tolist() == [0, 1, 2]
    assert "left out 1 run too close" in repr(result)


def test_bad_requests_are_refused(surrogate, unseen):
    for options, words in (({"tolerance": 0}, "tolerance"), ({"peak": -1}, "peak"), ({"training": "x"}, "Ensemble")):
        with pytest.raises(ce.ConfeviError, match=words):
            surrogate.evaluate(unseen, **options)
    with pytest.raises(ce.ConfeviError, match="The grid is"):
        surrogate.evaluate(front_runs(3, 5, shape=(4, 5, 6)))


def test_the_order_of_axes_and_columns_changes_nothing(surrogate, unseen, evaluation):
    fields = unseen.fields[:3].transpose("run", "x", "z", "y").isel(y=slice(None, None, -1)).compute()
    result = surrogate.evaluate(ce.Ensemble(fields, unseen.parameters.iloc[:3, ::-1]))
    assert result.runs.error.tolist() == evaluation.runs.error[:3].tolist()


def test_a_field_in_slabs_scores_as_a_whole_one(monkeypatch):
    designs = front_designs(34, 3)
    fields = front_fields(designs, (30, 9, 8))
    fields[:, 10:16], fields[:, :3, 2] = np.nan, np.nan
    model = fitted(fields[:30], designs[:30])
    new = ce.Ensemble(fields[30:].values, designs[30:].reset_index(drop=True))
    whole = model.evaluate(new)
    monkeypatch.setattr(slabs, "SLAB", 200)
    monkeypatch.setattr(metrics, "_SLAB", 200)
    pieces = model.evaluate(new)
    pd.testing.assert_frame_equal(pieces.runs, whole.runs, rtol=1e-4)
    pd.testing.assert_frame_equal(pieces.intervals, whole.intervals, rtol=1e-4)
    assert pieces.summary["fixed_map_correlation"] == pytest.approx(whole.summary["fixed_map_correlation"])


def test_a_masked_field_in_log_with_no_calibration_is_scored_in_its_own_units():
    designs = front_designs(13, 3)
    fields = np.exp(3 * front_fields(designs, (9, 10)).astype(float))
    fields[:, 0, :2] = np.nan
    model = fitted(fields[:12], designs[:12], log=True)
    fields[12, 8, 9] = np.nan
    result = model.evaluate(ce.Ensemble(fields[12:].values, designs[12:].reset_index(drop=True)))
    misses = model.predict(designs.iloc[12]).prediction - fields[12]
    assert result.summary["rmse"] == pytest.approx(float(np.sqrt((misses**2).mean())))
    assert set(result.intervals.guarantee) == {"none"}
    assert result.summary["approved"] == 0
    assert "not calibrated" in repr(result)
    assert "nan" not in repr(result).lower()


def test_a_mesh_has_no_scores_that_need_neighbours():
    designs = front_designs(25, 4)
    places = {name: ("point", np.random.default_rng(i).random(40)) for i, name in enumerate("xy")}
    fields = xr.DataArray(front_fields(designs, (40,)).values, places, ("run", "point"))
    result = fitted(fields[:22], designs[:22]).evaluate(ce.Ensemble(fields[22:], designs[22:].reset_index(drop=True)))
    assert np.isnan([result.summary["ssim"], result.summary["steep_coverage"]]).all()
    assert "SSIM" not in repr(result)
    assert 0 < result.summary["coverage"] <= 1


def test_a_model_keeps_its_summary_and_only_the_runs_asked_for(surrogate, evaluation, tmp_path):
    paths = [tmp_path / f"{count}.confevi" for count in (0, 3)]
    for count, path in zip((0, 3), paths, strict=True):
        surrogate.with_evaluation(evaluation, examples=count).save(path)
    bare, kept = (Evaluation.kept_in(ce.load(path)) for path in paths)
    assert Evaluation.kept_in(surrogate) is None
    assert repr(bare) == repr(kept) == repr(evaluation)
    pd.testing.assert_frame_equal(kept.runs, evaluation.runs)
    pd.testing.assert_frame_equal(kept.designs, evaluation.designs)
    assert paths[1].stat().st_size - paths[0].stat().st_size < 3 * (2 * surrogate.mask.size + 500)
    assert list(kept.readers)[-1] == evaluation.worst(1).index[0]
    for run in kept.readers:
        xr.testing.assert_allclose(kept.truth(run), evaluation.truth(run), atol=1e-3)
    with pytest.raises(ce.ConfeviError, match="does not hold the field of run 0"):
        bare.truth(0)


def test_an_evaluation_never_outlives_its_calibration(surrogate, evaluation):
    recalibrated = surrogate.with_evaluation(evaluation).conformalize(front_runs(5, seed=6))
    assert recalibrated.validation is None
    with pytest.raises(ce.ConfeviError, match="another calibration"):
        recalibrated.with_evaluation(evaluation)
    with pytest.raises(ce.ConfeviError, match="whole number"):
        surrogate.with_evaluation(evaluation, examples=-1)


def test_a_notebook_shows_run_ids_as_text(surrogate):
    designs = front_designs(2, 8).set_axis(pd.Index(["<i>a</i>", "b"], name="run"))
    page = surrogate.evaluate(
        ce.Ensemble(front_fields(designs).assign_coords(run=designs.index), designs)
    )._repr_html_()
    assert "&lt;i&gt;a&lt;/i&gt;" in page
    assert "<i>" not in page
