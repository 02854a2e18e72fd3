"""The explorer inside a real JupyterLab."""

import json
import os
import re
import secrets
import subprocess
import sys
from contextlib import contextmanager

import nbformat

from tests.app.driving import App, until

SETTINGS = {
    "@jupyterlab/apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "@jupyterlab/notebook-extension/tracker": {"windowingMode": "none"},
}


@contextmanager
def jupyter_lab(folder):
    """Yields the address of `tour.ipynb`, on a server that keeps all its files in `folder`."""
    for name, settings in SETTINGS.items():
        path = folder / "config/lab/user-settings" / f"{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(settings))
    config = {"ServerApp": {"jpserver_extensions": {"jupyter_server_proxy": True, "jupyter_lsp": False}}}
    (folder / "config/jupyter_server_config.json").write_text(json.dumps(config))
    places = {f"JUPYTER_{name.upper()}_DIR": str(folder / name) for name in ("config", "data", "runtime")}
    token = secrets.token_hex()
    environment = os.environ | places | {"IPYTHONDIR": str(folder / "ipython"), "JUPYTER_TOKEN": token}
    options = ["--no-browser", "--ip=127.0.0.1", "--port=0", "--allow-root", "--expose-app-in-browser"]
    options += ["--LabApp.extension_manager=readonly", "--LabApp.news_url=None"]
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(
            [sys.executable, "-m", "jupyterlab", *options], cwd=folder, env=environment, stderr=log
        ) as lab,
    ):
        try:
            text = until(lambda: "".join(path.read_text() for path in folder.glob("runtime/jpserver-*.json")))
            yield f"{json.loads(text)['url']}lab/tree/tour.ipynb?token={token}"
        finally:
            lab.terminate()


class Notebook:
    def __init__(self, page):
        self.page = page
        page.wait_for_function(
            "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.connectionStatus === 'connected'"
        )

    def run(self, index):
        """Run a cell, and return its output area once the kernel has answered."""
        self.page.evaluate(
            """async (index) => {
              jupyterapp.shell.currentWidget.content.activeCellIndex = index;
              await jupyterapp.commands.execute("notebook:run-cell");
            }""",
            index,
        )
        return self.page.locator(".jp-Notebook .jp-Cell").nth(index).locator(".jp-OutputArea")

    def explorer(self, index):
        frame = self.run(index).locator("iframe")
        frame.scroll_into_view_if_needed()
        return App(self.page, frame.content_frame)

    def save(self):
        self.page.evaluate("jupyterapp.shell.currentWidget.context.save()")


def test_explorers_are_live_two_way_and_independent_with_and_without_the_proxy(surrogate, context, tmp_path):
    first = surrogate.space.parameters[0]
    surrogate.save(tmp_path / "model.confevi")
    cells = [
        "from confevi_app import Explorer\none = Explorer('model.confevi')\none",
        f"print('Python reads', one.parameters[{first.name!r}], one.answer.attrs['confidence_level'])",
        "one.update(confidence_level=0.5)",
        "two = Explorer(one.state.surrogate, fields=['width'])\ntwo.embed(['picture', 'parameters'], height=300)",
        "one.show(browser=False)\nopen('tokens', 'w').write(one.url.split('=')[1] + ' ' + two.url.split('=')[1]);",
    ]
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    document = nbformat.v4.new_notebook(cells=[*map(nbformat.v4.new_code_cell, cells)], metadata=kernel)
    nbformat.write(document, tmp_path / "tour.ipynb")

    with jupyter_lab(tmp_path) as address:
        page = context.new_page()
        page.goto(address)
        notebook = Notebook(page)
        one = notebook.explorer(0)
        one.shows()
        assert "/proxy/" in page.locator(".jp-OutputArea iframe").get_attribute("src")

        one.type(first.name, first.high)
        one.shows(lambda view: view.design[first.name] == first.high)
        notebook.run(1).get_by_text(f"Python reads {first.high} 0.9").wait_for()
        notebook.run(2)
        one.shows(lambda view: view.confidence_level == 0.5)
        one.until(lambda: one.box("Confidence level").input_value() == "50")

        page.route(re.compile(r"/proxy/\d+/$"), lambda route: route.fulfill(status=404))  # as if it were not installed
        two = notebook.explorer(3)
        view = two.shows()
        assert "/proxy/" not in page.locator(".jp-OutputArea iframe").last.get_attribute("src")
        assert (view.fields, view.design, view.confidence_level) == (("width",), surrogate.space.defaults, 0.9)
        assert two.box(first.name).count() == 1
        assert two.box("Confidence level").count() == 0

        notebook.run(4)
        notebook.save()
        page.close()

    saved = (tmp_path / "tour.ipynb").read_text()
    assert "image/png" in nbformat.reads(saved, 4).cells[0].outputs[-1].data
    for private in [*(tmp_path / "tokens").read_text().split(), str(tmp_path), sys.prefix]:
        assert private not in saved
