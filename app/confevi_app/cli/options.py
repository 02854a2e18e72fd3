"""Arguments that several commands share."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from confevi_core.errors import ConfeviError
from confevi_core.files import check_writable

if TYPE_CHECKING:
    from distributed import Client

Model = Annotated[str, typer.Argument(metavar="MODEL", help="A .confevi file, or the name of a bundled dataset.")]
Output = Annotated[Path, typer.Option("-o", "--output", help="Where to write the result.")]
Force = Annotated[bool, typer.Option("--force", help="Overwrite the output if it exists.")]
Device = Annotated[str | None, typer.Option(help="Where to compute: cpu, cuda or mps. Default: the best present.")]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler, whose workers then do the heavy work.")
]
Seed = Annotated[int, typer.Option(min=0, help="Seed of every random choice.")]
Level = Annotated[float, typer.Option("--confidence-level", help="The confidence level, between 0 and 1.")]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="A parameter's value. The others take the model's defaults."),
]


def parse_settings(settings: Sequence[str] | None) -> dict[str, float]:
    values = {}
    for setting in settings or ():
        name, _, text = (part.strip() for part in setting.rpartition("="))
        try:
            value = float(text)
        except ValueError:
            name = ""
        if not name:
            raise ConfeviError(f"--set needs NAME=NUMBER, with a point for decimals, but got {setting!r}.")
        if name in values:
            raise ConfeviError(f"--set gives {name!r} twice. Keep one.")
        values[name] = value
    return values


def check_model_output(output: Path, *, force: bool) -> None:
    """Even --force replaces only a model with a model, so that a slip cannot cost the runs."""
    if check_writable(output, overwrite=force).exists() and output.suffix != ".confevi":
        raise ConfeviError(f"{output} is not a .confevi file, so it is not replaced by a model. Choose another name.")


@contextmanager
def cluster_at(scheduler: str | None) -> Iterator["Client | None"]:
    """Connect before any long work, so that a wrong address fails at once."""
    from confevi_core.cluster import connected

    with connected(scheduler) as client:
        if client:
            workers = len(client.nthreads())
            typer.echo(f"Dask workers at {scheduler}: {workers or 'none yet, so the work waits for one'}.")
        yield client
