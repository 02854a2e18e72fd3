"""The explorer: live views of a surrogate, in a browser, a notebook or a figure.

`Explorer` loads on first use, so that the commands start without importing Panel or VTK.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from confevi_app.explorer import Explorer, use_port

__all__ = ["Explorer", "use_port"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.explorer"), name)
