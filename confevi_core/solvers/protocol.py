"""What the rest of the product needs from a simulator: parameters in, a field out."""

from collections.abc import Callable, Mapping
from threading import Event
from typing import Protocol

import numpy as np
import xarray as xr

from confevi_core.ensemble.space import ParameterSpace
from confevi_core.errors import ConfeviError

Residual = Callable[[Mapping[str, float], np.ndarray], float]
"""How badly a field, in the solver's own shape and units, breaks the discrete equations at these parameters."""


class RunFailed(ConfeviError):
    """The solver gave no field for this design. Other designs may still work."""


class RunCancelled(Exception):
    """The run was stopped on request, which says nothing about its design."""


class Solver(Protocol):
    @property
    def name(self) -> str:
        """A short name for messages."""

    @property
    def fingerprint(self) -> str:
        """Equal for two solvers only if their runs may share an ensemble."""

    @property
    def space(self) -> ParameterSpace:
        """The ranges and constraints that random designs are drawn from."""

    @property
    def residual(self) -> Residual | None:
        """For `Surrogate.with_residual`, where the equations are at hand."""

    def solve(self, parameters: Mapping[str, float], cancel: Event | None = None) -> xr.DataArray:
        """The named field of one design. May be called from several threads at once.

        Raises `RunFailed`, or `RunCancelled` soon after `cancel` is set. A quick solver may ignore `cancel`.
        """
