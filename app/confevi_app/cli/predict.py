"""`confevi predict`: write the six fields of one design, or of a table."""

from typing import Annotated

import typer

from confevi_app.cli.designs import Table, read_designs
from confevi_app.cli.options import Device, Force, Level, Model, Output, Settings, parse_settings
from confevi_app.cli.running import loading
from confevi_core.files import check_writable


def predict(
    model: Model,
    output: Output,
    settings: Settings = None,
    table: Table = None,
    confidence_level: Level = 0.9,
    guarantee: Annotated[
        str | None, typer.Option(help="voxel, field or none. Default: voxel, if the model is calibrated.")
    ] = None,
    voxel_share: Annotated[float, typer.Option(help="The share of voxels that the field guarantee covers.")] = 0.95,
    device: Device = None,
    force: Force = False,
) -> None:
    """Write the prediction, its uncertainties and its interval, as .nc, .zarr or VTK."""
    check_writable(output, overwrite=force)
    values = parse_settings(settings)
    with loading():
        from confevi_core.export import check_export, write_fields
        from confevi_core.surrogate import load

        surrogate = load(model, device=device)
    check_export(surrogate.grid, output, overwrite=force)
    designs = surrogate.space.defaults | values if table is None else read_designs(surrogate.space, table, values)
    answer = surrogate.predict(designs, confidence_level=confidence_level, guarantee=guarantee, voxel_share=voxel_share)
    write_fields(answer, surrogate.grid, output, overwrite=force)
    typer.echo(f"Wrote {output}. {answer.attrs['promise']}")
    verdicts = surrogate.assess(designs, confidence_level=0.5)  # a rejection does not depend on the level
    if len(rejected := verdicts[verdicts.decision == "REJECT"]):
        count = f"{len(rejected)} of {len(verdicts)} designs. The first" if table else "the design"
        typer.echo(f"The trust gate rejects {count}: {rejected.reason.iloc[0]}", err=True)
