"""Using the app as a person does. Every wait is for a condition, so a busy machine is slow but never wrong."""

import base64
import io
import subprocess
import sys
import time
from contextlib import contextmanager
from urllib.parse import urlsplit

import numpy as np
from panel.models.esm import DataEvent
from PIL import Image
from playwright.sync_api import Error

from confevi_app.view import View

PATIENCE_SECONDS = 120
COMMAND = [sys.executable, "-c", "from confevi_app.cli.launch import main; main()"]
FRAME = "canvas => ({...canvas.dataset, fits: Math.abs(canvas.width * innerHeight / innerWidth - canvas.height) < 2})"


@contextmanager
def launched(*arguments):
    """Run `confevi-app`. Yields the process and the address that it printed."""
    command = [*COMMAND, "--no-browser", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().strip()
            assert url, process.stderr.read()
            yield process, url
        finally:
            process.kill()


def press(task_button):
    """Press a task's button with no browser. The work is done when this returns."""
    task_button._process_event(DataEvent(None, "start"))


def until(condition, pause=time.sleep):
    """Wait for `condition()` to be true, and return it."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, "The condition never came true."
        pause(0.03)
    return result


class App:
    """One explorer in a Playwright page. `root` is the page itself, or the frame in it that holds the explorer."""

    def __init__(self, page, root=None):
        self.page, self.root = page, root or page
        self.canvas = self.root.frame_locator("figure iframe").locator("canvas")

    def until(self, condition):
        return until(condition, lambda seconds: self.page.wait_for_timeout(1000 * seconds))

    def shows(self, wanted=lambda view: True):
        """Wait for a full-quality picture of a view that `wanted` accepts, and return that view."""

        def shown():
            try:
                frame = self.canvas.evaluate(FRAME)
            except Error:  # the page is reloading
                return None
            view = frame.get("refined") == "true" and frame["fits"] and View.from_json(frame["view"])
            return view if view and wanted(view) else None

        return self.until(shown)

    def pixels(self):
        address = self.canvas.evaluate("canvas => canvas.toDataURL()")
        return np.asarray(Image.open(io.BytesIO(base64.b64decode(address.partition(",")[2]))).convert("RGB"), int)

    def slider(self, label):
        return self.root.get_by_role("slider", name=label, exact=True)

    def box(self, label):
        return self.root.get_by_role("textbox", name=label, exact=True)

    def button(self, name):
        return self.root.get_by_role("button", name=name, exact=True)

    def text(self, words):
        return self.root.get_by_text(words).locator("visible=true")

    def type(self, label, text):
        self.box(label).fill(str(text))
        self.box(label).press("Enter")

    def press(self, name):
        self.button(name).last.click()

    def open_tab(self, title):
        self.root.get_by_role("navigation").get_by_role("button", name=title, exact=True).click()

    def download(self, name, folder):
        """Press a button, and return the file that the browser then saves."""
        with self.page.expect_download() as waiting:
            self.press(name)
        path = folder / waiting.value.suggested_filename
        waiting.value.save_as(path)
        return path


def watch_for_faults(context):
    """A list that collects script errors, failed requests, and requests to any host but this one."""
    faults = []

    def check_request(request):
        address = urlsplit(request.url)
        if address.scheme in ("http", "https", "ws", "wss") and address.hostname != "127.0.0.1":
            faults.append(f"Request to {request.url}")

    def check_console(message):
        if "Content Security Policy" in message.text:
            faults.append(message.text)

    context.on("request", check_request)
    context.on("console", check_console)
    context.on("weberror", lambda error: faults.append(f"{error.error.message}\n{error.error.stack}"))
    return faults
