import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
import xarray as xr
from torch.nn.functional import grid_sample

import confevi_core as ce
from confevi_core.checkpoints import Checkpoint
from confevi_core.models import charting, morphing, students
from confevi_core.models.choosing import Contest
from confevi_core.models.network import COMPACT, Network, Tiling
from confevi_core.models.process import Modes, fit_process
from confevi_core.models.targets import Imagined
from confevi_core.progress import silent
from confevi_core.voxelwise.reading import Read
from confevi_core.workspace import working

SHAPE, KNOWN = (32, 32), np.arange(30)


def rings(designs):
    """A thin ring, which the design moves by several times its width."""
    y, x = (axis.flatten() for axis in torch.meshgrid(*[torch.linspace(-1, 1, size) for size in SHAPE], indexing="ij"))
    right, up, radius = designs.float().T[..., None]
    return torch.exp(-(((torch.hypot(x - 0.5 * right, y - 0.5 * up) - 0.5 - 0.3 * radius) / 0.1) ** 2))


def contest(solver, shape=SHAPE, checkpoint=None):
    """Of 40 runs, in which the first voxels never vary."""
    units = torch.rand(40, 3, generator=torch.Generator().manual_seed(0), dtype=torch.float64)
    pictures, varies = solver(units - 0.5), torch.arange(1024) > 6
    base, groups = pictures.mean(0), np.arange(40)
    fields = (pictures - base) * varies
    with working(silent, None, Checkpoint()) as workspace:
        process, held = fit_process(units, Modes.of((fields @ fields.T).double()), groups, workspace)
    rest = 0, torch.device("cpu"), math.inf, silent, checkpoint or Checkpoint()
    return Contest(fields, base, held, process.kernel, varies, shape, groups, *rest)


def shorten(patch, steps):
    patch.setattr(morphing, "ATTEMPTS", ((steps, 0.85),))
    patch.setattr(morphing, "RUNS", 8)
    patch.setattr(morphing, "FEWER_NEIGHBOURS", 8)


def imagination(given, steps=100):
    with pytest.MonkeyPatch.context() as patch:
        shorten(patch, steps)
        return given._imagination(COMPACT, KNOWN, math.inf)


@pytest.fixture(scope="module")
def moving(tmp_path_factory):
    given = contest(rings, checkpoint=Checkpoint(tmp_path_factory.mktemp("kept")))
    return given, imagination(given)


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


def test_the_morph_follows_a_front_that_a_mix_of_runs_smears(moving):
    given, imagined = moving
    designs, truth = imagined.morph.designs[30:], given.fields[30:]
    plain = (given.held.weights[30:].float() @ given.fields - truth).norm()
    assert (imagined.fields(designs, torch.from_numpy(KNOWN)) - truth).norm() < 0.6 * plain


def test_a_default_fit_of_a_moving_front_beats_the_latent_model(monkeypatch):
    def runs(count, seed):
        designs = torch.rand(count, 3, generator=torch.Generator().manual_seed(seed)) - 0.5
        fields = xr.DataArray(rings(designs).view(-1, *SHAPE).numpy(), dims=("run", "y", "x"), name="ring")
        fields[:, :3, :3] = np.nan
        table = pd.DataFrame(designs.double().numpy(), columns=["right", "up", "radius"])
        return ce.Ensemble(fields, table, ranges=dict.fromkeys(table, (-0.5, 0.5)), log=False)

    shorten(monkeypatch, 100)
    monkeypatch.setattr(students, "PASSES", 300)
    monkeypatch.setattr(charting, "STEPS", 60)
    train, calibration, test = runs(64, 0), runs(19, 1), runs(20, 2)
    auto, latent = (ce.fit(train, calibration=calibration, model=model, progress=False) for model in ("auto", "latent"))
    assert isinstance(auto.model.predictor, Network)
    answers = [surrogate.predict(test.parameters) for surrogate in (auto, latent)]
    ours, plain = (np.abs(answer.prediction.values - test.fields.values) for answer in answers)
    assert np.nanmean(ours**2) < 0.7**2 * np.nanmean(plain**2)
    valid = np.isfinite(ours)
    assert np.corrcoef(ours[valid], answers[0].epistemic.values[valid])[0, 1] > 0.5


def test_imagined_runs_owe_nothing_to_runs_that_are_not_known(moving):
    given, imagined = moving
    volumes = imagined.morph.volumes.index_fill(0, torch.arange(30, 40), math.nan)
    batches = replace(imagined, morph=replace(imagined.morph, volumes=volumes)).runs(KNOWN, math.inf)
    designs, fields = map(torch.cat, zip(*batches, strict=True))
    assert len(designs) >= 6 * 40
    assert designs.abs().max() <= 0.5
    assert fields.isfinite().all()
    assert not fields[:, ~given.varies].any()


@pytest.mark.parametrize("case", ["smooth", "noise", "mesh"])
def test_nothing_is_imagined_where_nothing_moves(case, tmp_path):
    patterns = torch.randn(40, 1024, generator=torch.Generator().manual_seed(1))
    solver = {"smooth": lambda d: d.float().exp() @ patterns[:3], "noise": lambda d: patterns, "mesh": rings}[case]
    given = contest(solver, (1024,) if case == "mesh" else SHAPE, Checkpoint(tmp_path))
    assert imagination(given, 30) is None
    assert imagination(given, 30) is None  # as a resumed fit reads it


def test_a_resumed_fit_does_not_fit_the_morph_again(moving):
    given, imagined = moving
    torch.testing.assert_close(imagination(given, 0).morph.weights, imagined.morph.weights)


def test_new_imagined_runs_replace_the_oldest_and_all_are_taken():
    tiling = Tiling((9, 70))
    table, numbers = Imagined(4, 1, tiling, torch.device("cpu")), torch.arange(6.0)[:, None]
    table.add(numbers[:3], numbers[:3].expand(-1, 630))
    table.add(numbers[3:], numbers[3:].expand(-1, 630))
    taken = [table.take(1, torch.tensor([1, 0])) for _ in range(8)]
    assert {float(designs) for designs, _ in taken} == {2, 3, 4, 5}
    assert all((values == designs).all() for designs, values in taken)
