import shutil
import threading

import numpy as np
import pandas as pd
import pytest
import typer
from typer.testing import CliRunner

import confevi_core as ce
from confevi_app.cli.simulate import simulate as command
from confevi_core.solvers.opening import open_solver
from confevi_core.solvers.plume import PLUME_2D
from confevi_core.solvers.protocol import RunFailed
from confevi_core.solvers.simulation import simulate, simulate_one

TABLE = pd.DataFrame({"a": [0.1, 0.2, 0.3], "b": [1.0, 1.7, 1.4]})


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "runs [1]"


def run_command(*arguments):
    app = typer.Typer()
    app.command()(command)
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def check_fields(runs):
    for position, (a, b) in enumerate(runs.designs):
        np.testing.assert_allclose(runs.read(position), a * np.arange(3)[:, None] + b * np.arange(4) + 1)


def test_the_folder_is_an_ensemble_with_the_solvers_ranges(toy, folder):
    solver = open_solver(toy.file)
    outcome = simulate(solver, 12, folder, workers=3)
    runs = ce.open_ensemble(folder)

    assert len(outcome.solved) == len(runs) == 12
    np.testing.assert_array_equal(runs.designs, solver.space.sample(12, 0))
    assert (runs.space.high.tolist(), runs.space.constraints) == ([1, 2], ("a < b",))
    assert runs.grid.units == "K"
    assert not runs.train_only.any()
    check_fields(runs)


def test_runs_go_in_parallel(toy, folder):
    toy.edit("time_limit = 30", "time_limit = 10")
    toy.twist("while len(open(sys.argv[1]).readlines()) < 3: time.sleep(0.01)")
    assert len(simulate(open_solver(toy.file), 3, folder, workers=3).solved) == 3


def test_a_larger_count_extends_the_design(toy, folder):
    simulate(open_solver(toy.file), 3, folder)
    toy.edit("time_limit = 30", "time_limit = 60")
    outcome = simulate(open_solver(toy.file), 5, folder)
    assert (len(outcome.reused), len(outcome.solved), len(toy.calls)) == (3, 2, 5)


def test_resuming_goes_by_values_and_not_by_position(toy, folder):
    solver = open_solver(toy.file)
    simulate(solver, TABLE / 3, folder)
    retyped = pd.concat([pd.DataFrame({"b": [0.9], "a": [0.8]}), (TABLE / 3)[::-1].round(14)], ignore_index=True)
    outcome = simulate(solver, retyped, folder)

    assert (outcome.reused, outcome.solved) == (("2", "1", "0"), ("3",))
    check_fields(ce.open_ensemble(folder))


def test_failed_runs_are_recorded_and_tried_again(toy, folder):
    solver = open_solver(toy.file)
    toy.twist("assert a != 0.2, 'negative pressure'")
    assert list(simulate(solver, TABLE, folder).failed) == ["1"]
    runs = ce.open_ensemble(folder)
    assert len(runs) == 2
    assert "negative pressure" in runs.problems["reason"].item()

    toy.twist("")
    assert simulate(solver, TABLE, folder).solved == ("1",)
    assert ce.open_ensemble(folder).problems.empty
    assert "negative pressure" not in (folder / "design.csv").read_text()


def test_an_interrupted_job_keeps_its_finished_runs(toy, folder):
    def interrupt(stage, done):
        if done > 0.5:
            raise KeyboardInterrupt

    solver = open_solver(toy.file)
    toy.twist("time.sleep(100 * (a == 0.3))")
    with pytest.raises(KeyboardInterrupt):
        simulate(solver, TABLE, folder, workers=1, progress=interrupt)
    assert len(ce.open_ensemble(folder)) == 2
    toy.twist("")
    assert simulate(solver, TABLE, folder).solved == ("2",)


def test_chosen_designs_train_but_never_calibrate(toy, folder):
    solver = open_solver(toy.file)
    simulate(solver, 2, folder)
    simulate(solver, TABLE, folder)
    simulate(solver, TABLE / 2, folder, random=True)
    simulate(solver, (TABLE / 4).assign(train_only=True), folder, random=True)
    simulate_one(solver, {"a": 0.5, "b": 0.6}, folder)
    assert ce.open_ensemble(folder).train_only.tolist() == [False] * 2 + [True] * 3 + [False] * 3 + [True] * 4


def test_ids_are_kept_and_never_reassigned(toy, folder):
    solver, named = open_solver(toy.file), TABLE.set_axis(pd.Index(["low", "mid", "high"], name="case"))
    simulate(solver, named, folder)
    assert ce.open_ensemble(folder).parameters.loc["mid"].tolist() == [0.2, 1.7]
    with pytest.raises(ce.ConfeviError, match="already has a run low"):
        simulate(solver, named / 2, folder)
    check_fields(ce.open_ensemble(folder))


