"""How long jobs report progress, and how they are cancelled."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

Progress = Callable[[str, float], None]
"""Called with a stage's description and the share of that stage that is done. It cancels the job by raising."""


def silent(stage: str, done: float) -> None:
    """Report nothing."""


@contextmanager
def reporting(progress: Progress | bool) -> Iterator[Progress]:
    """Turn a `progress=` argument into a callback: True draws a bar in a terminal or notebook, False is silent."""
    if progress is not True:
        yield progress or silent
        return
    from rich.console import Console
    from rich.progress import BarColumn, TaskProgressColumn, TextColumn, TimeElapsedColumn
    from rich.progress import Progress as Bar

    console = Console(stderr=True)
    if not (console.is_terminal or console.is_jupyter):
        yield silent
        return
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    with Bar(*columns, console=console, transient=True, refresh_per_second=4) as bar:
        task = bar.add_task("Starting", total=1.0)
        yield lambda stage, done: bar.update(task, description=stage, completed=min(done, 0.999))
