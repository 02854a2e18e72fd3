"""`confevi evaluate`: score a model on runs that it has not seen."""

from pathlib import Path
from typing import Annotated

import typer

from confevi_app.cli.options import Device, Force, Model, check_model_output
from confevi_app.cli.printing import print_facts, print_findings
from confevi_app.cli.sources import Source, takes_source
from confevi_core.errors import ConfeviError


@takes_source
def evaluate(
    model: Model,
    source: Source,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="REPORT.html", help="Write a report, with plots.")
    ] = None,
    tolerance: Annotated[float, typer.Option(help="The relative L2 error that the trust gate should keep.")] = 0.05,
    peak: Annotated[float | None, typer.Option(help="Of PSNR and SSIM. Default: the range of these runs.")] = None,
    training: Annotated[
        str | None, typer.Option(metavar="SOURCE", help="The runs of the fit, for an exact nearest-run baseline.")
    ] = None,
    training_parameters: Annotated[str | None, typer.Option(metavar="TABLE", help="Their table.")] = None,
    save_model: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the model with this evaluation in it.")
    ] = None,
    examples: Annotated[int, typer.Option(min=0, help="How many of these runs to put in that file, whole.")] = 0,
    device: Device = None,
    force: Force = False,
) -> None:
    """Score a model on runs that neither fitted nor calibrated it."""
    if examples and not save_model:
        raise ConfeviError("--examples puts runs in a model file. Name it with --save-model FILE.")
    if training_parameters and not training:
        raise ConfeviError("--training-parameters is the table of the training runs. Name them with --training SOURCE.")
    if save_model:
        check_model_output(save_model, force=force)
    if output:
        from confevi_app.report.page import check_report, save_report

        check_report(output, overwrite=force)
    from confevi_core.surrogate import load

    surrogate = load(model, device=device)
    names = surrogate.space.names
    runs = source.open(columns=names)
    print_findings(runs)
    fitted = source.alike(training, training_parameters).open(columns=names) if training else None
    result = surrogate.evaluate(runs, tolerance=tolerance, training=fitted, peak=peak, progress=True)
    if output:
        result = save_report(result, output, overwrite=force, progress=True)
    if save_model:
        surrogate.with_evaluation(result, examples=examples).save(save_model, overwrite=force)
    written = {name: str(path) for name, path in (("Report", output), ("Saved", save_model)) if path}
    print_facts({"Runs": str(result.summary["runs"])} | result.describe() | written)
