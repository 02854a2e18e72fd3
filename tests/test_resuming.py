"""Tables on disk, and fits that are stopped and go on."""

import signal
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
import torch

import confevi_core as ce
from confevi_app.cli.main import main
from confevi_core import checkpoints, scratch
from confevi_core.checkpoints import Checkpoint
from confevi_core.models import basis, kernel, lessons
from confevi_core.voxelwise import slabs
from tests.fronts import front_designs, front_fields, front_runs

SHAPE = (50, 90)  # three stripes, the last one short
NEW = front_designs(5, seed=9)
SMALL = [(scratch, "IN_MEMORY", 0), (slabs, "STRIPE", 1), (kernel, "STEPS", 10), (lessons, "STEPS", 10)]
KILLED = f"""
import importlib, signal
from confevi_app.cli.main import main
from confevi_core.checkpoints import Checkpoint
for module, name, value in {[(module.__name__, name, value) for module, name, value in SMALL]}:
    setattr(importlib.import_module(module), name, value)
keep = Checkpoint.keep
Checkpoint.keep = lambda self, name, t: signal.raise_signal(9) if name == "scores-7" else keep(self, name, t)
main()
"""


class Stop(Exception):
    pass


@pytest.fixture(autouse=True)
def small(monkeypatch):
    for setting in SMALL:
        monkeypatch.setattr(*setting)


@pytest.fixture
def kept(monkeypatch):
    """How many results of each stage have been computed and kept."""
    counts, keep = Counter(), Checkpoint.keep

    def counting(self, name, tensors):
        counts[name.rpartition("-")[0]] += 1
        keep(self, name, tensors)

    monkeypatch.setattr(Checkpoint, "keep", counting)
    return counts


def fit(train=0, held=1, stop=None, **options):
    def progress(stage, done):
        if stage == stop and done > 0.3:
            raise Stop

    calibration = None if held is None else front_runs(19, held, SHAPE)
    return ce.fit(
        front_runs(20 if held is None else 11, train, SHAPE), calibration=calibration, progress=progress, **options
    )


def same(one, other):
    return all(
        one.predict(NEW, guarantee=kind).equals(other.predict(NEW, guarantee=kind)) for kind in ("voxel", "field")
    )


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_table_on_disk_reads_like_a_tensor(tmp_path, dtype):
    values = torch.randn(5, 3000, generator=torch.Generator().manual_seed(0)).to(dtype)
    for table in (scratch.new_table(5, 3000, dtype), scratch.new_table(5, 3000, dtype, tmp_path / "t")):
        table[:, :2500], table[:, 2500:] = values[:, :2500], values[:, 2500:] * 0
        for run, row in enumerate(values):
            assert torch.equal(table[run][:2500], row[:2500])
            table[run] = row
        assert torch.equal(table[:, 7:2999], values[:, 7:2999])


def test_a_killed_command_resumes(tmp_path, monkeypatch, kept):
    monkeypatch.chdir(tmp_path)
    for name, count, seed in [("train.nc", 11, 0), ("held.nc", 19, 1)]:
        designs = front_designs(count, seed)
        front_fields(designs, SHAPE).assign_coords({key: ("run", designs[key]) for key in designs}).to_netcdf(name)
    line = ["fit", "train.nc", "--calibration", "held.nc", "-o", "m.confevi"]
    assert subprocess.run([sys.executable, "-c", KILLED, *line], capture_output=True).returncode == -signal.SIGKILL
    monkeypatch.setattr(sys, "argv", ["confevi", *line])
    with pytest.raises(SystemExit, match="0"):
        main()
    assert kept == {"scores": 19 - 7, "scores-ranked": 3}
    assert sorted(path.name for path in tmp_path.iterdir()) == ["held.nc", "m.confevi", "train.nc"]
    whole = ce.fit(ce.open_ensemble("train.nc"), calibration=ce.open_ensemble("held.nc"), progress=False)
    assert same(ce.load("m.confevi"), whole)


@pytest.mark.parametrize("held", [1, None])
def test_a_fit_stopped_in_every_stage_does_nothing_twice(tmp_path, kept, held):
    whole = fit(held=held)
    once = kept.copy()
    kept.clear()
    (tmp_path / "mine.txt").write_text("not the fit's")
    for stage in (
        "Reading runs",
        "Finding modes",
        "Building the basis",
        "Mapping the errors",
        "Calibrating",
        "Ranking the errors",
    ):
        with pytest.raises(Stop):
            fit(held=held, stop=stage, checkpoint=tmp_path)
    assert same(fit(held=held, checkpoint=tmp_path), whole)
    assert kept == once
    assert [path.name for path in tmp_path.iterdir()] == ["mine.txt"]


@pytest.mark.parametrize("change", [{"train": 2}, {"held": 2}, {"seed": 1}, {"model": "latent"}])
def test_a_checkpoint_of_another_fit_is_left_alone(tmp_path, kept, change):
    with pytest.raises(Stop):
        fit(stop="Ranking the errors", checkpoint=tmp_path)
    before = sorted(tmp_path.rglob("*"))
    kept.clear()
    fit(checkpoint=tmp_path, **change)
    assert (kept["fields"], kept["scores"]) == (11, 19)
    assert sorted(tmp_path.rglob("*")) == before


@pytest.mark.parametrize("pattern", ["*.table", "*.kept"])
def test_a_damaged_checkpoint_is_worked_out_again(tmp_path, pattern):
    with pytest.raises(Stop):
        fit(stop="Mapping the errors", checkpoint=tmp_path)
    for path in tmp_path.rglob(pattern):
        path.write_bytes(path.read_bytes()[:50])
    assert same(fit(checkpoint=tmp_path), fit())
    assert list(tmp_path.iterdir()) == []


def test_a_job_that_kept_nothing_leaves_no_folder(tmp_path):
    with pytest.raises(Stop), checkpoints.resuming(tmp_path / "new", "job"):
        raise Stop
    assert list(tmp_path.iterdir()) == []


def test_one_fit_cannot_run_twice_at_once(tmp_path):
    with checkpoints.resuming(tmp_path, "job"), pytest.raises(ce.ConfeviError, match="already running"):
        checkpoints.resuming(tmp_path, "job").__enter__()


def test_a_checkpoint_that_cannot_be_written_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(ce.ConfeviError, match=r"Cannot keep the work in progress in .*file"):
        fit(checkpoint=tmp_path / "file")


def test_a_network_learns_from_runs_on_disk():
    surrogate = fit(model="cnn", time_budget=0.5)
    assert "latent" not in surrogate.describe()["Model"]
    assert np.isfinite(surrogate.predict(NEW).width).all()


def test_a_capped_basis_is_judged_by_what_it_keeps(monkeypatch):
    full = fit(model="latent")
    monkeypatch.setattr(basis, "MAX_BASIS", 2 * 2 * np.prod(SHAPE))
    capped = fit(model="latent")
    assert len(capped.model.predictor.basis) == 2
    assert capped.training.typical_error > full.training.typical_error
