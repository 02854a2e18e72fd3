"""Tables with a row for each run, which go to disk when they are large."""

import shutil
import tempfile
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from confevi_core.errors import ConfeviError

IN_MEMORY = 1 << 30
"""Bytes. A larger table lives in a temporary file, which the system pages in and out."""

_BLOCK = 1 << 21


def new_table(runs: int, voxels: int) -> Tensor:
    """An uninitialised float32 tensor (runs, voxels)."""
    size = 4 * runs * voxels
    if size <= IN_MEMORY:
        return torch.from_numpy(np.empty((runs, voxels), np.float32))
    if size > (free := shutil.disk_usage(folder := tempfile.gettempdir()).free):
        raise ConfeviError(
            f"These runs need {size / 1e9:.1f} GB of scratch space, but {folder} has {free / 1e9:.1f} GB. "
            "Set TMPDIR to a folder with more room."
        )
    with tempfile.TemporaryFile() as file:
        return torch.from_numpy(np.memmap(file, np.float32, "w+", shape=(runs, voxels)))


def column_blocks(table: Tensor) -> Iterator[slice]:
    """Ranges of voxels, each small enough to work on for all runs at once."""
    width = max(_BLOCK // len(table), 1024)
    return (slice(start, start + width) for start in range(0, table.shape[1], width))
