"""The command `confevi-app`."""

import signal
import socket
import subprocess
import sys
import threading
import webbrowser
from urllib.parse import urlsplit

import psutil
import pytest

from confevi_app.cli import launch
from confevi_app.server import display
from confevi_app.server.workspace import Workspace, redeem
from confevi_core import ConfeviError
from tests.app.driving import COMMAND, PATIENCE_SECONDS, launched


@pytest.fixture
def model(surrogate, tmp_path):
    surrogate.save(tmp_path / "model.confevi")
    return tmp_path / "model.confevi"


@pytest.fixture
def refusal(monkeypatch):
    """Run the command in this process, and return the message with which it exits."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["confevi-app", "--no-browser", *map(str, arguments)])
        monkeypatch.setattr(display, "wait_for_interrupt", lambda: pytest.fail("It started serving."))
        with pytest.raises(SystemExit) as ending:
            launch.main()
        return ending.value.code

    monkeypatch.setattr(signal, "signal", lambda *arguments: None)
    return run


def test_it_prints_its_address_serves_on_loopback_and_stops_cleanly_on_ctrl_c(model, first, visit):
    with launched(model, "--set", f"{first.name}={first.low}") as (process, url):
        app = visit(url)
        assert app.shows().design[first.name] == first.low
        connections = psutil.Process(process.pid).net_connections()
        assert [one.laddr for one in connections if not one.raddr] == [("127.0.0.1", urlsplit(url).port)]
        app.open_tab("Compare")
        app.press("Play")
        app.button("Pause").wait_for()
        process.send_signal(signal.SIGINT)
        output, errors = process.communicate(timeout=PATIENCE_SECONDS)
    assert (process.returncode, output, errors) == (0, "", "Serving on this machine only. Press Ctrl-C to stop.\n")
    app.text("The app does not answer").wait_for()


def test_a_busy_port(refusal, model):
    with socket.create_server(("127.0.0.1", 0)) as other:
        assert "another program is using it" in refusal(model, "--port", other.getsockname()[1])


def test_an_unknown_dataset(refusal):
    message = refusal("--dataset", "clover")
    assert "'clover'" in message
    assert "cloverleaf" in message


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[: len(data) // 2], lambda data: b"\0" * 8 + data]
)
def test_a_damaged_model(refusal, model, damage):
    model.write_bytes(damage(model.read_bytes()))
    message = refusal(model)
    assert message.startswith("Error: ")
    assert model.name in message


def test_arguments_that_do_not_go_together(refusal, model):
    assert "Give one of them" in refusal(model, "--dataset", "plume")
    assert "need a model" in refusal("--set", "a=1")
    assert "Unknown parameter" in refusal(model, "--set", "a=1")


def test_missing_opengl(model, monkeypatch):
    monkeypatch.setenv("VTK_DEFAULT_OPENGL_WINDOW", "vtkOSOpenGLRenderWindow")
    monkeypatch.setenv("GALLIUM_DRIVER", "absent")
    result = subprocess.run([*COMMAND, model, "--no-browser"], capture_output=True, text=True, timeout=PATIENCE_SECONDS)
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr.startswith("Error: Drawing in 3D needs OpenGL")


def test_the_browser_is_given_a_ticket_and_not_the_token(monkeypatch):
    workspace, opened, done = Workspace(), [], threading.Event()
    monkeypatch.setattr(webbrowser, "open", lambda address: (opened.append(address), done.set()))
    display.open_in_browser(f"http://127.0.0.1:1/?token={workspace.token}", workspace)
    done.wait()
    assert workspace.token not in opened[0]
    assert redeem(opened[0].partition("ticket=")[2], "") is workspace


def test_a_window_needs_its_extra(refusal, monkeypatch):
    monkeypatch.setitem(sys.modules, "webview", None)
    assert "confevi[window]" in refusal("--window")


def test_a_window_gets_the_address_and_a_failure_to_open_is_explained(tmp_path, monkeypatch):
    (tmp_path / "webview.py").write_text(
        "settings = {}\n"
        "def create_window(title, url, **options): settings['url'] = url\n"
        "def start(): raise RuntimeError('no screen for ' + settings['url'])\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with pytest.raises(ConfeviError, match=r"could not open \(RuntimeError: no screen for the address\)"):
        display.open_in_window("http://127.0.0.1:1/?token=secret")
