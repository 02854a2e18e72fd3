"""What a long job keeps on disk, so that it can go on from there after it is killed."""

import hashlib
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import torch
from filelock import FileLock, Timeout
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

from confevi_core.errors import ConfeviError

Tensors = dict[str, Tensor]
_JOBS, _LOCK = "job-" + "[0-9a-f]" * 24, "lock"


@dataclass(frozen=True)
class Checkpoint:
    """Named sets of tensors, in a folder that belongs to one job. With no folder, nothing is kept."""

    folder: Path | None = None

    def keep(self, name: str, tensors: Mapping[str, Tensor]) -> None:
        """Replace what is kept under `name`. A kill leaves the old tensors or the new ones, never a part."""
        if self.folder is None:
            return
        with writing_in(self.folder):
            (draft := self.folder / "draft").write_bytes(packed(tensors))
            draft.replace(self.folder / f"{name}.kept")

    def restore(self, name: str) -> Tensors | None:
        """The tensors last kept under `name`, on the CPU. None if there are none, or if they are damaged."""
        if self.folder is not None:
            with suppress(FileNotFoundError, SafetensorError):
                return load((self.folder / f"{name}.kept").read_bytes())
        return None

    def has(self, name: str) -> bool:
        return self.folder is not None and (self.folder / f"{name}.kept").exists()

    def forget(self, prefix: str) -> None:
        for record in list(self.folder.glob(f"{prefix}*.kept")) if self.folder else ():
            record.unlink()

    def remembered(self, name: str, compute: Callable[[], Tensors]) -> Tensors:
        if (tensors := self.restore(name)) is None:
            self.keep(name, tensors := compute())
        return tensors


def packed(tensors: Mapping[str, Tensor]) -> bytes:
    return save({name: t.detach().cpu().clone(memory_format=torch.contiguous_format) for name, t in tensors.items()})


@contextmanager
def resuming(parent: str | Path | None, identity: str) -> Iterator[Checkpoint]:
    """The checkpoint, within the folder `parent`, of the one job that `identity` describes in full."""
    if parent is None:
        yield Checkpoint()
        return
    folder = Path(parent).expanduser().absolute() / f"job-{hashlib.sha256(identity.encode()).hexdigest()[:24]}"
    new = not folder.parent.exists()
    with writing_in(folder.parent):
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(folder / _LOCK).acquire(blocking=False)
        except Timeout:
            raise ConfeviError(
                f"The same fit is already running in {folder.parent}. Wait for it, or stop it."
            ) from None
    try:
        with lock:
            yield Checkpoint(folder)
    finally:
        if not any(path.name != _LOCK for path in folder.glob("*")):
            discard(folder)
            with suppress(OSError):
                if new:
                    folder.parent.rmdir()


def discard(folder: Path) -> None:
    """Remove one job's folder, unless that job is running."""
    with suppress(OSError):
        with FileLock(folder / _LOCK).acquire(blocking=False):
            Checkpoint(folder).forget("")  # before the tables that the records vouch for, in case this is cut short
        shutil.rmtree(folder)


def discard_all(parent: Path) -> None:
    """Remove a folder that was made only for checkpoints, less those of running jobs."""
    for folder in list(parent.glob(_JOBS)):
        discard(folder)
    with suppress(OSError):
        parent.rmdir()


@contextmanager
def writing_in(folder: str | Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ConfeviError(f"Cannot keep the work in progress in {folder}: {error.strerror or error}.") from error
