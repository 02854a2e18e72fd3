"""`confevi fit`: from runs to a model file."""

import warnings
from pathlib import Path
from typing import Annotated

import typer

from confevi_app.cli.options import Device, Force, Output, Scheduler, Seed, check_model_output, cluster_at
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
    scheduler: Scheduler = None,
    checkpoint: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Where to keep the work in progress. Default: by the output.")
    ] = None,
    force: Force = False,
) -> None:
    """Learn a surrogate from runs, calibrate it, and save it. Repeat the command to resume."""
    check_model_output(output, force=force)
    from confevi_core import checkpoints, fitting

    # Hidden, so that it is never taken for runs, even in their own folder.
    folder = (checkpoint or output.parent).expanduser() / f".{output.name}.checkpoint"
    with cluster_at(scheduler) as client, warnings.catch_warnings(action="ignore", category=fitting.CalibrationWarning):
        runs = source.open()
        print_findings(runs)
        held = None
        if calibration is not None:
            held = source.alike(calibration, calibration_parameters).open(columns=runs.space.names)
            print_findings(held)
        typer.echo(f"Work in progress is kept in {folder}. If the fit is stopped, repeat the command to resume.")
        surrogate = fitting.fit(
            runs,
            calibration=held,
            model=model,
            time_budget=time_budget,
            seed=seed,
            device=device,
            scheduler=client,
            checkpoint=folder,
            keep_checkpoint=True,
        )
    surrogate.save(output, overwrite=force)
    checkpoints.discard_all(folder)
    print_facts(surrogate.describe() | {"Saved": f"{output}. To explore it: confevi-app {output}"})
    if surrogate.calibration_failure:
        raise ConfeviError(surrogate.calibration_failure)
