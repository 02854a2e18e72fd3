"""The process's one web server. It has a thread of its own, so pages stay live while a script or a cell runs."""

import asyncio
import logging
import socket
import threading
from collections.abc import Coroutine
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from bokeh.application.handlers.function import FunctionHandler
from bokeh.core.validation import silence
from bokeh.core.validation.warnings import EMPTY_LAYOUT
from bokeh.server.tornado import BokehTornado
from panel.io.application import Application
from panel.io.server import get_static_routes
from tornado.httpserver import HTTPServer
from tornado.ioloop import IOLoop
from tornado.web import StaticFileHandler

from confevi_app import jobs
from confevi_app.panels import page
from confevi_app.server.bridge import start_trame
from confevi_app.server.downloads import DownloadHandler
from confevi_app.server.guard import Guard
from confevi_app.server.screen import finish_drawing
from confevi_app.server.sockets import LOOPBACK, bind
from confevi_app.server.workspace import Workspace

T = TypeVar("T")

_TIDY_SECONDS = 10


class Host:
    def __init__(self) -> None:
        self._ports: list[int] = []
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="confevi-server", daemon=True)
        self._thread.start()
        self._server = self._run(_start())
        # `atexit` would be too late: before it, Python waits for the jobs and refuses the pages' new ones.
        threading._register_atexit(self._stop)  # type: ignore[attr-defined]

    def listen(self, listener: socket.socket) -> int:
        async def add() -> None:
            self._server.add_socket(listener)

        self._run(add())
        self._ports.append(listener.getsockname()[1])
        return self._ports[-1]

    def port(self, wanted: int | None = None) -> int:
        """The port that is `wanted`, or else the one that all explorers share. It is opened on first use."""
        if wanted in self._ports or (self._ports and not wanted):
            return wanted or self._ports[0]
        return self.listen(bind(wanted or 0))

    def prefer(self, wanted: int) -> None:
        """Make this the port that explorers share."""
        port = self.port(wanted)
        self._ports.sort(key=lambda other: other != port)

    def url(self, workspace: Workspace, port: int | None = None) -> str:
        return f"http://{LOOPBACK}:{self.port(port)}/?token={workspace.token}"

    def _stop(self) -> None:
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join(_TIDY_SECONDS)
        jobs.cancel_all(_TIDY_SECONDS)
        finish_drawing()

    def _run(self, work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()


@cache
def host() -> Host:
    return Host()


class _Assets(StaticFileHandler):
    def get_cache_time(self, path: str, modified: object, mime_type: str) -> int:
        """Every widget links the same style sheet. The token in the address changes on each launch."""
        return self.CACHE_MAX_AGE


async def _start() -> HTTPServer:
    logging.getLogger("bokeh.server.views.ws").setLevel(logging.ERROR)  # it warns whenever a tab is closed mid-update
    silence(EMPTY_LAYOUT)  # the drawer and some rows start empty
    routes = [
        *await start_trame(),
        (r"/assets/(.*)", _Assets, {"path": Path(page.__file__).with_name("static")}),
        (r"/download/(\w+)", DownloadHandler),
        *get_static_routes({}),
    ]
    application = BokehTornado(
        {"/": Application(FunctionHandler(page.build))},
        extra_patterns=routes,
        extra_websocket_origins=["*"],  # the guard checks origins, in a way that allows for tunnels
        use_index=False,
        include_cookies=[],  # Bokeh copies these into the page, and Jupyter's are among them
        include_headers=[],
        unused_session_lifetime_milliseconds=30_000,  # the time that a browser has to load the page
        check_unused_sessions_milliseconds=5000,
        log_function=lambda handler: None,  # an access log would hold the token
    )
    application.initialize(IOLoop.current())
    application.start()
    return HTTPServer(Guard(application))
