import numpy as np
import pytest

import confevi_core as ce
from confevi_app.figures.export import save_figure
from confevi_app.figures.sweeps import sweep_values
from confevi_app.figures.views import load_record
from confevi_app.view import Pin, View
from confevi_core.ensemble.space import ParameterSpace
from tests.figures.reading import frames, pixels

ONE = View(fields=("prediction",))


def test_a_sweep_grows_the_front_and_holds_its_view(flat, tmp_path):
    view = ONE.with_scale("value", colormap="winter", limits=(1, 2))
    path = save_figure(flat, view, tmp_path / "-a b.mp4", sweep="radius", seconds=0.2, width=641)
    movie = frames(path)
    assert (len(movie), movie.shape[2]) == (5, 642)
    inside = (np.abs(movie - (0, 255, 128)).max(axis=-1) < 8).sum(axis=(1, 2))
    assert (np.diff(inside) > 0).all()
    assert load_record(path)[1] == {"sweep": "radius", "seconds": 0.2, "width": 641}
    assert pixels(save_figure(flat, path, tmp_path / "still.png")).shape[1] == 641


def test_a_sweep_may_pass_through_a_pin(flat, tmp_path):
    pins = Pin("start", {"radius": 0.2}), Pin("here", {}), Pin("end", {"radius": 0.7})
    path = save_figure(flat, ONE, tmp_path / "a.mp4", sweep="radius", seconds=0.1, width=480, pins=pins, compare="side")
    first, last = frames(path)
    coloured = [np.ptp(frame, axis=-1) > 60 for frame in (first, last)]
    assert coloured[0].sum() == pytest.approx(coloured[1].sum(), rel=0.03)
    assert np.abs(first - last).max() > 100


def test_an_orbit_turns_at_a_steady_scale(surrogate, tmp_path):
    wall = {"mode": "slices", "slices": (0.5, 0.5, None), "crop": ((0, 1), (0.3, 0.7), (0, 1)), "axes": False}
    view = ONE.replace(camera={"azimuth": 0, "elevation": 0}, **wall)
    movie = frames(save_figure(surrogate, view, tmp_path / "a.mp4", orbit=True, seconds=0.25, width=480))
    coloured = np.ptp(movie, axis=-1) > 60
    middle = round(np.flatnonzero(coloured[0].any(axis=0))[:60].mean())
    assert np.ptp(coloured[:, :, middle + 40].sum(axis=1)) <= 2
    assert np.ptp(coloured.sum(axis=(1, 2))) > 0.1 * coloured[0].sum()


def test_a_sweep_keeps_to_the_valid_stretch_around_the_design():
    space = ParameterSpace.declare({"a": (0, 10), "b": (1, 100)}, ["(a - 5) ** 2 > 4", "a < b"], log=["b"])
    assert sweep_values(space, {"a": 8, "b": 9}, "a", 3) == pytest.approx([7, 8, 9], abs=0.02)
    assert sweep_values(space, {"a": 4, "b": 9}, "a", 2) == pytest.approx([0, 3], abs=0.02)
    assert sweep_values(space, {"a": 0.5}, "b", 3) == pytest.approx([1, 10, 100])
    with pytest.raises(ce.ConfeviError, match="No value of 'b'"):
        sweep_values(space, {"a": 5}, "b", 3)
