"""`confevi fit`: from runs to a model file."""

import warnings
from typing import Annotated

import typer

from confevi_app.cli.options import Device, Force, Output, Seed, check_model_output
from confevi_app.cli.printing import print_facts, print_findings
from confevi_app.cli.sources import Source, takes_source
from confevi_core.errors import ConfeviError


@takes_source
def fit(
    source: Source,
    output: Output,
    calibration: Annotated[
        str | None, typer.Option(metavar="SOURCE", help="Other runs, which only calibrate. Default: split SOURCE.")
    ] = None,
    calibration_parameters: Annotated[
        str | None, typer.Option(metavar="TABLE", help="The table of the calibration runs.")
    ] = None,
    model: Annotated[str, typer.Option(metavar="M", help="auto, latent, cnn or paper.")] = "auto",
    time_budget: Annotated[float, typer.Option(metavar="SECONDS", help="How long a network may train.")] = 600,
    seed: Seed = 0,
    device: Device = None,
    force: Force = False,
) -> None:
    """Learn a surrogate from runs, calibrate it, and save it."""
    check_model_output(output, force=force)
    from confevi_core import fitting

    runs = source.open()
    print_findings(runs)
    held = None
    if calibration is not None:
        held = source.alike(calibration, calibration_parameters).open(columns=runs.space.names)
        print_findings(held)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", fitting.CalibrationWarning)
        surrogate = fitting.fit(runs, calibration=held, model=model, time_budget=time_budget, seed=seed, device=device)
    surrogate.save(output, overwrite=force)
    print_facts(surrogate.describe() | {"Saved": f"{output}. To explore it: confevi-app {output}"})
    for warning in caught:
        if warning.category is fitting.CalibrationWarning:
            raise ConfeviError(str(warning.message))
