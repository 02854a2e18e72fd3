"""The explorer as Python sees it."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import confevi_core
from confevi_app.panels.page import PARTS
from confevi_app.server.display import open_in_browser, open_in_window, single_use, wait_for_interrupt
from confevi_app.server.host import host
from confevi_app.server.notebook import Embedding, in_notebook
from confevi_app.server.workspace import Workspace
from confevi_app.state import State
from confevi_app.view import View
from confevi_core.errors import ConfeviError

if TYPE_CHECKING:
    import xarray as xr

    from confevi_app.solving import Truth
    from confevi_core.solvers.protocol import Solver
    from confevi_core.surrogate import Surrogate
    from confevi_core.trust.report import TrustReport


def use_port(port: int) -> None:
    """Serve the explorers that are displayed from now on at this port of 127.0.0.1, so that a tunnel can be ready."""
    host().prefer(port)


class Explorer:
    """Live views of a surrogate. It displays itself in Jupyter, and `show()` opens it from a script.

    `view` is a `View`, or a saved view or figure; other keywords set its entries, as in `fields=["prediction"]`.
    With a `solver` (an object, a name or a TOML file), runs made from the page are kept in `runs_folder`.
    Python and every open page share one state: a change on either side shows on the other.
    """

    def __init__(
        self,
        surrogate: "Surrogate | str | Path",
        *,
        view: View | str | Path | None = None,
        solver: "Solver | str | Path | None" = None,
        runs_folder: str | Path | None = None,
        **entries: Any,
    ) -> None:
        if isinstance(surrogate, str | Path):
            surrogate = confevi_core.load(surrogate)
        self.state = State(surrogate, view, solver=solver, runs_folder=runs_folder)
        self.state.update(**entries)
        self._workspace = Workspace(self.state)

    @property
    def view(self) -> View:
        """All that is on show. Assign a `View`, or the path of a saved view or figure."""
        return self.state.view

    @view.setter
    def view(self, view: View | str | Path) -> None:
        self.state.restore(view)

    @property
    def parameters(self) -> Mapping[str, float]:
        """The design on show. Change it with `set_parameters`."""
        return MappingProxyType(dict(self.view.design))

    @property
    def tolerance(self) -> float:
        """The relative error that the verdict accepts."""
        return self.state.tolerance

    @tolerance.setter
    def tolerance(self, tolerance: float) -> None:
        self.state.set_tolerance(tolerance)

    @property
    def answer(self) -> "xr.Dataset":
        """The six fields on show, exact and on the user's own grid."""
        return self.state.answer()

    @property
    def url(self) -> str:
        """The explorer's address. It holds the token, so share it with nobody."""
        return host().url(self._workspace)

    def set_parameters(self, values: Mapping[str, float] | None = None, /, **named: float) -> None:
        """Move some sliders, and leave the others."""
        self.state.set_parameters({**dict({} if values is None else values), **named})

    def update(self, **entries: Any) -> None:
        """Change entries of the view, as in `update(confidence_level=0.95, mode="slices")`."""
        self.state.update(**entries)

    def pin(self, name: str | None = None) -> None:
        """Keep the design on show for comparison."""
        self.state.pin(name)

    def trust_report(self) -> "TrustReport":
        """The verdict on show."""
        return self.state.trust_report()

    def run_solver(self) -> "Truth":
        """Run the attached solver at the design on show, keep the run, and show it beside the prediction."""
        from confevi_app import solving

        return solving.run(self.state)

    def watch(self, callback: Callable[[View], object]) -> Callable[[], object]:
        """Call `callback(view)` after each change, until the function returned is called. It must be quick."""
        state, seen = self.state, [self.view]

        def relay() -> None:
            if (view := state.view) != seen[0]:
                seen[0] = view
                with state.reporting():
                    callback(view)

        return state.subscribe(relay)

    def save_figure(self, path: str | Path, **options: Any) -> Path:
        """Write what is on show as .png, .pdf, .svg or .mp4, or the view alone as .json. See `docs/figures.md`."""
        return self.state.save_figure(path, **options)

    def embed(self, parts: str | Iterable[str] = PARTS, *, height: int = 720) -> Embedding:
        """Some parts for a notebook to display: "picture", "parameters", "intervals", "trust", "toolbar", "tabs"."""
        chosen = (parts,) if isinstance(parts, str) else tuple(parts)
        if not chosen or not set(chosen) <= set(PARTS):
            raise ConfeviError(f"The parts to embed must be among {', '.join(PARTS)}, but got {list(chosen)}.")
        return Embedding(self._workspace, self.state, chosen, int(height))

    def show(
        self, *, port: int | None = None, browser: bool = True, window: bool = False, block: bool | None = None
    ) -> None:
        """Print the address and open it. In a script, this then serves until Ctrl-C, unless `block` is False."""
        url = host().url(self._workspace, port)
        print(single_use(url, self._workspace) if in_notebook() else url, flush=True)  # a notebook saves its outputs
        if window:
            open_in_window(url)
            return
        if browser:
            open_in_browser(url, self._workspace)
        if block or (block is None and not in_notebook()):
            wait_for_interrupt()

    def close(self) -> None:
        """Disconnect the pages, revoke the address and free the pictures' memory."""
        self._workspace.close()
        self.state.scene.close()

    def __repr__(self) -> str:
        return repr(self.embed())

    def _repr_mimebundle_(self, include: Any = None, exclude: Any = None) -> dict[str, str]:
        return self.embed()._repr_mimebundle_()
