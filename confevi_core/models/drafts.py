"""Quick, approximate evidence on every few cells, for a picture that must follow a moving control.

The prediction is exact. The uncertainties are close: the size of the run's error is judged from these cells alone,
and one clue to the error in a voxel is averaged over a wider box. Never report or export a draft.
"""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from confevi_core.evidence import Evidence
from confevi_core.models.model import Model, sizes, zeroed
from confevi_core.models.paper import PaperNetwork
from confevi_core.models.texture import sampled_texture, star
from confevi_core.scaling import Scaling


class Drafts:
    """At every `stride`-th cell along each axis of a grid. The cost follows the number of those cells."""

    def __init__(self, model: Model, scaling: Scaling, grid: tuple[int, ...], stride: int) -> None:
        cells = np.ravel_multi_index(np.ix_(*(range(0, size, stride) for size in grid)), grid)
        flat, device = torch.from_numpy(cells.ravel()), model.predictor.device
        self.shape, self.cells, self.scaling = cells.shape, flat.to(device), scaling.at(flat).on(device)
        self.evidence = lru_cache(1)(_sampler(model, star(flat, grid), cells.shape))
        """Of a design in the unit box."""


def _sampler(model: Model, points: Tensor, shape: tuple[int, ...]) -> Callable[[tuple[float, ...]], Evidence]:
    cells, device = points[0], model.predictor.device
    placed = cells.to(device)
    if isinstance(model.predictor, PaperNetwork) or model.voxel_errors is None:  # convolutions give all or nothing
        return lambda unit: model.evidence(model.forecast(_design(unit))).at(placed)
    predictor, head = model.predictor.at(points.flatten().to(device)), model.voxel_errors.at(placed, shape)
    scaling, base = model.scaling.at(cells).on(device), model.scaling.base[points].to(device)
    varies = model.scaling.varies[points].to(device)
    everywhere, own = (None, None) if varies.all() else (varies.flatten(), varies[0])
    share = len(cells) / len(model.scaling.centre)

    def evidence(unit: tuple[float, ...]) -> Evidence:
        place = model.process.locate(_design(unit)[None])
        gammas = zeroed(predictor(place)[0], everywhere).view(points.shape)
        gamma, texture = gammas[0], sampled_texture(base, gammas, shape)
        rms, norm = sizes(scaling, gamma)
        found = head(gamma, texture.at, place, model.run_errors(place, rms, norm / math.sqrt(share)))
        return Evidence(gamma, zeroed(found.aleatoric, own), zeroed(found.epistemic, own), found.alpha)

    return evidence


def _design(unit: tuple[float, ...]) -> Tensor:
    return torch.tensor(unit, dtype=torch.float64)
