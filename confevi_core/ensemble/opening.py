"""From files to an Ensemble."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import xarray as xr

from confevi_core.ensemble.ensemble import Ensemble
from confevi_core.ensemble.faults import SourceError
from confevi_core.ensemble.field_file import opened
from confevi_core.ensemble.finding import find_files, find_table
from confevi_core.ensemble.gathering import gather
from confevi_core.ensemble.layout import Layout
from confevi_core.ensemble.readers.formats import format_of
from confevi_core.ensemble.recipes import PATHS, RECIPE, checked, find_recipe, read_recipe
from confevi_core.ensemble.recognising import recognised
from confevi_core.ensemble.runs import Runs
from confevi_core.ensemble.selection import NotThere
from confevi_core.ensemble.summary import undeclared_fills, without
from confevi_core.ensemble.tables import read_columns
from confevi_core.errors import ConfeviError
from confevi_core.progress import Progress, reporting

PathLike = str | os.PathLike[str]
Source = PathLike | Sequence[PathLike]

_LAYOUT = [item.name for item in fields(Layout)]


def open_ensemble(
    source: Source,
    *,
    parameters: Any = None,
    variable: str | None = None,
    time: float | str | None = None,
    recipe: PathLike | None = None,
    progress: Progress | bool = False,
    **options: Any,
) -> Ensemble:
    """Find the runs, join them to their parameters and screen them. No field stays in memory.

    Args:
        source: A file, a folder, a list of files, a TOML recipe, or a pattern such as `"runs/*.nc"` or
            `"{id}_{OmM}_{h}.bin"`, whose placeholders other than the id are parameters. In a list, each further
            folder, recipe or pattern is an ensemble with its own parameters, and its runs are added.
        parameters: A table's path, or a DataFrame. Default: the table in the folder, or what the files state.
        variable: The field, where the files hold several.
        time: A time, a step, `"first"` or `"last"`, where they hold several.
        recipe: A TOML file, or the name of a bundled recipe, to apply to the folder `source`.
        options: Those of `Ensemble`, and those that docs/data.md lists. They override a recipe's.
    """
    given = options | {"parameters": parameters, "variable": variable, "time": time}
    first, *others = separate(source)
    with reporting(progress) as report:
        chosen = resolve(first, recipe, given)
        runs = _open(chosen, report)
        for other in others:
            # A source with a recipe says how to read itself. One without is read like the first.
            own = resolve(other, None, {})
            alike = {name: chosen[name] for name in _LAYOUT if name in chosen and len(own) == 1}
            runs = runs.extended(_open(alike | own | {"columns": runs.space.names}, report))
    return runs


def separate(source: Source) -> list[Source]:
    """The ensembles in a list: its field files together, then each folder, recipe and pattern."""
    if isinstance(source, str | os.PathLike):
        return [source]
    items = list(source) if isinstance(source, Iterable) and not hasattr(source, "shape") else []
    if not items or not all(isinstance(item, str | os.PathLike) for item in items):
        raise ConfeviError(
            f"SOURCE must be a path or a list of paths, but it is {source!r:.60}. For arrays use `Ensemble`."
        )
    paths = [Path(item).expanduser() for item in items]
    whole = [path for path in paths if _is_whole(path)]
    files = [path for path in paths if path not in whole]
    return [files, *whole] if len(files) > 1 else [*files, *whole]


def _is_whole(path: Path) -> bool:
    if not path.exists():
        return any(sign in str(path) for sign in "*?{")
    return path.suffix.lower() == ".toml" or (path.is_dir() and not format_of(path))


def _open(options: dict[str, Any], report: Progress) -> Ensemble:
    runs, table, declared = find_runs(options, report)
    return Ensemble(runs, table, progress=report, **declared)


def read_field(path: PathLike, **options: Any) -> xr.DataArray:
    """The one field in a file of any format, in memory, NaN where masked. The options are those of `Layout`."""
    file = Path(path).expanduser()
    try:
        with opened(file, _layout(_with_paths(checked(options))), alone=False) as found:
            if len(found.runs.ids) > 1:
                raise SourceError(f"{file.name} holds {len(found.runs.ids)} runs, not one. Use `open_ensemble`.")
            values = found.runs.load(0)
    except NotThere as error:
        raise error.choice from None
    return found.runs.grid.label(without(values, undeclared_fills(values)))


def resolve(source: Source, recipe: PathLike | None, given: dict[str, Any]) -> dict[str, Any]:
    """Every option that is set, with `source`: those of the recipe that applies, overridden by those `given`."""
    objects = {
        name: given[name]
        for name in ("parameters", "groups", "ranges")
        if given.get(name) is not None and not isinstance(given[name], str | os.PathLike)
    }
    stated = _with_paths(checked({name: value for name, value in given.items() if name not in objects})) | objects
    if not isinstance(source, str | os.PathLike):
        base = {} if recipe is None else read_recipe(find_recipe(recipe), Path(source[0]).parent)
        return base | stated | {"source": [Path(path) for path in source]}
    path = Path(source).expanduser()
    if recipe is not None:
        whole = path.is_dir() and not format_of(path)
        base = read_recipe(find_recipe(recipe), path if whole else path.parent) | ({} if whole else {"source": path})
    elif path.suffix.lower() == ".toml" or (path / RECIPE).is_file():
        file = path / RECIPE if path.is_dir() else path
        base = read_recipe(file, file.parent)
    elif path.is_dir() and not {"parameters", "shape"} & set(stated) and (known := recognised(path)):
        base = read_recipe(find_recipe(known), path)
    else:
        base = {"source": path}
    tables = ("ranges", "units", "extent", "select")
    return base | stated | {name: base[name] | stated[name] for name in tables if name in base and name in stated}


def find_runs(options: dict[str, Any], report: Progress) -> tuple[Runs, Any, dict[str, Any]]:
    """The runs, their table if they have one, and the options that are left for `Ensemble`."""
    options = dict(options)
    source, table, sheet = options.pop("source"), options.pop("parameters", None), options.pop("sheet", None)
    layout = _layout({name: options.pop(name) for name in _LAYOUT if name in options})
    others = [path for path in (table, layout.mesh, layout.triangles) if isinstance(path, Path)]
    try:
        found = find_files(source, layout, others)
        runs = gather(found, layout, report)
        if table is None and found.guessed and not format_of(source):
            # Beside files that state their own parameters, a table of another name is likely to hold results.
            table = find_table(source, found.paths, by_name=bool(runs.likely))
    except OSError as error:
        raise ConfeviError(f"Cannot look in {error.filename}: {error.strerror}.") from error
    if isinstance(table, Path):
        runs.notes.append(f"The table of parameters is {table.name}.")
        table = read_columns(table, sheet=sheet)
    return runs, table, options


def _with_paths(options: dict[str, Any]) -> dict[str, Any]:
    return options | {name: Path(options[name]).expanduser() for name in PATHS if name in options}


def _layout(options: dict[str, Any]) -> Layout:
    if unknown := set(options) - set(_LAYOUT):
        raise ConfeviError(f"`{unknown.pop()}` is an option for ensembles, not for one field. Leave it out.")
    return Layout(**options)
