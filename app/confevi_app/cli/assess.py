"""`confevi assess`: the trust gate's verdict on each design."""

from pathlib import Path
from typing import Annotated

import typer

from confevi_app.cli.designs import Table, read_designs
from confevi_app.cli.options import Device, Force, Level, Model, Settings, parse_settings
from confevi_app.cli.running import loading
from confevi_core.errors import ConfeviError
from confevi_core.files import check_writable


def assess(
    model: Model,
    table: Table = None,
    settings: Settings = None,
    tolerance: Annotated[float, typer.Option(help="The largest relative L2 error that is acceptable.")] = 0.05,
    confidence_level: Level = 0.9,
    output: Annotated[Path | None, typer.Option("-o", "--output", help="Also write the verdicts as a table.")] = None,
    device: Device = None,
    force: Force = False,
) -> None:
    """Say for each design whether to trust the surrogate (APPROVED) or run the solver (REVIEW, REJECT)."""
    if output is not None and check_writable(output, overwrite=force).resolve() == (table and table.resolve()):
        raise ConfeviError(f"{output} is the input table. Write the verdicts to another file.")
    values = parse_settings(settings)
    with loading():
        from confevi_core.ensemble.columns import beside
        from confevi_core.ensemble.tables import write_table
        from confevi_core.surrogate import load

        surrogate = load(model, device=device)
    designs = read_designs(surrogate.space, table, values)
    verdicts = surrogate.assess(designs, tolerance=tolerance, confidence_level=confidence_level)
    if output is not None:
        write_table(beside(designs, verdicts), output, overwrite=force)
    for run, verdict in verdicts.iterrows():
        typer.echo(f"{run}\t{verdict.decision}\t{verdict.reason}")
