"""What every reader shares: values that are read only when asked for, and one way to fail."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from xarray.backends import BackendArray
from xarray.core import indexing

from confevi_core.errors import ConfeviError

FIELD_FILES = threading.RLock()
"""Held around any use of a field file: the HDF5 library crashes if two threads enter it."""

Key = tuple[int | slice, ...]


class _Deferred(BackendArray):
    def __init__(self, shape: Sequence[int], dtype: Any, read: Callable[[Key], Any]) -> None:
        self.shape, self.dtype, self._read = tuple(shape), np.dtype(dtype), read

    def __getitem__(self, key: Any) -> Any:
        return indexing.explicit_indexing_adapter(
            key, self.shape, indexing.IndexingSupport.BASIC, lambda basic: np.asarray(self._read(basic), self.dtype)
        )


def deferred(
    dims: Sequence[str], shape: Sequence[int], dtype: Any, read: Callable[[Key], Any], attrs: Any = None
) -> xr.Variable:
    """A variable whose values come from `read`, which takes an integer or a slice for each axis."""
    return xr.Variable(dims, indexing.LazilyIndexedArray(_Deferred(shape, dtype, read)), attrs)


def by_rows(count: int, row: Callable[[int], np.ndarray]) -> Callable[[Key], np.ndarray]:
    """A `read` for `deferred` out of one that reads a single position of the first axis."""

    def read(key: Key) -> np.ndarray:
        if isinstance(key[0], slice):
            return np.stack([row(position)[key[1:]] for position in range(count)[key[0]]])
        return row(key[0])[key[1:]]

    return read


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn whatever a format's library raises on a damaged file into a ConfeviError."""
    try:
        with FIELD_FILES:
            yield
    except (ConfeviError, MemoryError):
        raise
    except (FileNotFoundError, PermissionError) as error:
        missing = Path(error.filename).name if isinstance(error.filename, str) else path.name
        raise ConfeviError(f"cannot open {missing}: {error.strerror or 'a part of it is missing'}") from error
    except Exception as error:  # between them the libraries raise a dozen unrelated types
        cause = (getattr(error, "strerror", None) or str(error) or type(error).__name__).splitlines()[0][:160]
        raise ConfeviError(f"{path.name} is truncated or damaged ({cause})") from error
