"""How a command ends: a message and a status, never a traceback, for what a user can get wrong."""

import sys

import typer

from confevi_core.errors import ConfeviError


def new_app(description: str) -> typer.Typer:
    return typer.Typer(help=description, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)


def run(app: typer.Typer) -> None:
    try:
        app()
    except ConfeviError as error:
        sys.exit(f"Error: {error}")
