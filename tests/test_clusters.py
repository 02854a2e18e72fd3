"""Two workers on loopback, each a process of its own."""

import os
import signal
import socket
import time

import numpy as np
import pytest
import torch
from distributed import Client, LocalCluster

import confevi_core as ce
from confevi_core import cluster, scratch
from confevi_core.ensemble.ensemble import Ensemble
from confevi_core.models import kernel, lessons
from confevi_core.solvers.opening import open_solver
from confevi_core.solvers.simulation import simulate
from tests.fronts import front_designs, front_fields, front_runs
from tests.solvers.conftest import Toy

SHAPE = (20, 30)
NEW = front_designs(5, seed=9)


@pytest.fixture(scope="module")
def client():
    """Nannies replace the workers that the tests kill."""
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as local,
        Client(local, set_as_default=False) as made,
    ):
        yield made


@pytest.fixture(autouse=True)
def _brief_and_in_a_shared_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for brief in (kernel, lessons):
        monkeypatch.setattr(brief, "STEPS", 10)


def killer(client, when):
    """A progress function that kills one worker, the first time that `when` holds."""
    client.wait_for_workers(2)
    victims = [min(client.run(os.getpid).values())]

    def progress(stage, done):
        if victims and when(stage, done):
            os.kill(victims.pop(), signal.SIGKILL)

    progress.victims = victims
    return progress


def assert_alike(one, other):
    for name, values in one.predict(NEW).items():
        np.testing.assert_allclose(values, other.predict(NEW)[name], rtol=1e-5, atol=1e-5)
    np.testing.assert_allclose(one.runs.error, other.runs.error, rtol=1e-5)


def test_a_fit_matches_one_process_though_a_worker_dies(client, tmp_path, monkeypatch):
    designs = front_designs(39, 1)
    front_fields(designs, SHAPE).assign_coords({name: ("run", designs[name]) for name in designs}).to_netcdf("held.nc")
    train, held = front_runs(11, 0, SHAPE), ce.open_ensemble("held.nc")
    alone, reads, read = ce.fit(train, calibration=held, progress=False), [], Ensemble.read
    monkeypatch.setattr(Ensemble, "read", lambda runs, run: reads.append(run) or read(runs, run))
    progress = killer(client, lambda stage, done: stage == "Calibrating" and done > 0)
    assert_alike(ce.fit(train, calibration=held, scheduler=client.scheduler.address, progress=progress), alone)
    assert not progress.victims
    assert reads == [0]  # the workers read the rest
    assert [path.name for path in tmp_path.iterdir()] == ["held.nc"]


def test_cross_validation_and_recalibration_match_one_process(client):
    runs, held = front_runs(20, 0, SHAPE), front_runs(19, 1, SHAPE)
    alone = ce.fit(runs, progress=False)
    assert_alike(ce.fit(runs, scheduler=client, progress=False), alone)
    options = {"score": "additive", "quantities": [ce.Quantity(lambda field: field.std(), name="spread")]}
    assert_alike(alone.conformalize(held, scheduler=client, **options), alone.conformalize(held, **options))


def test_solver_runs_match_one_process_though_a_worker_dies(client, tmp_path):
    toy = Toy(tmp_path / "solver")
    toy.twist("assert b < 1.5")
    alone = simulate(open_solver(toy.file), 8, "here", progress=False)
    toy.twist("assert b < 1.5; time.sleep(0.2)")
    progress = killer(client, lambda *_: len(toy.calls) >= 8 + 3)
    outcome = simulate(open_solver(toy.file), 8, "there", scheduler=client, progress=progress)
    assert not progress.victims
    assert outcome.solved == alone.solved
    assert outcome.failed.keys() == alone.failed.keys() != set()
    assert ce.open_ensemble("there").fingerprints == ce.open_ensemble("here").fingerprints


def test_cancelling_stops_a_solver_on_its_worker(client, tmp_path):
    toy = Toy(tmp_path / "solver")
    toy.twist("time.sleep(600)")

    def cancel(*_):
        if toy.calls:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        simulate(open_solver(toy.file), 1, "runs", scheduler=client, progress=cancel)
    with pytest.raises(ProcessLookupError):  # noqa: PT012
        for _ in range(400):  # well within the solver's own time limit
            os.kill(int(toy.calls[0][2]), 0)
            time.sleep(0.05)


def test_a_table_out_of_sight_asks_for_a_shared_folder(tmp_path):
    with pytest.raises(ce.ConfeviError, match="every worker must see"):
        scratch.Table(tmp_path / "elsewhere" / "table", (2, 2), torch.float32)[0]


def test_an_unreachable_scheduler_is_named(monkeypatch, runs):
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(ce.ConfeviError, match=f"Cannot reach a Dask scheduler at '{address}'"):
            ce.fit(runs, scheduler=address)
    with pytest.raises(ce.ConfeviError, match="must be an address"):
        ce.fit(runs, scheduler=" ")
