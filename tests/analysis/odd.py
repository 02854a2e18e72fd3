"""Ensembles with masks, uneven and falling axes, meshes, decades of range, and a parameter on a log scale."""

import numpy as np
import pandas as pd
import xarray as xr

import confevi_core as ce

ODD = ("masked", "mesh", "log")


def odd_runs(kind, count, seed):
    random = np.random.default_rng(seed)
    designs = pd.DataFrame({"place": random.uniform(0.2, 0.8, count), "height": 10 ** random.uniform(0, 1, count)})
    if kind == "mesh":
        x, y = np.random.default_rng(7).random((2, 900))
        coords = {"x": ("point", x), "y": ("point", y), "cell_area": ("point", 0.5 + x)}
        grid = xr.DataArray(np.zeros(900), coords, "point")
    else:
        grid = xr.DataArray(
            np.zeros((26, 45)), {"y": np.linspace(1, 0, 26), "x": np.linspace(0, 1, 45) ** 2}, ("y", "x")
        )
    place, height = (xr.DataArray(designs[name].to_numpy(), dims="run") for name in designs)
    bump = np.exp(-((grid.x - place) ** 2 + (grid.y - 0.5) ** 2) / 0.01)
    fields = (1e20 * height * np.exp(14 * bump) if kind == "log" else height * bump - 1).transpose("run", *grid.dims)
    fields = fields.where((grid.x < 0.5) | (grid.y < 0.6)) if kind == "masked" else fields
    ranges = {"place": (0.2, 0.8), "height": (1, 10)}
    return ce.Ensemble(
        fields.rename("u"), designs, ranges=ranges, log_parameters=["height"], log=kind == "log", keep=range(count)
    )


def weighted(runs, measure, box):
    """The mean or the integral of each run over a box, computed the slow way."""
    fields = xr.concat([runs.grid.label(runs.read(run)) for run in range(len(runs))], "run").astype(float)
    for axis, (low, high) in box.items():
        fields = fields.where((fields[axis] >= low) & (fields[axis] <= high))
    sums = fields.weighted(runs.grid.label(runs.grid.cell_sizes()))
    return (sums.mean if measure == "mean" else sums.sum)(runs.grid.dims).values
