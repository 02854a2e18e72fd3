"""Between the user's values and the standardised, flattened fields that models work on."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from confevi_core.ensemble.ensemble import Ensemble
from confevi_core.errors import ConfeviError


@dataclass(frozen=True)
class Scaling:
    """A standardised value z stands for centre + scale·z, or in log for centre·exp(scale·z)."""

    centre: Tensor  # (voxels,), in the runs' precision; NaN where masked
    varies: Tensor  # (voxels,) bool: False where masked, or the same in every training run
    scale: float
    log: bool
    floor: float | None  # no answer goes below it, where no run did

    def encode(self, run: np.ndarray) -> Tensor:
        """One run as float32 (voxels,). It is 0 where the model is masked, and NaN where only the run is."""
        values = torch.from_numpy(run).flatten()
        departure = (values / self.centre).log_() if self.log else values - self.centre
        return departure.div_(self.scale).float().masked_fill_(~self.valid, 0)

    def decode(self, z: Tensor) -> Tensor:
        """Fields (..., voxels) in the user's units, on the CPU. NaN where masked."""
        z = z.cpu().to(self.centre.dtype)
        if self.log:
            # Far outside the design a bound overflows, and an interval's width must stay a number.
            limits = torch.finfo(z.dtype)
            return (self.centre * (self.scale * z).exp_()).clamp_(limits.tiny, limits.max)
        values = torch.add(self.centre, z, alpha=self.scale)
        return values if self.floor is None else values.clamp_min(self.floor)

    def deviation(self, z_deviation: Tensor, prediction: Tensor) -> Tensor:
        """A standard deviation in the user's units. In log it is the median times the deviation of the log."""
        return z_deviation.cpu() * (prediction * self.scale if self.log else self._slope)

    def norm(self, field: Tensor) -> float:
        """The L2 norm of a decoded field over the valid voxels, over `scale` unless the model is in log."""
        scaled = field if self.log else field / self.scale
        return float(torch.linalg.vector_norm(scaled.nan_to_num(), dtype=torch.float64))

    def error(self, z: Tensor, gamma: Tensor) -> float:
        """The `norm` of a prediction's error. In z it keeps its digits, even where the values are huge."""
        if self.log:
            return self.norm(self.decode(gamma) - self.decode(z))
        return float(torch.linalg.vector_norm((torch.maximum(gamma.cpu(), self._lowest) - z).nan_to_num_()))

    def relative_error(self, z: Tensor, gamma: Tensor) -> float:
        """‖prediction − truth‖ / ‖truth‖ in the user's units."""
        return self.error(z, gamma) / max(self.norm(self.decode(z)), 1e-30)

    def narrowed(self, valid: Tensor, *, floored: bool) -> "Scaling":
        return replace(self, centre=self.centre.where(valid, math.nan), floor=self.floor if floored else None)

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
        centre = self.centre.double().log() if self.log else self.centre.double()
        return ((centre - centre.nanmean()) / self.scale).nan_to_num().float()

    @cached_property
    def _slope(self) -> Tensor:
        return self.centre * 0 + self.scale

    @cached_property
    def _lowest(self) -> Tensor:
        return (((-math.inf if self.floor is None else self.floor) - self.centre) / self.scale).float()
