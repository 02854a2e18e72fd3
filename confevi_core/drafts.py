"""Quick, approximate answers on every few cells, for a picture that must follow a moving control.

The prediction is exact. The uncertainties are close: the size of the run's error is judged from these cells alone,
and one clue to the error in a voxel is averaged over a wider box. Never report or export a draft.
"""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from confevi_core import answers
from confevi_core.calibration.promise import Promise
from confevi_core.evidence import Evidence
from confevi_core.models.model import sizes, zeroed
from confevi_core.models.paper import PaperNetwork
from confevi_core.models.texture import sampled_texture, star
from confevi_core.surrogate import Design, Surrogate


class Drafts:
    """Of one surrogate, at every `stride`-th cell along each axis. The cost follows the number of those cells."""

    def __init__(self, surrogate: Surrogate, stride: int) -> None:
        shape, device = surrogate.grid.shape, surrogate.device
        along = torch.meshgrid([torch.arange(0, size, stride) for size in shape], indexing="ij")
        cells = torch.from_numpy(np.ravel_multi_index([index.numpy().ravel() for index in along], shape))
        self._surrogate, self._shape, self._cells = surrogate, tuple(along[0].shape), cells.to(device)
        self._scaling = surrogate.scaling.at(cells).on(device)
        self._evidence = lru_cache(1)(_sampler(surrogate, cells, self._shape))

    def predict(
        self,
        parameters: Design,
        *,
        confidence_level: float = 0.9,
        guarantee: str | None = None,
        voxel_share: float = 0.95,
    ) -> dict[str, np.ndarray]:
        """The six fields by name, for the arguments of `Surrogate.predict`."""
        surrogate = self._surrogate
        promise = Promise.checked(surrogate.calibration, confidence_level, guarantee, voxel_share)
        evidence = self._evidence(tuple(surrogate._unit(surrogate._one(parameters))))
        fields = answers.six_fields(evidence, promise.reach(evidence, self._cells), self._scaling)
        return {name: values.reshape(self._shape) for name, values in zip(answers.FIELDS, fields, strict=True)}


def _sampler(surrogate: Surrogate, cells: Tensor, shape: tuple[int, ...]) -> Callable[[tuple[float, ...]], Evidence]:
    """From a design in the unit box to the evidence of these cells."""
    model, device = surrogate.model, surrogate.device
    placed, points = cells.to(device), star(cells, surrogate.grid.shape)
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
        rms, norm = sizes(scaling, gamma, scaling.decode(gamma))
        found = head(gamma, texture.at, place, model.run_errors(place, rms, norm / math.sqrt(share)))
        return Evidence(gamma, zeroed(found.aleatoric, own), zeroed(found.epistemic, own), found.alpha)

    return evidence


def _design(unit: tuple[float, ...]) -> Tensor:
    return torch.tensor(unit, dtype=torch.float64)
