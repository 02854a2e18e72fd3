"""A simulator that is a separate program: fill in its input, run it in a fresh folder, read its output."""

import hashlib
import json
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from threading import Event
from typing import Any

import numpy as np
import xarray as xr

from confevi_core.ensemble.opening import read_field
from confevi_core.ensemble.space import ParameterSpace
from confevi_core.ensemble.wording import listing
from confevi_core.errors import ConfeviError
from confevi_core.solvers.process import run_program
from confevi_core.solvers.protocol import RunFailed
from confevi_core.solvers.template import fill, spell

HERE = "here"
"""The placeholder for the folder of the solver's TOML file."""

_TAIL_BYTES, _TAIL_LINES = 1500, 8


@dataclass(frozen=True)
class Output:
    """Where a run leaves its field. `layout` holds the options of `read_field`."""

    file: str
    layout: Mapping[str, Any]
    long_name: str | None

    def read(self, folder: Path) -> xr.DataArray:
        found = sorted(folder.glob(self.file))
        if len(found) != 1:
            names = listing(sorted(path.name for path in found or folder.iterdir()))
            raise RunFailed(f"The solver must write one {self.file!r}, but its folder holds {names}.")
        field = read_field(found[0], **self.layout)
        if np.isinf(field.values).any() or np.isnan(field.values).all():
            raise RunFailed(f"The solver blew up: {field.name!r} is not finite.")
        return field.assign_attrs(long_name=self.long_name) if self.long_name else field


@dataclass(frozen=True)
class ExternalSolver:
    """A `Solver` read from a TOML file. `inputs` maps a file in the run's folder to its template's text."""

    name: str
    space: ParameterSpace
    command: tuple[str, ...]
    time_limit: float
    inputs: Mapping[str, str]
    environment: Mapping[str, str]
    output: Output
    home: Path
    residual: None = None

    @property
    def fingerprint(self) -> str:
        """Leaves out the time limit and the file's name and place, so that those can change before a resume."""
        ranges = [(item.name, item.low, item.high, item.log) for item in self.space.parameters]
        output = self.output.file, self.output.layout
        parts = ranges, self.space.constraints, self.command, self.inputs, self.environment, output
        return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]

    def program(self) -> str:
        """The executable: one named by a path is looked for from the TOML file, and a bare name on the PATH."""
        name = fill(self.command[0], {HERE: str(self.home)})
        found = shutil.which(self.home / Path(name).expanduser() if "/" in name else name)
        if found is None:
            raise ConfeviError(
                f"The solver {self.name} runs {name!r}, but there is no such executable. "
                "Put it on the PATH, or give its path in the solver's `command`."
            )
        return str(Path(found).absolute())

    def solve(self, parameters: Mapping[str, float], cancel: Event | None = None) -> xr.DataArray:
        design = self.space.to_array(parameters)[0]
        values = dict(zip(self.space.names, map(spell, design), strict=True)) | {HERE: str(self.home)}
        command = [self.program(), *(fill(argument, values) for argument in self.command[1:])]
        environment = {name: fill(text, values) for name, text in self.environment.items()}
        with tempfile.TemporaryDirectory(prefix="confevi-run-", ignore_cleanup_errors=True) as scratch:
            folder, log = Path(scratch, "run"), Path(scratch, "log")
            self._prepare(folder, values)
            try:
                run_program(command, folder, log, environment=environment, seconds=self.time_limit, cancel=cancel)
                return self.output.read(folder)
            except ConfeviError as error:
                raise RunFailed(f"{error} {_tail(log)}") from error

    def _prepare(self, folder: Path, values: Mapping[str, str]) -> None:
        folder.mkdir()
        for name, template in self.inputs.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(fill(template, values).encode(errors="surrogateescape"))


def _tail(log: Path) -> str:
    """The end of the log on one line, without the control codes that could drive a terminal."""
    with log.open("rb") as stream:
        stream.seek(max(0, log.stat().st_size - _TAIL_BYTES))
        text = stream.read().decode(errors="replace")
    lines = ["".join(filter(str.isprintable, " ".join(line.split()))) for line in text.splitlines() if line.strip()]
    return f"Its log ends: {' | '.join(lines[-_TAIL_LINES:])}" if lines else "It printed nothing."
