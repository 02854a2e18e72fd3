"""All that one explorer knows, with no widgets in it. Every page and the Python API edit this one object."""

import math
import threading
import time
from collections.abc import Callable, Mapping
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

from confevi_app.observable import Observable
from confevi_app.scene.scene import Scene
from confevi_app.view import FIELDS, MAX_PINS, Pin, View
from confevi_core.errors import ConfeviError

if TYPE_CHECKING:
    import xarray as xr

    from confevi_app.solving import SolverRuns, Truth
    from confevi_core.evaluation.evaluation import Evaluation
    from confevi_core.solvers.protocol import Solver
    from confevi_core.surrogate import Surrogate
    from confevi_core.trust.report import TrustReport

DEFAULT_TOLERANCE = 0.05
_REST_SECONDS = 0.35
_COMPARED: tuple[str, ...] = "prediction", "width"
_PROMISE = "confidence_level", "guarantee", "voxel_share"


class State(Observable):
    """`view` always holds a whole design and a guarantee that the model supports. A refused change changes nothing."""

    def __init__(
        self,
        surrogate: "Surrogate",
        view: View | str | Path | None = None,
        *,
        solver: "Solver | str | Path | None" = None,
        runs_folder: str | Path | None = None,
    ) -> None:
        super().__init__()
        self.surrogate = surrogate
        self.scene = Scene(surrogate)
        self.view = self._checked(self._first_view() if view is None else _as_view(view), None)
        self._moved = 0.0
        self.tolerance = DEFAULT_TOLERANCE
        self.drawn = threading.Event()
        """Set whenever a browser has taken a frame. What moves by itself waits for it, so as not to outrun the page."""
        self.truth: Truth | None = None
        self.evaluation: Evaluation | None = None
        self.quantity = surrogate.quantities[0]
        self.suggested: tuple[tuple[Any, dict[str, float]], ...] = ()
        """The next runs to make, as (id, design)."""
        self.solving = False
        self.runs: SolverRuns | None = None
        if solver is not None:
            from confevi_app import solving

            solving.attach(self, solver, runs_folder)

    def read(self, name: str) -> Any:
        """An entry of the view, or an attribute of the state."""
        return getattr(self.view if name in vars(self.view) else self, name)

    def publish(self, **attributes: Any) -> None:
        if "truth" in attributes:
            truth = attributes["truth"]
            self.scene.set_truth(*((truth.design, truth.field.values) if truth else (None, None)))
        super().publish(**attributes)

    def edit(self, change: Callable[[View], View]) -> None:
        """Replace the view with `change(view)`, with no other thread's change in between."""
        with self._lock:
            old = self.view
            self.view = self._checked(change(old), old)
            self._moved = self._moved if self.view.design == old.design else time.monotonic()
        self.publish()

    def update(self, **changes: Any) -> None:
        """Change entries of the view."""
        self.edit(lambda view: view.replace(**changes))

    def restore(self, view: View | str | Path) -> None:
        """Show a view, or the one that a saved view or figure holds."""
        restored = _as_view(view)
        self.edit(lambda _: restored)

    def set_parameters(self, values: Mapping[str, float]) -> None:
        """Move some sliders. Values outside the training range are kept as they are."""
        self.edit(lambda view: view.with_design(dict(values)))

    def set_tolerance(self, tolerance: float) -> None:
        if not (isinstance(tolerance, Real) and 0 < tolerance < math.inf):
            raise ConfeviError(f"The tolerance must be above zero, such as 0.05 for 5%, but got {tolerance!r}.")
        self.publish(tolerance=float(tolerance))

    def set_guarantee(self, guarantee: str) -> None:
        """Switch the promise, lowering the level if the runs support less under the new one."""
        highest = max(self.surrogate.levels(guarantee), default=1.0)
        self.update(guarantee=guarantee, confidence_level=min(self.view.confidence_level, highest))

    def pin(self, name: str | None = None) -> None:
        """Keep the current design for comparison, under `name` or the first free letter."""
        pins = tuple(pin for pin in self.view.pins if pin.name != name)
        letters = (chr(ord("A") + i) for i in range(MAX_PINS + 1))
        name = name or next(letter for letter in letters if all(pin.name != letter for pin in pins))
        self.update(pins=(*pins, Pin(name, self.view.design)))

    def unpin(self, name: str) -> None:
        pins = tuple(pin for pin in self.view.pins if pin.name != name)
        if not pins:
            self.set_comparison("off")
        self.update(pins=pins)

    def set_comparison(self, compare: str) -> None:
        """Six fields for each design would be too small to read, so two stand in for them while comparing."""
        fields = self.view.fields
        if (compare == "off") != (self.view.compare == "off"):
            old, new = (_COMPARED, FIELDS) if compare == "off" else (FIELDS, _COMPARED)
            fields = new if fields == old else fields
        self.update(compare=compare, fields=fields)

    def promise(self, view: View) -> str:
        return self.surrogate.promise(**{name: getattr(view, name) for name in _PROMISE})

    def answer(self, view: View | None = None, region: Mapping[str, int | slice] | None = None) -> "xr.Dataset":
        """The six fields of `view`, or of the view on show, on the user's own grid."""
        view = view or self.view
        return self.surrogate.predict(view.design, **{name: getattr(view, name) for name in _PROMISE}, region=region)

    def rested(self) -> View:
        """The view, once an exact answer would not hold up a moving slider: on a large grid, once that has stopped."""
        while self.scene.drafts and (left := self._moved + _REST_SECONDS - time.monotonic()) > 0:
            time.sleep(left)
        return self.view

    def trust_report(self) -> "TrustReport":
        view = self.view
        return self.surrogate.trust_report(
            view.design, tolerance=self.tolerance, confidence_level=view.confidence_level
        )

    def save_figure(self, path: str | Path, **options: Any) -> Path:
        from confevi_app.figures.export import save_figure

        return save_figure(self.surrogate, self.view, path, truth=self.truth, **options)

    def _first_view(self) -> View:
        levels = self.surrogate.levels("voxel") or self.surrogate.levels("none")
        return View(confidence_level=min(View().confidence_level, max(levels)), camera=self.scene.camera)

    def _checked(self, view: View, old: View | None) -> View:
        """Check only what differs from `old`, since this runs on every move of a slider or the camera."""

        def changed(*names: str) -> bool:
            return old is None or any(getattr(view, name) != getattr(old, name) for name in names)

        if view.guarantee is None:
            view = view.replace(guarantee="voxel" if self.surrogate.levels("voxel") else "none")
        if changed("design"):
            view = view.replace(design=self._whole(view.design))
        if changed("pins"):
            view = view.replace(pins=[Pin(pin.name, self._whole(pin.design)) for pin in view.pins])
        if changed(*_PROMISE):
            self.promise(view)
        if changed("mode", "probe", "scales"):
            self.scene.check(view)
        return view

    def _whole(self, design: Mapping[str, float]) -> dict[str, float]:
        space = self.surrogate.space
        values = space.to_array({**space.defaults, **design})[0]
        space.to_unit(values)  # refuses what a log scale cannot hold
        return dict(zip(space.names, values.tolist(), strict=True))


def _as_view(view: View | str | Path) -> View:
    if isinstance(view, View):
        return view
    from confevi_app.figures.views import load_view

    return load_view(view)
