"""Make the README's picture, a screenshot of `confevi-app --dataset cloverleaf` as it opens.

python -m tests.app.screenshot [FILE]
"""

import shutil
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

from tests.app.driving import PATIENCE_SECONDS, App, launched

PICTURE = Path(__file__).parents[2] / "docs" / "images" / "explorer.png"


def main(path=PICTURE):
    with launched("--dataset", "cloverleaf") as (_, url), sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        page = browser.new_page(viewport={"width": 1366, "height": 768}, device_scale_factor=2)
        page.set_default_timeout(1000 * PATIENCE_SECONDS)
        page.goto(url)
        app = App(page)
        app.text("Error bound").wait_for()
        app.shows()
        page.screenshot(path=path, animations="disabled")


if __name__ == "__main__":
    main(*sys.argv[1:])
