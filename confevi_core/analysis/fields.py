"""Predicted fields in bulk, with no uncertainty and no labels: what every analysis is built on."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from confevi_core.errors import ConfeviError
from confevi_core.models.model import Model
from confevi_core.progress import Progress, silent

if TYPE_CHECKING:
    from confevi_core.surrogate import Surrogate

BATCH_VALUES = 1 << 21  # a batch of fields that stays in the processor's cache
MAX_BATCH = 256


def units_of(surrogate: "Surrogate", parameters: Any) -> np.ndarray:
    """A design, or a table of them, in the unit box: (n, d)."""
    return surrogate._unit(surrogate.space.to_array(parameters))


def unit_of(surrogate: "Surrogate", parameters: Any) -> np.ndarray:
    """One design in the unit box: (d,). None stands for the model's default."""
    units = units_of(surrogate, surrogate.space.defaults if parameters is None else parameters)
    if len(units) != 1:
        raise ConfeviError(f"This needs one design, but got a table of {len(units)}.")
    return units[0]


def unmasked(surrogate: "Surrogate") -> Model:
    """The model with a constant in each masked voxel, since one NaN would spoil a whole gradient."""
    scaling = surrogate.scaling
    centre, varies = scaling.centre.nan_to_num(1.0), scaling.varies & scaling.valid
    return replace(surrogate.model, scaling=replace(scaling, centre=centre, varies=varies))


def predictions(surrogate: "Surrogate", units: np.ndarray, progress: Progress = silent) -> Iterator[Tensor]:
    """The field (voxels,) of each design in turn. Masked voxels hold a constant."""
    model = unmasked(surrogate)
    size = int(np.clip(BATCH_VALUES // len(model.scaling.centre), 1, MAX_BATCH))
    for start in range(0, len(units), size):
        progress("Asking the model", start / len(units))
        yield from model.fields(torch.tensor(units[start : start + size]))
