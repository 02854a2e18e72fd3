"""All that the core does, on a GPU beside the CPU. Without one these tests are skipped."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import confevi_core as ce
from confevi_core.devices import choose_device
from tests.fronts import RANGES, front_designs, front_fields, front_runs

GPU = choose_device(None)
DESIGN = {"radius": 0.4, "strength": 2.0, "shift": 0.5}
MODELS = {"latent": "latent", "cnn": "cnn", "paper": ce.Paper(ch=2, k=2)}
SECONDS = 3  # to train a network

pytestmark = pytest.mark.skipif(GPU.type == "cpu", reason="there is no GPU")


def awkward_runs(count, seed, shape=(10, 12, 14)):
    """In float64 and in log, with masked voxels and constant ones."""
    designs = front_designs(count, seed)
    fields = np.exp(4 * front_fields(designs, shape).astype(float))
    fields[:, 0], fields[:, 1] = np.nan, 1.0
    return ce.Ensemble(fields, designs, ranges=RANGES, log=True)


def twin(surrogate, device, folder):
    surrogate.save(folder / "model.confevi")
    return ce.load(folder / "model.confevi", device=device)


def assert_close(found, expected):
    """To 2% of a value, or 0.2% of the largest. The paper's convolutions are in TF32 on a GPU."""
    found, expected = np.asarray(found, float), np.asarray(expected, float)
    np.testing.assert_allclose(found, expected, rtol=0.02, atol=0.002 * np.nanmax(np.abs(expected)))


def coverage(surrogate, runs):
    answer, truth = surrogate.predict(runs.parameters), np.stack([runs.read(run) for run in range(len(runs))])
    return ((answer.lower.values <= truth) & (truth <= answer.upper.values)).reshape(len(runs), -1).mean(1)


@pytest.fixture(scope="module", params=MODELS)
def pair(request, tmp_path_factory):
    """A model that was fitted and calibrated on the GPU, and its file opened on the CPU."""
    options = {"model": MODELS[request.param], "time_budget": SECONDS, "device": str(GPU), "progress": False}
    fitted = ce.fit(front_runs(60, 0), calibration=front_runs(60, 1), **options)
    return fitted, twin(fitted, "cpu", tmp_path_factory.mktemp(request.param))


@pytest.mark.parametrize("guarantee", ["voxel", "field", "none"])
def test_answers_and_drafts_agree(pair, guarantee):
    gpu, cpu = pair
    assert (gpu.device.type, cpu.device.type) == (GPU.type, "cpu")
    answers = [surrogate.predict(DESIGN, guarantee=guarantee) for surrogate in pair]
    drafts = [surrogate.draft(DESIGN, stride=2, guarantee=guarantee) for surrogate in pair]
    for name in answers[0]:
        assert_close(answers[0][name], answers[1][name])
        assert_close(drafts[0][name], drafts[1][name])
    assert_close(*(surrogate.predict(DESIGN, guarantee=guarantee, region={"y": 3}).upper for surrogate in pair))
    assert_close(*(surrogate.density(DESIGN, (5, 6, 2)) for surrogate in pair))


def test_coverage_holds_on_both_devices(pair):
    test = front_runs(60, 2)
    gpu, cpu = (coverage(surrogate, test) for surrogate in pair)
    assert abs(gpu.mean() - 0.9) < 3 * gpu.std() * np.sqrt(2 / 60) + 0.01
    assert abs(gpu.mean() - cpu.mean()) < 0.01


@pytest.mark.parametrize("score", ["scaled", "additive"])
def test_calibrating_gives_the_same_intervals(pair, score):
    runs = front_runs(20, 3)
    assert_close(*(one.conformalize(runs, score=score).predict(DESIGN).upper for one in pair))


def test_verdicts_agree(pair):
    table = front_designs(4, 4)
    gpu, cpu = (surrogate.with_residual(lambda _, field: field.mean()).assess(table) for surrogate in pair)
    assert_close(gpu.error_bound, cpu.error_bound)
    assert_close(gpu.residual, cpu.residual)


def test_quantities_and_analyses_agree(pair):
    box, hot = ce.Quantity("integral", box={"x": (2, 7)}), ce.Quantity("volume_above", threshold=2)
    observed = front_fields(pd.DataFrame([DESIGN]))[0]

    def analyse(surrogate):
        declared = surrogate.with_quantities([hot], front_runs(60, 1))
        yield from (declared.quantity(quantity, DESIGN).upper for quantity in ("maximum", box, hot))
        yield surrogate.response_curves("mean", steps=3).upper
        yield np.linalg.norm(surrogate.derivatives(DESIGN).values.reshape(3, -1), axis=1)

    for found, expected in zip(*map(analyse, pair), strict=True):
        assert_close(found, expected)
    gpu = pair[0]
    assert len(gpu.suggest(2)) == 2
    assert len(gpu.match(observed, count=1).table) == 1
    assert len(gpu.search("mean", "maximise", count=1).table) == 1
    assert np.isfinite(gpu.sensitivity("mean", samples=64).total).all()


def test_evaluations_agree(pair):
    gpu, cpu = (surrogate.evaluate(front_runs(25, 5)).runs for surrogate in pair)
    for column in ("error", "width", "epistemic", "error_bound"):
        assert_close(gpu[column], cpu[column])


@pytest.mark.parametrize("model", MODELS)
def test_a_small_awkward_ensemble_is_cross_validated(model, tmp_path):
    gpu = ce.fit(awkward_runs(20, 0), model=MODELS[model], time_budget=SECONDS, device=str(GPU), progress=False)
    assert gpu.calibration.cross_validated
    found, expected = gpu.predict(DESIGN), twin(gpu, "cpu", tmp_path).predict(DESIGN)
    assert found.width[0].isnull().all()
    assert (found.width[1] == 0).all()
    for name in found:
        assert_close(found[name], expected[name])
    assert_close(gpu.draft(DESIGN, stride=2)["prediction"], found.prediction[::2, ::2, ::2])


def test_a_model_from_the_cpu_answers_the_same_on_the_gpu(tmp_path):
    """The grid is large enough for the CPU's compiled loops."""
    cpu = ce.fit(front_runs(24, 0, (32, 33, 34)), model="latent", device="cpu", progress=False)
    gpu, table = twin(cpu, str(GPU), tmp_path), front_designs(3, 1)
    first = gpu.predict(DESIGN)
    kept = first.copy(deep=True)
    xr.testing.assert_allclose(gpu.predict(table), cpu.predict(table), rtol=5e-3, atol=1e-4)
    xr.testing.assert_identical(first, kept)
