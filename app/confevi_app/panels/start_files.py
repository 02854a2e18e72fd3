"""The start page's file chooser. It lists the machine that serves the app, since runs are too large to upload."""

import os
import re
from functools import partial
from pathlib import Path

import panel as pn

from confevi_app.panels.start_part import StartPart, card, fill, shortened, text_box, typed
from confevi_app.panels.widgets import Choice, html, option, text
from confevi_app.starting import MODEL_SUFFIX
from confevi_core.errors import ConfeviError

_SHOWN = 300


class Files(StartPart):
    def build(self) -> pn.viewable.Viewable:
        self.path = text_box("Folder, file or pattern")
        self.path.param.watch(lambda _: self.soon(lambda: self._go(self._located())), "enter_pressed")
        self.entries = Choice(label="Files", css_classes=["files"], sizing_mode="stretch_width")
        self.on_input(self.entries, self._click)
        self.remark = text()
        self.remark.visible = False
        self.read = self.job_button("Read the runs here", "read", self._read, primary=True)
        self.follow(self._list, "folder")
        return card(self.path, self.entries, self.remark, self.read)

    def _list(self) -> None:
        fill(self.path, shortened(self.state.folder))
        self.background(partial(_entries, self.state.folder), self._show)

    def _show(self, names: list[str]) -> None:
        with self.showing():
            self.entries.param.update(options=[option(name, name) for name in ["../", *names[:_SHOWN]]], value=None)
        rest = html('<p class="hint">{} more are not listed. Type a name above.</p>', len(names) - _SHOWN)
        self.remark.param.update(object=rest, visible=len(names) > _SHOWN)

    def _click(self, name: str) -> None:
        with self.showing():
            self.entries.value = None
        self._go(self.state.folder.parent if name == "../" else self.state.folder / name)

    def _go(self, path: Path) -> None:
        if path.is_dir():
            self.state.publish(folder=path)
        else:
            self._take(path)

    def _read(self) -> None:
        path = self._located()
        if path.is_dir():
            self.state.publish(folder=path)
        self._take(path)

    def _take(self, path: Path) -> None:
        if path.suffix == MODEL_SUFFIX:
            self.open(partial(self.state.open_model, path))
        else:
            self.state.find_runs(path, self.state.settings if path == self.state.source else "")

    def _located(self) -> Path:
        """A file manager's "copy as path" adds quotes."""
        name = os.path.expanduser(typed(self.path).strip().strip("\"'"))  # noqa: PTH111 (Path's raises on ~nobody)
        return Path(os.path.normpath(self.state.folder / name))


def _entries(folder: Path) -> list[str]:
    """Folders first, ending in "/", and run_2 before run_10."""
    try:
        with os.scandir(folder) as found:
            names = [entry.name + "/" * entry.is_dir() for entry in found if not entry.name.startswith(".")]
    except OSError as error:
        raise ConfeviError(f"Cannot list {folder}: {error.strerror}. Choose another folder.") from error
    return sorted(names, key=lambda name: (name[-1] != "/", re.sub(r"\d+", lambda n: n[0].zfill(20), name.casefold())))
