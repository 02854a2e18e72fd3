import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from confevi_app import Explorer
from confevi_app.state import State
from tests.app.driving import PATIENCE_SECONDS, App, watch_for_faults

expect.set_options(timeout=1000 * PATIENCE_SECONDS)


@pytest.fixture
def first(surrogate):
    """The parameter that tests move."""
    return surrogate.space.parameters[0]


@pytest.fixture
def state(surrogate):
    state = State(surrogate)
    yield state
    state.scene.close()


@pytest.fixture
def explorer(surrogate):
    explorer = Explorer(surrogate)
    yield explorer
    explorer.close()


@pytest.fixture(scope="module")
def browser():
    """For a module at most: Playwright keeps an event loop running in this thread, which other tests do not expect."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        yield browser
        browser.close()


@pytest.fixture
def context(browser):
    """A laptop's screen. A script error, or a request to another host, fails the test."""
    context = browser.new_context(viewport={"width": 1366, "height": 768})
    context.set_default_timeout(1000 * PATIENCE_SECONDS)
    faults = watch_for_faults(context)
    yield context
    context.close()
    assert faults == []


@pytest.fixture
def visit(context):
    def visit(url):
        page = context.new_page()
        page.goto(url)
        return App(page)

    return visit


@pytest.fixture
def app(explorer, visit):
    """The explorer in a browser, with its first picture drawn."""
    app = visit(explorer.url)
    app.button("Prediction").wait_for()  # the toolbar decides the picture's size
    app.shows()
    return app
