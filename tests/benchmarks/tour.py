"""Uses every mode and tab of the app in a browser, each to its end, and prints the time and the server's peak memory.

    python tests/benchmarks/tour.py [MODEL] [--runs RUNS] [--stops STOP...] [--pictures FOLDER] [--smoke]

MODEL is a 3D model: `large.py fit --folder FOLDER` leaves one of 256³ as FOLDER/256.confevi, and `large.py error`
leaves RUNS to score as FOLDER/256/test. A step has ended when the server has stopped computing. Memory is resident, and
is sampled during each step; the last line has the system's count.
"""

import argparse
import multiprocessing
import resource
import shutil
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
from interaction import MOVE, launched, settle
from playwright.sync_api import sync_playwright

PATIENCE = 600_000  # milliseconds
QUIET = 0.6  # seconds in which the server uses under a tenth of a core


class Visitor:
    def __init__(self, page, folder, runs):
        self.page, self.folder, self.runs, self._moves = page, folder, runs, 0

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).locator("visible=true").last.click()

    def open(self, tab):
        self.page.get_by_role("navigation").get_by_role("button", name=tab, exact=True).click()

    def slide(self, name=None, position=None):
        """Default: the first parameter, to a new place."""
        self._moves += 1
        slider = self.page.get_by_role("slider", name=name).locator("visible=true").first
        slider.evaluate(MOVE, 20 + self._moves * 67 % 160 if position is None else position)

    def choose(self, label, option):
        self.page.get_by_label(label, exact=True).locator("visible=true").select_option(label=option)

    def download(self, name):
        with self.page.expect_download(timeout=PATIENCE) as waiting:
            self.press(name)
        assert waiting.value.path().stat().st_size
        waiting.value.delete()

    def wait_for(self, words):
        self.page.get_by_text(words).locator("visible=true").first.wait_for(timeout=PATIENCE)


def modes(user):
    for mode in ("Isosurface", "Envelope", "Exceedance", "Slices", "Volume"):
        yield mode, user.press(mode)
        yield f"{mode}, a slider", user.slide()
    for level in range(int(user.page.get_by_role("slider", name="Confidence level").get_attribute("max")) + 1):
        yield f"Confidence level {level + 1}", user.slide("Confidence level", level)


def inspection(user):
    user.open("Inspect")
    yield "Probe of the widest interval", (user.press("Find the widest interval"), user.wait_for("Raw interval"))
    yield "Probe, a slider", user.slide()
    yield "Colours", user.open("Colours")
    yield "Compare", (user.open("Compare"), user.press("Pin this design"), user.slide())
    yield "Side by side", user.press("Side by side")
    yield "Difference", user.press("Difference")
    yield "Validation", (user.press("Remove"), user.open("Validation"))


def runs(user):
    yield "Runs, with the verdict map", user.open("Runs")
    yield "Next runs", (user.open("Next runs"), user.press("Suggest"), user.wait_for("Suggested. Click"))


def quantities(user):
    yield "Quantities, with curves", (user.open("Quantities"), user.wait_for("inside its interval"))
    yield "A mean in a box", (user.press("In a box"), user.slide("x to", 4), user.wait_for("mean, x"))
    yield "A maximum", (user.press("Whole field"), user.choose("Quantity", "Maximum"))


def sensitivity(user):
    yield "Derivatives", (user.open("Sensitivity"), user.wait_for("the strongest along"))
    yield "Derivatives, sliced", user.press("Slice")
    yield "Sobol' indices", (user.press("Compute"), user.wait_for("First order"))
    yield "Derivatives for ParaView", user.download("Volumes for ParaView")


def search(user):
    yield "Search tab", user.open("Search")
    yield "Search", (user.press("Search"), user.wait_for("Show candidate 1"))
    user.page.get_by_role("checkbox").locator("visible=true").check()
    yield "Search on the worse end", (user.press("Search"), user.wait_for(", on the worse end of its interval"))
    user.press("Match")
    user.page.get_by_label("Observed field").fill(str(user.folder / "observed.npy"))
    yield "Match a field", (user.press("Search"), user.wait_for("Match the observed field"))
    yield "A candidate", user.press("Show candidate 1")


