"""Each benchmark still runs. Its figures are for people to read, and are not judged here."""

import subprocess
import sys
from pathlib import Path

import pytest

SCRIPTS = sorted(
    path for path in (Path(__file__).parent / "benchmarks").glob("*.py") if "python tests/" in path.read_text("utf-8")
)

GALLERY = Path(__file__).parents[1] / "docs" / "gallery.py"


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.stem)
def test_a_benchmark_runs_on_tiny_inputs(script, tmp_path):
    done = subprocess.run([sys.executable, script, "--smoke"], capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert done.stdout


def test_the_gallery_can_be_made(tmp_path):
    subprocess.run([sys.executable, GALLERY, "--smoke", "--output", tmp_path], check=True)
    assert {path.name for path in tmp_path.glob("images/gallery/*")} == {
        path.name for path in GALLERY.parent.glob("images/gallery/*")
    }