def test_several_callers_can_add_to_one_folder(toy, folder):
    solver = open_solver(toy.file)
    designs = TABLE.to_dict("records")
    callers = [threading.Thread(target=simulate_one, args=(solver, design, folder)) for design in designs]
    for caller in callers:
        caller.start()
    for caller in callers:
        caller.join()
    runs = ce.open_ensemble(folder)
    assert len(runs) == 3
    check_fields(runs)


def test_one_failed_run_is_raised_and_recorded(toy, folder):
    toy.twist("sys.exit(4)")
    with pytest.raises(RunFailed, match="status 4"):
        simulate_one(open_solver(toy.file), {"a": 0.5, "b": 0.6}, folder)
    assert "status 4" in (folder / "design.csv").read_text()


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (TABLE.assign(b=[1, 0.1, 1]), "row 1 breaks 'a < b'"),
        (TABLE.drop(columns="b"), "No value for 'b'"),
        (TABLE.assign(a=[0.1, np.nan, 0.2]), "finite number"),
        (TABLE[:0], "no designs"),
        (TABLE.set_axis(["x", "y/z", "w"]), "file name"),
        (TABLE.set_axis(["7", "007", "8"]), "used twice"),
    ],
)
def test_a_bad_table_runs_nothing(toy, folder, table, message):
    with pytest.raises(ce.ConfeviError, match=message):
        simulate(open_solver(toy.file), table, folder)
    assert not toy.calls
    assert not folder.exists()


def test_runs_of_different_solvers_never_mix(toy, folder):
    simulate(open_solver(toy.file), 1, folder)
    with pytest.raises(ce.ConfeviError, match="made by 'toy', not 'plume2d'"):
        simulate(PLUME_2D, 1, folder)
    with pytest.raises(ce.ConfeviError, match="holds other files"):
        simulate(PLUME_2D, 1, toy.home)
    (toy.home / "template.txt").write_text("b = {{b}}\na = {{a}}\n")
    with pytest.raises(ce.ConfeviError, match="with other settings"):
        simulate(open_solver(toy.file), 1, folder)


def test_a_moved_folder_still_opens_and_resumes(toy, folder, tmp_path):
    simulate(open_solver(toy.file), TABLE, folder)
    moved = shutil.move(folder, tmp_path / "elsewhere")
    assert len(simulate(open_solver(toy.file), TABLE, moved).reused) == 3
    check_fields(ce.open_ensemble(moved))


def test_the_command_takes_a_spreadsheets_table(toy, folder, tmp_path):
    table = tmp_path / "table.csv"
    table.write_text("run;b;a\n5;1,5;0,25\n9;1,75;0,5\n", encoding="utf-8-sig", newline="\r\n")
    assert "2 solved, 0 already there" in run_command(toy.file, "--table", table, "-o", folder).output
    assert "0 solved, 2 already there" in run_command(toy.file, "--table", table, "-o", folder).output
    assert ce.open_ensemble(folder).parameters.loc[9].tolist() == [0.5, 1.75]


def test_a_folders_table_can_be_run_again_elsewhere(toy, folder, tmp_path):
    simulate(open_solver(toy.file), TABLE.assign(train_only=[False, True, False]), folder, random=True)
    run_command(toy.file, "--table", folder / "design.csv", "--random", "-o", tmp_path / "again")
    assert ce.open_ensemble(tmp_path / "again").train_only.tolist() == [False, True, False]


def test_a_run_from_the_explorer_joins_an_ensemble_kept_elsewhere(toy, folder, tmp_path):
    simulate(open_solver(toy.file), 3, folder)
    simulate_one(open_solver(toy.file), {"a": 0.5, "b": 0.6}, tmp_path / "more")
    runs = ce.open_ensemble([folder, tmp_path / "more"])
    assert runs.train_only.tolist() == [False, False, False, True]
    check_fields(runs)


def test_the_command_fails_if_every_run_does(toy, folder):
    with pytest.raises(ce.ConfeviError, match="one of -n COUNT"):
        run_command(toy.file, "-o", folder)
    toy.twist("sys.exit(1)")
    with pytest.raises(ce.ConfeviError, match="Every run failed"):
        run_command(toy.file, "-n", 2, "-o", folder)


def test_from_the_built_in_solver_to_a_surrogate(folder):
    run_command("plume2d", "-n", 24, "-o", folder)
    surrogate = ce.fit(ce.open_ensemble(folder), model="latent", progress=False)
    design = PLUME_2D.space.defaults
    truth = PLUME_2D.solve(design)
    assert np.linalg.norm(surrogate.predict(design)["prediction"] - truth) < 0.1 * np.linalg.norm(truth)
