import zipfile
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder

import confevi_core as ce
from confevi_core import bundled

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("name", bundled.names())
def test_a_bundled_model_is_small_calibrated_and_approves_its_default(name):
    surrogate = ce.load(name)
    assert bundled.locate(name).stat().st_size < 25e6
    assert surrogate.levels()[-1] >= 0.95
    assert surrogate.trust_report(surrogate.space.defaults, tolerance=0.1).decision == "APPROVED"
    assert f"## {name}" in (ROOT / "docs" / "datasets.md").read_text(encoding="utf-8")


def test_the_assets_and_the_runs_stay_small():
    for folder, limit in (("assets", 60e6), ("datasets", 30e6)):
        assert sum(path.stat().st_size for path in (ROOT / folder).rglob("*") if path.is_file()) < limit


def test_the_wheel_holds_every_file_of_the_three_packages_and_no_other(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if ".dist-info/" not in name}
    packages = [ROOT / "confevi_core", ROOT / "app" / "confevi_app", ROOT / "assets" / "confevi_assets"]
    assert packed == {
        path.relative_to(package.parent).as_posix()
        for package in packages
        for path in package.rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }
