import json

import pytest
from typer.testing import CliRunner

import confevi_core as ce
from confevi_app import Explorer
from confevi_app.cli.main import app
from confevi_app.figures.export import save_figure
from confevi_app.figures.views import load_record, load_view
from confevi_app.view import Pin, View
from tests.figures.reading import texts

VIEW = View(
    design={"radius": 0.31},
    fields=("upper",),
    confidence_level=0.8,
    probe=(3, 4),
    pins=(Pin("Größe (α) \\ <&>", {"shift": 0.6}),),
    compare="side",
).with_scale("value", colormap="cividis", limits=(1, 3))


def command(*arguments):
    return CliRunner().invoke(app, ["figure", *map(str, arguments)], catch_exceptions=False).output


@pytest.fixture(scope="module")
def model(flat, tmp_path_factory):
    flat.save(path := tmp_path_factory.mktemp("model") / "flat.confevi")
    return path


@pytest.mark.parametrize("suffix", [".png", ".pdf", ".svg"])
def test_a_figure_remakes_itself_byte_for_byte(flat, tmp_path, suffix):
    first = save_figure(flat, VIEW, tmp_path / f"a{suffix}", width="120mm", dpi=70, letters=False)
    assert save_figure(flat, first, tmp_path / f"b{suffix}").read_bytes() == first.read_bytes()
    assert str(tmp_path).encode() not in first.read_bytes()
    view = load_view(first)
    assert view.design == flat.space.defaults | VIEW.design
    assert (view.scales, view.probe, view.pins[0].name) == (VIEW.scales, VIEW.probe, VIEW.pins[0].name)


def test_the_explorer_and_the_command_write_the_same_figure(flat, model, tmp_path):
    explorer = Explorer(flat, view=VIEW)
    first, saved = explorer.save_figure(tmp_path / "a.png", dpi=60.0), explorer.save_figure(tmp_path / "a.json")
    assert load_view(first) == View.from_json(saved.read_text()) == explorer.view
    explorer.close()
    assert command(model, "--view", saved, "--dpi", 60, "-o", tmp_path / "b.png") == f"Wrote {tmp_path / 'b.png'}.\n"
    assert (tmp_path / "b.png").read_bytes() == first.read_bytes()


def test_flags_change_only_what_they_name(flat, model, tmp_path):
    first = save_figure(flat, VIEW, tmp_path / "a.png", dpi=60, transparent=True, caption=False, enlarged="upper")
    flags = "--set", "shift=0.5", "--fields", "width, lower", "--opaque", "--force"
    command(model, "--view", first, *flags, "-o", first)
    view, options = load_record(first)
    assert options == {"dpi": 60, "transparent": False, "caption": False}
    assert (view.design["radius"], view.design["shift"]) == (0.31, 0.5)
    assert (view.fields, view.enlarged) == (("width", "lower"), None)


def test_the_command_takes_a_solvers_field(flat, model, tmp_path):
    flat.predict(flat.space.defaults).prediction.to_netcdf(tmp_path / "run.nc")
    command(model, "--fields", "truth", "--truth", tmp_path / "run.nc", "--dpi", 60, "-o", tmp_path / "a.svg")
    assert "Solver" in texts(tmp_path / "a.svg")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_view_written_by_hand(tmp_path, encoding):
    (path := tmp_path / "view.JSON").write_text('{\r\n  "design": {"é": 2}\r\n}\r\n', encoding=encoding)
    assert load_view(path) == View(design={"é": 2})


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.png", None, "Cannot read"),
        ("a.png", "", "holds no view"),
        ("a.pdf", "%PDF-1.4", "holds no view"),
        ("a.svg", "confevi-view:AAA;", "holds no view"),
        ("a.json", "[1, 2]", "holds no view"),
        ("a.json", '{"mode": "slices",}', "line 1"),
        ("a.json", json.dumps({"mode": "cubist"}), "must be one of"),
        ("a.json", json.dumps({"confevi_view": 99}), "Upgrade"),
    ],
)
def test_what_is_no_view_is_refused(tmp_path, name, content, message):
    if content is not None:
        (tmp_path / name).write_text(content)
    with pytest.raises(ce.ConfeviError, match=message):
        load_view(tmp_path / name)
