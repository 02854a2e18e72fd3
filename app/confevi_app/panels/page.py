"""One browser's page: its regions, placed in the template."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import panel as pn
from bokeh.document import Document
from bokeh.models import CustomJS
from panel.io.resources import LOCAL_DIST
from panel.io.state import set_curdoc

from confevi_app.observable import Observable
from confevi_app.panels.header import Header
from confevi_app.panels.intervals import Intervals, Promise
from confevi_app.panels.parameters import Parameters
from confevi_app.panels.region import Region
from confevi_app.panels.toolbar import Toolbar
from confevi_app.panels.verdict import Verdict
from confevi_app.server.guard import workspace_of
from confevi_app.server.workspace import Workspace
from confevi_app.state import State

NAME = "ConfEviSurrogate"
_SECTIONS = {"parameters": Parameters, "intervals": Intervals, "trust": Verdict, "toolbar": Toolbar, "picture": Promise}
PARTS = (*_SECTIONS, "tabs")
_TEMPLATE = (Path(__file__).with_name("static") / "page.html").read_text(encoding="utf-8")


def build(document: Document) -> None:
    """Fill a new session's document. The address may hold `parts`, or `start` for the start page."""
    request: Any = document.session_context.request
    workspace = workspace_of(request)
    # Panel sets this only along with the HTML. If a slow browser's session has expired since, it would turn to a CDN.
    document.template_variables["dist_url"] = LOCAL_DIST
    with set_curdoc(document):
        if workspace.start and (workspace.state is None or "start" in request.arguments):
            from confevi_app.panels.start import StartPage

            _configure(workspace.start)
            start = StartPage(workspace.start)
            _place(document, workspace, {"header": start.bar, "start": start}, title=NAME, theme="light")
        elif state := workspace.state:
            _configure(state)
            parts = request.arguments["parts"][0].decode().split(",") if "parts" in request.arguments else PARTS
            roots = _explorer(state, parts, link=("Open…", "?start=1") if workspace.start else ())
            _place(document, workspace, roots, title=f"{state.surrogate.title} · {NAME}", theme=state.view.theme)


def _configure(state: Observable) -> None:
    """Settings of this session alone. They also undo what a notebook has set for its own use of Panel."""
    config = pn.config
    config.css_files, config.raw_css, config.global_css = ["assets/widgets.css"], [], []
    config.design, config.sizing_mode, config.notifications, config.browser_info = None, None, False, False
    config.exception_handler = state.report


def _explorer(state: State, parts: Any, link: tuple[str, ...]) -> dict[str, Any]:
    header = Header(state, tabs="tabs" in parts, link=link)
    sections = {name: section(state) for name, section in _SECTIONS.items() if name in parts}
    return {"header": header, **sections, **({"tabs": header.drawer} if "tabs" in parts else {})}


def _place(document: Document, workspace: Workspace, roots: Mapping[str, Any], *, title: str, theme: str) -> None:
    for name, root in roots.items():
        layout: Any = pn.panel(root)
        layout.server_doc(document, title=title, location=False)
        document.roots[-1].name = f"part_{name}"
    document.template = _TEMPLATE
    document.template_variables.update(parts=list(roots), theme=theme)
    document.config.update(reconnect_session=False, notify_connection_status=False, notifications=None)
    document.js_on_event("connection_lost", CustomJS(code="confevi.reconnect()"))
    held, header = [workspace, *roots.values()], roots["header"]
    unsubscribe = workspace.subscribe(header.leave) if isinstance(header, Header) else lambda: None

    def release(_: object) -> None:
        unsubscribe()
        for region in held:
            if isinstance(region, Region):
                region.close()
        held.clear()

    document.on_session_destroyed(release)
