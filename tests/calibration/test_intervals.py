import math
from fractions import Fraction

import numpy as np
import pytest
import torch

from confevi_core import ConfeviError
from confevi_core.calibration.ranks import STOPS, highest_level, rank, stops, supported_rank
from confevi_core.calibration.tally import IntervalTally, _round_up
from confevi_core.calibration.trials import Trial
from confevi_core.evidence import Evidence
from confevi_core.workspace import Workspace


def evidence_of(deviations):
    return Evidence(torch.zeros_like(deviations), deviations, deviations, torch.tensor(3.0))


def calibrated(errors, deviations, score="scaled"):
    tally = IntervalTally(len(errors), torch.ones(errors.shape[1], dtype=torch.bool), score, Workspace())
    trials = (Trial(error, evidence_of(deviation), 1.0) for error, deviation in zip(errors, deviations, strict=True))
    return tally.finish(torch.stack([tally.add(run, trial) for run, trial in enumerate(trials)]), Workspace())


def skewed(runs, voxels, seed):
    """Errors that the evidence describes badly: biased, lopsided and too large."""
    random = np.random.default_rng(seed)
    deviations = torch.tensor(random.uniform(0.5, 2, (runs, voxels)), dtype=torch.float32)
    return deviations * torch.tensor(3 * random.exponential(size=(runs, voxels)) - 1).float(), deviations


@pytest.mark.parametrize("tails", [1, 2])
def test_rank_is_exact_at_the_ceiling(tails):
    for runs in range(1, 400):
        for level in STOPS:
            miss = 1 - Fraction(round(100 * level), 100)
            assert rank(level, runs, tails) == math.ceil((runs + 1) * (1 - miss / tails))


@pytest.mark.parametrize(("level", "needed"), [(0.9, 19), (0.95, 39), (0.99, 199)])
def test_too_few_runs_names_the_highest_level(level, needed):
    assert supported_rank(level, needed, 2) == needed
    with pytest.raises(ConfeviError, match=f"needs {needed} calibration runs.*{100 * highest_level(needed - 1, 2):g}%"):
        supported_rank(level, needed - 1, 2)


def test_the_highest_level_is_a_stop_and_is_supported():
    for runs in range(3, 3000, 7):
        assert stops(runs, 2)[-1] == highest_level(runs, 2)
        assert supported_rank(highest_level(runs, 2), runs, 2) <= runs


@pytest.mark.parametrize("score", ["scaled", "additive"])
@pytest.mark.parametrize("level", [0.5, 0.8, 0.9, 0.95])
@pytest.mark.parametrize("seed", range(2))
def test_voxel_coverage_holds_from_both_sides(score, level, seed):
    errors, deviations = skewed(39 + 30, 2000, seed)  # each voxel is a split of its own
    intervals = calibrated(errors[:39], deviations[:39], score)
    bounds = torch.stack([intervals.voxel(one, level).bounds(one) for one in map(evidence_of, deviations[39:])], 1)
    below, above = (errors[39:] < bounds[0]).float().mean(), (errors[39:] > bounds[1]).float().mean()
    assert level - 0.008 <= 1 - below - above <= level + 0.015
    assert max(below, above) <= (1 - level) / 2 + 0.006


@pytest.mark.parametrize("share", [0.5, 0.95, 1.0])
def test_field_coverage_holds_from_both_sides(share):
    held = []
    for seed in range(40):
        errors, deviations = skewed(19 + 20, 40, seed)
        intervals = calibrated(errors[:19], deviations[:19])
        for error, deviation in zip(errors[19:], deviations[19:], strict=True):
            lower, upper = intervals.field(0.8, share).bounds(evidence_of(deviation))
            held.append(((lower <= error) & (error <= upper)).sum() >= share * 40)
    assert 0.8 - 0.05 <= np.mean(held) <= 0.8 + 0.06


def test_a_level_between_stops_takes_the_next_one_up():
    errors, deviations = skewed(39, 50, 0)
    intervals, evidence = calibrated(errors, deviations), evidence_of(deviations[0])
    assert torch.equal(*(intervals.voxel(evidence, level).bounds(evidence) for level in (0.86, 0.9)))


def test_stored_scores_round_outwards_and_not_far():
    values = (np.random.default_rng(0).normal(size=5000) * np.logspace(-12, 12, 5000)).astype("float32")
    rounded = _round_up(torch.from_numpy(values)).float().numpy()
    assert (rounded >= values).all()
    assert (rounded - values <= np.abs(values) / 60).all()
