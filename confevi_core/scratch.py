"""Tables with a row for each run. A large one is a file, read a part at a time so that it never counts as memory."""

import shutil
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from os import fsync
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from confevi_core.errors import ConfeviError
from confevi_core.voxelwise.slabs import whole_pages

IN_MEMORY = 1 << 30
"""Bytes. A larger table goes to disk."""

SHELVED = 1 << 28  # bytes

Key = int | tuple[slice, slice]


class _Nameless:
    """A temporary file, which goes when nothing refers to it, or however the process ends."""

    def __init__(self) -> None:
        self.file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        weakref.finalize(self, self.file.close)


@dataclass(frozen=True)
class Table:
    """A file that is indexed like a tensor (runs, voxels): `table[run]`, or `table[:, start:stop]`."""

    file: Path | _Nameless
    shape: tuple[int, int]
    dtype: torch.dtype
    offset: Tensor | None = None
    factor: float = 1.0
    """What is read is (what was written − offset) × factor."""

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: Key) -> Tensor:
        rows, columns = self._ranges(key)
        raw = np.empty((len(rows), len(columns) * self.dtype.itemsize), np.uint8)
        self._transfer(raw, rows, columns.start, write=False)
        values = torch.from_numpy(raw).view(self.dtype)
        if self.offset is not None:
            values.sub_(self.offset[columns.start : columns.stop]).mul_(self.factor)
        return values if isinstance(key, tuple) else values[0]

    def __setitem__(self, key: Key, values: Tensor) -> None:
        rows, columns = self._ranges(key)
        raw = values.to("cpu", self.dtype).contiguous().view(len(rows), len(columns)).view(torch.uint8).numpy()
        self._transfer(raw, rows, columns.start, write=True)

    @property
    def size(self) -> int:
        """Of the file, in bytes."""
        return len(self) * whole_pages(self.shape[1]) * self.dtype.itemsize

    def _ranges(self, key: Key) -> tuple[range, range]:
        rows, columns = key if isinstance(key, tuple) else (slice(key, key + 1), slice(None))
        return range(self.shape[0])[rows], range(self.shape[1])[columns]

    def _transfer(self, raw: np.ndarray, rows: range, column: int, *, write: bool) -> None:
        with self._opened() as file:
            for row, values in zip(rows, raw, strict=True):
                file.seek(row * self.size // len(self) + column * self.dtype.itemsize)
                rest = values.data
                while len(rest):
                    if not (count := file.write(rest) if write else file.readinto(rest)):
                        raise OSError("the file is cut short")
                    rest = rest[count:]
            if write and isinstance(self.file, Path):
                fsync(file.fileno())  # a checkpoint is about to say that this part is done

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        try:
            place = self.file
            with place.open("r+b", buffering=0) if isinstance(place, Path) else nullcontext(place.file) as file:
                yield file
        except FileNotFoundError as error:
            raise ConfeviError(
                f"The scratch file {self.file} cannot be found. With a scheduler, every worker must see that folder: "
                "work in a folder that they share."
            ) from error
        except OSError as error:
            where = self.file.parent if isinstance(self.file, Path) else tempfile.gettempdir()
            raise ConfeviError(f"Cannot use the scratch space in {where}: {error.strerror or error}.") from error


class Shelf:
    """A tensor of which one row is used at a time. It lies in a temporary file, and only the last row stays mapped."""

    def __init__(self, values: Tensor) -> None:
        self._store, self._shape, self._dtype = _Nameless(), values.shape, values.dtype
        self._last: dict[int, Tensor] = {}
        values.contiguous().view(torch.uint8).numpy().tofile(self._store.file)

    def __getitem__(self, rows: int | slice) -> Tensor:
        if isinstance(rows, slice):
            return self._mapped()[rows]
        if (row := self._last.get(rows)) is None:
            self._last = {rows: (row := self._mapped()[rows])}
        return row

    def __reduce__(self) -> tuple[Any, ...]:
        return shelved, (self[:],)

    def _mapped(self) -> Tensor:
        """A mapping takes memory only for what is read through it, and only while it lasts."""
        return torch.from_numpy(np.memmap(self._store.file, np.uint8, "c")).view(self._dtype).view(self._shape)


def shelved(values: Tensor) -> Tensor | Shelf:
    """A tensor stays as it is if it is small or on a GPU, or if the disk has no room."""
    with suppress(OSError):
        if values.is_cpu and values.nbytes > SHELVED:
            return Shelf(values)
    return values


def new_table(runs: int, voxels: int, dtype: torch.dtype, path: Path | None = None) -> Table:
    """An uninitialised table at `path`, or else in a temporary file."""
    table = Table(path or _Nameless(), (runs, voxels), dtype)
    _check_room(table.size, path and path.parent)
    if path:
        path.touch()
    with table._opened() as opened:
        opened.truncate(table.size)
    return table


def standardised(table: Tensor | Table, offset: Tensor, factor: float) -> Tensor | Table:
    """(table − offset) × factor. A tensor is changed in place, and a file is left as it is."""
    return (
        table.sub_(offset).mul_(factor) if isinstance(table, Tensor) else replace(table, offset=offset, factor=factor)
    )


def as_tensor(table: Tensor | Table) -> Tensor:
    """For random access. A file is copied, to a mapped one if it is large, which the system pages in and out."""
    if isinstance(table, Tensor):
        return table
    if table.size <= IN_MEMORY:
        return table[:, :]
    _check_room(table.size, None)
    with tempfile.TemporaryFile() as file:
        copy = torch.from_numpy(np.memmap(file, np.float32, "w+", shape=table.shape))
    for run in range(len(table)):
        copy[run] = table[run]
    return copy


def _check_room(size: int, folder: Path | None) -> None:
    where = folder or tempfile.gettempdir()
    if size > (free := shutil.disk_usage(where).free):
        advice = "Make room, or give a checkpoint folder on another disk." if folder else "Set TMPDIR to a larger disk."
        raise ConfeviError(
            f"These runs need {size / 1e9:.1f} GB more of scratch space, but {where} has {free / 1e9:.1f} GB. {advice}"
        )
