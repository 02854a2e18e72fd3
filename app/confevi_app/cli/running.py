"""How a command ends: a message and a status, never a traceback, for what a user can get wrong."""

import atexit
import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import typer

from confevi_core.errors import ConfeviError


def new_app(description: str) -> typer.Typer:
    return typer.Typer(help=description, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)


@contextmanager
def loading() -> Iterator[None]:
    """The libraries' objects are here to stay. Scanning them for garbage would slow the start, then stall frames."""
    gc.disable()
    try:
        yield
        gc.freeze()
    finally:
        gc.enable()


def run(app: typer.Typer) -> None:
    atexit.register(gc.freeze)  # or Python would take most of a second to collect the libraries as it ends
    try:
        app()
    except ConfeviError as error:
        sys.exit(f"Error: {error}")
