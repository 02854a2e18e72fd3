"""The bar along the top: the model's name, the tabs, the theme, and notices."""

from collections.abc import Callable
from importlib import import_module
from typing import ClassVar

import panel as pn
import param
from panel.custom import JSComponent

from confevi_app.panels.region import Region
from confevi_app.panels.section import Section
from confevi_app.panels.tabs import TABS
from confevi_app.panels.widgets import column
from confevi_app.state import State


class Bar(JSComponent):
    model_name = param.String()
    tabs = param.List(doc="Of [title, is wide].")
    tab = param.String(doc="The open tab's title, or nothing.")
    theme = param.String(doc="With none, there is no switch.")
    exit = param.List(doc="[text, address] of a link to another page.")
    notice = param.Dict({})

    _esm = "static/bar.js"
    _priority_changes: ClassVar = ["tab", "theme"]  # Panel would hold each change back for 50 ms

    def go(self, address: str) -> None:
        """Send the browser to another page, or with "" have it reconnect to this one."""
        self._send_msg(address)


def new_bar(region: Region, **settings: object) -> Bar:
    """A bar that shows the notices of the region's state, from now on."""
    bar, old = Bar(margin=0, sizing_mode="stretch_width", **settings), region.state.notice

    def show() -> None:
        if (notice := region.state.notice) and notice is not old:
            bar.notice = {**vars(notice), "serial": bar.notice.get("serial", 0) + 1}

    region.follow(show, "notice")
    return bar


class Header(Section):
    def __init__(self, state: State, *, tabs: bool = True, link: tuple[str, ...] = ()) -> None:
        self._tabs = {tab.title: tab for tab in TABS if tabs}
        self._link = list(link)
        self._built: dict[str, Section] = {}
        self.drawer = column()
        super().__init__(state)

    def build(self) -> pn.viewable.Viewable:
        tabs = [[tab.title, tab.wide] for tab in self._tabs.values()]
        self.bar = new_bar(self, model_name=self.surrogate.title, tabs=tabs, exit=self._link)
        self.follow(lambda: setattr(self.bar, "theme", self.view.theme), "theme")
        self.bar.param.watch(lambda event: self.state.update(theme=event.new), "theme")
        self.bar.param.watch(lambda event: self._open(event.new), "tab")
        self._probe = self.view.probe
        self.follow(self._reveal_probe, "probe")
        return self.bar

    def leave(self) -> None:
        """The state is no longer the one that the page's address opens."""
        self.soon(lambda: self.bar.go(""))

    def _reveal_probe(self) -> None:
        if self.view.probe not in (None, self._probe) and self._tabs and not self.bar.tab:
            self.bar.tab = "Inspect"
        self._probe = self.view.probe

    def _open(self, title: str) -> None:
        with self.state.reporting():
            if title and title not in self._built:
                self._built[title] = self.part(_load(self._tabs[title].section))
                self.drawer.append(column(self._built[title]))
        for (name, section), holder in zip(self._built.items(), self.drawer, strict=True):
            holder.visible = name == title
            section.set_shown(name == title)


def _load(name: str) -> Callable[[State], Section]:
    module, _, kind = name.partition(":")
    return getattr(import_module(f"{__package__}.{module}"), kind)
