"""An explorer as a cell's output: a still picture, which a script swaps for the live page if it can reach it."""

import base64
import io
import json
import secrets
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from PIL import Image

from confevi_app.server.host import host
from confevi_app.server.screen import make_room_for
from confevi_app.server.workspace import Workspace
from confevi_app.state import State

_STILL_SIZE = 1000, 640
_SCRIPT = Path(__file__).with_name("static") / "notebook.js"


def in_notebook() -> bool:
    return "ipykernel" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel")


@dataclass(frozen=True)
class Embedding:
    """Some parts of an explorer, for a notebook to display."""

    workspace: Workspace
    state: State
    parts: tuple[str, ...]
    height: int

    def __repr__(self) -> str:
        return f"<Explorer of {self.state.surrogate.title}>"

    def _repr_mimebundle_(self, include: Any = None, exclude: Any = None) -> dict[str, str]:
        """Holds a ticket rather than the token, since a notebook saves its outputs."""
        bundle = {"text/plain": repr(self)}
        still = "<p>Run this cell for the explorer's controls.</p>"
        if "picture" in self.parts:
            make_room_for(self.state)
            pixels: Any = self.state.scene.render(self.state.view, _STILL_SIZE)
            picture = Image.fromarray(pixels)
            bundle["image/png"] = _encode(picture, "PNG")
            source = f"data:image/jpeg;base64,{_encode(picture, 'JPEG', quality=90)}"
            still = f'<img src="{source}" alt="The predicted fields" style="max-width: 100%">'
        element = f"confevi-{secrets.token_hex(8)}"
        settings = {
            "element": element,
            "port": host().port(),
            "ticket": self.workspace.issue_ticket(),
            "query": urlencode({"parts": ",".join(self.parts)}),
            "height": self.height,
        }
        script = f"{{{_SCRIPT.read_text(encoding='utf-8')}embed({json.dumps(settings)});}}"
        return {**bundle, "text/html": f'<div id="{element}">{still}</div><script>{script}</script>'}


def _encode(picture: Image.Image, kind: str, **options: int) -> str:
    file = io.BytesIO()
    picture.save(file, kind, **options)
    return base64.b64encode(file.getvalue()).decode()
