import math

import numpy as np
import pytest
import torch
from torch.nn.functional import grid_sample

from confevi_core.checkpoints import Checkpoint
from confevi_core.models import morphing
from confevi_core.models.imagining import Imagination
from confevi_core.models.network import Network, Tiling
from confevi_core.models.process import Modes, fit_process
from confevi_core.models.students import TileStudent
from confevi_core.models.targets import Imagined
from confevi_core.models.training import Trainer
from confevi_core.progress import silent
from confevi_core.voxelwise.reading import Read
from confevi_core.workspace import working

SHAPE, KNOWN = (32, 32), np.arange(30)


@pytest.fixture(autouse=True)
def brief(monkeypatch):
    for name, value in (("STEPS", 120), ("RUNS", 8), ("NEIGHBOURS", 8)):
        monkeypatch.setattr(morphing, name, value)


def rings(designs):
    """A thin ring, which the design moves by several times its width."""
    y, x = torch.meshgrid(*[torch.linspace(-1, 1, size) for size in SHAPE], indexing="ij")
    shift, radius = designs.float().T[..., None]
    return torch.exp(-(((torch.hypot(x.flatten() - 0.6 * shift, y.flatten()) - 0.45 - 0.4 * radius) / 0.08) ** 2))


def imagination(solver, shape=SHAPE, varies=None, checkpoint=None):
    """Of 40 runs, and those designs' pictures."""
    random = torch.Generator().manual_seed(0)
    units = torch.rand(40, 2, generator=random, dtype=torch.float64)
    pictures = solver(units - 0.5)
    base, groups = pictures.mean(0), np.arange(40)
    fields = pictures - base
    with working(silent, None, Checkpoint()) as workspace:
        process, held = fit_process(units, Modes.of((fields @ fields.T).double()), groups, workspace)
    varies = torch.ones(len(base), dtype=torch.bool) if varies is None else varies
    kept = checkpoint or Checkpoint()
    return Imagination(fields, base, varies, shape, held, process.kernel, groups, random, silent, kept, "morph")


@pytest.mark.parametrize("shape", [(5, 6, 7), (1, 9, 4), (3, 1, 8)])
def test_reading_between_voxels_matches_grid_sample(shape):
    random, last = torch.Generator().manual_seed(0), torch.tensor(shape)[:, None] - 1.0
    volumes, runs = torch.randn(4, *shape, generator=random), torch.tensor([2, 0, 2])
    places = (torch.rand(3, 3, 50, generator=random) * (last + 2) - 1).requires_grad_()
    grid = (2 * places / last.clamp_min(1) - 1).flip(1).mT[:, None, None]
    plain = grid_sample(volumes[runs, None], grid, padding_mode="border", align_corners=True).flatten(1)
    ours, theirs = (
        (values, torch.autograd.grad(values.square().sum(), places)[0])
        for values in (Read.apply(volumes, runs, places), plain)
    )
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-4)


def test_a_place_that_is_no_number_is_read_inside_the_run():
    places = torch.tensor([math.nan, math.inf, -math.inf]).expand(1, 3, 3).contiguous()
    assert Read.apply(torch.arange(8.0).view(1, 2, 2, 2), torch.tensor([0]), places).tolist() == [[0, 7, 0]]


def test_the_morph_follows_a_front_that_a_mix_of_runs_smears():
    given = imagination(rings)
    given.study(KNOWN, math.inf)
    ours = given.predict(given.morph.designs[30:], torch.from_numpy(KNOWN)) - given.fields[30:]
    plain = given.held.weights[30:].float() @ given.fields - given.fields[30:]
    assert ours.norm() < 0.6 * plain.norm()


def test_imagined_runs_owe_nothing_to_runs_that_are_not_known():
    varies = torch.arange(1024) % 7 > 0
    given = imagination(rings, varies=varies)
    given.study(KNOWN, math.inf)
    given.morph.volumes[30:] = math.nan
    designs, fields = map(torch.cat, zip(*given.runs(KNOWN, math.inf), strict=True))
    assert len(designs) >= 6 * 40
    assert designs.abs().max() <= 0.5
    assert fields.isfinite().all()
    assert not fields[:, ~varies].any()


@pytest.mark.parametrize("case", ["smooth", "noise", "mesh"])
def test_nothing_is_imagined_where_nothing_moves(case):
    patterns = torch.randn(40, 1024, generator=torch.Generator().manual_seed(1))
    solver = {"smooth": lambda d: d.float().exp() @ patterns[:2], "noise": lambda d: patterns, "mesh": rings}[case]
    given = imagination(solver, (1024,) if case == "mesh" else SHAPE)
    given.study(KNOWN, math.inf)
    assert not list(given.runs(KNOWN, math.inf))


def test_a_resumed_fit_does_not_fit_the_morph_again(tmp_path, monkeypatch):
    first, second = (imagination(rings, checkpoint=Checkpoint(tmp_path)) for _ in range(2))
    first.study(KNOWN, math.inf)
    monkeypatch.setattr(morphing, "STEPS", 0)
    second.study(KNOWN, math.inf)
    torch.testing.assert_close(second.morph.weights, first.morph.weights)


def test_new_imagined_runs_replace_the_oldest_and_all_are_taken():
    tiling = Tiling((9, 70))
    table, numbers = Imagined(4, 1, tiling, torch.device("cpu")), torch.arange(6.0)[:, None]
    table.add(numbers[:3], numbers[:3].expand(-1, 630))
    table.add(numbers[3:], numbers[3:].expand(-1, 630))
    taken = [table.take(1, torch.tensor([1, 0])) for _ in range(8)]
    assert {float(designs) for designs, _ in taken} == {2, 3, 4, 5}
    assert all((values == designs).all() for designs, values in taken)


def test_a_network_learns_more_with_imagined_runs():
    def error(imagine):
        given = imagination(rings)
        warped = given.kernel.warp(given.held.units)
        network = Network.new(SHAPE, warped, given.random)
        student = TileStudent(network, given.fields, given.varies, given.random, given if imagine else None)
        trainer = Trainer(student, given.fields, warped, given.varies, given.random, lambda stage: None)
        network, _ = trainer.train(KNOWN, KNOWN[:0], math.inf, effort=0.2)
        return (network.fields(warped[30:]) - given.fields[30:]).norm()

    assert error(True) < 0.85 * error(False)
