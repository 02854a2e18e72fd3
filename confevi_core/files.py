"""Writing results so that an interruption or a full disk never costs the old file."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from confevi_core.errors import ConfeviError


def check_writable(path: str | Path, *, overwrite: bool) -> Path:
    """Refuse an output path that cannot or may not be written. Call it before long work, too."""
    target = Path(path).expanduser()
    if not target.parent.is_dir():
        raise ConfeviError(f"Cannot write {target}: the folder {target.parent} does not exist.")
    if target.is_dir() and not any((target / marker).exists() for marker in ("zarr.json", ".zgroup")):
        raise ConfeviError(f"Cannot write {target}: it is a folder. Give a file name.")
    if target.exists() and not overwrite:
        raise ConfeviError(f"{target} exists. Choose another name, or pass --force (overwrite=True in Python).")
    return target


@contextmanager
def replacing(path: str | Path, *, overwrite: bool) -> Iterator[Path]:
    """Yield a scratch path with the same name. What is written there replaces `path` only if the block succeeds."""
    target = check_writable(path, overwrite=overwrite)
    try:
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".confevi-") as folder:
            draft = Path(folder) / target.name
            yield draft
            if target.is_dir():  # a Zarr store: a rename cannot replace a folder
                target.rename(Path(folder) / f"{target.name}.old")
            draft.replace(target)
    except OSError as error:
        raise ConfeviError(f"Cannot write {target}: {error.strerror or error}.") from error
