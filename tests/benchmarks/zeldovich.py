"""A structured ensemble of any size, as a test input: the density of matter in the Zel'dovich approximation.

One particle starts in each cell of a periodic box, and moves along the slope of a random potential. The phases are the
same in every run and at every size, so the sheets and filaments move and sharpen with the parameters.
"""

from functools import cache
from pathlib import Path

import numba
import numpy as np
import pandas as pd
from scipy import fft

RANGES = {"growth": (0.5, 1.3), "tilt": (-2.0, -0.5), "cutoff": (3.0, 7.0)}
LATTICE = 48  # points a side that carry the displacement
SMOOTH_SHARE = 0.1  # of the mass, which keeps the voids above zero


def designs(count, seed):
    random = np.random.default_rng(seed)
    values = random.uniform(*np.array(list(RANGES.values())).T, (count, len(RANGES)))
    return pd.DataFrame(values, columns=list(RANGES)).rename_axis("run")


def density(design, shape):
    """One run, float32, with a mean of 1. `shape` is a number of cells a side, or has one to three axes."""
    shape = (shape,) * 3 if isinstance(shape, int) else tuple(shape)
    noise, waves, size = _modes()
    spectrum = (size / 3) ** design["tilt"] * np.exp(-((size / design["cutoff"]) ** 2))
    contrast = noise * np.sqrt(spectrum)
    contrast *= 1.7 * design["growth"] / fft.irfftn(contrast).std()
    shifts = np.stack([fft.irfftn(1j * wave * contrast / (2 * np.pi * size**2)) for wave in waves], -1)
    cells = np.zeros((1,) * (3 - len(shape)) + shape, np.float32)
    _deposit((shifts * cells.shape).astype(np.float32), cells)
    return _blurred(cells).reshape(shape)


def ensemble(count, shape, seed):
    """Runs in memory."""
    import confevi_core as ce

    table = designs(count, seed)
    fields = np.empty((count, *density(table.iloc[0], shape).shape), np.float32)
    for run, design in table.iterrows():
        fields[run] = density(design, shape)
    return ce.Ensemble(fields, table, ranges=RANGES)


def write(folder, count, shape, seed):
    """Runs on disk, as `run_N.npy` and `design.csv`, which is written last: a folder that has it is left as it is."""
    folder, table = Path(folder), designs(count, seed)
    if not (folder / "design.csv").exists():
        folder.mkdir(parents=True, exist_ok=True)
        for run, design in table.iterrows():
            np.save(folder / f"run_{run:04}.npy", density(design, shape))
        table.to_csv(folder / "design.csv")
    return folder


@cache
def _modes():
    noise = fft.rfftn(np.random.default_rng(1970).normal(size=(LATTICE,) * 3))
    noise[0, 0, 0] = 0
    whole = fft.fftfreq(LATTICE, 1 / LATTICE)
    waves = np.meshgrid(whole, whole, fft.rfftfreq(LATTICE, 1 / LATTICE), indexing="ij")
    return noise, waves, np.maximum(np.linalg.norm(waves, axis=0), 1)


@numba.njit(inline="always")
def _between(at, size):
    """The points on either side of a position on a ring, and the weight of the second."""
    low = int(np.floor(at))
    weight = np.float32(at - low)
    if not 0 <= low < size:
        low %= size
    return low, low + 1 if low + 1 < size else 0, weight


@numba.njit(fastmath=True, cache=True)
def _deposit(shifts, cells):
    nz, ny, nx = cells.shape
    one = np.float32(1)
    for z in range(nz):
        a, b, w = _between(z * LATTICE / nz, LATTICE)
        plane = shifts[a] * (one - w) + shifts[b] * w
        for y in range(ny):
            a, b, w = _between(y * LATTICE / ny, LATTICE)
            line = plane[a] * (one - w) + plane[b] * w
            for x in range(nx):
                a, b, w = _between(x * (LATTICE / nx), LATTICE)
                z0, z1, wz = _between(z + line[a, 0] + w * (line[b, 0] - line[a, 0]), nz)
                y0, y1, wy = _between(y + line[a, 1] + w * (line[b, 1] - line[a, 1]), ny)
                x0, x1, wx = _between(x + line[a, 2] + w * (line[b, 2] - line[a, 2]), nx)
                for k, by_z in ((z0, one - wz), (z1, wz)):
                    for j, by_y in ((y0, one - wy), (y1, wy)):
                        cells[k, j, x0] += by_z * by_y * (one - wx)
                        cells[k, j, x1] += by_z * by_y * wx


@numba.njit(fastmath=True, cache=True)
def _blurred(cells):
    """Averaged over boxes of two cells a side, which removes most of the pattern that the particles start in."""
    nz, ny, nx = cells.shape
    result = np.empty_like(cells)
    for z in range(nz):
        for y in range(ny):
            line = cells[z, y] + cells[z - 1, y] + cells[z, y - 1] + cells[z - 1, y - 1]
            for x in range(nx):
                result[z, y, x] = SMOOTH_SHARE + (1 - SMOOTH_SHARE) / 8 * (line[x] + line[x - 1])
    return result
