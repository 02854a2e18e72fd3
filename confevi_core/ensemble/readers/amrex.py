"""AMReX plotfiles, such as Nyx writes. The levels are merged at the finest one's resolution."""

import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import xarray as xr

from confevi_core.ensemble.layout import Layout
from confevi_core.ensemble.limits import check_shape
from confevi_core.ensemble.readers.access import Key, deferred
from confevi_core.errors import ConfeviError

_BOX = re.compile(r"\(\(([-\d,]+)\) \(([-\d,]+)\) \([\d,]+\)\)")
_NUMBER_FORMAT = re.compile(r"FAB \(\(\d+, \([\d ]+\)\),\((\d+), \((\d)")
_INPUT = re.compile(r"^(?:\[\*\] *)?([\w.]+) = (\S+) *$", re.MULTILINE)


@dataclass(frozen=True)
class _Box:
    """Cell indices, slowest axis first. `stop` is one past the end."""

    start: np.ndarray
    stop: np.ndarray

    @property
    def shape(self) -> np.ndarray:
        return self.stop - self.start

    def within(self, outer: "_Box") -> tuple[slice, ...]:
        return tuple(map(slice, self.start - outer.start, self.stop - outer.start))


def read(path: Path, layout: Layout) -> xr.Dataset:
    lines = (path / "Header").read_text(encoding="utf-8").splitlines()
    count = int(lines[1])
    names, rest = [name.strip() for name in lines[2 : 2 + count]], lines[2 + count :]
    low, high = (np.array(line.split(), float)[::-1] for line in rest[3:5])
    domains = _boxes(rest[6])
    if (layout.level or 0) >= len(domains):
        raise ConfeviError(f"{path.name} has levels 0 to {len(domains) - 1}, but `level` is {layout.level}")
    domains = domains if layout.level is None else domains[: layout.level + 1]
    levels = [path / line.strip() for line in rest if re.fullmatch(r"\s*Level_\d+/\w+\s*", line)]
    shape = domains[-1].shape.tolist()
    check_shape(shape)
    dims = ("z", "y", "x")[-len(shape) :]
    coords = {dim: a + (np.arange(n) + 0.5) * (b - a) / n for dim, a, b, n in zip(dims, low, high, shape, strict=True)}
    variables = {
        name: deferred(dims, shape, float, partial(_merged, levels, domains, component))
        for component, name in enumerate(names)
    }
    return xr.Dataset(variables, coords, _inputs(path / "job_info"))


def _boxes(text: str) -> list[_Box]:
    corners = ([np.array(corner.split(","), int)[::-1] for corner in box] for box in _BOX.findall(text))
    return [_Box(low, high + 1) for low, high in corners]


def _merged(levels: list[Path], domains: list[_Box], component: int, key: Key) -> np.ndarray:
    field = np.full(domains[0].shape, np.nan)
    for i, domain in enumerate(domains):
        for axis, ratio in enumerate(domain.shape // field.shape):
            field = field.repeat(ratio, axis) if ratio > 1 else field
        index = levels[i].with_name(f"{levels[i].name}_H").read_text(encoding="utf-8")
        places = re.findall(r"FabOnDisk: (\S+) (\d+)", index)
        for box, (name, offset) in zip(_boxes(index), places, strict=True):
            field[box.within(domain)] = _block(levels[i].with_name(name), int(offset), box, component)
    return field[key]


def _block(path: Path, offset: int, box: _Box, component: int) -> np.ndarray:
    """One component in one box. A line of text gives the size and order of the bytes, and the box with ghost cells."""
    with path.open("rb") as file:
        file.seek(offset)
        line = file.readline(1024).decode("ascii")
        if not (number := _NUMBER_FORMAT.match(line)):
            raise ValueError(f"{path.name} has no block at byte {offset}")
        dtype = np.dtype(f"{'>' if number[2] == '1' else '<'}f{number[1]}")
        stored = _boxes(line)[0]
        count = int(stored.shape.prod())
        values = np.fromfile(file, dtype, count, offset=component * count * dtype.itemsize)
    if values.size < count:
        raise ValueError(f"{path.name} ends early")
    return values.reshape(stored.shape)[box.within(stored)]


def _inputs(path: Path) -> dict[str, str]:
    """The run's inputs. One that was overridden is listed twice, and the later value is the one used."""
    text = path.read_text(encoding="utf-8", errors="replace") if path.is_file() else ""
    return {name.removeprefix("nyx.comoving_"): value for name, value in _INPUT.findall(text)}
