"""On the start page: what was found in a source, what was left out, and the settings that it is read with."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import panel as pn

from confevi_app.panels.start_part import StartPart, card, fill, typed
from confevi_app.panels.widgets import Choice, column, facts, html, option, row, text
from confevi_app.previews import Preview
from confevi_core.ensemble.report import describe

_PROBLEMS_SHOWN, _CHOICES_SHOWN = 200, 60
_EXAMPLE = 'parameters = "design.csv"\nvariable = "energy"\nconstraints = ["a < b"]'
_WELCOME = """<h3>From your runs to a live surrogate</h3>
<dl class="steps">
<dt>Choose the runs</dt><dd>Open a folder with a file or a subfolder for each run, or click one file of them all.
NetCDF, Zarr, HDF5, VTK, NumPy, CSV, raw binary and AMReX plotfiles are read in place, and never changed.</dd>
<dt>Check what was found</dt><dd>Parameters come from a table, the files' names or their attributes. Damaged runs are
left out, each with its reason.</dd>
<dt>Fit, explore and save</dt><dd>A small ensemble takes seconds. Calibrated intervals need 20 runs or more.</dd>
</dl>
<p class="hint">To explore a model that you saved, click its .confevi file.</p>"""


class Runs(StartPart):
    def build(self) -> pn.viewable.Viewable:
        self.found = text()
        self.choices = Choice(label="Choices", css_classes=["wrapped"], sizing_mode="stretch_width")
        self.on_input(self.choices, self.state.choose)
        self.settings = pn.widgets.TextAreaInput(
            label="Settings, as lines of a recipe", placeholder=_EXAMPLE, rows=4, margin=0, sizing_mode="stretch_width"
        )
        self.follow(lambda: fill(self.settings, self.state.settings), "source", "settings")
        self.again = self.button("Read again", lambda: self._read(typed(self.settings)))
        self.keep = self.button("Save as a recipe", self._save_recipe)
        self.editor = column(self.settings, row(self.again, self.keep))
        self.edit = self.button("Change how the runs are read", self._reveal, quiet=True)
        self.follow(self._show, "source", "preview", "trouble")
        return card(self.found, self.choices, self.edit, self.editor)

    def _show(self) -> None:
        source, found, trouble = self.state.source, self.state.preview, self.state.trouble
        choices = trouble.choices if trouble else []
        shown = choices if len(choices) <= _CHOICES_SHOWN else [*choices[: _CHOICES_SHOWN - 10], *choices[-10:]]
        files = trouble and trouble.option == "source"
        options = [option(name, Path(name).name if files else name) for name in shown]
        self.choices.param.update(options=options, value=None, visible=bool(choices))
        self.editor.visible, self.keep.visible = bool(trouble) and not choices, bool(found)
        self.edit.visible = bool(found or choices)
        title = html('<h3 title="{}">{}</h3>', source, source.name) if source else ""
        if found:
            self.found.object = title + _report(found)
        elif trouble and choices:
            self.found.object = title + html("<p>{} Choose the <b>{}</b>:</p>", trouble.message, trouble.option)
        elif trouble:
            self.found.object = title + html('<p class="alert" role="alert">{}</p>', trouble.message)
        else:
            self.found.object = _WELCOME

    def _reveal(self) -> None:
        self.editor.visible, self.edit.visible = True, False

    def _read(self, settings: str) -> None:
        if self.state.source:
            self.state.find_runs(self.state.source, settings)

    def _save_recipe(self) -> None:
        if typed(self.settings) != self.state.settings:
            self.state.announce("The settings have changed. Press Read again first.")
        else:
            self.state.announce(f"Saved {self.state.save_recipe()}. Any command takes it in place of the runs.")


def _report(found: Preview) -> str:
    runs = found.runs
    pictures = "".join(
        html('<figure><img src="{}" alt="Run {}"><figcaption>{}</figcaption></figure>', address, run, f"Run {run}")
        for run, address in found.pictures.items()
    )
    parameters = [
        (item.name, f"{item.low:.4g}", f"{item.high:.4g}", ", ".join(filter(None, [item.units, "log" * item.log])))
        for item in runs.space.parameters
    ]
    problems = list(runs.problems["reason"].items())
    if len(problems) > _PROBLEMS_SHOWN:
        problems[_PROBLEMS_SHOWN:] = [("…", "The command confevi inspect lists the rest.")]
    return "".join(
        [
            f'<div class="sections">{pictures}</div>',
            html('<p class="hint">{}</p>', found.caption),
            f'<div class="fitted">{facts(describe(runs))}</div>',
            _table("problems", ("Left out", "Why"), problems) if problems else "",
            _table("parameters", ("Parameter", "From", "To", ""), parameters),
            *(html('<p class="hint">{}</p>', sentence) for sentence in runs.notes),
        ]
    )


def _table(kind: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    head = "".join(html("<th>{}</th>", name) for name in header)
    body = "".join(f"<tr>{''.join(html('<td>{}</td>', cell) for cell in cells)}</tr>" for cells in rows)
    return f'<div class="listed {kind}"><table><tr>{head}</tr>{body}</table></div>'
