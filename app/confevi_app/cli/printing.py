"""What several commands print."""

from typing import TYPE_CHECKING

import typer

if TYPE_CHECKING:
    from confevi_core.ensemble.ensemble import Ensemble

_PROBLEMS_SHOWN = 10


def print_facts(facts: dict[str, str]) -> None:
    width = max(map(len, facts))
    for name, text in facts.items():
        typer.echo(f"{name:<{width}}  {text}")


def print_findings(runs: "Ensemble") -> None:
    for note in runs.notes:
        typer.echo(note)
    for run, reason in runs.problems.reason.head(_PROBLEMS_SHOWN).items():
        typer.echo(f"Left out run {run}: {reason}")
    if (more := len(runs.problems) - _PROBLEMS_SHOWN) > 0:
        typer.echo(f"Left out {more} more runs. `confevi inspect` lists them all.")
