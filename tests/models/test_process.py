import numpy as np
import pytest
import torch

from confevi_core.models.process import Modes, fit_process
from confevi_core.models.texture import neighbourhood_sum, texture
from confevi_core.workspace import Workspace


def kriging_weights(covariance, cross):
    """The textbook system, with a Lagrange multiplier for the unknown mean."""
    n = len(covariance)
    system = np.block([[covariance, np.ones((n, 1))], [np.ones((1, n)), np.zeros((1, 1))]])
    return np.linalg.solve(system, np.append(cross, 1))[:n]


@pytest.fixture(scope="module")
def fitted():
    random = torch.Generator().manual_seed(0)
    units = torch.rand(22, 2, dtype=torch.float64, generator=random)
    fields = torch.sin(units.float() @ torch.randn(2, 30, generator=random) * 3)
    fields += 0.05 * torch.randn(fields.shape, generator=random)
    centred = (fields - fields.mean(0)).double()
    return fit_process(units, Modes.of(centred @ centred.T), np.arange(22) // 2, Workspace())


def test_weights_and_variance_are_those_of_ordinary_kriging(fitted):
    process, query = fitted[0], torch.tensor([[0.3, 1.2]], dtype=torch.float64)
    joint = process.kernel.covariance(torch.cat([process.units, query])).numpy()
    weights = kriging_weights(joint[:-1, :-1], joint[-1, :-1])
    contrast, place = np.append(weights, -1), process.locate(query)
    np.testing.assert_allclose(place.weights[0], weights, atol=1e-8)
    variance = contrast @ joint @ contrast - float(process.kernel.noise)
    assert float(place.variance * place.amplitude**2) == pytest.approx(variance)


def test_held_out_weights_equal_a_refit_without_the_group(fitted):
    process, held = fitted
    covariance = process.kernel.covariance(process.units).numpy()
    expected = kriging_weights(covariance[2:, 2:], covariance[0, 2:])
    np.testing.assert_allclose(held.weights[0], [0, 0, *expected], atol=1e-8)


def test_texture_matches_a_loop_over_neighbours():
    field = torch.randn(4, 5, generator=torch.Generator().manual_seed(0))
    steps = torch.stack([field[1, 0], field[3, 0], field[2, 1]]) - field[2, 0]
    steepness, curvature, _ = (part.view(4, 5) for part in texture(torch.zeros(20), field.flatten(), (4, 5)))
    torch.testing.assert_close([steepness[2, 0], curvature[2, 0]], [steps.abs().sum(), steps.sum().abs()])
    torch.testing.assert_close(neighbourhood_sum(field.flatten(), (4, 5)).view(4, 5)[2, 0], field[1:4, :2].sum())
