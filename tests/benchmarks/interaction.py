"""How quickly the app answers in a real browser, beside PyVista's and Trame's stock settings (`stock_app.py`).

    python tests/benchmarks/interaction.py [MODEL] [--smoke]

Both serve the same 3D model in six volume views of the same size, one after the other. One probe times both: it
notes when a JPEG that differs from the one before reaches the page.
"""

import argparse
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Browser, Page, sync_playwright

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
MOVE = """(slider, position) => {
  arrivals.length = 0;
  slider.value = position;
  const time = Date.now();
  slider.dispatchEvent(new Event("input", { bubbles: true }));
  return time;
}"""


@contextmanager
def launched(browser: Browser, *arguments: str) -> Iterator[tuple[Page, float]]:
    """Start a server and open it. Yields the page, and the seconds until its first picture."""
    page = browser.new_page(viewport=SCREEN)
    page.set_default_timeout(300_000)
    page.add_init_script(PROBE)
    began = time.time()
    with subprocess.Popen([sys.executable, *arguments], stdout=subprocess.PIPE, text=True) as server:
        try:
            page.goto(server.stdout.readline().strip())
            page.wait_for_function("arrivals.length")
            yield page, page.evaluate("arrivals[0]") / 1000 - began
        finally:
            page.close()
            server.terminate()


def settle(page: Page, quiet: float) -> list[float]:
    """When the frames came, once there has been one and then none for `quiet` seconds."""
    page.wait_for_function(f"arrivals.length && Date.now() - arrivals.at(-1) > {1000 * quiet}", polling=100)
    return page.evaluate("arrivals")


def slide(page: Page, moves: int, quiet: float) -> tuple[float, float]:
    """Median milliseconds from a move of the first slider to the first new frame, and to the last."""
    slider, first, last = page.locator("input[type=range]").first, [], []
    for move in range(moves + 1):
        began = slider.evaluate(MOVE, 20 + move * 67 % 160)
        frames = settle(page, quiet)
        first.append(frames[0] - began)
        last.append(frames[-1] - began)
    return statistics.median(first[1:]), statistics.median(last[1:])  # the first move warms up


def drag(page: Page, box: dict[str, float], seconds: float) -> float:
    """Frames a second while the mouse turns the camera."""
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
    page.wait_for_timeout(1000 * min(seconds, 3))  # frames still on their way would find the page closed
    return count / elapsed


def measure(page: Page, launch: float, picture: str, smoke: bool) -> tuple[list[float], dict[str, float]]:
    quiet = 0.5 if smoke else 3.0
    settle(page, quiet)
    box = page.locator(picture).first.bounding_box()
    return [*slide(page, 1 if smoke else 9, quiet), drag(page, box, 0.5 if smoke else 6), launch], box


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", nargs="?", default="cloverleaf")
    parser.add_argument("--smoke", action="store_true", help="only check that the benchmark runs")
    options = parser.parse_args()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        command = "-c", "from confevi_app.cli.launch import main; main()", options.model, "--no-browser"
        with launched(browser, *command) as (page, launch):
            ours, box = measure(page, launch, "figure iframe", options.smoke)
        if options.smoke:
            print("The app answered. Without --smoke it is timed, beside the stock settings.")
            return
        size = [str(round(box[side])) for side in ("width", "height")]
        with launched(browser, str(Path(__file__).with_name("stock_app.py")), options.model, *size) as (page, launch):
            stock, _ = measure(page, launch, "#picture", smoke=False)
    print(f"Six volumes of {options.model} in {' × '.join(size)} pixels\n")
    print("| | confevi-app | Stock | Speed-up |\n|---|---|---|---|")
    rows = (
        "Slider to first frame (ms)",
        "Slider to refined frame (ms)",
        "Camera drag (frames/s)",
        "Launch to picture (s)",
    )
    for row, mine, theirs in zip(rows, ours, stock, strict=True):
        better, worse = (mine, theirs) if "frames/s" in row else (theirs, mine)
        print(f"| {row} | {mine:.4g} | {theirs:.4g} | {f'{better / worse:.1f}×' if worse else '-'} |")


if __name__ == "__main__":
    main()
