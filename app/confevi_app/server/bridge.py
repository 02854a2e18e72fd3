"""Trame inside Panel's Tornado server: its page, its websocket, and the calls that the picture makes.

Every use of Trame's private attributes is here.
"""

import asyncio
import inspect
from contextlib import suppress
from contextvars import ContextVar
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from tornado.web import StaticFileHandler
from tornado.websocket import WebSocketClosedError, WebSocketHandler
from trame.app import get_server
from trame.ui.html import DivLayout
from trame_client.widgets.core import HtmlElement

from confevi_app.server.guard import workspace_of
from confevi_app.server.screen import Screen

_STATIC = Path(__file__).with_name("static")
_MODULE = {"scripts": ["own/picture.js"], "styles": ["own/picture.css"], "vue_use": ["confeviPicture"]}
_CALLS = "next_frame", "resize", "move", "reset_camera", "probe", "enlarge"

_screen: ContextVar[Screen] = ContextVar("screen")


async def start_trame() -> list[tuple]:
    """Start Trame on the running loop, with no port of its own, and return the routes that reach it."""
    server = get_server("confevi", client_type="vue3")
    server.cli.parse_known_args = partial(server.cli.parse_known_args, [])  # the command line is not Trame's
    server.enable_module(_MODULE)
    for name in _CALLS:
        server.trigger(name)(partial(_call, name))
    with DivLayout(server):
        HtmlElement("confevi-picture", trame_server=server)
    server.start(backend="generic", exec_mode="task", thread=True, timeout=0, disable_logging=True)
    await server.ready
    return [
        (r"/picture/ws", _Socket, {"endpoint": server._server["ws"]}),
        (r"/picture/own/(.*)", StaticFileHandler, {"path": _STATIC}),
        (r"/picture/(.*)", StaticFileHandler, {"path": server._www, "default_filename": "index.html"}),
    ]


async def _call(name: str, *arguments: Any) -> Any:
    screen = _screen.get()
    with screen.state.reporting():
        result = getattr(screen, name)(*arguments)
        return await result if inspect.isawaitable(result) else result


class _Socket(WebSocketHandler):
    def initialize(self, endpoint: Any) -> None:
        self._endpoint = endpoint
        self._tasks: set[asyncio.Task] = set()
        self._screen: Screen | None = None

    async def open(self, *args: str, **kwargs: str) -> None:
        self._workspace = workspace = workspace_of(self.request)
        if workspace.state is None:
            self.close()
            return
        self.set_nodelay(True)
        self._screen = Screen(workspace.state)
        loop = asyncio.get_running_loop()
        self._unsubscribe = workspace.subscribe(lambda: loop.call_soon_threadsafe(self.close))
        self._link = await self._endpoint.connect()
        self._link.on_message(self._send)

    def on_message(self, message: str | bytes) -> None:
        """Each call is a task of its own, since the one for the next frame may wait for hours."""
        if self._screen:
            _screen.set(self._screen)
            task = asyncio.create_task(self._link.send(isinstance(message, bytes), SimpleNamespace(data=message)))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)

    def on_close(self) -> None:
        if self._screen:
            for task in self._tasks:
                task.cancel()
            self._unsubscribe()
            self._screen.close()
            client = self._link.client_id
            self._link.closed = True
            self._endpoint.authentified_client_ids.discard(client)
            del self._endpoint.connections[client], self._endpoint.unchunkers[client]

    async def _send(self, binary: bool, message: bytes) -> None:
        with suppress(WebSocketClosedError):
            # Not awaited: Trame holds one lock for all browsers while it sends, and one may be slow.
            self.write_message(bytes(message), binary).add_done_callback(lambda sent: sent.exception())
