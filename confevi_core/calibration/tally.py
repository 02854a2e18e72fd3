"""From the scores of the calibration runs to their order statistics."""

import numpy as np
import torch
from torch import Tensor

from confevi_core.calibration.intervals import SHARES, Intervals, floored_scale
from confevi_core.calibration.ranks import rank, stops
from confevi_core.evidence import Evidence
from confevi_core.progress import Progress
from confevi_core.scratch import column_blocks, new_table


class IntervalTally:
    """Gathers the scores of the calibration runs, one run at a time."""

    def __init__(self, runs: int, valid: Tensor, score: str) -> None:
        self._score, self._valid, self._levels = score, valid.numpy(), stops(runs, 2)
        self._scores = new_table(runs, len(valid))
        self._reaches = [new_table(runs, len(valid)) for _ in range(2 * (score == "additive"))]
        self._field_scores: list[np.ndarray] = []
        self._picks = np.ceil(np.round(np.array(SHARES) * int(valid.sum()), 6)).astype(int) - 1

    def add(self, truth: Tensor, evidence: Evidence) -> None:
        row = len(self._field_scores)
        error, scale = (truth - evidence.gamma.cpu()).nan_to_num_(), floored_scale(evidence).cpu()
        scaled = error / scale
        self._scores[row] = error if self._reaches else scaled
        for table, values in zip(self._reaches, (scale, evidence.alpha.cpu()), strict=False):
            table[row] = values
        self._field_scores.append(np.sort(np.abs(scaled.numpy()[self._valid]))[self._picks])

    def finish(self, progress: Progress) -> Intervals:
        offsets = torch.empty(len(self._levels), 2, self._scores.shape[1], dtype=torch.bfloat16)
        ranks = np.array([rank(level, len(self._scores), 2) for level in self._levels], dtype=int)
        for columns in column_blocks(self._scores):
            progress("Ranking the errors", columns.start / self._scores.shape[1])
            if self._reaches:
                lower, upper = self._additive(columns, ranks)
            else:
                ordered = _sorted(self._scores[:, columns])
                lower, upper = ordered[:, -ranks].T, ordered[:, ranks - 1].T
            offsets[:, 0, columns], offsets[:, 1, columns] = -_round_up(-lower), _round_up(upper)
        field_scores = _round_up(np.sort(np.stack(self._field_scores, 1)))
        return Intervals(self._score, offsets, field_scores.float())

    def _additive(self, columns: slice, ranks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        error, scale, alpha = (table[:, columns] for table in (self._scores, *self._reaches))
        tails = Evidence(error, scale, scale, alpha[0, 0] if (alpha == alpha[0, 0]).all() else alpha)
        lower, upper = np.empty((2, len(ranks), error.shape[1]), np.float32)
        for stop, (level, k) in enumerate(zip(self._levels, ranks, strict=True)):
            reach = scale * tails.quantile(level)
            lower[stop], upper[stop] = _sorted(error + reach)[:, -k], _sorted(error - reach)[:, k - 1]
        return lower, upper


def _sorted(block: Tensor) -> np.ndarray:
    """(voxels, runs): numpy's vectorised sort needs each voxel's scores side by side."""
    return np.sort(block.T.contiguous().numpy())


def _round_up(values: np.ndarray) -> Tensor:
    """The next bfloat16 at or above each value, with room for the rounding of the arithmetic that uses it."""
    exact = torch.from_numpy(np.ascontiguousarray(values))
    exact = exact + exact.abs() * 1e-5
    nearest = exact.bfloat16()
    return torch.where(nearest.float() < exact, (nearest.float() + nearest.float().abs() * 2**-7).bfloat16(), nearest)
