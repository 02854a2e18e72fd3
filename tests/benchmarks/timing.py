"""Timing a piece of work, finding its peak memory, and printing it beside a baseline."""

import statistics
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

import psutil

HEADER = "| Model | Feature | Time | Peak memory | Baseline | Its time | Ratio |\n|---|---|---|---|---|---|---|"
MOST_REPEATS = 200
ONCE = 2.0  # seconds. Work that takes longer is not repeated, so its time includes any warming up.


class Measure(NamedTuple):
    seconds: float
    peak: float = 0.0  # bytes resident in the process that did the work

    def times(self, factor: float) -> "Measure":
        return self._replace(seconds=self.seconds * factor)


@contextmanager
def watching(pid: int | None = None) -> Iterator[list[int]]:
    """Yields a list whose one entry is the most memory that the process has held so far."""
    process, peak, done = psutil.Process(pid), [0], threading.Event()

    def watch() -> None:
        with suppress(psutil.Error):
            while True:
                peak[0] = max(peak[0], process.memory_info().rss)
                if done.wait(0.02):
                    return

    (watcher := threading.Thread(target=watch)).start()
    try:
        yield peak
    finally:
        done.set()
        watcher.join()


def once(work: Callable[[], object]) -> Measure:
    with watching() as peak:
        start = time.perf_counter()
        result = work()  # noqa: F841  held, so that it counts
        seconds, held = time.perf_counter() - start, psutil.Process().memory_info().rss
    return Measure(seconds, max(peak[0], held))


def measure(work: Callable[[], object], seconds: float = 0.5) -> Measure:
    """The median over about this many seconds, after one call that warms up and has its memory watched."""
    first = once(work)
    times = [] if first.seconds < ONCE else [first.seconds]
    while not times or (sum(times) < seconds and len(times) < MOST_REPEATS):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return Measure(statistics.median(times), first.peak)


def command(*words: object) -> Measure:
    """A quick command is run five times, and a slow one once."""
    found: list[Measure] = []
    while len(found) < 5 and sum(one.seconds for one in found) < ONCE:
        start = time.perf_counter()
        with subprocess.Popen(list(map(str, words)), stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
            with watching(process.pid) as peak:
                output = process.communicate()[0]
            found.append(Measure(time.perf_counter() - start, peak[0]))
        if process.returncode:
            raise RuntimeError(f"{words} failed: {output.decode()}")
    return sorted(found)[(len(found) - 1) // 2]


def row(model: str, feature: str, ours: Measure, baseline: str, theirs: Measure) -> None:
    ratio = ours.seconds / theirs.seconds
    verdict = f"{1 / ratio:.3g}× faster" if ratio < 1 else f"{ratio:.3g}× the time"
    cells = model, feature, _spelled(ours), f"{ours.peak / 1e9:.2f} GB", baseline, _spelled(theirs), verdict
    print("|", " | ".join(cells), "|", flush=True)


def _spelled(measured: Measure) -> str:
    return f"{1e3 * measured.seconds:.3g} ms" if measured.seconds < 0.9995 else f"{measured.seconds:.3g} s"
