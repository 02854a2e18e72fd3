"""NetCDF, classic and HDF5-based."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from confevi_core.ensemble.layout import Layout
from confevi_core.errors import ConfeviError


def read(path: Path, layout: Layout) -> xr.Dataset:
    with path.open("rb") as file:
        magic = file.read(4)
    group, slash, _ = (layout.variable or "").rpartition("/")
    raw = xr.open_dataset(path, engine="netcdf4", decode_cf=False, cache=False, group=group if slash else None)
    # The library reads zeros past the end of a classic file, and reports nothing.
    if magic.startswith(b"CDF") and (size := path.stat().st_size) < (least := _classic_size(raw, magic[3])):
        raw.close()
        raise ConfeviError(f"{path.name} is truncated: it has {size:,} bytes of {least:,}")
    if not raw.data_vars and not magic.startswith(b"CDF") and not slash:
        from confevi_core.ensemble.readers import hdf5

        raw.close()
        return hdf5.read_groups(path)
    dataset = decoded(raw)
    if slash:
        dataset = dataset.rename({name: f"{group}/{name}" for name in dataset.data_vars})
        dataset.set_close(raw.close)
    return dataset


def decoded(raw: xr.Dataset) -> xr.Dataset:
    """Unpacked and masked as CF says. Times stay numbers, since models use calendars that no library accepts."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", xr.SerializationWarning)  # for two fill values, both of which it masks
        return xr.decode_cf(raw, decode_times=False, decode_timedelta=False)


def _classic_size(raw: xr.Dataset, version: int) -> int:
    """The fewest bytes that hold this header and these values, by the format's grammar."""
    count, offset = (8 if version == 5 else 4), (4 if version == 1 else 8)

    def sized(value: Any) -> int:
        size = len(value.encode()) if isinstance(value, str) else np.asarray(value).nbytes
        return count + -(-size // 4) * 4

    def attributes(attrs: Mapping[Any, Any]) -> int:
        # Text is counted by its characters: bytes that are not UTF-8 have been replaced by longer ones.
        values = (
            value.encode("ascii", "replace").decode() if isinstance(value, str) else value for value in attrs.values()
        )
        return 4 + count + sum(sized(str(name)) + 4 + sized(value) for name, value in zip(attrs, values, strict=True))

    header = 12 + 3 * count + sum(sized(str(dim)) + count for dim in raw.dims) + attributes(raw.attrs)
    for name, variable in raw.variables.items():
        header += sized(str(name)) + count * (2 + variable.ndim) + attributes(variable.attrs) + 4 + offset
    return header + sum(variable.nbytes for variable in raw.variables.values())
