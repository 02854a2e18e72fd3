"""Where a long job keeps its tables and checkpoints, and who does its tasks: this process, or a Dask cluster."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import torch
from safetensors.torch import load
from torch import Tensor

from confevi_core import scratch
from confevi_core.checkpoints import Checkpoint, Tensors, packed, writing_in
from confevi_core.cluster import Remote, Scheduler, connected
from confevi_core.progress import Progress, silent
from confevi_core.scratch import Table
from confevi_core.voxelwise.slabs import empty

if TYPE_CHECKING:
    from distributed import Client

Task = Callable[[int], Tensors]


@dataclass(frozen=True)
class Workspace:
    progress: Progress = silent
    checkpoint: Checkpoint = Checkpoint()  # noqa: RUF009  it is immutable
    client: "Client | None" = None
    folder: Path | None = None
    """Where tables outlive this process, and where workers can see them."""

    def table(self, name: str, runs: int, voxels: int, dtype: torch.dtype = torch.float32) -> Tensor | Table:
        """A table for tasks to fill. Their results must be kept under names that start with the table's."""
        if self.client is None and runs * voxels * dtype.itemsize <= scratch.IN_MEMORY:
            return empty(runs, voxels, like=torch.zeros(0, dtype=dtype))
        if self.folder is None:
            return scratch.new_table(runs, voxels, dtype)
        table = Table(path := self.folder / f"{name}.table", (runs, voxels), dtype)
        if path.exists() and path.stat().st_size == table.size:
            return table
        self.checkpoint.forget(name)
        return scratch.new_table(runs, voxels, dtype, path)

    def each(self, stage: str, name: str, task: Task, count: int, table: Tensor | Table) -> Iterator[Tensors]:
        """The results of `task(0)` to `task(count - 1)`, which work on `table`. A task may be run twice.

        A table in memory is out of the workers' reach and is lost in a kill, so its tasks are neither sent nor kept.
        """
        kept, client = (Checkpoint(), None) if isinstance(table, Tensor) else (self.checkpoint, self.client)
        sent = [index for index in range(count) if not kept.has(f"{name}-{index}")] if client else []
        done = 0

        def tick() -> None:
            self.progress(stage, done / count)

        with ExitStack() as stack:
            if client and sent:
                arriving = stack.enter_context(closing(Remote(client, partial(_packed, task)).map(sent, tick)))
            for done in range(count):
                tick()
                compute = (lambda: load(next(arriving))) if done in sent else partial(task, done)
                yield kept.remembered(f"{name}-{done}", compute)

    def drop_tables(self) -> None:
        """Free the disk of the tables so far, and of the results of their tasks."""
        for path in list(self.folder.glob("*.table")) if self.folder else ():
            self.checkpoint.forget(path.stem)
            path.unlink()


@contextmanager
def working(progress: Progress, scheduler: Scheduler, checkpoint: Checkpoint | None = None) -> Iterator[Workspace]:
    checkpoint = checkpoint or Checkpoint()
    with connected(scheduler) as client, ExitStack() as stack:
        folder = checkpoint.folder
        if client and folder is None:
            # The machines of a cluster seldom share their temporary folders, but they do share the working one.
            with writing_in(Path.cwd()):
                made = tempfile.TemporaryDirectory(prefix=".confevi-", dir=Path.cwd(), ignore_cleanup_errors=True)
            folder = Path(stack.enter_context(made))
        yield Workspace(progress, checkpoint, client, folder)


def _packed(task: Task, index: int) -> bytes:
    with torch.no_grad():
        return packed(task(index))
