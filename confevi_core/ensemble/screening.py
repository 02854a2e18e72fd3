"""Which runs to leave out, judged against the rest of the ensemble, and what the others have in common."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence

import numpy as np
import pandas as pd

from confevi_core.ensemble.summary import Summary

Summaries = Mapping[Hashable, Summary]
Reasons = dict[Hashable, str]

MAX_LOST = 0.1
"""A run may lack this share of the cells that most runs have. Those cells are then masked for all."""

_FAR, _GAP, _HOPELESS = 50.0, 10.0, 1e4


def screen(summaries: Summaries, size: int, designs: pd.DataFrame) -> Reasons:
    """The reason for leaving out each bad run. `size` counts the cells of the grid."""
    reasons: Reasons = {}
    for test in (_flat, lambda runs: _holed(runs, size), _blown_up, lambda runs: _duplicated(runs, designs)):
        if remaining := {run: summary for run, summary in summaries.items() if run not in reasons}:
            reasons |= test(remaining)
    return reasons


def masked_counts(summaries: Sequence[Summary], size: int) -> np.ndarray:
    """In how many runs each cell is masked, flat."""
    counts = np.zeros(size, np.int32)
    examples = {summary.holes: summary for summary in summaries}
    for holes, count in Counter(summary.holes for summary in summaries if summary.holes).items():
        counts[examples[holes].masked(size)] += count
    return counts


def spans_decades(summaries: Sequence[Summary]) -> bool:
    """Whether a positive field is better seen in log: it spans two decades, and most of it lies far below its peaks."""
    if min(summary.low for summary in summaries) <= 0:
        return False
    low = np.quantile([summary.low for summary in summaries], 0.1)
    high = np.quantile([summary.high for summary in summaries], 0.9)
    middle = np.median([summary.quantiles for summary in summaries])
    return bool(high >= 100 * low and high >= 10 * middle)


def _flat(summaries: Summaries) -> Reasons:
    flat = {run: summary.low for run, summary in summaries.items() if summary.low == summary.high}
    if 2 * len(flat) >= len(summaries):
        return {}
    return {run: f"empty: every value is {value:g}, while other runs vary" for run, value in flat.items()}


def _holed(summaries: Summaries, size: int) -> Reasons:
    if len({summary.holes for summary in summaries.values()}) == 1:
        return {}
    usual = 2 * masked_counts(list(summaries.values()), size) <= len(summaries)
    examples = {summary.holes: summary for summary in summaries.values()}
    lost = {holes: (summary.masked(size) & usual).sum() / max(usual.sum(), 1) for holes, summary in examples.items()}
    # Where masks move with the parameters, as a wetting front does, every run lacks some cells and none is at fault.
    limit = max(MAX_LOST, 3 * np.quantile([lost[summary.holes] for summary in summaries.values()], 0.7, method="lower"))
    users = Counter(fill for summary in summaries.values() for fill in summary.fills)
    reasons = {}
    for run, summary in summaries.items():
        lone = [fill for fill in summary.fills if users[fill] == 1 and fill > 0]
        if lone and lost[summary.holes]:
            reasons[run] = f"blown up: it holds {lone[0]:.3g} where other runs have ordinary values"
        elif lost[summary.holes] > limit:
            reasons[run] = f"incomplete: NaN in {lost[summary.holes]:.0%} of the cells that most runs fill"
    return reasons


def _blown_up(summaries: Summaries) -> Reasons:
    """Runs whose swing is far beyond the usual scatter, and cut off from the rest by a gap.

    A strong physical run is the end of a continuous tail, so it has no such gap.
    """
    runs = list(summaries)
    centre = np.median([np.median(summary.quantiles) for summary in summaries.values()])
    swings = np.array([max(summary.high - centre, centre - summary.low) for summary in summaries.values()])
    if len(runs) < 3 or np.median(swings) == 0:
        return {}
    decades = np.log10(np.maximum(swings, np.finfo(float).tiny))
    decades -= np.quantile(decades, 0.5, method="lower")
    scatter = np.median(np.abs(decades))
    order = np.argsort(decades)
    ranked = decades[order]
    far = ranked > max(np.log10(_FAR), 5 * scatter)
    cut = far & (np.diff(ranked, prepend=ranked[0]) > max(np.log10(_GAP), scatter))
    cut |= ranked > max(np.log10(_HOPELESS), 12 * scatter)
    typical = np.median([max(-summary.low, summary.high) for summary in summaries.values()])
    return {
        runs[i]: f"blown up: it reaches {max(summaries[runs[i]].low, summaries[runs[i]].high, key=abs):.3g}, "
        f"where a typical run reaches {typical:.3g}"
        for i in order[np.logical_or.accumulate(cut)]
    }


def _duplicated(summaries: Summaries, designs: pd.DataFrame) -> Reasons:
    copies = defaultdict(list)
    for run, summary in summaries.items():
        copies[summary.fingerprint, summary.holes, summary.quantiles.tobytes()].append(run)
    if len(copies) == len(summaries):
        return {}
    misfit = _misfits(summaries, designs, [runs[0] for runs in copies.values() if len(runs) == 1])
    reasons: Reasons = {}
    for runs in copies.values():
        # A file copied over another run's has the wrong parameters, so the first is kept only if it fits about as well.
        best = min(runs, key=misfit.__getitem__)
        original = best if 3 * misfit[best] < misfit[runs[0]] else runs[0]
        reasons |= {run: f"duplicate: the same field as run {original}" for run in runs if run != original}
    return reasons


def _misfits(summaries: Summaries, designs: pd.DataFrame, sound: list[Hashable]) -> dict[Hashable, float]:
    """How far each run's quantiles lie from their linear trend in the parameters, fitted to the `sound` runs."""
    if len(sound) < designs.shape[1] + 3:
        return dict.fromkeys(summaries, 0.0)
    table = designs.loc[list(summaries)].to_numpy()
    inputs = np.column_stack(
        [(table - table.mean(axis=0)) / np.maximum(table.std(axis=0), 1e-300), np.ones(len(table))]
    )
    outputs = np.array([summary.quantiles for summary in summaries.values()])
    rows = pd.Index(list(summaries)).isin(sound)
    misfits = np.abs(inputs @ np.linalg.lstsq(inputs[rows], outputs[rows])[0] - outputs).mean(axis=1)
    return dict(zip(summaries, np.maximum(misfits, np.median(misfits[rows])), strict=True))
