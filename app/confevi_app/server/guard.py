"""The one door that every request passes, whatever its route: pages, files and both websockets.

The token is the first part of the path, so each relative address in a page carries it, through any tunnel or proxy.
A cookie would not do: browsers send it to every port of the same host.
"""

from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from tornado.httputil import HTTPHeaders, HTTPMessageDelegate, HTTPServerRequest
from tornado.routing import Router
from tornado.web import Application, OutputTransform, RequestHandler

from confevi_app.server.workspace import Workspace, find, redeem

_TOKEN = "confevi-token"
_NO_TOKEN = "This page needs its token. Open the whole address that was printed, or run the notebook's cell again."


class Guard(Router):
    def __init__(self, application: Application) -> None:
        self._application = application
        application.add_transform(_PolicyHeaders)

    def find_handler(self, request: HTTPServerRequest, **kwargs: Any) -> HTTPMessageDelegate | None:
        if not _same_origin(request):
            return self._reply(request, _Refusal, text="Requests from other sites are refused.")
        if request.path == "/":
            return self._admit(request)
        token, slash, route = request.path[1:].partition("/")
        if not (slash and find(token)):
            return self._reply(request, _Refusal, text=_NO_TOKEN)
        request.path = f"/{route}"
        request.uri = f"/{route}?{request.query}"
        request.arguments[_TOKEN] = [token.encode()]
        return self._application.find_handler(request)

    def _admit(self, request: HTTPServerRequest) -> HTTPMessageDelegate:
        query = dict(parse_qsl(request.query))
        workspace = find(query.pop("token", "")) or redeem(query.pop("ticket", ""), query.pop("key", ""))
        if workspace is None:
            return self._reply(request, _Refusal, text=_NO_TOKEN)
        return self._reply(request, _Entrance, text=f"{workspace.token}/?{urlencode(query)}".removesuffix("?"))

    def _reply(self, request: HTTPServerRequest, handler: type[RequestHandler], text: str) -> HTTPMessageDelegate:
        return self._application.get_handler_delegate(request, handler, {"text": text})


def workspace_of(request: HTTPServerRequest) -> Workspace:
    """The workspace whose token a request showed."""
    workspace = find(request.arguments[_TOKEN][0].decode())
    if workspace is None:
        raise LookupError("This explorer was closed.")
    return workspace


def _same_origin(request: HTTPServerRequest) -> bool:
    """Compared with Host rather than with our own port, which a tunnel changes."""
    origin = request.headers.get("Origin")
    return origin is None or urlsplit(origin).netloc.lower() == request.host.lower()


class _Reply(RequestHandler):
    def initialize(self, text: str) -> None:
        self.text = text
        self.set_header("Cache-Control", "no-store")


class _Refusal(_Reply):
    def prepare(self) -> None:
        self.set_status(403)
        self.set_header("Content-Type", "text/plain; charset=utf-8")
        self.finish(self.text)


class _Entrance(_Reply):
    def prepare(self) -> None:
        self.redirect(self.text)


class _PolicyHeaders(OutputTransform):
    """Browsers then refuse to fetch from another host, or to tell one the address."""

    def transform_first_chunk(
        self, status_code: int, headers: HTTPHeaders, chunk: bytes, finishing: bool
    ) -> tuple[int, HTTPHeaders, bytes]:
        headers["Content-Security-Policy"] = "default-src 'self' 'unsafe-inline' 'unsafe-eval' blob: data:"
        headers["Referrer-Policy"] = "same-origin"
        headers["X-Confevi"] = "1"  # how a notebook's output knows that a proxy reaches us
        return status_code, headers, chunk
