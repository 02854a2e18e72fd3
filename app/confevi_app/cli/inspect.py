"""`confevi inspect`: what a SOURCE holds, how it was joined, and what was left out."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from confevi_app.cli.options import Force
from confevi_app.cli.sources import Source, takes_source
from confevi_core.errors import ConfeviError

if TYPE_CHECKING:
    from confevi_core.ensemble.ensemble import Ensemble

_ROWS_SHOWN = 3


@takes_source
def inspect(
    source: Source,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="RECIPE", help="Save SOURCE and these options as a recipe.")
    ] = None,
    force: Force = False,
) -> None:
    """Show the runs in SOURCE, how they were joined to their parameters, and which were left out.

    A file that holds one field, or a table, is described as such.
    """
    from confevi_core.ensemble.ensemble import Ensemble
    from confevi_core.ensemble.faults import NoParameters
    from confevi_core.ensemble.opening import find_runs, resolve, separate
    from confevi_core.ensemble.recipes import write_recipe
    from confevi_core.files import check_writable
    from confevi_core.progress import reporting

    if output:
        check_writable(output, overwrite=force)
    given = dict(source.options)
    first, *others = separate(source.location)
    if output and (others or isinstance(first, list)):
        raise ConfeviError("A recipe has one source. Name the files with a pattern in quotes, such as 'runs/*.nc'.")
    if others:
        show(source.open())
        return
    options = resolve(first, given.pop("recipe", None), given)
    if _show_table(options):
        return
    with reporting(True) as report:
        found, table, declared = find_runs(options, report)
        try:
            runs = (
                Ensemble(found, table, progress=report, **declared) if table is not None or found.ids[1:].size else None
            )
        except NoParameters:
            _show_first(found)
            raise
    if runs is None:
        _show_first(found)
        return
    show(runs)
    if output:
        write_recipe(output, options.pop("source"), options, overwrite=force)
        typer.echo(f"\nSaved the recipe. Next: confevi fit {output} -o model.confevi")


def show(runs: "Ensemble") -> None:
    from confevi_core.ensemble.report import describe

    _facts(describe(runs))
    ranges = [
        (item.name, f"{item.low:.6g}", f"{item.high:.6g}", item.units, "log scale" * item.log)
        for item in runs.space.parameters
    ]
    _section("Parameters", [("", "from", "to", "", ""), *ranges])
    _section("Constraints", [(text,) for text in runs.space.constraints])
    first = runs.parameters.head(_ROWS_SHOWN)
    rows = [(str(run), *(f"{value:.6g}" for value in row)) for run, row in first.iterrows()]
    _section("First runs", [("run", *first.columns), *rows])
    _section("How they were read", [(note,) for note in runs.notes])
    _section("Left out", [(str(run), reason) for run, reason in runs.problems["reason"].items()])


def _show_first(found: Any) -> None:
    import numpy as np

    from confevi_core.ensemble.report import describe_grid, describe_values
    from confevi_core.ensemble.summary import summarise

    facts = {"Runs": str(len(found.ids))} | describe_grid(found.grid)
    try:
        summary = summarise(found.load(0))
        values = describe_values(summary.low, summary.high, summary.masked(int(np.prod(found.grid.shape))).mean())
    except ConfeviError as error:
        if len(found.ids) == 1:
            raise
        values = str(error)
    _facts(facts | {"Values" if len(found.ids) == 1 else "First run": values})
    _section("How it was read", [(note,) for note in found.notes])


def _show_table(options: Mapping[str, Any]) -> bool:
    """Describe SOURCE as a table of parameters, if that is all it can be."""
    from confevi_core.ensemble.columns import choose_columns, numbers
    from confevi_core.ensemble.faults import NoParameters
    from confevi_core.ensemble.tables import is_table, read_columns

    if set(options) - {"source", "columns"} or isinstance(options["source"], list) or not is_table(options["source"]):
        return False
    table = read_columns(options["source"])
    _facts({"Table": f"{len(table)} rows, {len(table.columns)} columns"})
    try:
        names, notes = choose_columns(table, picked=options.get("columns"), declared=(), ids=())
    except NoParameters as error:
        names, notes = [], [str(error)]
    values = {name: numbers(table[name]) for name in names}
    rows = [(name, *(f"{end:.10g}" for end in column.agg(["min", "max", "mean"]))) for name, column in values.items()]
    _section("Parameters", rows and [("", "from", "to", "mean"), *rows])
    _section("How it was read", [(note,) for note in notes])
    return True


def _facts(facts: Mapping[str, str]) -> None:
    _print(list(facts.items()), "")


def _section(title: str, rows: Sequence[Sequence[str]]) -> None:
    if rows:
        typer.echo(f"\n{title}")
        _print(rows, "  ")


def _print(rows: Iterable[Sequence[str]], indent: str) -> None:
    # A name in a file must not reach the terminal as a control sequence.
    cells = [["".join(char if char.isprintable() else " " for char in cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        typer.echo(indent + "  ".join(map(str.ljust, row, widths)).rstrip())
