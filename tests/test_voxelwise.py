"""The compiled loops against torch, and slabs and drafts against whole fields."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
import xarray as xr

import confevi_core as ce
from confevi_core.voxelwise import maths, running, slabs
from tests.fronts import front_designs, front_runs

DESIGN = {"radius": 0.4, "strength": 2.0, "shift": 0.5}
FORMATS = Path(__file__).parent / "formats"


@pytest.fixture
def compiled(monkeypatch):
    monkeypatch.setattr(running, "WORTH_COMPILING", 0)


def widened(values):
    return (values,)


def exponential(values):
    return (maths.exp(values),)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_every_two_byte_number_is_read_exactly(dtype):
    values, out = torch.arange(-(2**15), 2**15).short().view(dtype), torch.empty(2**16)
    running.apply(widened, values, out=[out])
    assert torch.equal(out[values.isfinite()], values[values.isfinite()].float())


def test_the_compiled_exponential_has_float32s_precision():
    values, out = torch.linspace(-87, 88, 50_001), torch.empty(50_001)
    values[:2] = torch.tensor([0, torch.nan])
    running.apply(exponential, values, out=[out])
    assert out[0] == 1
    torch.testing.assert_close(out.double(), values.double().exp(), rtol=4e-7, atol=0, equal_nan=True)


@pytest.mark.parametrize("rows", [1, 9])
def test_a_product_with_a_two_byte_table_and_its_gradients(rows, compiled):
    random = torch.Generator().manual_seed(0)
    table, weights = torch.randn(7, 40_001, generator=random).half(), torch.randn(rows, 7, generator=random)
    weights[:, 2] = 0
    torch.testing.assert_close(running.mixed(weights, table, slice(5, 39_000)), weights @ table[:, 5:39_000].float())

    def curvature(product):
        (slope,) = torch.autograd.grad(product.square().mean(), weights, create_graph=True)
        return slope, *torch.autograd.grad(slope.square().sum(), weights)

    weights.requires_grad_()
    found, expected = curvature(running.Product.apply(weights, table, False)), curvature(weights @ table.float())
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-5)


def test_compiled_slabs_in_threads_give_torchs_answer(surrogate, monkeypatch):
    holed = surrogate.model.scaling.narrowed(torch.arange(surrogate.mask.size) % 11 > 0, floored=True)
    holed = replace(holed, varies=holed.valid & (torch.arange(surrogate.mask.size) % 7 > 0))
    table = front_designs(3, 5)
    expected = replace(surrogate, model=replace(surrogate.model, scaling=holed)).predict(table)
    monkeypatch.setattr(running, "WORTH_COMPILING", 0)
    monkeypatch.setattr(slabs, "SLAB", 600)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)
    found = replace(surrogate, model=replace(surrogate.model, scaling=holed)).predict(table)
    assert found.width.isnull().any()
    assert (found.epistemic == 0).any()
    xr.testing.assert_allclose(found, expected, rtol=2e-3, atol=1e-6)


def test_a_draft_has_the_exact_prediction_and_nearly_its_uncertainty():
    surrogate = ce.fit(front_runs(30, 0, (24, 27, 30)), model="latent", progress=False)
    exact, draft = surrogate.predict(DESIGN, stride=3), surrogate.draft(DESIGN, stride=3)
    np.testing.assert_allclose(draft["prediction"], exact.prediction, rtol=1e-5)
    for name in ("aleatoric", "epistemic", "width"):
        assert np.median(np.abs(np.log(draft[name] / exact[name]))) < 0.2


@pytest.mark.parametrize("architecture", ["latent", "cnn", "paper"])
def test_a_draft_of_every_cell_is_the_answer_and_a_coarser_one_has_its_prediction(architecture):
    surrogate = ce.load(FORMATS / f"1-{architecture}.confevi")
    design = surrogate.space.defaults
    for name, values in surrogate.draft(design, stride=1).items():
        np.testing.assert_allclose(values, surrogate.predict(design)[name], rtol=1e-3, atol=1e-5)
    coarse = surrogate.draft(design, stride=4)["prediction"]
    np.testing.assert_allclose(coarse, surrogate.predict(design, stride=4).prediction, rtol=1e-4, atol=1e-5)