def exports(user):
    yield "Export tab", (user.open("Export"), user.wait_for("Open a view"))
    yield "Figure of volumes", user.download("Export")
    for mode in ("Isosurface", "Envelope", "Exceedance", "Slices"):
        yield f"Figure: {mode.lower()}", (user.press(mode), user.download("Export"))
    user.press("Fields")
    for kind in ("NetCDF", "Zarr (zipped)", "VTK (.vti)"):
        yield f"Fields as {kind}", (user.press(kind), user.download("Export"))
    yield "The model file", (user.press("Model"), user.download("Export"))


def scoring(user):
    if user.runs:
        user.open("Validation")
        user.page.get_by_label("Folder, file, pattern or recipe").fill(str(user.runs.resolve()))
        user.press("Volume")
        yield "Score runs", (user.press("Score these runs"), user.wait_for("had not seen"), user.press("Dismiss"))
        yield "A held-out run", user.page.get_by_label("Show a held-out run").select_option(index=1)
        yield "The report", user.download("Save the report")


def together(user):
    """As an impatient user does it: each tab's work is still running when the next one's starts."""
    for tab in ("Runs", "Quantities", "Sensitivity", "Search", "Inspect"):
        user.open(tab)
        user.slide()
        user.page.wait_for_timeout(1000)
    yield "Five tabs at once", user.press("Volume")


ROUTE = modes, inspection, runs, quantities, sensitivity, search, exports, scoring, together
STOPS = {stop.__name__: stop for stop in ROUTE}


def observe(model, path):
    import confevi_core as ce

    surrogate = ce.load(model)
    np.save(path, surrogate.predict_field(surrogate.space.sample(1).iloc[0], "prediction"))


def rest(page, server, quiet):
    """Wait until the server is idle, and give the time at which it became so."""
    while True:
        since, used = time.monotonic(), sum(server.cpu_times()[:2])
        page.wait_for_timeout(1000 * quiet)
        if sum(server.cpu_times()[:2]) - used < quiet / 10:
            return since


def tour(browser, options, folder):
    launch = "-c", "from confevi_app.cli.launch import main; main()", "--no-browser", options.model
    with launched(browser, *launch) as (page, seconds, peak):
        server = next(child for child in psutil.Process().children() if "--no-browser" in child.cmdline())
        user, quiet = Visitor(page, folder, options.runs), QUIET / 3 if options.smoke else QUIET
        settle(page, quiet)
        page.set_default_timeout(30_000)
        used = sum(server.cpu_times()[:2])
        print("| Step | Time | Processor time | Peak memory |\n|---|---|---|---|")
        print(f"| Launch | {seconds:.1f} s | {used:.1f} s | {peak[0] / 1e9:.2f} GB |")
        began, peak[0] = time.monotonic(), 0
        for name, _ in (step for stop in options.stops for step in STOPS[stop](user)):
            seconds, now = rest(page, server, quiet) - began, sum(server.cpu_times()[:2])
            print(f"| {name} | {seconds:.1f} s | {now - used:.1f} s | {peak[0] / 1e9:.2f} GB |", flush=True)
            if faults := page.get_by_role("alert").locator("visible=true").all_inner_texts():
                sys.exit(f"The page says: {faults}")
            if options.pictures:
                page.screenshot(path=options.pictures / f"{name}.png")
            began, used, peak[0] = time.monotonic(), now, 0
    most = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"\nPeak memory of the whole tour: {most / 1e9:.2f} GB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", nargs="?", default="cloverleaf")
    parser.add_argument("--runs", type=Path, help="runs that the model has not seen. Without them none are scored")
    parser.add_argument("--stops", nargs="+", default=list(STOPS), choices=STOPS)
    parser.add_argument("--pictures", type=Path, help="a folder for a screenshot of each step")
    parser.add_argument("--smoke", action="store_true", help="one stop, only to check that it runs")
    options = parser.parse_args()
    options.stops = ["runs"] if options.smoke else options.stops
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        if "search" in options.stops:
            observer = multiprocessing.get_context("spawn").Process(
                target=observe, args=(options.model, Path(folder, "observed.npy"))
            )
            observer.start()
            observer.join()
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        tour(browser, options, Path(folder))
