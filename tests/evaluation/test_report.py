"""`confevi evaluate`, and its report."""

import base64
import io
import re
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

import confevi_core as ce
from confevi_app.cli.main import app
from confevi_app.report import page, renders
from confevi_core.evaluation.evaluation import Evaluation
from confevi_core.progress import silent
from tests.evaluation.saving import write_runs
from tests.fronts import front_runs


@pytest.fixture
def folder(surrogate, unseen, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    replace(surrogate, title="<script>energy</script>").save("model.confevi")
    write_runs(unseen.select(slice(3)), "new.nc")
    return tmp_path


def evaluate(*arguments):
    return CliRunner().invoke(app, ["evaluate", "model.confevi", *arguments], catch_exceptions=False).output


def pictures(text):
    return [Image.open(io.BytesIO(base64.b64decode(data))) for data in re.findall(r'png;base64,([^"]+)"', text)]


def test_the_command_writes_one_page_that_needs_nothing_else_and_a_model_that_keeps_it(folder, runs, evaluation):
    write_runs(runs, "train.nc")
    options = "-o report.html --save-model kept.confevi --examples 2 --training train.nc --peak 9"
    output, text = evaluate("new.nc", *options.split()), (folder / "report.html").read_text(encoding="utf-8")
    kept = Evaluation.kept_in(ce.load("kept.confevi"))
    assert kept.runs.error.tolist() == evaluation.runs.error[:3].tolist()
    assert (len(kept.readers), kept.summary["nearest_from_runs"], kept.summary["peak"]) == (2, True, 9)
    assert 0.5 < kept.summary["render_ssim"] < 1
    for line in kept.describe().values():
        assert line in output
    assert kept.describe()["SSIM of renders"] in text
    assert all(address.startswith("data:") for address in re.findall(r'(?:src|href)="([^"]{5})', text))
    assert "<script" not in text
    assert str(folder) not in text
    assert [np.asarray(picture.convert("L")).std() > 5 for picture in pictures(text)] == [True] * 6


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("-o old.html", "exists"),
        ("-o report.pdf", r"\.html"),
        ("--save-model model.confevi", "exists"),
        ("--examples 2", "--save-model"),
        ("--training-parameters design.csv", "--training SOURCE"),
    ],
)
def test_a_bad_request_is_refused_before_any_run_is_read(folder, arguments, words):
    (folder / "old.html").write_text("mine")
    with pytest.raises(ce.ConfeviError, match=words):
        evaluate("no-such-runs", *arguments.split())
    assert (folder / "old.html").read_text() == "mine"


def test_a_machine_that_cannot_render_still_gets_the_plots_of_an_uncalibrated_model(tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise ce.ConfeviError("No OpenGL.")

    monkeypatch.setattr(renders.Scene, "picture", refuse)
    model = ce.fit(front_runs(8, 0, (8, 9)), model="latent", progress=False)
    page.save_report(model.evaluate(front_runs(1, 1, (8, 9))), tmp_path / "report.html")
    text = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "no renders. No OpenGL." in text
    assert len(pictures(text)) == 4


def test_renders_of_a_perfect_prediction_are_alike(surrogate, evaluation):
    perfect = {0: lambda: surrogate.predict(evaluation.designs.loc[0]).prediction.values}
    scores = renders.with_render_scores(replace(evaluation, readers=perfect), silent).summary
    assert scores["render_ssim"] == pytest.approx(1, abs=1e-3)


def test_blank_margins_do_not_flatter_a_render():
    first, second = np.random.default_rng(0).integers(0, 200, (2, 20, 20, 3), np.uint8)
    framed = (np.pad(image, ((30, 30), (30, 30), (0, 0)), constant_values=255) for image in (first, second))
    assert renders.likeness(*framed) == renders.likeness(first, second) < 0.2
