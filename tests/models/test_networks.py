import math
import time
from itertools import count

import numpy as np
import pytest
import torch

import confevi_core as ce
from confevi_core.checkpoints import Checkpoint
from confevi_core.ensemble.space import ParameterSpace
from confevi_core.models import choosing, learning, students, targets, training
from confevi_core.models.kernel import Kernel
from confevi_core.models.network import Network, Tiling
from tests.fronts import front_runs

SHAPES = [(5, 7, 9), (33, 20), (1, 6, 40), (700,), (2, 2), (17, 3, 3)]


@pytest.fixture
def brief(monkeypatch):
    """A fixed number of steps, so that no result depends on the machine's speed."""

    def limit(steps):
        train = training.Trainer.train

        def short(self, learn, validate, seconds, *, effort=1.0, finish=True):
            effort = steps * self.student.batch / (self.student.passes * len(learn))
            return train(self, learn, validate, math.inf, effort=effort, finish=finish)

        monkeypatch.setattr(training.Trainer, "train", short)

    return limit


def median_error(surrogate, runs):
    truth = runs.fields.values.reshape(len(runs), -1)
    misses = surrogate.predict(runs.parameters, confidence_level=0.8).prediction.values.reshape(truth.shape) - truth
    return np.median(np.linalg.norm(misses, axis=1) / np.linalg.norm(truth, axis=1))


@pytest.mark.parametrize("shape", [*SHAPES, (130, 128, 128)])
def test_tiles_hold_every_voxel_once(shape):
    tiling = Tiling(shape)
    assert torch.equal(tiling.voxels.flatten()[tiling.slots], torch.arange(math.prod(shape), dtype=torch.int32))
    assert (tiling.voxels >= 0).sum() == math.prod(shape)


@pytest.mark.parametrize("shape", SHAPES)
def test_both_networks_take_any_grid_and_ignore_their_batch(shape):
    random = torch.Generator().manual_seed(0)
    designs = torch.rand(4, 3, generator=random) - 0.5
    for network in (Network.new(shape, designs, random), ce.Paper(ch=2, k=2).build(shape, 3, random)):
        fields = network.fields(designs)
        assert fields.shape == (4, math.prod(shape))
        torch.testing.assert_close(network.fields(designs[2:3])[0], fields[2], atol=1e-5, rtol=1e-4)


def test_the_paper_preset_has_the_papers_size():
    weights = ce.Paper().build((64, 64, 64), 6, torch.Generator()).weights
    assert 4 * sum(weight.numel() for weight in weights.values()) / 1e6 == pytest.approx(212, rel=0.06)


@pytest.mark.parametrize(("model", "steps", "error"), [("cnn", 250, 0.06), (ce.Paper(ch=4, k=2), 300, 0.15)])
def test_a_network_learns_and_survives_its_file(brief, tmp_path, model, steps, error):
    brief(steps)
    train, calibration, test = (front_runs(60, seed, (12, 16)) for seed in range(3))
    surrogate = ce.fit(train, calibration=calibration, model=model, progress=False)
    assert median_error(surrogate, test) < error  # the mean's is 0.27
    surrogate.save(tmp_path / "m.confevi")
    assert ce.load(tmp_path / "m.confevi").predict(test.parameters).equals(surrogate.predict(test.parameters))


def test_a_networks_map_of_errors_follows_the_front(brief):
    brief(200)
    train, calibration, test = (front_runs(60, seed, (12, 16)) for seed in range(3))
    surrogate = ce.fit(train, calibration=calibration, model="cnn", progress=False)
    atlas, place = surrogate.model.voxel_errors.atlas, surrogate.model.process.locate
    errors = np.abs(surrogate.predict(test.parameters).prediction.values - test.fields.values).reshape(60, -1)
    units, cells = torch.from_numpy(test.space.to_unit(test.designs)), torch.tensor([5, 190, 77])
    maps = [atlas(place(unit[None]))(slice(None)) for unit in units]
    usual, local = np.mean([np.corrcoef(error, both)[0, 1:] for error, both in zip(errors, maps, strict=True)], 0)
    assert local > usual + 0.1
    torch.testing.assert_close(atlas.at(cells)(place(units[:1]))(slice(None)), maps[0][:, cells])


@pytest.mark.parametrize("model", ["cnn", ce.Paper(ch=2, k=2)])
def test_a_network_on_few_runs_is_cross_validated(brief, model):
    brief(20)
    surrogate, test = ce.fit(front_runs(24, 0, (8, 8)), model=model, progress=False), front_runs(100, 1, (8, 8))
    answer = surrogate.predict(test.parameters, confidence_level=0.8)
    assert "Approximate" in answer.attrs["promise"]
    assert 0.65 < ((answer.lower <= test.fields.values) & (test.fields.values <= answer.upper)).mean() < 0.95


def test_a_fit_that_diverges_keeps_its_best_weights(brief, monkeypatch):
    brief(400)
    steps, loss = count(), students.TileStudent.loss
    monkeypatch.setattr(students.TileStudent, "loss", lambda *a: loss(*a) * (math.nan if next(steps) > 150 else 1))
    train, calibration, test = (front_runs(60, seed, (12, 16)) for seed in range(3))
    assert median_error(ce.fit(train, calibration=calibration, model="cnn", progress=False), test) < 0.15


