import numpy as np
import pytest
import torch
from scipy import stats

from confevi_core.evidence import EVIDENCE_WEIGHT, UNCERTAINTY_WEIGHT, Evidence

GAMMA, NU, ALPHA, BETA, VALUES = np.random.default_rng(0).uniform([-2, 0.1, 1.1, 0.1, -4], [2, 9, 9, 3, 4], (50, 5)).T
EVIDENCE = Evidence.of(*map(torch.tensor, (GAMMA, NU, ALPHA, BETA)))
STUDENT = stats.t(2 * ALPHA, GAMMA, np.sqrt(BETA * (1 + NU) / (NU * ALPHA)))


def test_moments_are_those_of_the_inverse_gamma_and_the_student_t():
    variance = stats.invgamma(ALPHA, scale=BETA).mean()
    np.testing.assert_allclose(EVIDENCE.aleatoric**2, variance)
    np.testing.assert_allclose(EVIDENCE.epistemic**2, STUDENT.var() - variance)
    np.testing.assert_allclose(EVIDENCE.nu, NU)
    np.testing.assert_allclose(EVIDENCE.beta, BETA)


def test_loss_is_scipys_likelihood_and_the_two_regularisers():
    error = np.abs(VALUES - GAMMA)
    regulariser = error * (2 * NU + ALPHA)
    uncertainty = error**2 * NU * (ALPHA - 1) / (BETA * (NU + 1))
    expected = -STUDENT.logpdf(VALUES) + EVIDENCE_WEIGHT * regulariser + UNCERTAINTY_WEIGHT * uncertainty
    np.testing.assert_allclose(EVIDENCE.loss(torch.tensor(VALUES)), expected)


@pytest.mark.parametrize("level", [0.5, 0.9, 0.999])
def test_raw_interval_is_scipys(level):
    reach = EVIDENCE.scale * EVIDENCE.quantile(level)
    np.testing.assert_allclose([EVIDENCE.gamma - reach, EVIDENCE.gamma + reach], STUDENT.interval(level))
