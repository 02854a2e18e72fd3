"""Designs as a command line gives them: a table, values set by name, and the model's defaults."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from confevi_core.errors import ConfeviError

if TYPE_CHECKING:
    import pandas as pd

    from confevi_core.ensemble.space import ParameterSpace

Table = Annotated[Path | None, typer.Option(metavar="FILE", help="A table with a design in each row.")]


def read_designs(space: "ParameterSpace", path: Path | None, values: dict[str, float]) -> "pd.DataFrame":
    import pandas as pd

    from confevi_core.ensemble.tables import read_table
    from confevi_core.ensemble.wording import listing

    if path is None:
        return pd.DataFrame([space.defaults | values])
    table = read_table(path)
    if table.index.name in space.names:
        table = table.reset_index()
    if twice := [name for name in values if name in table]:
        raise ConfeviError(f"{listing(twice)} is both in {path} and in --set. Keep one.")
    missing = [name for name in space.names if name not in table and name not in values]
    unknown = [name for name in table if name not in space.names]
    if missing and unknown:  # most likely a misspelt column, which must not fall back on a default
        raise ConfeviError(
            f"{path} has no column {listing(missing)}, but has {listing(unknown)}. Rename a column, or use --set."
        )
    if missing:
        typer.echo(f"Not in {path}, so at the model's default: {listing(missing)}.", err=True)
    return table.drop(columns=unknown).assign(**{name: space.defaults[name] for name in missing} | values)
