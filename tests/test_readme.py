import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_readmes_examples_run(tmp_path):
    text = (ROOT / "README.md").read_text(encoding="utf-8")
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for command in re.findall(r"^confevi [^#\n]+", text, re.MULTILINE):
        subprocess.run(command.split(), cwd=tmp_path, env=os.environ | path, check=True)
    assert (tmp_path / "figure.pdf").read_bytes().startswith(b"%PDF")
    (code,) = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True).strip() == "APPROVED"


def test_every_link_in_the_docs_leads_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
        assert [target for target in targets if not (page.parent / target).exists()] == [], page.name
