"""Each fast measure against a slow, obvious one."""

import itertools

import numpy as np
import pytest

from confevi_core.evaluation import metrics
from confevi_core.evaluation.examples import packed, spread_over, unpacked


def slow_ssim(first, second, peak):
    sides = [min(7, size if size % 2 else size - 1) for size in first.shape]
    scores = []
    for corner in itertools.product(*(range(size - side + 1) for size, side in zip(first.shape, sides, strict=True))):
        window = tuple(slice(start, start + side) for start, side in zip(corner, sides, strict=True))
        x, y = first[window].ravel(), second[window].ravel()
        if np.isfinite(x + y).all():
            (xx, xy), (_, yy) = np.cov(x, y)
            c1, c2 = (0.01 * peak) ** 2, (0.03 * peak) ** 2
            luminance = (2 * x.mean() * y.mean() + c1) / (x.mean() ** 2 + y.mean() ** 2 + c1)
            scores.append(luminance * (2 * xy + c2) / (xx + yy + c2))
    return np.mean(scores)


@pytest.mark.parametrize("shape", [(30,), (12, 9), (9, 8, 10), (1, 4, 11)])
@pytest.mark.parametrize("offset", [0, 1e9])
@pytest.mark.parametrize("masked", [False, True])
def test_ssim_is_the_mean_over_whole_windows(shape, offset, masked):
    random = np.random.default_rng(0)
    first = offset + random.random(shape)
    second = first + 0.1 + 0.2 * random.normal(size=shape)
    first.flat[0] = np.nan if masked else first.flat[0]
    assert metrics.ssim(first, second, 2.0) == pytest.approx(slow_ssim(first, second, 2.0), rel=1e-6)


def test_ssim_needs_one_whole_window():
    holed = np.ones((8, 8))
    holed[4, 4] = np.nan
    assert np.isnan(metrics.ssim(holed, holed, 1.0))
    assert metrics.ssim(np.eye(8), np.eye(8), 1.0) == pytest.approx(1)


def test_pearson_is_numpys_and_undefined_for_a_constant():
    first, second = np.random.default_rng(0).normal(size=(2, 50)).cumsum(axis=0)
    assert metrics.pearson(first, second) == pytest.approx(np.corrcoef(first, second)[0, 1])
    assert np.isnan(metrics.pearson(first, np.full(50, 0.1)))
    assert np.isnan(metrics.pearson(first[:2], second[:2]))


def test_psnr_and_the_interval_score_by_hand():
    assert metrics.psnr(0.1, 10) == pytest.approx(40)
    assert metrics.psnr(0, 10) == np.inf
    score = metrics.interval_score(np.array([0.5, 3.0, -1.0]), np.zeros(3), np.ones(3), 0.9)
    assert score == pytest.approx(1 + 20 * (2 + 1) / 3)


def test_the_steepest_cells_are_at_the_front_and_not_at_the_coast():
    field = np.tile(np.tanh(np.arange(40.0) - 25), (20, 1))
    field[:, :5] = np.nan
    rows, columns = np.unravel_index(metrics.steepest(field), field.shape)
    assert len(rows) == 34
    assert set(columns) <= {24, 25, 26}


@pytest.mark.parametrize("log", [False, True])
def test_an_example_keeps_its_error_to_a_thousandth_in_two_bytes(log):
    random = np.random.default_rng(0)
    prediction = np.exp(random.normal(size=1000) * (20 if log else 1))
    truth = prediction * np.exp(0.01 * random.normal(size=1000))
    truth[:5], truth[5] = prediction[:5], np.nan
    example = packed(truth, prediction, log=log)
    restored = unpacked(example, prediction)
    assert example["departure"].nbytes == 2 * truth.size
    np.testing.assert_allclose(restored - prediction, truth - prediction, rtol=1e-3)


def test_a_value_on_the_floor_stays_on_it():
    prediction = np.random.default_rng(0).random(1000)
    assert unpacked(packed(np.zeros(1000), prediction, log=False), prediction).min() == 0


def test_examples_run_from_the_best_to_the_worst():
    errors = np.array([5, 1, 4, 2, 3.0])
    assert [errors[spread_over(errors, count)].tolist() for count in (0, 1, 3, 9)] == [
        [],
        [3],
        [1, 3, 5],
        [1, 2, 3, 4, 5],
    ]
