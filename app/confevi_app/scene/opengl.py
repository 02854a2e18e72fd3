"""Whether this machine can draw. Without OpenGL VTK ends the process, so the question is put to another one."""

import functools
import re
import subprocess
import sys
import threading

from confevi_core.errors import ConfeviError

_PROBE = """
import vtkmodules.vtkRenderingOpenGL2
from vtkmodules.vtkRenderingCore import vtkRenderWindow
window = vtkRenderWindow()
window.SetOffScreenRendering(True)
if hasattr(window, "SetConnectContextToNSView"):
    window.SetConnectContextToNSView(False)
window.SetSize(8, 8)
window.Render()
print(window.ReportCapabilities())
"""
_RENDERER = "OpenGL renderer string:"
_PATIENCE_SECONDS = 120
_asking = threading.Lock()


def check_opengl() -> str:
    """The name of the device that renders. Raises `ConfeviError`, saying what to install, if there is none."""
    with _asking:
        return _renderer()


def renderer_name(ndim: int) -> str:
    """For people: what draws a field of this many axes."""
    return "CPU" if ndim < 3 or is_software() else re.split(r" \(|/", check_opengl())[0]


def is_software() -> bool:
    return check_opengl().startswith(("llvmpipe", "softpipe"))


@functools.cache
def _renderer() -> str:
    command = [sys.executable, "-P", "-c", _PROBE]
    try:
        report = subprocess.run(command, capture_output=True, errors="replace", timeout=_PATIENCE_SECONDS).stdout
    except subprocess.TimeoutExpired:
        report = ""
    name = report.partition(_RENDERER)[2].partition("\n")[0].strip()
    if not name:
        raise ConfeviError(
            "Drawing in 3D needs OpenGL 3.2, and none could be started. No GPU is needed: on Debian or Ubuntu run "
            "`sudo apt install libegl1 libgl1-mesa-dri libosmesa6 libx11-6`, on Fedora "
            "`sudo dnf install mesa-libEGL mesa-dri-drivers libX11`. On Windows, update the graphics driver."
        )
    return name
