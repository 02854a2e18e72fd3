"""What a formula may call, besides operators, `abs` and other formulas.

A formula is a plain function of one voxel's values. Called with tensors it is ordinary, differentiable torch, and
`running.apply` also compiles it into one loop. Its constants must be `np.float32`, or that loop would be in float64.
"""

import math
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import torch
from torch import Tensor

Values: TypeAlias = Any
"""A tensor or a number."""

ZERO, ONE = np.float32(0), np.float32(1)
LOG_BIAS, LOG_STEP = round(126.957 * 2**23), math.log(2) / 2**23


class Perceptron(NamedTuple):
    first: Tensor  # (hidden, inputs)
    bias: Tensor  # (hidden, 1)
    second: Tensor  # (hidden,)


def exp(values: Values) -> Values:
    return values.exp()


def sqrt(values: Values) -> Values:
    return values.sqrt()


def hypot(a: Values, b: Values) -> Values:
    return torch.hypot(a, b)


def at_least(values: Values, limit: Values) -> Values:
    """A NaN among the values stays, here and in `at_most`."""
    return values.clamp_min(limit)


def at_most(values: Values, limit: Values) -> Values:
    return values.clamp_max(limit)


def only(where: Values, values: Values) -> Values:
    """0 elsewhere, even if the value there is not a number."""
    return torch.where(where, values, 0)


def rough_log(values: Values) -> Values:
    """The natural log of float32 values to within 0.03: a float's bits, as an integer, are its scaled log."""
    return (values.view(torch.int32) - LOG_BIAS) * LOG_STEP


def perceive(inputs: Values, layers: Perceptron) -> Values:
    """One hidden layer of rectified units. `inputs` is (inputs, voxels), or a tuple of its rows."""
    inputs = torch.stack(inputs) if isinstance(inputs, tuple) else inputs
    return layers.second @ torch.addmm(layers.bias, layers.first, inputs).relu_()
