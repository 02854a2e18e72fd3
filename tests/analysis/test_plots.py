import numpy as np
import pytest

import confevi_core as ce
from confevi_app import plots
from confevi_app.flattening import flatten
from confevi_app.scene.lattice import Lattice


def test_every_plot_names_what_it_shows(surrogate, tmp_path):
    design = surrogate.space.defaults
    drawn = {
        "Suggested": lambda path: plots.save_runs(
            surrogate, path, design=design, suggested=surrogate.suggest(2), by_error=True
        ),
        "Tolerance 5%": lambda path: plots.save_verdict_map(
            surrogate, surrogate.verdict_map("radius", "shift", steps=4), path, design=design
        ),
        "90% interval": lambda path: plots.save_curves(surrogate, surrogate.response_curves("mean", steps=4), path),
        "variance of mean": lambda path: plots.save_indices(surrogate.sensitivity("mean", samples=64), path),
        "the strongest along y": lambda path: plots.save_derivatives(
            surrogate, surrogate.derivatives(per_range=True), path
        ),
        "Coverage is not promised": lambda path: plots.save_candidates(
            surrogate, surrogate.search("mean", "minimise", count=2), path
        ),
    }
    for index, (words, save) in enumerate(drawn.items()):
        content = save(tmp_path / f"{index}.svg").read_text(encoding="utf-8")
        assert words in content
        assert "radius" in content


def test_derivatives_draw_on_odd_grids(odd, tmp_path):
    path = plots.save_derivatives(odd[0], odd[0].derivatives(per_range=True), tmp_path / "d.svg", shared=False)
    assert path.read_text(encoding="utf-8").count("<image") >= 2


def test_a_line_is_drawn_as_curves(plane, tmp_path):
    assert "<image" not in plots.save_derivatives(plane, plane.derivatives(), tmp_path / "d.svg").read_text("utf-8")


def test_flattening_keeps_signs_and_axes(surrogate):
    volumes, lattice = surrogate.derivatives() * 0, Lattice(surrogate.grid)
    volumes[0, 2, 3, 4], volumes[0, 2, 8, 4] = -5, 3
    strongest, sliced = flatten(lattice, volumes.values, "y"), flatten(lattice, volumes.values, "z", 0.25)
    assert ([axis.name for axis in strongest.axes], strongest.values[0, 2, 4]) == (["x", "z"], -5)
    np.testing.assert_array_equal(sliced.values[0], volumes[0, 2])
    with pytest.raises(ce.ConfeviError, match="A slice lies across"):
        flatten(lattice, volumes.values, "t")
