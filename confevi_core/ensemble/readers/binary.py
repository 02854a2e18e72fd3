"""Headerless binary files, whose shape and type the user states."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import xarray as xr

from confevi_core.ensemble.faults import SourceError
from confevi_core.ensemble.layout import Layout
from confevi_core.ensemble.limits import check_shape
from confevi_core.ensemble.readers.access import Key
from confevi_core.ensemble.readers.bare import Bare, assemble
from confevi_core.errors import ConfeviError


def read(path: Path, layout: Layout) -> xr.Dataset:
    size = path.stat().st_size
    if not layout.shape or not layout.dtype:
        side = round((size / 4) ** (1 / 3))
        hint = f" Its size would suit shape {side},{side},{side} with float32." if 4 * side**3 == size else ""
        raise SourceError(f"{path.name} has no header: state its `shape`, slowest axis first, and `dtype`.{hint}")
    check_shape(layout.shape[-3:])
    dtype = np.dtype(layout.dtype)
    each = math.prod(layout.shape) * dtype.itemsize
    if size % each:
        raise ConfeviError(
            f"{path.name} is {'truncated' if size < each else 'of another size'}: it has {size:,} bytes, where "
            f"{' × '.join(map(str, layout.shape))} values of {layout.dtype} take {each:,}"
        )
    shape = tuple(layout.shape) if size == each else (size // each, *layout.shape)
    return assemble({layout.variable or "field": mapped(path, shape, dtype)})


def mapped(path: Path, shape: Sequence[int], dtype: np.dtype, start: int = 0, fortran: bool = False) -> Bare:
    """An array that lies in a file as it would in memory. It is mapped anew for each read, so no page stays."""

    def read(key: Key) -> np.ndarray:
        return np.array(np.memmap(path, dtype, "r", start, tuple(shape), "F" if fortran else "C")[key])

    return Bare(tuple(shape), dtype, read)
