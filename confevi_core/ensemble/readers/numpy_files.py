"""NumPy's `.npy` and `.npz`. Nothing is unpickled."""

import struct
import zipfile
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
import xarray as xr
from numpy.lib import format as npy

from confevi_core.ensemble.layout import Layout
from confevi_core.ensemble.readers.access import Key
from confevi_core.ensemble.readers.bare import Bare, assemble
from confevi_core.ensemble.readers.binary import mapped
from confevi_core.errors import ConfeviError


def read(path: Path, layout: Layout) -> xr.Dataset:
    if path.suffix.lower() == ".npy":
        with path.open("rb") as file:
            shape, fortran, dtype = _header(file)
            start = file.tell()
        if dtype.kind not in "fiub":
            raise ConfeviError(f"{path.name} holds {dtype}, but a field must be an array of real numbers")
        if (size := path.stat().st_size) < (least := start + int(np.prod(shape)) * dtype.itemsize):
            raise ConfeviError(f"{path.name} is truncated: it has {size:,} bytes of {least:,}")
        return assemble({layout.variable or "field": mapped(path, shape, dtype, start, fortran)})
    arrays = {}
    with zipfile.ZipFile(path) as archive, path.open("rb") as raw:
        for member in archive.infolist():
            with archive.open(member) as file:
                shape, fortran, dtype = _header(file)
                start = _start_of(member, raw) + file.tell()
            if dtype.kind in "fiub":
                stored = member.compress_type == zipfile.ZIP_STORED and shape and all(shape)
                packed = Bare(shape, dtype, partial(_inflated, path, member.filename, {}))
                arrays[member.filename[:-4]] = mapped(path, shape, dtype, start, fortran) if stored else packed
    return assemble(arrays)


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    return npy.read_array_header_1_0(file) if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0(file)


def _start_of(member: zipfile.ZipInfo, archive: IO[bytes]) -> int:
    """A member's bytes follow 30 fixed bytes, which end with the lengths of the two fields in between."""
    archive.seek(member.header_offset + 26)
    return member.header_offset + 30 + sum(struct.unpack("<HH", archive.read(4)))


def _inflated(path: Path, name: str, kept: dict[str, Any], key: Key) -> np.ndarray:
    """A compressed array can only be read from its start, so it is kept rather than inflated again for each run."""
    if name not in kept:
        with np.load(path, allow_pickle=False) as archive:
            kept[name] = archive[name]
    return np.array(kept[name][key])
