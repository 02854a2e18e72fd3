"""The notebooks, the gallery and docs/figures.md."""

import dataclasses
import re
from pathlib import Path

import nbformat
from nbclient import NotebookClient

from confevi_app.figures.options import NAMES
from confevi_app.figures.views import load_view
from confevi_app.view import Camera, Scale, View

ROOT = Path(__file__).parents[2]


def test_the_notebooks_run(tmp_path, monkeypatch):
    """In one kernel, emptied between them, since importing takes longer than they do."""
    for name in ("TMPDIR", "IPYTHONDIR", "JUPYTER_RUNTIME_DIR", "JUPYTER_DATA_DIR"):
        monkeypatch.setenv(name, str(tmp_path))
    together = nbformat.v4.new_notebook()
    for path in sorted(ROOT.glob("notebooks/*.ipynb")):
        cells = [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
        assert not any(cell.outputs for cell in cells), f"Clear the outputs of {path.name}"
        together.cells += [nbformat.v4.new_code_cell(source) for source in ("%reset -f", *(c.source for c in cells))]
    NotebookClient(together, timeout=300, kernel_name="python3").execute(cwd=tmp_path)
    outputs = [output for cell in together.cells for output in cell.outputs]
    assert sum("image/png" in output.get("data", ()) for output in outputs) == 6
    assert [output.text for output in outputs if output.get("name") == "stderr"] == []


def test_each_picture_in_the_gallery_holds_its_view():
    page = (ROOT / "docs/gallery.md").read_text(encoding="utf-8")
    views = [load_view(ROOT / "docs" / link) for link in re.findall(r"\((images/.+)\)", page)]
    assert {view.mode for view in views} == {"volume", "slices", "isosurface", "exceedance"}


def test_the_manual_describes_every_setting():
    manual = (ROOT / "docs/figures.md").read_text(encoding="utf-8")
    entries = [entry.name for kind in (View, Scale, Camera) for entry in dataclasses.fields(kind)]
    assert [name for name in (*NAMES, *entries) if f"`{name}`" not in manual] == []
    assert View.from_json(re.search(r"```json(.*?)```", manual, re.DOTALL)[1]).scales["value"].log
