"""What saves memory on a large grid, against the same work on whole fields."""

import pickle
from dataclasses import replace
from functools import reduce

import numpy as np
import pytest
import torch
import xarray as xr

import confevi_core as ce
from confevi_core import scratch
from confevi_core.models import model
from confevi_core.voxelwise import running, slabs
from confevi_core.voxelwise.outer import Outer
from tests.fronts import front_designs, front_runs

DESIGN = {"radius": 0.4, "strength": 2.0, "shift": 0.5}
TABLE = front_designs(11, 5)


@pytest.fixture
def holed(surrogate):
    """With masked voxels, constant ones, and a floor that some predictions reach."""
    cells = torch.arange(surrogate.mask.size)
    scaling = surrogate.model.scaling.narrowed(cells % 11 > 0, floored=True)
    floor = float(scaling.centre.nanquantile(0.3))
    scaling = replace(scaling, varies=scaling.valid & (cells % 7 > 0), floor=floor)
    return replace(surrogate, model=replace(surrogate.model, scaling=scaling))


@pytest.mark.parametrize("shape", [(17,), (3, 7), (4, 1, 5)])
def test_any_piece_of_an_outer_product(shape):
    vectors = [np.random.default_rng(size).random(size) for size in shape]
    whole = reduce(np.multiply.outer, vectors).ravel()
    for start, stop in zip(*np.triu_indices(whole.size + 1, 1), strict=True):
        np.testing.assert_array_equal(Outer(vectors)[start:stop], whole[start:stop])


@pytest.mark.parametrize("compiled", [False, True])
def test_analyses_in_small_pieces_agree_with_whole_fields(holed, compiled, monkeypatch):
    fields = holed.predict(TABLE).prediction
    inside, grid = fields.sel(x=slice(2, 7)), holed.grid.dims
    expected = {"mean": inside.mean(grid), "maximum": inside.max(grid), "minimum": inside.min(grid)}
    bounds = [holed.trust_report(design).error_bound for _, design in TABLE.iterrows()]
    intervals = [holed.quantity(quantity, TABLE) for quantity in (ce.Quantity("mean", box={"x": (2, 7)}), "maximum")]
    for module, name, value in (model, "PIECE", 1), (model, "MOST_ROWS", 6), (slabs, "SLAB", 700):
        monkeypatch.setattr(module, name, value)
    if compiled:
        monkeypatch.setattr(running, "WORTH_COMPILING", 0)
    for measure, values in expected.items():
        found = holed.quantity(ce.Quantity(measure, box={"x": (2, 7)}), TABLE, confidence_level=None)
        np.testing.assert_allclose(found.prediction, values, rtol=1e-5)
    np.testing.assert_allclose(holed.assess(TABLE).error_bound, bounds, rtol=1e-5)
    for quantity, whole in zip((ce.Quantity("mean", box={"x": (2, 7)}), "maximum"), intervals, strict=True):
        xr.testing.assert_allclose(holed.quantity(quantity, TABLE), whole, rtol=1e-3)


def test_derivatives_agree_with_the_gradient_of_whole_fields(holed):
    unit = torch.from_numpy(holed.space.to_unit(holed.space.to_array(DESIGN)))
    finite = replace(holed.scaling, centre=holed.scaling.centre.nan_to_num())
    whole = replace(holed.model, scaling=finite).fields
    found = holed.derivatives(DESIGN, per_range=True).values.reshape(3, -1)
    for slope, step in zip(found, torch.eye(3, dtype=torch.float64), strict=True):
        expected = torch.autograd.functional.jvp(whole, unit, step[None])[1][0].where(holed.scaling.valid, np.nan)
        np.testing.assert_allclose(slope, expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("guarantee", ["voxel", "field", "none"])
def test_one_field_alone_is_that_of_the_answer(holed, guarantee):
    for name, field in holed.predict(DESIGN, guarantee=guarantee).items():
        np.testing.assert_array_equal(holed.predict_field(DESIGN, name, guarantee=guarantee), field)
    with pytest.raises(ce.ConfeviError, match="no field 'truth'"):
        holed.predict_field(DESIGN, "truth")


def test_calibrating_in_batches_gives_the_same_intervals(surrogate, monkeypatch):
    held = front_runs(39, 1)
    expected = surrogate.conformalize(held)
    monkeypatch.setattr(model, "CACHED_BASIS", 0)
    monkeypatch.setattr(model, "MOST_FORECASTS", 16)
    assert surrogate.model.batch == 16
    found = surrogate.conformalize(held)
    np.testing.assert_allclose(found.runs.error, expected.runs.error, rtol=1e-4)
    xr.testing.assert_allclose(found.predict(DESIGN), expected.predict(DESIGN), rtol=0.01, atol=1e-4)


def test_shelved_levels_outlive_their_file_and_can_be_saved_and_sent(surrogate, tmp_path, monkeypatch):
    surrogate.save(path := tmp_path / "model.confevi")
    monkeypatch.setattr(scratch, "SHELVED", 0)
    loaded = ce.load(path)
    assert isinstance(loaded.calibration.intervals.offsets, scratch.Shelf)
    path.write_bytes(b"")
    loaded.save(path, overwrite=True)
    for copy in (loaded, ce.load(path), pickle.loads(pickle.dumps(loaded))):
        for level in surrogate.levels():
            assert copy.predict(DESIGN, confidence_level=level).equals(
                surrogate.predict(DESIGN, confidence_level=level)
            )


def test_with_no_room_on_the_disk_the_levels_stay_in_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(scratch, "SHELVED", 0)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "missing"))
    assert scratch.shelved(values := torch.ones(2, 3)) is values
