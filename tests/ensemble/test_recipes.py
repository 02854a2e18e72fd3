import numpy as np
import pytest
import typer
from typer.testing import CliRunner

import confevi_core as ce
from confevi_app.cli.inspect import inspect
from confevi_core.ensemble.recognising import recognised
from tests.ensemble.lookalikes import assert_joined, designs, field, write_runs

TABLE = designs(4)
RECIPE = """source = "raw/{id}_{a}_{b}.bin"
shape = [3, 4, 5]
dtype = "float64"
log_parameters = ["b"]
constraints = "a < 3 * b"

[ranges]
a = [0.5, 2.5]

[units]
a = "µm"
"""


@pytest.fixture
def folder(tmp_path):
    write_runs(tmp_path, TABLE, "raw/{}_{a}_{b}.bin", lambda field, path: field.values.tofile(path))
    return tmp_path


def command(*arguments):
    app = typer.Typer()
    app.command()(inspect)
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).output


@pytest.mark.parametrize(
    "text",
    [
        RECIPE,
        "\ufeff" + RECIPE.replace("\n", "\r\n"),
        "\n# Mine\n\n" + RECIPE.replace('"raw/{id}_{a}_{b}.bin"', r"'raw\{id}_{a}_{b}.bin'"),
    ],
)
def test_a_recipe_is_a_source(folder, text):
    (folder / "recipe.toml").write_bytes(text.encode())
    for source in folder, folder / "recipe.toml":
        runs = ce.open_ensemble(source, ranges={"b": (1, 4)})
        assert_joined(runs, 4)
        assert [(p.low, p.high, p.log, p.units) for p in runs.space.parameters] == [
            (0.5, 2.5, False, "µm"),
            (1, 4, True, ""),
        ]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("shape", "shapes", "Did you mean 'shape'"),
        ("[0.5, 2.5]", "[0,5, 2,5]", "points for decimals"),
        ('"float64"', "“float64”", "straight quotes"),
        ('"float64"', '"real"', "a number type"),
        ("source", "My runs\nsource", "Start a title"),
        ("raw/", "raw\\", "Write paths with /"),
        ("[ranges]", "[ranges]\nvariable = 'heat'", "move it above"),
        ("a = [", "c = [", "Unknown parameter 'c'"),
    ],
)
def test_a_mistyped_recipe_names_the_cause(folder, old, new, cause):
    (folder / "recipe.toml").write_text(RECIPE.replace(old, new, 1), encoding="utf-8")
    with pytest.raises(ce.ConfeviError, match=cause):
        ce.open_ensemble(folder)


@pytest.mark.parametrize(
    ("recipe", "ending"), [("paper-nyx", ".bin"), ("paper-nyx-folders", "/Raw_plt256_00200/density.bin")]
)
def test_the_papers_nyx_files(tmp_path, recipe, ending):
    density = np.ones((256, 256, 256), "<f4")
    density[1, 2, 3] = 1e12
    for name, count in ("0000_0.14903_0.02182_0.83355", None), ("0001_0.15178_0.02178_0.68076", 1000):
        path = tmp_path / f"{name}{ending}"
        path.parent.mkdir(parents=True, exist_ok=True)
        density.ravel()[:count].tofile(path)
    assert recognised(tmp_path) == recipe
    runs = ce.open_ensemble(tmp_path)
    assert runs.parameters.to_dict("index") == {0: {"OmM": 0.14903, "OmB": 0.02182, "h": 0.83355}}
    assert runs.read(0)[1, 2, 3] == np.float32(1e12)
    assert (runs.log, runs.grid.name, runs.space.high.tolist()) == (True, "density", [0.155, 0.0235, 0.85])
    assert "truncated" in runs.problems.loc[1, "reason"]


def test_names_of_the_same_form_with_other_numbers_are_not_taken_for_the_papers(tmp_path):
    for name in "0_0.13_0.022_0.6.bin", "1_0.14_0.022_0.7.bin", "2_0.3_0.022_0.7.bin":
        (tmp_path / name).touch()
    assert recognised(tmp_path) is None


def test_inspect_shows_the_join_and_saves_what_was_stated(folder):
    next((folder / "raw").glob("2_*")).write_bytes(b"")
    TABLE.assign(seed=[5, 9, 2, 7]).to_csv(folder / "design.csv")
    options = ["--parameters", folder / "design.csv", "--shape", "3,4,5", "--dtype", "f8", "--range", "a=0:3"]
    output = command(folder / "raw", *options, "-o", folder / "mine.toml")
    for fact in "3 usable, 1 left out", "3 z × 4 y × 5 x", "on the column 'run'", "seed (a seed)", "is empty":
        assert fact in output
    assert str(folder) not in (folder / "mine.toml").read_text()
    assert output.startswith(command(folder / "mine.toml"))
    with pytest.raises(ce.ConfeviError, match="--force"):
        command(folder / "raw", *options, "-o", folder / "mine.toml")


def test_inspect_takes_files_expanded_by_a_shell_a_lone_field_and_a_table(tmp_path):
    write_runs(tmp_path, TABLE)
    TABLE.to_csv(tmp_path / "design.csv")
    assert "4 usable" in command(*tmp_path.glob("*.nc"), "--parameters", tmp_path / "design.csv")
    assert "4 rows, 3 columns" in command(tmp_path / "design.csv")
    field(1, 1).to_netcdf(tmp_path / "one.nc")
    assert "1 to 6.9" in command(tmp_path / "one.nc")
