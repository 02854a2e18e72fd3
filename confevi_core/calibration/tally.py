"""From the scores of the calibration runs to their order statistics."""

import numpy as np
import torch
from torch import Tensor

from confevi_core.calibration.intervals import MIN_SCALE, SHARES, Intervals, floored_scale
from confevi_core.calibration.ranks import rank, stops
from confevi_core.calibration.trials import Trial, kept_on
from confevi_core.checkpoints import Tensors
from confevi_core.devices import free_bytes
from confevi_core.evidence import Evidence, student_scale
from confevi_core.scratch import Table
from confevi_core.voxelwise.maths import Values, at_least, only
from confevi_core.voxelwise.running import apply
from confevi_core.voxelwise.slabs import CPU, blocks, empty, slabs, stripes
from confevi_core.workspace import Workspace

ROOM = 1e-5  # in a stored score, for the rounding of the arithmetic that uses it
DEVICE_SHARE = 0.6  # of a GPU's free memory, which the scores may take
_LEAST_SCALE = np.float32(MIN_SCALE)
_MAGNITUDES = 1 << 15  # that a bfloat16 can have


class IntervalTally:
    """The scores of the calibration runs, a row for each.

    Rounding keeps their order, so scaled scores are kept in two bytes, as their order statistics will be.
    """

    def __init__(self, runs: int, valid: Tensor, score: str, workspace: Workspace, device: torch.device = CPU) -> None:
        self._score, self._levels = score, stops(runs, 2)
        dtypes = [torch.bfloat16] if score == "scaled" else [torch.float32] * 3
        size = runs * len(valid) * sum(dtype.itemsize for dtype in dtypes)
        self._device = CPU if workspace.client else kept_on(device)
        self._valid = valid.to(self._device)
        fits = self._device != CPU and size < DEVICE_SHARE * free_bytes(device)
        self.tables: list[Tensor | Table] = [
            torch.empty(runs, len(valid), dtype=dtype, device=device)
            if fits
            else workspace.table(name, runs, len(valid), dtype)
            for name, dtype in zip(("scores", "scales", "alphas"), dtypes, strict=False)
        ]
        count = int(valid.sum())
        # Masked voxels score 0, and so come first.
        self._picks = torch.from_numpy(np.ceil(np.round(np.array(SHARES) * count, 6))).long() + len(valid) - count

    def add(self, run: int, trial: Trial) -> Tensor:
        """Keep one run's scores, and give the quantiles of their sizes at SHARES."""
        device = trial.truth.device
        scores = empty(len(self._valid), like=trial.truth.new_empty(0, dtype=torch.bfloat16))
        counts = torch.zeros(_MAGNITUDES, dtype=torch.int64, device=device)
        for columns in slabs(scores.shape, device, small=True):
            truth, said, _ = trial.part(columns)
            scaled, valid = torch.empty_like(truth), self._valid[columns]
            apply(_score, truth, said.gamma, said.aleatoric, said.epistemic, said.alpha, valid, out=[scaled])
            scores[columns] = _away_from_zero(scaled)
            counts += torch.bincount(scores[columns].view(torch.int16) & (_MAGNITUDES - 1), minlength=_MAGNITUDES)
        rows = [scores]
        if self._score == "additive":
            error = (trial.truth - trial.evidence.gamma).nan_to_num_()
            rows = [error, floored_scale(trial.evidence), trial.evidence.alpha.expand_as(error)]
        for table, row in zip(self.tables, rows, strict=True):
            table[run] = row
        return torch.searchsorted(counts.cpu().cumsum(0), self._picks).short().view(torch.bfloat16).float()

    def finish(self, field_scores: Tensor, workspace: Workspace) -> Intervals:
        """`field_scores` (runs, shares) holds what `add` gave."""
        table, parts = self.tables[0], stripes(self.tables[0])
        offsets = torch.empty(len(self._levels), 2, table.shape[1], dtype=torch.bfloat16, device=self._device)
        ranked = workspace.each("Ranking the errors", "scores-ranked", self._rank, len(parts), table)
        for columns, part in zip(parts, ranked, strict=True):
            offsets[:, :, columns] = part["offsets"]
        return Intervals(self._score, offsets, field_scores.T.sort().values.contiguous())

    def _rank(self, index: int) -> Tensors:
        columns = stripes(self.tables[0])[index]
        stripe = [table[:, columns].to(self._device) for table in self.tables]
        ranks = [rank(level, len(stripe[0]), 2) for level in self._levels]
        offsets = stripe[0].new_empty((len(ranks), 2, stripe[0].shape[1]), dtype=torch.bfloat16)
        for part in blocks(stripe[0]):
            bounds = self._scaled if self._score == "scaled" else self._additive
            offsets[:, 0, part], offsets[:, 1, part] = bounds(ranks, *(values[:, part] for values in stripe))
        return {"offsets": offsets}

    def _scaled(self, ranks: list[int], *values: Tensor) -> tuple[Tensor, Tensor]:
        ordered = _sorted(values[0])
        lower, upper = (ordered[:, picks].T for picks in ([-k for k in ranks], [k - 1 for k in ranks]))
        # The scores were rounded away from zero, which is inwards for the rare bound on the other side of zero.
        return -_undone_below_zero(-lower), _undone_below_zero(upper)

    def _additive(self, ranks: list[int], *values: Tensor) -> tuple[Tensor, Tensor]:
        error, scale, alpha = values
        tails = Evidence(error, scale, scale, alpha[0, 0] if (alpha == alpha[0, 0]).all() else alpha)
        lower, upper = error.new_empty((2, len(ranks), error.shape[1]))
        for stop, (level, k) in enumerate(zip(self._levels, ranks, strict=True)):
            reach = scale * tails.quantile(level)
            lower[stop], upper[stop] = _sorted(error + reach)[:, -k], _sorted(error - reach)[:, k - 1]
        return -_round_up(-lower), _round_up(upper)


def _score(truth: Values, gamma: Values, aleatoric: Values, epistemic: Values, alpha: Values, valid: Values) -> tuple:
    return (only(valid, (truth - gamma) / at_least(student_scale(aleatoric, epistemic, alpha), _LEAST_SCALE)),)


def _sorted(block: Tensor) -> Tensor:
    """float32 (voxels, runs). On a CPU numpy's vectorised sort is many times quicker than torch's."""
    rows = block.T.contiguous()
    return torch.from_numpy(np.sort(rows.float().numpy())) if block.is_cpu else rows.sort().values.float()


def _away_from_zero(values: Tensor) -> Tensor:
    """A bfloat16 is the first half of a float32, so this is integer arithmetic."""
    return (values * (1 + ROOM)).view(torch.int32).add_(0xFFFF).bitwise_right_shift_(16).short().view(torch.bfloat16)


def _towards_zero(values: Tensor) -> Tensor:
    return (values.view(torch.int32) >> 16).short().view(torch.bfloat16)


def _undone_below_zero(values: Tensor) -> Tensor:
    """At or above whatever `_away_from_zero` rounded to these values."""
    return _towards_zero(torch.maximum(values, values * (1 - 2**-7)))


def _round_up(values: Tensor) -> Tensor:
    return torch.where(values < 0, _towards_zero(values * (1 - ROOM)), _away_from_zero(values))
