"""The rows of `speed.py` for the app, in a real browser, beside PyVista's and Trame's stock settings (`stock_app.py`).

Both serve the same 3D model in six volume views of the same size, one after the other. One probe times both: it
notes when a JPEG that differs from the one before reaches the page.
"""

import math
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from features import importing
from playwright.sync_api import Browser, Locator, Page, sync_playwright
from timing import Measure, watching

STOCK_LIMIT = 1 << 22  # voxels. Past it, the baseline is this app on the bundled 64³ model.
SCREEN = {"width": 1366, "height": 768}
PROBE = """
(() => {
  const [Native, frames] = [Blob, (top.arrivals ??= [])];
  let last = "";
  window.Blob = function (parts, options) {
    const blob = new Native(parts, options);
    if (options?.type?.includes("jp")) {
      const time = Date.now();
      blob.text().then((bytes) => bytes !== last && ((last = bytes), frames.push(time)));
    }
    return blob;
  };
  window.Blob.prototype = Native.prototype;
})();
"""
REFINED = "document.querySelector('figure iframe')?.contentDocument.querySelector('canvas').dataset.refined !== 'false'"
MOVE = """(slider, position) => {
  arrivals.length = 0;
  slider.value = position;
  const time = Date.now();
  slider.dispatchEvent(new Event("input", { bubbles: true }));
  return time;
}"""


@contextmanager
def launched(browser: Browser, *arguments: str) -> Iterator[tuple[Page, float, list[int]]]:
    """Start a server and open it. Yields the page, the seconds to its first picture, and the server's peak memory."""
    page = browser.new_page(viewport=SCREEN)
    page.set_default_timeout(300_000)
    page.add_init_script(PROBE)
    began = time.time()
    with subprocess.Popen([sys.executable, *arguments], stdout=subprocess.PIPE, text=True) as server:
        try:
            with watching(server.pid) as peak:
                page.goto(server.stdout.readline().strip())
                page.wait_for_function("arrivals.length", polling=100)
                yield page, page.evaluate("arrivals[0]") / 1000 - began, peak
        finally:
            page.close()
            server.terminate()


def settle(page: Page, quiet: float) -> list[float]:
    """When the frames came, once the last is no draft and there has been no other for `quiet` seconds."""
    page.wait_for_function(f"Date.now() - arrivals.at(-1) > {1000 * quiet} && {REFINED}", polling=100)
    return page.evaluate("arrivals")


def slide(page: Page, slider: Locator, positions: list[int], quiet: float) -> list[float]:
    """Median seconds from a move of a slider to the first new frame, and to the last."""
    times = []
    for position in positions:
        began = slider.evaluate(MOVE, position)
        frames = settle(page, quiet)
        times.append(((frames[0] - began) / 1000, (frames[-1] - began) / 1000))
    return [statistics.median(column) for column in zip(*times[1:] or times, strict=True)]  # the first move warms up


def drag(page: Page, box: dict[str, float], seconds: float) -> float:
    """Seconds a frame while the mouse turns the camera."""
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 4
    page.mouse.move(x, y)
    page.mouse.down()
    page.evaluate("arrivals.length = 0")
    began = time.monotonic()
    while (elapsed := time.monotonic() - began) < seconds:
        page.mouse.move(x + 10 + 150 * elapsed / seconds, y)
        page.wait_for_timeout(16)
    count = page.evaluate("arrivals.length")
    page.mouse.up()
    page.wait_for_timeout(1000 * min(seconds, 1.5))  # frames still on their way would find the page closed
    return elapsed / max(count, 1)


def explore(browser: Browser, *arguments: str, smoke: bool) -> tuple[dict[str, Measure], list[str]]:
    """What each action takes, and the size of the picture. Only the app itself has a confidence slider."""
    ours, moves = arguments[0] == "-c", 1 if smoke else 6
    quiet, times = 0.2 if smoke else 0.6 if ours else 1.2, {}
    with launched(browser, *arguments) as (page, _, peak):
        settle(page, quiet)
        box = page.locator("figure iframe" if ours else "#picture").first.bounding_box()
        slider, positions = page.locator("input[type=range]").first, [20 + move * 67 % 160 for move in range(moves)]
        times["Slider to first frame"], times["Slider to refined frame"] = slide(page, slider, positions, quiet)
        if ours:
            level = page.get_by_role("slider", name="Confidence level")
            times["Level to first frame"], _ = slide(page, level, [0, 3, 1, 4][:moves], quiet)
        times["Camera drag, a frame"] = drag(page, box, 0.3 if smoke else 4)
    size = [str(round(box[side])) for side in ("width", "height")]
    return {name: Measure(seconds, peak[0]) for name, seconds in times.items()}, size


def launches(browser: Browser, *arguments: str, smoke: bool) -> Iterator[tuple]:
    """Launches and imports take turns, so that a machine whose speed drifts slows both alike."""

    def launch() -> Measure:
        with launched(browser, *arguments) as (_, seconds, peak):
            return Measure(seconds, peak[0])

    libraries = "numpy" if smoke else "torch, panel, pyvista"
    rounds = [(launch(), importing(libraries)) for _ in range(1 if smoke else 3)]
    ours, theirs = map(statistics.median_low, zip(*rounds, strict=True))
    yield "Launch to first picture", ours, "Importing torch, panel and pyvista", theirs
    if not smoke:
        with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, NUMBA_CACHE_DIR=folder):
            first = launch()
        yield "The first launch after installing", first, "Importing torch, panel and pyvista", theirs


def app(subject, smoke):
    launch = "-c", "from confevi_app.cli.launch import main; main()", "--no-browser"
    launch += ("--device", subject.device) if subject.device else ()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        ours, size = explore(browser, *launch, subject.model(), smoke=smoke)
        starts = list(launches(browser, *launch, subject.model(), smoke=smoke))
        if smoke:
            baseline, theirs = "Itself", ours
        elif math.prod(subject.shape or ()) > STOCK_LIMIT:
            baseline, (theirs, _) = "The app on `cloverleaf`, 64³", explore(browser, *launch, "cloverleaf", smoke=False)
        else:
            stock = str(Path(__file__).with_name("stock_app.py")), subject.model(), *size
            baseline, (theirs, _) = "Stock PyVista and Trame", explore(browser, *stock, smoke=False)
    for name in ("Slider to first frame", "Slider to refined frame", "Camera drag, a frame"):
        yield name, ours[name], baseline, theirs[name]
    yield "Level to first frame", ours["Level to first frame"], "A parameter's slider", ours["Slider to first frame"]
    yield from starts
