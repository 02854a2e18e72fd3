"""`confevi calibrate`: replace a model's calibration."""

from typing import Annotated

import typer

from confevi_app.cli.options import Device, Force, Model, Output, Scheduler, check_model_output, cluster_at
from confevi_app.cli.printing import print_facts, print_findings
from confevi_app.cli.sources import Source, takes_source


@takes_source
def calibrate(
    model: Model,
    source: Source,
    output: Output,
    score: Annotated[str, typer.Option(help="scaled, or the paper's additive.")] = "scaled",
    device: Device = None,
    scheduler: Scheduler = None,
    force: Force = False,
) -> None:
    """Calibrate a model on runs that it has not seen."""
    check_model_output(output, force=force)
    from confevi_core.surrogate import load

    with cluster_at(scheduler) as client:
        surrogate = load(model, device=device)
        runs = source.open(columns=surrogate.space.names)
        print_findings(runs)
        surrogate = surrogate.conformalize(runs, score=score, scheduler=client, progress=True)
    surrogate.save(output, overwrite=force)
    print_facts(surrogate.describe() | {"Saved": str(output)})
