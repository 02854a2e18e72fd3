"""The folder that holds one solver's runs, and that `open_ensemble` reads as it is.

A run's row is written before the run starts, and its file appears in one step when it is complete. So a run is
finished exactly when its file exists, and a crash at any moment leaves a folder that can be read and resumed.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr
from filelock import FileLock

from confevi_core.ensemble.readers.access import FIELD_FILES
from confevi_core.ensemble.recipes import RECIPE, write_recipe
from confevi_core.ensemble.tables import write_table
from confevi_core.ensemble.vocabulary import TRAIN_ONLY
from confevi_core.errors import ConfeviError
from confevi_core.files import replacing
from confevi_core.solvers.planning import FAILURE, RUN, is_marked, merge
from confevi_core.solvers.protocol import Solver

_MARKER, _TABLE, _PREFIX = "solver.json", "design.csv", "run_"


class RunFolder:
    """Opens the folder at `path`, or starts it. Several threads and processes may add to it at once."""

    def __init__(self, path: str | Path, solver: Solver) -> None:
        self.path, self._solver = Path(path).expanduser(), solver
        self._failed: set[str] = set()
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            if any(self.path.glob("[!.]*")) and not (self.path / _MARKER).exists():
                raise ConfeviError(f"{self.path} holds other files. Choose a new or empty folder for the runs.")
            with self._locked():
                self._claim()
        except OSError as error:
            raise ConfeviError(f"Cannot keep runs in {self.path}: {error.strerror}. Choose another folder.") from error

    def plan(self, designs: pd.DataFrame) -> list[str]:
        """Give each of `planning.checked`'s rows a place in the table, and return their run ids."""
        with self._locked():
            table, runs = merge(self._read(), designs, self.finished(), self._solver.space)
            self._write(table)
        self._failed = set(table.index[table[FAILURE] != ""])
        return runs

    def finished(self) -> set[str]:
        return {path.stem.removeprefix(_PREFIX) for path in self.path.glob(f"{_PREFIX}*.nc")}

    def store(self, run: str, field: xr.DataArray) -> None:
        """Write a run's field, unless another process got there first."""
        path, name = self.path / f"{_PREFIX}{run}.nc", field.name or "field"
        with self._locked():
            if not path.exists():
                with FIELD_FILES, replacing(path, overwrite=False) as draft:
                    _write_field(field.drop_encoding().rename(name), draft)
        if run in self._failed:
            self.record_failure(run, "")

    def record_failure(self, run: str, reason: str) -> None:
        with self._locked():
            table = self._read()
            table.loc[run, FAILURE] = reason
            self._write(table)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        with FileLock(self.path / ".lock"):
            yield

    def _claim(self) -> None:
        marker, identity = self.path / _MARKER, {"name": self._solver.name, "fingerprint": self._solver.fingerprint}
        try:
            owner = json.loads(marker.read_bytes()) if marker.exists() else {"name": None, "fingerprint": None}
            name, fingerprint = owner["name"], owner["fingerprint"]
        except (ValueError, KeyError, TypeError) as error:
            raise ConfeviError(f"{marker} is damaged. Restore it, or choose another folder.") from error
        if fingerprint != self._solver.fingerprint:
            if self.finished():
                other = "with other settings" if name == self._solver.name else f"not {self._solver.name!r}"
                raise ConfeviError(f"The runs in {self.path} were made by {name!r}, {other}. Choose another folder.")
            # With no finished run there is nothing to mix up, and correcting a solver's file is how most start.
            for stale in (RECIPE, _TABLE):
                (self.path / stale).unlink(missing_ok=True)
            with replacing(marker, overwrite=True) as draft:
                draft.write_text(json.dumps(identity), encoding="utf-8")
        if not (self.path / RECIPE).exists():
            write_recipe(self.path / RECIPE, self.path / f"{_PREFIX}{{run}}.nc", self._recipe(), overwrite=False)

    def _recipe(self) -> dict[str, Any]:
        space = self._solver.space
        return {
            "parameters": self.path / _TABLE,
            "id_column": RUN,
            "columns": space.names,
            "constraints": space.constraints,
            "log_parameters": [item.name for item in space.parameters if item.log],
            "ranges": {item.name: (item.low, item.high) for item in space.parameters},
            "units": {item.name: item.units for item in space.parameters if item.units},
        }

    def _read(self) -> pd.DataFrame:
        path = self.path / _TABLE
        types = {RUN: str, **dict.fromkeys(self._solver.space.names, float), TRAIN_ONLY: bool, FAILURE: str}
        if not path.exists() and not self.finished():
            return pd.DataFrame(columns=list(types)).astype(types).set_index(RUN)
        try:
            table = pd.read_csv(path, dtype=str, keep_default_na=False)  # as text, so that no digit is rounded
            table[TRAIN_ONLY] = is_marked(table[TRAIN_ONLY])
            return table[list(types)].astype(types).set_index(RUN)
        except (OSError, ValueError, KeyError) as error:
            raise ConfeviError(f"Cannot read {path} ({error}). Restore it, or choose another folder.") from error

    def _write(self, table: pd.DataFrame) -> None:
        write_table(table.rename_axis(RUN), self.path / _TABLE, overwrite=True)


def _write_field(field: xr.DataArray, path: Path) -> None:
    try:
        field.to_netcdf(path, engine="netcdf4")
    except RuntimeError as error:  # how the NetCDF library reports a full disk
        raise OSError(str(error)) from error
