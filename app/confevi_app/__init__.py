"""The explorer: live views of a surrogate, in a browser, a notebook or a figure.

`Explorer` loads on first use, so that the commands start without importing Panel or VTK.
"""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from confevi_app.explorer import Explorer

__all__ = ["Explorer"]


def __getattr__(name: str) -> Any:
    if name != "Explorer":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from confevi_app.explorer import Explorer

    return Explorer
