"""The Export tab: what is on show as a figure, a movie, fields or a view file, and the model itself."""

import re
import tempfile
from pathlib import Path
from typing import Any

import panel as pn

from confevi_app.panels.section import Section
from confevi_app.panels.widgets import Choice, column, heading, html, note, option, select, text
from confevi_core.export import suffixes, write_fields
from confevi_core.progress import Progress

_KINDS = {
    "figure": ("Figure", "The picture on show, at full quality. PDF and SVG keep text as text."),
    "movie": ("Movie", "An MP4 of a parameter's sweep, or of a turn around the box."),
    "fields": ("Fields", "All six fields at this design, on the grid of your runs."),
    "view": ("View", "A small file that brings back all that is on show. Every figure holds one too."),
    "model": ("Model", "The surrogate with its calibration, for confevi-app and the other commands."),
}
_SUFFIXES = {"movie": ".mp4", "view": ".json", "model": ".confevi"}
_FORMATS = {".nc": "NetCDF", ".zarr": "Zarr (zipped)"}
_WIDTHS = {
    "To suit the panels": "",
    "Two columns, 183 mm": "double",
    "1.5 columns, 136 mm": "medium",
    "One column, 89 mm": "single",
    "Slide, 254 mm": "254mm",
}
_SWITCHES = {
    "letters": ("Panel letters", True),
    "caption": ("Caption: design and promise", True),
    "rescale": ("Fit the colours to this design", False),
    "transparent": ("Transparent background", False),
}
_DPIS = {"At least 2,000 px wide": 0, "150 dpi": 150, "300 dpi": 300, "600 dpi": 600, "1,200 dpi": 1200}


class Export(Section):
    def build(self) -> pn.viewable.Viewable:
        self.kind = _choice("What to export", [option(name, label) for name, (label, _) in _KINDS.items()])
        self.explanation = text()
        self._options = {
            "figure": self._figure_options(),
            "movie": self._movie_options(),
            "fields": self._field_options(),
        }
        self.on_input(self.kind, lambda _: self._offer_options())
        self._offer_options()
        self.export = self.download("Export", self._name, self._write, primary=True)
        self.upload = pn.widgets.FileInput(accept=".json,.png,.pdf,.svg", margin=0, sizing_mode="stretch_width")
        self.on_input(self.upload, self._restore)
        return column(
            column(heading("Export"), self.kind, self.explanation, *self._options.values(), self.export),
            column(
                heading("Open a view"),
                note("Return to a saved view, or to the one inside a figure."),
                self.upload,
                gap=0.3,
            ),
            gap=1.6,
        )

    def _figure_options(self) -> pn.Column:
        self.picture = _choice("Format", [option(suffix, suffix[1:].upper()) for suffix in (".png", ".pdf", ".svg")])
        self.width, self.dpi = select("Width", _WIDTHS), select("Resolution", _DPIS)
        self.switches = {
            name: pn.widgets.Checkbox(label=label, value=on, margin=0) for name, (label, on) in _SWITCHES.items()
        }
        return column(self.picture, self.width, self.dpi, column(*self.switches.values(), gap=0.25))

    def _movie_options(self) -> pn.Column:
        motions: dict[str, Any] = {f"Sweep {name}": {"sweep": name} for name in self.surrogate.space.names}
        if self.state.scene.ndim == 3:
            motions["Orbit the camera"] = {"orbit": True}
        self.motion = select("Motion", motions)
        self.seconds = select("Length", {f"{seconds} seconds": seconds for seconds in (2, 4, 8, 16)})
        self.seconds.value = 4
        return column(self.motion, self.seconds)

    def _field_options(self) -> pn.Column:
        formats = [
            option(suffix, _FORMATS.get(suffix, f"VTK ({suffix})")) for suffix in suffixes(self.surrogate.grid)[:3]
        ]
        self.format = _choice("Format", formats)
        return column(self.format)

    def _offer_options(self) -> None:
        self.explanation.object = html('<p class="hint">{}</p>', _KINDS[self.kind.value][1])
        for kind, options in self._options.items():
            options.visible = kind == self.kind.value

    def _name(self) -> str:
        stem = re.sub(r"\W+", "-", self.surrogate.title).strip("-")[:60] or "surrogate"
        return stem + {"figure": self.picture.value, "fields": self.format.value, **_SUFFIXES}[self.kind.value]

    def _write(self, path: Path, progress: Progress) -> None:
        self.state.scene.make_room()
        if path.suffix == _SUFFIXES["model"]:
            self.surrogate.save(path)
        elif path.suffix in suffixes(self.surrogate.grid):
            write_fields(self.state.answer(), self.surrogate.grid, path, overwrite=False)
        elif path.suffix == _SUFFIXES["movie"]:
            self.state.save_figure(path, seconds=self.seconds.value, progress=progress, **self.motion.value)
        elif path.suffix == _SUFFIXES["view"]:
            self.state.save_figure(path)
        else:
            options = {name: switch.value for name, switch in self.switches.items()}
            self.state.save_figure(
                path, width=self.width.value or None, dpi=self.dpi.value or None, progress=progress, **options
            )

    def _restore(self, content: bytes | None) -> None:
        if content is None:
            return
        path = Path(Path(self.upload.filename).name)
        self.upload.clear()  # so that the same file can be chosen again
        with tempfile.TemporaryDirectory() as folder:
            (folder / path).write_bytes(content)
            self.state.restore(folder / path)


def _choice(label: str, options: list[dict[str, Any]]) -> Choice:
    return Choice(label=label, options=options, value=options[0]["key"], sizing_mode="stretch_width")
