import numpy as np
import pandas as pd
import pytest
import torch
from scipy.spatial.distance import cdist, pdist
from typer.testing import CliRunner

import confevi_core as ce
from confevi_app.cli.main import app
from confevi_core.analysis.next_runs import _greedy, following
from confevi_core.ensemble.space import ParameterSpace
from confevi_core.ensemble.tables import read_table
from confevi_core.models.process import Process
from confevi_core.solvers.protocol import RunFailed
from confevi_core.solvers.simulation import simulate
from tests.fronts import RANGES, front_designs, front_fields

NAMES, SHAPE = list(RANGES), (8, 10)


class Fronts:
    name = fingerprint = "fronts"
    space, residual = ParameterSpace.declare(RANGES), None

    def __init__(self, fails=lambda design: False):
        self.fails, self.calls = fails, 0

    def solve(self, parameters, cancel=None):
        self.calls += 1
        if self.fails(parameters):
            raise RunFailed("It diverged.")
        return front_fields(pd.DataFrame([parameters]), SHAPE)[0]


def fitted(table):
    runs = ce.Ensemble(front_fields(table, SHAPE), table, ranges=RANGES)
    return ce.fit(runs, model="latent", progress=False)


def command(*arguments):
    return CliRunner().invoke(app, ["suggest", *map(str, arguments)], catch_exceptions=False).output


def test_a_batch_is_valid_spread_out_and_usable_as_it_is(plane):
    table = plane.suggest(8)
    assert (table.index.name, table.index.tolist()) == ("run", list(range(30, 38)))
    assert (table.a < table.b).all()
    assert table.train_only.all()
    assert pdist(table[["a", "b"]]).min() > 0.03
    assert table.equals(plane.suggest(8))
    assert len(plane.assess(table)) == 8


def test_the_greedy_choice_matches_refitting_the_process(surrogate):
    process, random = surrogate.model.process, np.random.default_rng(0)
    references, candidates, errors = random.random((40, 3)), random.random((12, 3)), torch.from_numpy(random.random(40))

    def variance(added):
        place = Process(process.kernel, torch.cat([process.units, torch.from_numpy(candidates[added])])).locate(
            torch.from_numpy(references)
        )
        return place.variance

    chosen = []
    for _ in range(4):
        left = {
            row: float(errors.square() @ (variance([*chosen, row]) / variance([])))
            for row in range(12)
            if row not in chosen
        }
        chosen.append(min(left, key=left.get))
    assert _greedy(process, references, errors, candidates, np.ones(12, bool), 4) == chosen


def test_suggestions_fill_a_hole_and_beat_random_runs():
    designs, test = front_designs(45, 0), front_designs(100, 1)
    start = designs[designs.radius < 0.5].reset_index(drop=True)
    suggested = fitted(start).suggest(10)
    assert (suggested.radius > 0.5).mean() >= 0.7

    def rmse(added):
        model = fitted(pd.concat([start.assign(train_only=True), added], ignore_index=True))
        return float(
            ((model.predict(test, guarantee="none").prediction.values - front_fields(test, SHAPE).values) ** 2).mean()
        )

    assert rmse(suggested) < rmse(front_designs(10, 2).assign(train_only=True))


def test_a_pool_keeps_its_ids_and_offers_nothing_twice(plane):
    known = plane.runs[["a", "b"]][:2]
    fresh = pd.DataFrame(
        {"b": [0.9, 0.9, 0.2, 0.6], "a": [0.1, 0.1, 0.7, 0.55], "note": "x"}, ["p", "again", "broken", "q"]
    )
    assert sorted(plane.suggest(2, pd.concat([known, fresh])).index) == ["p", "q"]
    with pytest.raises(ce.ConfeviError, match="Only 2 designs of the pool"):
        plane.suggest(3, pd.concat([known, fresh]))
    with pytest.raises(ce.ConfeviError, match="No value for 'b'"):
        plane.suggest(1, fresh[["a"]])


def test_ids_continue():
    assert following(7, 2) == [8, 9]
    assert following("v2_case_099b", 2) == ["v2_case_100b", "v2_case_101b"]
    assert following("control", 1) == ["run_1"]


