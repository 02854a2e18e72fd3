"""`confevi suggest`: the next runs as a table, or with a solver the whole loop of suggesting, running and refitting."""

from pathlib import Path
from typing import Annotated, Any

import typer

from confevi_app.cli.options import Device, Force, Model, Seed
from confevi_app.cli.printing import print_facts
from confevi_core.errors import ConfeviError
from confevi_core.files import check_writable


def suggest(
    model: Model,
    count: Annotated[int, typer.Option("-n", "--count", min=1, help="How many runs: with --solver, in each round.")],
    output: Annotated[Path, typer.Option("-o", "--output", help="The table to write: with --solver, the new model.")],
    pool: Annotated[Path | None, typer.Option(metavar="TABLE", help="Choose among the rows of this table.")] = None,
    solver: Annotated[
        str | None, typer.Option(metavar="FILE", help="Run the suggestions and refit, in a loop. Or plume, plume2d.")
    ] = None,
    folder: Annotated[Path | None, typer.Option(help="Where the solver's runs are kept.")] = None,
    runs: Annotated[
        list[str] | None, typer.Option(metavar="SOURCE", help="The model's runs. May be repeated. Default: --folder.")
    ] = None,
    parameters: Annotated[str | None, typer.Option(metavar="TABLE", help="The table of --runs.")] = None,
    budget: Annotated[int | None, typer.Option(min=1, help="The most runs that the loop adds. Default: -n.")] = None,
    target_error: Annotated[
        float | None, typer.Option(help="Stop at this cross-validated error, such as 0.02.")
    ] = None,
    time_budget: Annotated[float, typer.Option(metavar="SECONDS", help="How long the last fit may train.")] = 600,
    workers: Annotated[int | None, typer.Option(min=1, help="Runs at once. Default: one for each core.")] = None,
    seed: Seed = 0,
    device: Device = None,
    force: Force = False,
) -> None:
    """Propose the runs that would improve a model most. With --solver, also run them and refit."""
    looping = {"folder": folder, "runs": runs, "parameters": parameters, "budget": budget}
    given = [name for name, value in (looping | {"target-error": target_error, "workers": workers}).items() if value]
    if solver is None and given:
        raise ConfeviError(f"--{given[0]} is for the loop. Add --solver, or leave it out.")
    if solver is not None and (folder is None or pool is not None or output.suffix != ".confevi"):
        raise ConfeviError(
            "With --solver, give --folder for the runs and -o NAME.confevi for the model, and no --pool."
        )
    check_writable(output, overwrite=force)
    from confevi_core.ensemble.tables import read_table, write_table
    from confevi_core.surrogate import load

    surrogate = load(model, device=device)
    if solver is None:
        table = surrogate.suggest(count, pool and read_table(pool), seed=seed, progress=True)
        write_table(table, output, overwrite=force)
        typer.echo(f"Wrote {count} runs to {output}, most useful first. Keep its train_only column in your table.")
        return

    from confevi_core.ensemble.opening import open_ensemble
    from confevi_core.improving import improve
    from confevi_core.solvers.opening import open_solver

    opened, sources = open_solver(solver), runs or [str(folder)]
    known = open_ensemble(
        sources if len(sources) > 1 else sources[0], parameters=parameters, columns=surrogate.space.names, progress=True
    )
    options: dict[str, Any] = {"target_error": target_error, "time_budget": time_budget, "workers": workers}
    try:
        result = improve(
            surrogate,
            known,
            opened,
            str(folder),
            budget=budget or count,
            batch=count,
            seed=seed,
            on_round=_say,
            **options,
        )
    except KeyboardInterrupt:
        typer.echo(f"Stopped. The finished runs are in {folder}; repeat the command to resume.", err=True)
        raise typer.Exit(130) from None
    result.surrogate.save(output, overwrite=force)
    met = target_error is not None and result.history["error"].iloc[-1] <= target_error
    ending = {"Stopped": "the target is met" if met else "the budget is spent", "Saved": str(output)}
    print_facts(result.surrogate.describe() | ending)


def _say(row: dict[str, float]) -> None:
    typer.echo(f"{row['runs']} training runs, {row['new']} new: cross-validated error {100 * row['error']:.3g}%")
