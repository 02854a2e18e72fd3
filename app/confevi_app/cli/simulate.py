"""`confevi simulate`: make an ensemble with a solver."""

from pathlib import Path
from typing import Annotated

import typer

from confevi_app.cli.options import Scheduler, Seed, cluster_at
from confevi_core.errors import ConfeviError

_FAILURES_SHOWN = 3


def simulate(
    solver: Annotated[
        str, typer.Argument(metavar="SOLVER", help="A TOML file, or plume, plume2d, cloverleaf, nyx or ocean.")
    ],
    output: Annotated[Path, typer.Option("-o", "--output", metavar="FOLDER", help="The folder for the runs.")],
    count: Annotated[int | None, typer.Option("-n", "--count", min=1, help="Draw this many designs at random.")] = None,
    table: Annotated[Path | None, typer.Option(metavar="FILE", help="Run the rows of this table.")] = None,
    random: Annotated[
        bool, typer.Option("--random", help="The table's rows were drawn at random, so its runs may calibrate.")
    ] = False,
    seed: Seed = 0,
    workers: Annotated[
        int | None, typer.Option(min=1, help="Runs at once. Default: one a core, or all a cluster takes.")
    ] = None,
    scheduler: Scheduler = None,
) -> None:
    """Run a solver on many designs, into a folder that `confevi fit` reads. Repeat the command to resume."""
    if (count is None) == (table is None):
        raise ConfeviError("Give one of -n COUNT, for a random design, and --table FILE.")
    from confevi_core.ensemble.tables import read_table
    from confevi_core.solvers import simulation
    from confevi_core.solvers.opening import open_solver

    opened = open_solver(solver)
    designs = read_table(table) if table else count
    try:
        with cluster_at(scheduler) as client:
            outcome = simulation.simulate(
                opened, designs, output, seed=seed, random=random, workers=workers, scheduler=client
            )
    except KeyboardInterrupt:
        typer.echo(f"Stopped. The finished runs are in {output}; repeat the command to resume.", err=True)
        raise typer.Exit(130) from None

    typer.echo(
        f"{output}: {len(outcome.solved)} solved, {len(outcome.reused)} already there, {len(outcome.failed)} failed."
    )
    for run, reason in list(outcome.failed.items())[:_FAILURES_SHOWN]:
        typer.echo(f"Run {run}: {reason}", err=True)
    if not outcome.solved and not outcome.reused:
        raise ConfeviError("Every run failed. Correct the solver or the designs, and repeat the command.")
    if outcome.failed:
        typer.echo("`confevi inspect` lists every failure. Repeating the command tries those runs again.", err=True)
    if table and not random:
        typer.echo("New runs from a table train but never calibrate. If its rows were drawn at random, add --random.")
