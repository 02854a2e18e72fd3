"""The chunked, rounded tallies against plain arithmetic on whole fields."""

from functools import partial

import numpy as np
import pytest
import torch

import confevi_core as ce
from confevi_core import scratch
from confevi_core.calibration.blocks import _labels, block_edges
from confevi_core.calibration.intervals import SHARES, floored_scale
from confevi_core.calibration.quantities import Gauge
from confevi_core.calibration.quantity_errors import ALWAYS, QuantityTally, prediction_and_deviation
from confevi_core.calibration.ranks import rank, stops
from confevi_core.calibration.tally import IntervalTally
from confevi_core.calibration.trials import Trial
from confevi_core.ensemble.grid import Grid
from confevi_core.evidence import Evidence
from confevi_core.scaling import Scaling
from confevi_core.voxelwise import slabs
from confevi_core.workspace import Workspace
from tests.fronts import front_designs, front_runs

CUDA = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
DEVICES = ["cpu", pytest.param("cuda", marks=CUDA)]


@pytest.fixture(autouse=True)
def _small_chunks(monkeypatch):
    monkeypatch.setattr(slabs, "CHUNK", 500)


def random_trial(voxels, seed, bias=0.0):
    random = torch.Generator().manual_seed(seed)
    truth, gamma, aleatoric, epistemic = torch.randn(4, voxels, generator=random)
    return Trial(truth + bias, Evidence(gamma, aleatoric.abs(), epistemic.abs(), torch.tensor(3.0)), 0.1)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("bias", [0.0, 20.0, -20.0])
def test_order_statistics_are_rounded_outwards_and_not_far(device, bias):
    runs, valid = [random_trial(3000, seed, bias) for seed in range(39)], torch.arange(3000) % 7 > 0
    tally = IntervalTally(39, valid, "scaled", Workspace(), torch.device(device))
    assert tally.tables[0].device.type == device
    field = torch.stack([tally.add(run, trial.to(torch.device(device))) for run, trial in enumerate(runs)])
    intervals = tally.finish(field, Workspace())
    scores = torch.stack([(truth - said.gamma) / floored_scale(said) for truth, said, _ in runs])[:, valid]
    ordered, sizes = scores.sort(0).values, scores.abs().sort(1).values
    picks = np.ceil(np.round(np.array(SHARES) * sizes.shape[1], 6)).astype(int) - 1
    pairs = [(intervals.field_scores, sizes[:, picks].T.sort().values)]
    for level, (lower, upper) in zip(stops(39, 2), intervals.offsets.cpu()[:, :, valid].float(), strict=True):
        pairs += [(upper, ordered[rank(level, 39, 2) - 1]), (-lower, -ordered[-rank(level, 39, 2)])]
    for stored, exact in pairs:
        assert (stored > exact).all()
        assert (stored - exact <= exact.abs() / 60).all()


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("shape", "log", "size"), [((12, 11, 23), True, 1e30), ((3000,), False, 1e-25)])
def test_quantity_errors_match_the_gauges(device, shape, log, size):
    grid, voxels = Grid("f", ("z", "y", "x")[-len(shape) :], shape), int(np.prod(shape))
    centre = size * torch.linspace(1, 3, voxels)
    centre[:600] = centre[1234] = torch.nan
    scaling, trial = Scaling(centre, ~centre.isnan(), 0.5 if log else size, log, None), random_trial(voxels, 0)
    measured = QuantityTally((), grid, scaling).measure(trial.to(torch.device(device)))
    field, (prediction, deviation) = scaling.decode(trial.truth), prediction_and_deviation(scaling, trial.evidence)
    gauges = [Gauge(quantity, grid, scaling.valid) for quantity in ALWAYS]
    scales = [gauge.judged(partial(prediction_and_deviation, scaling, trial.evidence), 0.1)[1] for gauge in gauges]
    scores = [abs(gauge(field) - gauge(prediction)) / scale for gauge, scale in zip(gauges, scales, strict=True)]
    np.testing.assert_allclose(measured["scores"], scores, rtol=1e-4)
    assert float(measured["error"]) == pytest.approx(scaling.norm(field - prediction) / scaling.norm(field), 1e-4)
    labels, error = _labels(block_edges(grid), grid)[:], field - prediction
    for sums, values in zip(measured["blocks"], (error, error.abs(), deviation), strict=True):
        np.testing.assert_allclose(sums, np.bincount(labels, values.nan_to_num()), rtol=1e-4, atol=1e-5 * size)


@CUDA
@pytest.mark.parametrize("score", ["scaled", "additive"])
@pytest.mark.parametrize("fits", [True, False])
def test_a_gpu_calibrates_as_a_cpu_does(runs, score, fits, monkeypatch):
    held, new = front_runs(39, 1), front_designs(3, 9)
    expected = ce.fit(runs, model="latent", device="cpu", progress=False).conformalize(held, score=score).predict(new)
    if not fits:
        monkeypatch.setattr("confevi_core.calibration.tally.DEVICE_SHARE", 0)
        monkeypatch.setattr(scratch, "IN_MEMORY", 0)
    surrogate = ce.fit(runs, model="latent", device="cuda", progress=False)
    answer = surrogate.conformalize(held, score=score, quantities=[ce.Quantity("volume_above", threshold=2)]).predict(
        new
    )
    assert float(abs(answer.width - expected.width).mean() / expected.width.mean()) < 0.01
