"""The SOURCE argument and its options, which every command that reads runs shares."""

import functools
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

import typer

from confevi_core.errors import ConfeviError

if TYPE_CHECKING:
    from confevi_core.ensemble.ensemble import Ensemble


def _option(flag: str, metavar: str, text: str, kind: Any = str) -> Any:
    return Annotated[kind | None, typer.Option(flag, metavar=metavar, help=text)]


_ARGUMENT = Annotated[
    list[str],
    typer.Argument(
        metavar="SOURCE...",
        help="A file, a folder, a quoted pattern such as 'runs/{id}_{a}.nc', or a TOML recipe. Several are pooled.",
    ),
]
_OPTIONS = {
    "parameters": _option("--parameters", "TABLE", "The table of parameters, with a row for each run."),
    "variable": _option("--variable", "NAME", "The field to model, if the files hold several."),
    "time": _option("--time", "VALUE", "The time or step to use, or 'last'."),
    "columns": _option("--columns", "A,B,...", "The columns that are parameters."),
    "id_column": _option("--id-column", "NAME", "The column of run ids."),
    "pairing": _option("--pairing", "HOW", "Where one side has no run ids: 'position', 'from 0' or 'from 1'."),
    "ranges": _option("--range", "NAME=LOW:HIGH", "A parameter's range. May be repeated.", list[str]),
    "constraints": _option("--constraint", "TEXT", "An inequality such as 'a < b'. May be repeated.", list[str]),
    "shape": _option("--shape", "NZ,NY,NX", "The shape of one run, slowest axis first, if the file has none."),
    "dtype": _option("--dtype", "TYPE", "The number type of headerless files, such as float32 or '>f8'."),
    "dims": _option("--dims", "Z,Y,X", "Names for a run's axes, slowest first."),
    "run_dim": _option("--run-dim", "NAME", "The axis that runs over the runs."),
    "mesh": _option("--mesh", "FILE", "The positions of an unstructured field's points."),
    "recipe": _option("--recipe", "RECIPE", "A TOML file or a bundled recipe's name, to apply to the folder SOURCE."),
}
_OF_THE_FIELD = ("variable", "time", "shape", "dtype", "dims", "run_dim", "mesh", "recipe")


@dataclass(frozen=True)
class Source:
    """Runs as a command line names them. `options` are those of `open_ensemble`."""

    location: str | list[str]
    options: dict[str, Any]

    def open(self, **defaults: Any) -> "Ensemble":
        """Read and screen the runs. What the user typed overrides `defaults`."""
        from confevi_core.ensemble.opening import open_ensemble

        options: dict[str, Any] = {"progress": True, **defaults, **self.options}
        return open_ensemble(self.location, **options)

    def alike(self, location: str, parameters: str | None = None) -> "Source":
        """Other runs whose fields are read the same way. They have their own table: ids may repeat between sets."""
        options = {name: value for name, value in self.options.items() if name in _OF_THE_FIELD}
        return Source(location, options | ({"parameters": parameters} if parameters else {}))


def takes_source(command: Callable[..., None]) -> Callable[..., None]:
    """Make a command's parameter `source: Source` into the SOURCE argument and its options."""

    @functools.wraps(command)
    def expanded(source: list[str], **given: Any) -> None:
        typed = {name: text for name in _OPTIONS if (text := given.pop(name, None))}
        location = source[0] if len(source) == 1 else source
        command(source=Source(location, {name: _parse(name, text) for name, text in typed.items()}), **given)

    keyword = inspect.Parameter.KEYWORD_ONLY
    parameters = [
        item.replace(kind=keyword, annotation=_ARGUMENT if item.name == "source" else item.annotation)
        for item in inspect.signature(command).parameters.values()
    ]
    parameters += [inspect.Parameter(name, keyword, default=None, annotation=kind) for name, kind in _OPTIONS.items()]
    vars(expanded)["__signature__"] = inspect.Signature(parameters)
    expanded.__annotations__ = {item.name: item.annotation for item in parameters}
    return expanded


def _parse(name: str, text: Any) -> Any:
    if name in ("columns", "dims", "run_dim"):
        return [part.strip() for part in text.split(",")]
    if name == "shape":
        sizes = text.lower().replace("x", " ").replace(",", " ").split()
        if not all(size.isdecimal() for size in sizes):
            raise ConfeviError(f"--shape needs whole numbers, such as 64,128,256, but got {text!r}.")
        return [int(size) for size in sizes]
    return _ranges(text) if name == "ranges" else text


def _ranges(texts: Sequence[str]) -> dict[str, tuple[float, float]]:
    ranges = {}
    for text in texts:
        name, _, bounds = text.rpartition("=")
        try:
            low, high = map(float, bounds.split(":"))
        except ValueError:
            raise ConfeviError(f"--range needs NAME=LOW:HIGH, with points for decimals, but got {text!r}.") from None
        ranges[name.strip()] = low, high
    return ranges