def test_the_table_has_the_users_id_column_and_skips_failed_runs(tmp_path):
    designs = front_designs(10, 0).assign(case_id=range(100, 110))
    fields = front_fields(designs, SHAPE).assign_coords(run=designs.case_id.to_numpy())
    fields[-1] = np.nan
    ce.fit(ce.Ensemble(fields, designs, ranges=RANGES), model="latent", progress=False).save(tmp_path / "m.confevi")
    assert "Wrote 3 runs" in command(tmp_path / "m.confevi", "-n", 3, "-o", tmp_path / "next.csv")
    table = read_table(tmp_path / "next.csv")
    assert (table.index.name, table.index.tolist(), list(table)) == ("case_id", [110, 111, 112], [*NAMES, "train_only"])
    units = [Fronts.space.to_unit(part[NAMES].to_numpy()) for part in (table, designs)]
    assert 9 not in cdist(*units).argmin(1)
    for options, words in (
        ([], "force"),
        (["--force", "--budget", 4], "Add --solver"),
        (["--solver", "plume"], "--folder"),
    ):
        with pytest.raises(ce.ConfeviError, match=words):
            command(tmp_path / "m.confevi", "-n", 3, "-o", tmp_path / "next.csv", *options)


def test_the_loop_keeps_calibration_runs_out_stops_and_resumes(tmp_path):
    train, calibration = (
        ce.Ensemble(front_fields(table, SHAPE), table, ranges=RANGES)
        for table in (front_designs(6, 0), front_designs(20, 1))
    )
    before, solver = ce.fit(train, calibration=calibration, model="latent", progress=False), Fronts()

    def improve(**options):
        return ce.improve(
            before,
            train.extended(calibration),
            solver,
            tmp_path / "runs",
            batch=3,
            model="latent",
            progress=False,
            **options,
        )

    assert improve(budget=9, target_error=0.9).history.new.tolist() == [0]
    assert improve(budget=2).history.runs.tolist() == [6, 8]
    result = improve(budget=5)
    assert (result.history.new.tolist(), solver.calls) == ([2, 5], 5)
    assert result.surrogate.calibrating.fingerprints == before.calibrating.fingerprints
    assert result.surrogate.calibrating.typical_error < before.calibrating.typical_error
    assert ce.open_ensemble(tmp_path / "runs").train_only.all()
    with pytest.raises(ce.ConfeviError, match="lack 6 of the model's 6 training runs"):
        ce.improve(before, calibration, solver, tmp_path / "runs", budget=1)


def test_the_loop_counts_failures_and_gives_up_on_a_broken_solver(tmp_path):
    simulate(Fronts(), 6, tmp_path, progress=False)
    runs = ce.open_ensemble(tmp_path)
    before, solver = ce.fit(runs, model="latent", progress=False), Fronts(lambda _: solver.calls == 1)
    result = ce.improve(before, runs, solver, tmp_path, budget=3, model="latent", workers=1, progress=False)
    assert (result.history.runs.tolist(), result.surrogate.roster.failed_ids) == ([6, 8], [6])
    with pytest.raises(ce.ConfeviError, match=r"Every run of a batch failed.*diverged"):
        ce.improve(before, runs, Fronts(lambda _: True), tmp_path, budget=5, progress=False)


def test_the_command_loops(tmp_path):
    from confevi_core.solvers.plume import PLUME_2D

    simulate(PLUME_2D, 5, tmp_path / "runs", progress=False)
    ce.fit(ce.open_ensemble(tmp_path / "runs"), progress=False).save(tmp_path / "m.confevi")
    options = "--solver", "plume2d", "--folder", tmp_path / "runs", "--budget", 3, "-o", tmp_path / "better.confevi"
    output = command(tmp_path / "m.confevi", "-n", 2, *options)
    assert "8 training runs, 3 new" in output
    assert "the budget is spent" in output
    assert ce.load(tmp_path / "better.confevi").runs.index.tolist() == list(range(8))
