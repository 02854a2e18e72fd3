"""Designs in the unit box, where every analysis works."""

from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from confevi_core.errors import ConfeviError

if TYPE_CHECKING:
    from confevi_core.surrogate import Surrogate


def units_of(surrogate: "Surrogate", parameters: Any) -> np.ndarray:
    """A design, or a table of them, in the unit box: (n, d)."""
    return surrogate._unit(surrogate.space.to_array(parameters))


def unit_of(surrogate: "Surrogate", parameters: Any) -> np.ndarray:
    """One design in the unit box: (d,). None stands for the model's default."""
    units = units_of(surrogate, surrogate.space.defaults if parameters is None else parameters)
    if len(units) != 1:
        raise ConfeviError(f"This needs one design, but got a table of {len(units)}.")
    return units[0]


def traced(surrogate: "Surrogate", unit: np.ndarray) -> tuple[Tensor, Tensor]:
    """A design (1, d), and its predictor's output (1, voxels) with the graph that leads to it."""
    model, design = surrogate.model, torch.tensor(unit[None], requires_grad=True)
    with torch.enable_grad():
        return design, model.predictor(model.process.locate(design))
