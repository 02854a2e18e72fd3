"""From a name or a TOML file to a solver."""

import math
import os
import tomllib
from collections.abc import Collection
from importlib.resources import files
from pathlib import Path
from typing import Any

from confevi_core.ensemble.recipes import checked
from confevi_core.ensemble.space import ParameterSpace
from confevi_core.ensemble.wording import listing
from confevi_core.errors import ConfeviError
from confevi_core.solvers.external import HERE, ExternalSolver, Output
from confevi_core.solvers.planning import BOOKKEEPING
from confevi_core.solvers.plume import PLUME_2D, PLUME_3D
from confevi_core.solvers.protocol import Solver
from confevi_core.solvers.template import placeholders

_BUILT_IN = {solver.name: solver for solver in (PLUME_3D, PLUME_2D)}
_SHIPPED = {path.stem: path for path in sorted(Path(str(files("confevi_assets")), "solvers").glob("*.toml"))}

_REQUIRED = "command", "time_limit", "ranges", "output"
_KEYS = {  # each key's type, the type of what it holds, and an example
    "command": (list, str, '["./model", "input.nml"]'),
    "time_limit": (int | float, None, "600"),
    "ranges": (dict, list, "{ speed = [0.5, 4] }"),
    "output": (dict, None, '{ file = "result.nc" }'),
    "inputs": (dict, str, '{ "input.nml" = "template.nml" }'),
    "environment": (dict, str, '{ OMP_NUM_THREADS = "1" }'),
    "constraints": (list, str, '["a < b"]'),
    "log_parameters": (list, str, '["viscosity"]'),
    "units": (dict, str, '{ speed = "m/s" }'),
}
_LAYOUT = "variable", "time", "select", "shape", "dtype", "dims", "extent", "level", "fill_value", "field_units"


def names() -> list[str]:
    """The solvers that can be opened by name."""
    return [*_BUILT_IN, *_SHIPPED]


def open_solver(source: str | Path) -> Solver:
    """A solver by name, or from its TOML file. Opening runs nothing, but does check that the program exists."""
    if source in _BUILT_IN:
        return _BUILT_IN[str(source)]
    path = _SHIPPED[str(source)] if source in _SHIPPED else Path(source).expanduser()
    if not path.is_file():
        raise ConfeviError(f"There is no solver {str(source)!r}. Give a TOML file, or one of {listing(names())}.")
    if os.name != "posix":
        raise ConfeviError("External solvers need Linux or macOS. On Windows, use WSL.")
    try:
        solver = _external(tomllib.loads(path.read_text(encoding="utf-8-sig")), path)
    except (ConfeviError, OSError, UnicodeDecodeError, tomllib.TOMLDecodeError) as error:
        raise ConfeviError(f"Cannot use the solver file {path}: {error}") from error
    solver.program()
    return solver


def _external(settings: dict[str, Any], path: Path) -> ExternalSolver:
    _check_keys(settings)
    if not 0 < settings["time_limit"] < math.inf:
        raise ConfeviError(f"`time_limit` is {settings['time_limit']}; it must be a positive number of seconds.")
    home = path.absolute().parent
    declared = (settings.get(key, ()) for key in ("ranges", "constraints", "log_parameters", "units"))
    solver = ExternalSolver(
        name=path.stem,
        space=ParameterSpace.declare(*declared),
        command=tuple(settings["command"]),
        time_limit=settings["time_limit"],
        # Bytes that are not UTF-8, such as an old comment in Latin-1, reach the program as they were.
        inputs={
            _inside(name): (home / template).read_bytes().decode(errors="surrogateescape")
            for name, template in settings.get("inputs", {}).items()
        },
        environment=settings.get("environment", {}),
        output=_output(settings["output"]),
        home=home,
    )
    _check_placeholders(solver)
    return solver


def _output(settings: dict[str, Any]) -> Output:
    layout = dict(settings)
    file, long_name = layout.pop("file", None), layout.pop("long_name", None)
    _check_known(layout, ("file", "long_name", *_LAYOUT), "output.")
    if not isinstance(file, str):
        raise ConfeviError('[output] needs the file to read. Add it, as in file = "result.nc".')
    return Output(_inside(file), checked(layout, "[output] "), long_name and str(long_name))


def _check_known(settings: dict[str, Any], keys: Collection[str], prefix: str = "") -> None:
    if unknown := [prefix + key for key in settings if key not in keys]:
        raise ConfeviError(
            f"Unknown key {listing(unknown)}. The keys are {listing(keys)}; top-level ones go above the first [table]."
        )


def _check_keys(settings: dict[str, Any]) -> None:
    _check_known(settings, _KEYS)
    for key, (kind, inner, example) in _KEYS.items():
        value = settings.get(key)
        if key in _REQUIRED and value in (None, [], ""):
            raise ConfeviError(f"`{key}` is missing. Add it, as in {key} = {example}.")
        items: Any = value.values() if isinstance(value, dict) else value
        if value is not None and not (isinstance(value, kind) and (not inner or all(type(i) is inner for i in items))):
            raise ConfeviError(f"`{key}` is {value!r}, but it must look like {key} = {example}.")


def _inside(name: str) -> str:
    if Path(name).is_absolute() or ".." in Path(name).parts or not Path(name).name:
        raise ConfeviError(f"{name!r} is not a file inside a run's own folder. Give a relative name, without '..'.")
    return name


def _check_placeholders(solver: ExternalSolver) -> None:
    """A parameter that never reaches the program would make every run the same, without any error."""
    parameters = set(solver.space.names)
    if reserved := parameters & {HERE, *BOOKKEEPING}:
        raise ConfeviError(f"{listing(sorted(reserved))} has another meaning here. Rename the parameter.")
    if placeholders(solver.command[0]) - {HERE}:
        raise ConfeviError(f"The program is {solver.command[0]!r}. Give each argument as its own item of `command`.")
    used = placeholders("\n".join([*solver.command, *solver.inputs.values(), *solver.environment.values()]))
    if unknown := used - parameters - {HERE}:
        raise ConfeviError(
            f"The placeholder {listing(sorted(unknown))} has no entry under [ranges]. Add or correct it."
        )
    if unused := sorted(parameters - used):
        raise ConfeviError(
            f"Nothing passes {listing(unused)} on. Put {{{{{unused[0]}}}}} in a template or the command."
        )
