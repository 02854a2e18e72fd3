"""Putting an address in front of the user, and waiting until they are done."""

import importlib.util
import subprocess
import sys
import threading
import time
import webbrowser
from contextlib import suppress
from urllib.parse import urljoin

from confevi_app.server.workspace import Workspace
from confevi_core.errors import ConfeviError

_WINDOW = """
import sys, webview
webview.settings["ALLOW_DOWNLOADS"] = True
webview.create_window("ConfEviSurrogate", sys.stdin.read(), width=1440, height=900, text_select=True)
webview.start()
"""


def single_use(url: str, workspace: Workspace) -> str:
    """The address with a ticket in place of the token. It works once, and not for long."""
    return urljoin(url, f"?ticket={workspace.issue_ticket()}")


def open_in_browser(url: str, workspace: Workspace) -> None:
    """The browser gets a ticket that works once, since other users of the machine can read its command line."""
    threading.Thread(target=webbrowser.open, args=[single_use(url, workspace)], daemon=True).start()


def check_window() -> None:
    if importlib.util.find_spec("webview") is None:
        raise ConfeviError("A native window needs pywebview. Run: pip install 'confevi[window]', or use the browser.")


def open_in_window(url: str) -> None:
    """Returns when the window is closed. It is a process of its own, since its toolkit needs a main thread."""
    check_window()
    with suppress(KeyboardInterrupt):
        window = subprocess.run([sys.executable, "-P", "-c", _WINDOW], input=url, text=True, stderr=subprocess.PIPE)
        if window.returncode:
            reason = (window.stderr.strip().splitlines() or ["it crashed"])[-1].replace(url, "the address")
            raise ConfeviError(f"The window could not open ({reason}). Use the browser instead.")


def wait_for_interrupt() -> None:
    with suppress(KeyboardInterrupt):
        while True:
            time.sleep(0.2)  # a signal that another thread receives does not end a sleep
