"""Recipes: small TOML files that hold the options of `open_ensemble`."""

import difflib
import json
import os
import re
import tomllib
from collections.abc import Callable, Mapping
from importlib.resources import files
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np

from confevi_core.ensemble.faults import ChoiceNeeded
from confevi_core.errors import ConfeviError
from confevi_core.files import replacing

RECIPE = "recipe.toml"
"""A folder that holds a file of this name is read as it says."""

PATHS = ("source", "parameters", "mesh", "triangles")
_MAX_BYTES = 2**20

Test = Callable[[Any], bool]


def _is(*kinds: Any) -> Test:
    return lambda value: isinstance(value, kinds) and (bool in kinds or not isinstance(value, bool))


def _list_of(test: Test, size: int | None = None) -> Test:
    sequence = _is(list, tuple, np.ndarray)
    return lambda value: sequence(value) and all(map(test, value)) and size in (None, len(value))


def _table_of(test: Test) -> Test:
    return lambda value: isinstance(value, Mapping) and all(map(test, value.values()))


def _is_dtype(value: Any) -> bool:
    try:
        return np.dtype(value).kind in "fiu" and value not in ("float", "int")
    except (TypeError, ValueError, SyntaxError):
        return False


_TEXT = _is(str), "text in quotes"
_PATH = _is(str, os.PathLike), "a path in quotes"
_NAMES = _list_of(_is(str)), 'a list of names, such as ["a", "b"]'
_SHAPE = _list_of(lambda size: _is(Integral)(size) and size > 0), "a list of sizes, such as [64, 128]"
_PAIRS = _table_of(_list_of(_is(Real), 2)), "a table of pairs, such as {a = [0.5, 2.0]}, with points for decimals"
OPTIONS: dict[str, tuple[Test, str]] = {
    **dict.fromkeys(PATHS, _PATH),
    **dict.fromkeys(("variable", "sheet", "id_column", "pairing", "field_units"), _TEXT),
    **dict.fromkeys(("columns", "log_parameters", "dims", "run_dim"), _NAMES),
    **dict.fromkeys(("shape", "display_shape"), _SHAPE),
    **dict.fromkeys(("ranges", "extent"), _PAIRS),
    "constraints": (_NAMES[0], 'a list of inequalities, such as ["a < b"]'),
    "time": (_is(str, Real), 'a number, a date in quotes, "first", "last" or "all"'),
    "select": (_table_of(_is(str, Real)), "a table of coordinates, such as {depth = 5.0}"),
    "dtype": (_is_dtype, 'a number type with its size, such as "float32" or ">f8"'),
    "level": (lambda value: _is(Integral)(value) and value >= 0, "a whole number from 0"),
    "fill_value": (_is(Real), "a number"),
    "units": (_table_of(_is(str)), 'a table of texts, such as {speed = "m/s"}'),
    "log": (_is(bool), "true or false"),
    "groups": (_is(str, Mapping, list), "the name of a column"),
    "keep": (_list_of(_is(str, Integral)), "a list of run ids"),
}
_LISTS = ("columns", "log_parameters", "dims", "run_dim", "constraints")


def checked(options: Mapping[str, Any], place: str = "") -> dict[str, Any]:
    """The options that are set. Refuses an unknown name or a value of the wrong kind."""
    result = {}
    for name, value in options.items():
        if name not in OPTIONS:
            close = difflib.get_close_matches(name.lower(), OPTIONS, 1)
            fix = f"Did you mean {close[0]!r}?" if close else f"The options are {', '.join(sorted(OPTIONS))}."
            raise ConfeviError(f"{place}{name!r} is not an option. {fix}")
        if value is not None:
            result[name] = [value] if name in _LISTS and isinstance(value, str) else value
            if not OPTIONS[name][0](result[name]):
                raise ConfeviError(f"{place}`{name}` must be {OPTIONS[name][1]}, but it is {_misfit(name, value)}.")
    return result


def bundled_recipes() -> dict[str, Path]:
    folder = Path(str(files("confevi_assets"))) / "recipes"
    return {path.stem: path for path in sorted(folder.glob("*.toml"))}


def find_recipe(name: str | os.PathLike[str]) -> Path:
    path = bundled_recipes().get(str(name), Path(name).expanduser())
    if not path.is_file():
        raise ChoiceNeeded(f"There is no recipe {str(name)!r}.", "recipe", bundled_recipes())
    return path


def read_recipe(path: Path, folder: Path) -> dict[str, Any]:
    """The options in a recipe, with its paths taken from `folder`."""
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise ConfeviError(f"{path.name} is past the limit of 1 MB for a recipe.")
        text = path.read_text(encoding="utf-8-sig")
        options = tomllib.loads(text)
    except OSError as error:
        raise ConfeviError(f"Cannot read the recipe {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise ConfeviError(f"{path.name} is not UTF-8 text. Save it as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise ConfeviError(f"{path.name} is not valid TOML: {error}.{_hint(text, str(error))}") from error
    options = checked(options, f"{path.name}: ")
    located = {name: Path(options[name].replace("\\", "/")).expanduser() for name in PATHS if name in options}
    return options | {"source": folder} | {name: folder / path for name, path in located.items()}


def write_recipe(path: str | Path, source: str | Path, options: Mapping[str, Any], *, overwrite: bool) -> None:
    """Save `source` and its options, with paths from the recipe's folder, so that the two can be moved together."""
    if Path(path).suffix != ".toml":
        raise ConfeviError(f"Cannot write {path}: a recipe's name must end in .toml.")
    options = checked({"source": source} | dict(options))
    for name in set(PATHS) & set(options):
        relative = os.path.relpath(Path(options[name]).expanduser(), Path(path).expanduser().parent)
        options[name] = Path(relative).as_posix()
    lines = [f"{name} = {_toml(value)}" for name, value in options.items() if not isinstance(value, Mapping)]
    for name, table in options.items():
        if isinstance(table, Mapping):
            lines += ["", f"[{name}]", *(f"{_toml(str(key))} = {_toml(value)}" for key, value in table.items())]
    with replacing(path, overwrite=overwrite) as draft:
        draft.write_text("\n".join(lines) + "\n", encoding="utf-8")


def _toml(value: Any) -> str:
    """Text, numbers and lists of them are written the same in JSON and in TOML."""
    return json.dumps(value, ensure_ascii=False, default=lambda item: np.asarray(item).tolist())


def _misfit(name: str, value: Any) -> str:
    if not isinstance(value, Mapping):
        return repr(value)
    key, item = next(((key, item) for key, item in value.items() if not OPTIONS[name][0]({key: item})), ("", {}))
    below = f" (`{key}` is an option of its own: move it above the line [{name}])" if key in OPTIONS else ""
    return f"{{{key} = {item!r}}}{below}"


def _hint(text: str, error: str) -> str:
    place = re.search(r"line (\d+)", error)
    line = text.split("\n")[int(place[1]) - 1] if place else ""
    hints = {
        "[“”‘’]": "Use straight quotes.",
        "[\u00a0\u200b\u202f]": "It holds an invisible character: type its spaces again.",
        r"\\": "Write paths with / in place of \\.",
        r"=\s*-?\d+,\d": "Write decimals with a point.",
        "^[^=]*$": "Start a title or a remark with #.",
    }
    hint = next((hint for pattern, hint in hints.items() if re.search(pattern, line)), "Put text in quotes.")
    return f" The line is {line.strip()[:80]!r}. {hint}" if line else ""