def test_training_stops_early_when_validation_stalls(brief, monkeypatch):
    brief(400)
    steps, loss, checks = count(), students.TileStudent.loss, count()
    monkeypatch.setattr(students.TileStudent, "loss", lambda *a: (next(steps), loss(*a))[1])
    monkeypatch.setattr(training.Trainer, "_error", lambda self, network, runs: next(checks) if len(runs) else 0)
    ce.fit(front_runs(30, 0, (4, 4)), calibration=front_runs(5, 1, (4, 4)), model="cnn", progress=False)
    assert next(steps) < 160 + 400  # the map of errors takes its 400 steps in full


def test_training_ends_within_the_time_budget(monkeypatch):
    steps, loss = [], students.TileStudent.loss
    monkeypatch.setattr(students.TileStudent, "loss", lambda *a: (steps.append(1), loss(*a))[1])
    monkeypatch.setattr(time, "monotonic", lambda: len(steps))  # a second a step
    train, calibration = front_runs(30, 0, (4, 4)), front_runs(5, 1, (4, 4))
    ce.fit(train, calibration=calibration, model="cnn", time_budget=60, progress=False)
    assert 55 <= len(steps) <= 61


@pytest.mark.parametrize("handicap", [False, True])
def test_auto_takes_the_better_model_on_validation_runs(brief, monkeypatch, handicap):
    brief(100)
    if handicap:  # a latent model that knows only the mean
        better = choosing.Contest.better
        blank = lambda latent: latent._replace(predictions=torch.zeros_like(latent.predictions))  # noqa: E731
        monkeypatch.setattr(choosing.Contest, "better", lambda self, latent: better(self, blank(latent)))
    surrogate = ce.fit(front_runs(70, 0, (12, 16)), calibration=front_runs(9, 1, (12, 16)), progress=False)
    assert isinstance(surrogate.model.predictor, Network) == handicap


def test_only_an_axis_that_is_nearly_logarithmic_is_made_so():
    bends, nothing = torch.tensor([3.6, 0.5, 0.5, 0.5], dtype=torch.float64), torch.zeros(4)
    ranges = {"near": (0.01, 1), "far": (0.01, 1), "signed": (-1, 1), "log": (1, 2)}
    zeros = learning._zeros(ParameterSpace.declare(ranges, log=["log"]))
    kernel = Kernel(bends, *[nothing] * 5).in_ratios(zeros)
    assert kernel.bend.tolist() == pytest.approx([math.log(100), 0.5, 0.5, 0.5])
    assert kernel.warp(torch.full((1, 4), 0.09 / 0.99))[0, 0] == pytest.approx(0, abs=1e-6)  # 0.1 is half way


@pytest.mark.parametrize("room", [0, 1 << 30])
def test_the_errors_of_tiles_and_their_slopes_match_autograd(monkeypatch, room):
    monkeypatch.setattr(targets, "free_bytes", lambda device: room)
    random, tiling = torch.Generator().manual_seed(0), Tiling((9, 20, 11))
    fields, varies = torch.randn(5, 1980, generator=random), torch.rand(1980, generator=random) < 0.8
    tiles, runs = torch.tensor([3, 0, 3, 7]), torch.tensor([4, 1])
    shapes, sizes = (torch.randn(size, generator=random).requires_grad_() for size in ((4, 2, 512), (2, 1)))
    voxels = tiling.voxels[tiles].long()
    misses = (shapes * sizes - fields[runs][:, voxels].transpose(0, 1)) * ((voxels >= 0) & varies[voxels])[:, None]
    given = targets.Targets(fields, varies, tiling, torch.device("cpu"))
    assert given.resident == bool(room)
    ours, plain = (
        (errors, *torch.autograd.grad(errors.log().sum(), (shapes, sizes)))
        for errors in (given.errors(shapes, sizes, tiles, given.read(tiles, runs)), misses.square().mean(2))
    )
    torch.testing.assert_close(ours, plain)


def test_interrupted_training_goes_on_from_its_checkpoint(tmp_path):
    designs = torch.rand(30, 2, generator=torch.Generator().manual_seed(0)) - 0.5
    fields, varies = (4 * torch.linspace(-1, 1, 64) - 6 * designs[:, :1]).tanh(), torch.ones(64, dtype=torch.bool)

    def train(stop):
        random, stages = torch.Generator().manual_seed(0), []

        def tick(stage):
            stages.append(stage)
            if stage > stop:
                raise KeyboardInterrupt

        student = students.TileStudent(Network.new((8, 8), designs, random), fields, varies, random)
        trainer = training.Trainer(student, fields, designs, varies, random, tick, Checkpoint(tmp_path))
        return trainer.train(np.arange(24), np.arange(24, 30), math.inf, effort=0.1)[1], stages

    with pytest.raises(KeyboardInterrupt):
        train(0.5)
    network, stages = train(1)
    assert 0.45 < stages[0] <= 0.5
    assert (network.fields(designs) - fields).norm() < 0.1 * fields.norm()
    again, stages = train(1)
    assert not stages
    assert torch.equal(again.fields(designs), network.fields(designs))
