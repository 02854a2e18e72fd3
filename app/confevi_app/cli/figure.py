"""`confevi figure`: a figure or a movie, with no display or browser."""

from pathlib import Path
from typing import Annotated, Any

import typer

from confevi_app.cli.options import Device, Force, Model, Output, Settings, parse_settings
from confevi_core.files import check_writable


def _option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text)


def figure(
    model: Model,
    output: Output,
    settings: Settings = None,
    view: Annotated[Path | None, _option("FILE", "A saved view or figure to remake. Other options change it.")] = None,
    fields: Annotated[str | None, _option("NAME,...", "The panels, such as prediction,width.")] = None,
    mode: Annotated[str | None, _option("NAME", "volume, slices, isosurface, envelope or exceedance.")] = None,
    iso_value: Annotated[float | None, _option("VALUE", "The value that the last three modes draw.")] = None,
    confidence_level: Annotated[float | None, _option("LEVEL", "Between 0 and 1. Default: 0.9.")] = None,
    guarantee: Annotated[str | None, _option("NAME", "voxel, field or none.")] = None,
    theme: Annotated[str | None, _option("NAME", "light or dark.")] = None,
    truth: Annotated[Path | None, _option("FILE", "The solver's field, for truth, error and misses.")] = None,
    rescale: Annotated[bool, typer.Option("--rescale", help="Set the colour limits from what is shown.")] = False,
    width: Annotated[str | None, _option("LENGTH", "single, medium, double, or as 120mm, 6.5in, 3000px.")] = None,
    dpi: Annotated[float | None, _option("DPI", "Default: 300, or more to be 2,000 pixels wide.")] = None,
    font_size: Annotated[float | None, _option("POINTS", "Of the labels. Default: 7.")] = None,
    columns: Annotated[int | None, _option("COUNT", "Panels in a row.")] = None,
    transparent: Annotated[bool | None, typer.Option("--transparent/--opaque", help="The background.")] = None,
    letters: Annotated[bool | None, typer.Option(help="Letter the panels. Default: on.")] = None,
    caption: Annotated[bool | None, typer.Option(help="State the design and the promise. Default: on.")] = None,
    sweep: Annotated[str | None, _option("NAME", "For a movie: move this parameter over its range.")] = None,
    orbit: Annotated[bool | None, typer.Option(help="For a movie: turn once around the box.")] = None,
    seconds: Annotated[float | None, _option("SECONDS", "A movie's length. Default: 4.")] = None,
    device: Device = None,
    force: Force = False,
) -> None:
    """Draw the answer at one design as .png, .pdf, .svg or .mp4. The file holds its view, so --view remakes it."""
    design = parse_settings(settings)
    check_writable(output, overwrite=force)
    from confevi_app.figures.export import save_figure
    from confevi_core import load
    from confevi_core.ensemble.opening import read_field

    entries: dict[str, Any] = {
        "design": design,
        "fields": None if fields is None else fields.replace(",", " ").split(),
        "mode": mode,
        "iso_value": iso_value,
        "confidence_level": confidence_level,
        "guarantee": guarantee,
        "theme": theme,
    }
    surrogate = load(model, device=device)
    path = save_figure(
        surrogate,
        view,
        output,
        truth=None if truth is None else read_field(truth),
        rescale=rescale,
        overwrite=force,
        progress=True,
        width=width,
        dpi=dpi,
        font_size=font_size,
        columns=columns,
        transparent=transparent,
        letters=letters,
        caption=caption,
        sweep=sweep,
        orbit=orbit,
        seconds=seconds,
        **{name: value for name, value in entries.items() if value is not None},
    )
    typer.echo(f"Wrote {path}.")
