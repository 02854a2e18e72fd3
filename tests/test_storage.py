from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import xarray as xr
from safetensors import SafetensorError
from safetensors.torch import save_file

import confevi_core as ce
from confevi_core import storage

FORMATS = Path(__file__).parent / "formats"


@pytest.fixture
def saved(surrogate, tmp_path):
    surrogate.save(tmp_path / "é model.confevi")
    return tmp_path / "é model.confevi"


def test_a_saved_model_answers_exactly_the_same(surrogate, runs, saved):
    loaded = ce.load(saved)
    xr.testing.assert_identical(loaded.predict(runs.parameters), surrogate.predict(runs.parameters))
    pd.testing.assert_frame_equal(loaded.assess(runs.parameters), surrogate.assess(runs.parameters))
    assert loaded.runs.equals(surrogate.runs)
    assert loaded.space == surrogate.space


def test_a_saved_model_has_the_permissions_of_any_new_file(saved):
    saved.with_name("plain").touch()
    assert saved.stat().st_mode == saved.with_name("plain").stat().st_mode


def test_a_loaded_model_outlives_its_file(surrogate, saved):
    loaded = ce.load(saved)
    saved.write_bytes(b"")
    assert loaded.predict(loaded.space.defaults).equals(surrogate.predict(loaded.space.defaults))


@pytest.mark.parametrize("file", ["1-latent", "1-cnn", "1-paper", "2-cnn"])
def test_files_of_every_format_give_the_answers_that_they_gave(file):
    surrogate = ce.load(FORMATS / f"{file}.confevi", device="cpu")
    design = surrogate.space.defaults
    with np.load(FORMATS / f"{file}.npz") as expected:
        for name, field in surrogate.predict(design).items():
            np.testing.assert_allclose(field, expected[name], rtol=2e-3, atol=1e-5)
        assert surrogate.trust_report(design).error_bound == pytest.approx(expected["error_bound"], rel=1e-3)


@pytest.mark.parametrize("damage", ["empty", "cut", "header", "value", "text"])
def test_a_damaged_file_is_refused(saved, damage):
    data = saved.read_bytes()
    saved.write_bytes(
        {
            "empty": b"",
            "cut": data[: len(data) // 2],
            "header": data.replace(b"radius", b"radium"),
            "value": data[:-5000] + bytes([data[-5000] ^ 1]) + data[-4999:],
            "text": b"version 1\n",
        }[damage]
    )
    with pytest.raises(ce.ConfeviError, match="damaged"):
        ce.load(saved)


def test_other_safetensors_and_later_formats_are_named(surrogate, tmp_path, monkeypatch):
    save_file({"weight": torch.ones(2)}, tmp_path / "other")
    with pytest.raises(ce.ConfeviError, match="not a model file"):
        ce.load(tmp_path / "other")
    with monkeypatch.context() as later:
        later.setattr(storage, "FORMAT", 99)
        surrogate.save(tmp_path / "later")
    with pytest.raises(ce.ConfeviError, match=r"format 99.*Upgrade"):
        ce.load(tmp_path / "later")


def test_an_unknown_name_lists_the_datasets():
    with pytest.raises(ce.ConfeviError, match=r"'clover'.*cloverleaf, nyx"):
        ce.load("clover")


def test_saving_never_costs_the_old_file(surrogate, saved, monkeypatch):
    before = saved.read_bytes()
    with pytest.raises(ce.ConfeviError, match="exists"):
        surrogate.save(saved)

    def full(tensors, path, header):
        path.write_bytes(before[:100])
        raise SafetensorError("I/O error: No space left on device")

    monkeypatch.setattr(storage, "save_file", full)
    with pytest.raises(ce.ConfeviError, match="No space"):
        surrogate.save(saved, overwrite=True)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]
