"""The command `confevi-app`."""

import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Annotated

import typer

from confevi_app import memory
from confevi_app.cli.options import Device, Settings, parse_settings
from confevi_app.cli.running import loading, new_app, run
from confevi_app.scene.opengl import check_opengl
from confevi_app.server import display
from confevi_app.server.sockets import bind
from confevi_app.server.workspace import Workspace
from confevi_core.errors import ConfeviError

app = new_app("Explore a surrogate live in the browser. With no model, a start page opens.")


@app.command()
def launch(
    model: Annotated[
        str | None, typer.Argument(metavar="[MODEL]", help="A .confevi file, or a dataset's name.")
    ] = None,
    dataset: Annotated[str | None, typer.Option(metavar="NAME", help="A bundled dataset, such as cloverleaf.")] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port, on 127.0.0.1. 0 takes a free one.")] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page in the default browser.")] = True,
    window: Annotated[bool, typer.Option("--window", help="Open a native window instead.")] = False,
    solver: Annotated[str | None, typer.Option(metavar="FILE", help="A solver's TOML file or name.")] = None,
    runs_folder: Annotated[Path | None, typer.Option(help="Where the solver's runs are kept.")] = None,
    view: Annotated[Path | None, typer.Option(metavar="FILE", help="A saved view or figure to start from.")] = None,
    settings: Settings = None,
    device: Device = None,
) -> None:
    """Explore a surrogate live in the browser. With no model, a start page opens."""
    design = parse_settings(settings)
    if model is not None and dataset is not None:
        raise ConfeviError(f"Got both the model {model} and --dataset {dataset}. Give one of them.")
    if model is None and dataset is None and (view or design):
        raise ConfeviError("--view and --set need a model. Give a MODEL or --dataset as well.")
    if window:
        display.check_window()
    memory.share_one_heap()
    with bind(port) as listener:
        for stop in signal.SIGINT, signal.SIGTERM:  # a shell that starts us in the background has SIGINT ignored
            signal.signal(stop, signal.default_int_handler)
        with loading(), ThreadPoolExecutor(1) as pool:
            opengl = pool.submit(check_opengl)  # a process of its own, which runs while the libraries load
            from confevi_app.starting import Start

            start = Start(Workspace(), device=device, solver=solver, runs_folder=runs_folder)
            if dataset is not None:
                start.open_dataset(dataset, view=view, design=design)
            elif model is not None:
                start.open_model(model, view=view, design=design)
            if start.workspace.state is None or start.workspace.state.scene.ndim == 3:
                opengl.result()
            url = _serve(start.workspace, listener)
        print(url, flush=True)
        if window:
            display.open_in_window(url)
        else:
            if browser:
                display.open_in_browser(url, start.workspace)
            typer.echo("Serving on this machine only. Press Ctrl-C to stop.", err=True)
            display.wait_for_interrupt()


def _serve(workspace: Workspace, listener: socket.socket) -> str:
    from confevi_app.server.host import host
    from confevi_app.server.screen import warm_up

    url = host().url(workspace, host().listen(listener.dup()))
    if workspace.state:
        warm_up(workspace.state)  # last, so that it runs while the browser has the other core
    return url


def main() -> None:
    run(app)
