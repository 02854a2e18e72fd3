"""The record that remakes a figure: its view and its options, as a JSON file or as a keyword in its metadata.

The keyword is plain ASCII, which PNG, PDF, SVG and MP4 all store as it is, so one search finds it in any of them.
"""

import base64
import json
import mmap
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from confevi_app.view import View
from confevi_core.errors import ConfeviError

_PREFIX = "confevi-view:"
_LARGEST = 1 << 20
_KEYWORD = re.compile(rb"%b([A-Za-z0-9+/=]{1,%d});" % (_PREFIX.encode(), _LARGEST))


def record(view: View, options: Mapping[str, Any], *, indent: int | None = None) -> str:
    entries = {**json.loads(view.to_json()), **({"figure": options} if options else {})}
    return json.dumps(entries, indent=indent, default=lambda number: number.item())


def keyword(view: View, options: Mapping[str, Any]) -> str:
    return f"{_PREFIX}{base64.b64encode(record(view, options).encode()).decode()};"


def load_view(path: str | Path) -> View:
    """The view in a saved view, a figure or a movie."""
    return load_record(path)[0]


def load_record(path: str | Path) -> tuple[View, dict[str, Any]]:
    """The view, and the options that its figure was given."""
    path = Path(path).expanduser()
    try:
        entries = {**json.loads(_text(path))}
        options = {**entries.pop("figure", {})}
        return View.from_json(json.dumps(entries)), options
    except OSError as error:
        raise ConfeviError(f"Cannot read the view {path}: {error.strerror}.") from error
    except (ValueError, TypeError, RecursionError) as error:
        raise ConfeviError(
            f"{path} holds no view ({error}). Give a saved .json view, or a figure as confevi wrote it: "
            "an editor may drop the view."
        ) from error


def _text(path: Path) -> bytes:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        if path.suffix.lower() == ".json":
            return content[:_LARGEST]
        if found := _KEYWORD.search(content):
            return base64.b64decode(found[1])
    raise ValueError("there is none in its metadata")
