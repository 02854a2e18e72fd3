import subprocess
import sys

import pandas as pd
import pytest
import xarray as xr

import confevi_core as ce
from confevi_app.cli.main import main
from tests.fronts import front_designs, front_fields


@pytest.fixture
def confevi(monkeypatch, capsys, tmp_path, surrogate):
    """Runs a command in a folder that holds m.confevi, and gives its exit status or message, and its output."""
    monkeypatch.chdir(tmp_path)
    surrogate.save("m.confevi")

    def run(line):
        monkeypatch.setattr(sys, "argv", ["confevi", *line.split()])
        with pytest.raises(SystemExit) as end:
            main()
        return end.value.code, "".join(capsys.readouterr())

    return run


def write_runs(path, count, seed):
    designs = front_designs(count, seed)
    front_fields(designs).assign_coords({name: ("run", designs[name]) for name in designs}).to_netcdf(path)


def test_fit_calibrate_and_predict(confevi):
    for name, count, seed in [("train.nc", 25, 11), ("held.nc", 19, 12), ("more.nc", 39, 13)]:
        write_runs(name, count, seed)
    status, output = confevi("fit train.nc --calibration held.nc -o a.confevi")
    assert status == 0
    assert "Skill" in output
    assert "39 calibration runs" in confevi("predict a.confevi --confidence-level 0.95 -o p.nc")[0]
    assert confevi("calibrate a.confevi more.nc -o b.confevi")[0] == 0
    assert confevi("predict b.confevi --set radius=0.3 --confidence-level 0.95 -o p.nc")[0] == 0
    model = ce.load("b.confevi")
    expected = model.predict(model.space.defaults | {"radius": 0.3}, confidence_level=0.95)
    xr.testing.assert_equal(xr.load_dataset("p.nc"), expected)
    assert "overlap" in confevi("calibrate a.confevi train.nc -o c.confevi")[0]


def test_assess_and_predict_take_a_table(confevi, surrogate):
    table = front_designs(3, 5).assign(strength=[2, 2, 9]).rename_axis("run")
    table.assign(note="x").to_csv("t.csv")
    status, output = confevi("assess m.confevi --table t.csv -o verdicts.csv")
    assert status == 0
    assert pd.read_csv("verdicts.csv").decision.tolist() == surrogate.assess(table).decision.tolist()
    assert "2\tREJECT" in output
    assert "rejects 1 of 3" in confevi("predict m.confevi --table t.csv -o p.nc")[1]
    xr.testing.assert_allclose(xr.load_dataset("p.nc").upper, surrogate.predict(table).upper)


def test_a_misspelt_column_does_not_fall_back_on_a_default(confevi):
    front_designs(3, 5).rename(columns={"radius": "raduis"}).to_csv("t.csv", index=False)
    assert "no column 'radius', but has 'raduis'" in confevi("assess m.confevi --table t.csv")[0]


def test_nothing_is_overwritten_unasked_and_an_input_never(confevi):
    write_runs("train.nc", 5, 0)
    assert confevi("predict m.confevi -o p.nc")[0] == 0
    assert "--force" in confevi("predict m.confevi -o p.nc")[0]
    assert confevi("predict m.confevi -o p.nc --force")[0] == 0
    assert "not a .confevi file" in confevi("fit train.nc -o train.nc --force")[0]
    assert "not a .confevi file" in confevi("calibrate m.confevi train.nc -o train.nc --force")[0]
    front_designs(3, 5).to_csv("t.csv", index=False)
    assert "input" in confevi("assess m.confevi --table t.csv -o t.csv --force")[0]


def test_help_imports_nothing_heavy():
    code = "import sys, confevi_app.cli.main; print({'numpy', 'torch', 'pandas', 'panel'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
