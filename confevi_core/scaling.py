"""Between the user's values and the standardised, flattened fields that models work on."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from confevi_core.ensemble.ensemble import Ensemble
from confevi_core.errors import ConfeviError
from confevi_core.voxelwise.maths import ZERO, Values, at_least, at_most, exp, only
from confevi_core.voxelwise.running import WORTH_COMPILING, apply, mapped, squares
from confevi_core.voxelwise.slabs import empty, slabs


@dataclass(frozen=True)
class Scaling:
    """A standardised value z stands for centre + scale·z, or in log for centre·exp(scale·z).

    It computes where `centre` is, which is the CPU unless it came from `on`.
    """

    centre: Tensor  # (voxels,), in the runs' precision; NaN where masked
    varies: Tensor  # (voxels,) bool: False where masked, or the same in every training run
    scale: float
    log: bool
    floor: float | None  # no answer goes below it, where no run did

    def encode(self, run: np.ndarray) -> Tensor:
        """One run as float32 (voxels,). It is 0 where the model is masked, and NaN where only the run is."""
        values = torch.from_numpy(run).flatten().to(self.centre.device)
        departure = (values / self.centre).log_() if self.log else values - self.centre
        return departure.div_(self.scale).float().masked_fill_(~self.valid, 0)

    def decode(self, z: Tensor) -> Tensor:
        """Fields (..., voxels) in the user's units. NaN where masked."""
        if z.requires_grad or z.ndim > 2 or z.shape[-1:] != self.centre.shape or z.numel() < WORTH_COMPILING:
            return decoded(z.to(self.centre.device).to(self.centre.dtype), self.centre, self.rule)
        if z.ndim == 2:
            return mapped(_decoded, z, self.centre, self.rule, like=self.centre)
        values = empty(len(z), like=self.centre)
        apply(_decoded, z, self.centre, self.rule, out=[values])
        return values

    def deviation(self, z_deviation: Tensor, prediction: Tensor) -> Tensor:
        """Standard deviations (..., voxels) in the user's units."""
        values = empty(*prediction.shape, like=prediction)
        apply(_deviation, z_deviation.flatten(), prediction.flatten(), self.rule, out=[values.view(-1)])
        return values

    def norm(self, field: Tensor) -> float:
        """The L2 norm of a decoded field over the valid voxels, over `unit`."""
        return math.sqrt(squares(field.reshape(1, -1), self.unit)[0])

    def narrowed(self, valid: Tensor, *, floored: bool) -> "Scaling":
        centre = self.centre if torch.equal(valid, self.valid) else self.centre.where(valid, math.nan)
        return replace(self, centre=centre, floor=self.floor if floored else None)

    def at(self, cells: Tensor | slice) -> "Scaling":
        if isinstance(cells, slice) and cells.indices(count := self.centre.numel()) == (0, count, 1):
            return self
        return replace(self, centre=self.centre[cells], varies=self.varies[cells])

    def on(self, device: torch.device) -> "Scaling":
        """A copy that decodes on a device. Apple's has no float64, so such fields are left to the CPU."""
        if device.type == "mps" and self.centre.dtype == torch.float64:
            return self
        return replace(self, centre=self.centre.to(device))

    def fitted_to(self, runs: Ensemble) -> "Scaling":
        """Masked wherever these runs are too, and with no floor if they go below it."""
        if self.log and not runs.positive:
            raise ConfeviError(
                f"The model is in log, but these runs fall to {runs.limits[0]:g}. Fit it again with log=False."
            )
        valid = self.valid & torch.from_numpy(runs.mask).flatten()
        if not valid.any():
            raise ConfeviError("These runs have no value in any cell that the model predicts. Check their mask.")
        return self.narrowed(valid, floored=self.floor is not None and runs.limits[0] >= self.floor)

    @cached_property
    def valid(self) -> Tensor:
        return ~self.centre.isnan()

    @cached_property
    def base(self) -> Tensor:
        """What to add to z to get the picture itself, up to a constant: float32 (voxels,), 0 where masked."""

        def levels(cells: slice) -> Tensor:
            return self.centre[cells].double().log() if self.log else self.centre[cells].double()

        parts, base = slabs(self.centre.shape, self.centre.device), empty(len(self.centre), like=torch.zeros(0))
        middle = sum(float(levels(cells).nansum()) for cells in parts) / int(self.valid.count_nonzero())
        for cells in parts:
            base[cells] = ((levels(cells) - middle) / self.scale).nan_to_num_()
        return base

    @property
    def unit(self) -> float:
        return 1.0 if self.log else self.scale

    @property
    def rule(self) -> tuple[bool, float, float, float]:
        """For formulas: whether in log, the scale, and the least and greatest value of an answer."""
        if self.log:
            # Far outside the design a bound overflows, and an interval's width must stay a number.
            limits = torch.finfo(self.centre.dtype)
            return True, self.scale, limits.tiny, limits.max
        return False, self.scale, -math.inf if self.floor is None else self.floor, math.inf


def decoded(z: Values, centre: Values, rule: Values) -> Values:
    log, scale, least, greatest = rule
    return at_most(at_least(centre * exp(z * scale) if log else centre + z * scale, least), greatest)


def deviation(z_deviation: Values, prediction: Values, rule: Values) -> Values:
    """NaN where the prediction is. In log it is the median times the deviation of the log."""
    log, scale, _, _ = rule
    return z_deviation * scale * prediction if log else z_deviation * scale + prediction * ZERO


def moved(z_step: Values, prediction: Values, rule: Values) -> Values:
    """How far a prediction follows a small step of z: not at all where it is masked, or held at a limit."""
    _, _, least, greatest = rule
    return only((prediction > least) & (prediction < greatest), deviation(z_step, prediction, rule))


def _decoded(z: Values, centre: Values, rule: Values) -> tuple:
    return (decoded(z, centre, rule),)


def _deviation(z_deviation: Values, prediction: Values, rule: Values) -> tuple:
    return (deviation(z_deviation, prediction, rule),)
