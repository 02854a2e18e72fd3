"""Files for the browser to save. They are streamed from disk, since a field can be larger than a websocket takes."""

import atexit
import secrets
import shutil
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from urllib.parse import quote

from tornado.web import HTTPError, RequestHandler

_CHUNK_BYTES = 1 << 20
_offers: dict[str, Path] = {}


@cache
def _scratch() -> tempfile.TemporaryDirectory:
    folder = tempfile.TemporaryDirectory(prefix="confevi-")
    atexit.register(folder.cleanup)
    return folder


def offer(name: str, write: Callable[[Path], object]) -> str:
    """Have `write` make a file or folder called `name`. Returns a relative address that serves it once."""
    key = secrets.token_hex(16)
    folder = Path(_scratch().name) / key
    folder.mkdir()
    path = folder / Path(name).name
    try:
        write(path)
        if path.is_dir():
            path = Path(shutil.make_archive(str(path), "zip", folder, path.name))
    except BaseException:
        shutil.rmtree(folder)
        raise
    _offers[key] = path
    return f"download/{key}"


class DownloadHandler(RequestHandler):
    async def get(self, key: str) -> None:
        path = _offers.pop(key, None)
        if path is None:
            raise HTTPError(404)
        try:
            self.set_header("Content-Type", "application/octet-stream")
            self.set_header("Content-Length", path.stat().st_size)
            self.set_header("Content-Disposition", f"attachment; filename*=UTF-8''{quote(path.name)}")
            with path.open("rb") as file:
                while chunk := file.read(_CHUNK_BYTES):
                    self.write(chunk)
                    await self.flush()
        finally:
            shutil.rmtree(path.parent)
