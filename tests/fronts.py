"""A toy ensemble with a moving front, cheap enough to draw by the thousand."""

import numpy as np
import pandas as pd
import xarray as xr

import confevi_core as ce

RANGES = {"radius": (0.2, 0.7), "strength": (1.0, 3.0), "shift": (0.3, 0.7)}
SHAPE = (10, 12, 14)


def front_fields(designs, shape=SHAPE):
    dims = ("z", "y", "x")[-len(shape) :]
    axes = [np.linspace(0, 1, size) for size in shape]
    *others, x = np.meshgrid(*axes, indexing="ij")
    radius, strength, shift = (designs[name].to_numpy().reshape(-1, *[1] * len(shape)) for name in RANGES)
    distance = np.sqrt((x - shift) ** 2 + sum((axis - 0.5) ** 2 for axis in others))
    values = 1 + strength / (1 + np.exp((distance - radius) / 0.03))
    coords = {dim: (dim, axis * 10, {"units": "m"}) for dim, axis in zip(dims, axes, strict=True)}
    return xr.DataArray(values.astype("float32"), coords, ("run", *dims), "energy", {"units": "J"})


def front_designs(count, seed):
    random = np.random.default_rng(seed)
    return pd.DataFrame({name: random.uniform(*span, count) for name, span in RANGES.items()})


def front_runs(count, seed, shape=SHAPE, noise=0.0):
    designs = front_designs(count, seed)
    fields = front_fields(designs, shape)
    fields.values += noise * np.random.default_rng([seed, 1]).normal(size=fields.shape).astype("float32")
    return ce.Ensemble(fields, designs, ranges=RANGES, constraints=["radius < strength"])
