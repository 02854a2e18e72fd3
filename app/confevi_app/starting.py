"""From nothing to an explorer: open a model, or read runs, fit and save. No widgets.

Its jobs belong to the app and not to a page, so reloading the page does not stop a fit.
"""

import json
import os
import threading
import time
import tomllib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import confevi_core as ce
from confevi_app import jobs
from confevi_app.observable import Observable, explain
from confevi_app.previews import Preview, preview
from confevi_app.server.workspace import Workspace
from confevi_app.state import State
from confevi_core import bundled
from confevi_core.ensemble.faults import ChoiceNeeded, NoParameters
from confevi_core.ensemble.opening import resolve
from confevi_core.ensemble.recipes import PATHS, checked, write_recipe
from confevi_core.ensemble.tables import EXCEL_SUFFIXES, TEXT_SUFFIXES
from confevi_core.ensemble.wording import listing
from confevi_core.errors import ConfeviError
from confevi_core.progress import Progress

if TYPE_CHECKING:
    from confevi_core.surrogate import Surrogate

MODEL_SUFFIX = ".confevi"
_PROGRESS_SECONDS = 0.2
_TABLES = (*TEXT_SUFFIXES, *EXCEL_SUFFIXES)


@dataclass(frozen=True)
class Job:
    """What is under way. `kind` is "open", "read" or "fit", and `done` the share of the stage that is done."""

    kind: str
    stage: str
    done: float = 0.0


@dataclass(frozen=True)
class Trouble:
    """Why a source cannot be read as it stands. Setting `option` to one of `choices` may put that right."""

    message: str
    option: str = ""
    choices: Sequence[str] = ()


@dataclass(frozen=True)
class Fitted:
    surrogate: "Surrogate"
    name: str
    saved: Path | None = None


class Start(Observable):
    """`source` is read with `settings`, which are lines of a recipe, and gives a `preview` or some `trouble`."""

    def __init__(
        self,
        workspace: Workspace,
        *,
        device: str | None = None,
        solver: str | None = None,
        runs_folder: Path | None = None,
    ) -> None:
        super().__init__()
        self.workspace, workspace.start = workspace, self
        self.folder = Path.cwd()
        self.source: Path | None = None
        self.settings = ""
        self.preview: Preview | None = None
        self.trouble: Trouble | None = None
        self.fitted: Fitted | None = None
        self.job: Job | None = None
        self.opened = 0
        """How many explorers have been made."""
        self.cancel = threading.Event()
        self._device, self._runs_folder = device, runs_folder
        self._solver = None
        if solver is not None:
            from confevi_core.solvers.opening import open_solver

            self._solver = open_solver(solver)

    def open_dataset(self, name: str, **options: Any) -> None:
        if name not in bundled.names():
            raise ConfeviError(f"There is no dataset {name!r}. The datasets are {listing(bundled.names())}.")
        self.open_model(name, **options)

    def open_model(self, model: str | Path, **options: Any) -> None:
        """Explore a model file, or a bundled dataset. The bundled plume comes with its solver."""
        own = "plume" if model == "plume" and not Path(model).is_file() else None
        self.explore(ce.load(model, device=self._device), solver=own, **options)

    def explore(
        self,
        surrogate: "Surrogate",
        *,
        solver: str | None = None,
        view: Path | None = None,
        design: Mapping[str, float] | None = None,
    ) -> None:
        """Make this the workspace's explorer. The solver that the app was given outranks `solver`."""
        old, given = self.workspace.state, self._solver
        if old and given and set(given.space.names) != set(surrogate.space.names):
            given = None  # it was meant for an earlier model
        folder = self._runs_folder if given or not self._solver else None
        state = State(surrogate, view, solver=given or solver, runs_folder=folder)
        state.set_parameters(design or {})
        self.workspace.publish(state=state)
        self.publish(opened=self.opened + 1)
        if old:
            old.scene.close()

    def find_runs(self, source: Path, settings: str = "") -> None:
        """Start to read and screen runs."""

        def work(progress: Progress) -> None:
            self.publish(source=source, settings=settings, preview=None, trouble=None)
            try:
                runs = ce.open_ensemble(source, progress=progress, **_options(source, settings))
                self.publish(preview=preview(runs))
            except jobs.Cancelled:
                raise
            except Exception as error:
                self.publish(trouble=_trouble(error, source))

        self.begin(Job("read", "Reading"), work)

    def choose(self, choice: str) -> None:
        """Answer the trouble. The choice becomes a setting like any other, so it can be changed and saved."""
        if self.source is None or self.trouble is None:
            return
        if (option := self.trouble.option) == "source":
            self.find_runs(Path(choice), self.settings)
        else:
            others = [line for line in self.settings.splitlines() if line.split("=")[0].strip() != option]
            self.find_runs(self.source, "\n".join([f"{option} = {json.dumps(choice, ensure_ascii=False)}", *others]))

    def fit(self, *, model: str = "auto", time_budget: float = 600) -> None:
        """Start to fit the runs that were read. An earlier fit stays until this one is complete."""
        if self.preview is None or self.source is None:
            raise ConfeviError("There are no runs to fit. Choose a folder or a file of runs first.")
        runs, name = self.preview.runs, _name(self.source)

        def work(progress: Progress) -> None:
            surrogate = ce.fit(runs, model=model, time_budget=time_budget, device=self._device, progress=progress)
            self.publish(fitted=Fitted(surrogate, name))

        self.begin(Job("fit", "Fitting"), work)

    def save(self, path: Path) -> None:
        if (fitted := self.fitted) is None:
            raise ConfeviError("There is no model to save. Fit one first.")
        fitted.surrogate.save(path)
        if self.fitted is fitted:
            self.publish(fitted=replace(fitted, saved=path))

    def save_recipe(self) -> Path:
        """Keep the source and its settings in the working folder, as a file that is itself a source."""
        if self.source is None:
            raise ConfeviError("There is no recipe to save. Choose a folder or a file of runs first.")
        path = free_path(_name(self.source), ".toml")
        options = resolve(self.source, None, _options(self.source, self.settings))
        write_recipe(path, options.pop("source"), options, overwrite=False)
        return path

    def begin(self, job: Job, work: Callable[[Progress], object]) -> None:
        """Run `work` in the background as the one `job`. Setting `cancel` stops it at its next report of progress."""
        with self._lock:
            if self.job:
                raise ConfeviError("Something else is under way. Wait for it, or cancel it.")
            self.cancel.clear()
            self.job = job
        self.publish()
        shown = 0.0

        def progress(stage: str, done: float) -> None:
            nonlocal shown
            jobs.check(self.cancel)
            if time.monotonic() - shown > _PROGRESS_SECONDS:
                shown = time.monotonic()
                self.publish(job=Job(job.kind, stage, done))

        def run() -> None:
            with self.reporting():
                try:
                    work(progress)
                except jobs.Cancelled:
                    self.announce("Cancelled.")
            self.publish(job=None)

        jobs.submit(run, self.cancel)


def _options(source: Path, settings: str) -> dict[str, Any]:
    """Files that the settings name are looked for beside the runs, as in a recipe."""
    try:
        options = checked(tomllib.loads(settings))
    except tomllib.TOMLDecodeError as error:
        raise ConfeviError(f'The settings must be lines such as variable = "energy". {error}.') from error
    if "source" in options:
        raise ConfeviError("The runs are chosen in the list of files. Remove `source` from the settings.")
    return options | {name: _home(source) / Path(options[name]).expanduser() for name in PATHS if name in options}


def _trouble(error: Exception, source: Path) -> Trouble:
    if isinstance(error, ChoiceNeeded):
        return Trouble(error.situation, error.option, error.choices)
    if isinstance(error, NoParameters):
        nearby = (path for place in ("*", "../*") for path in sorted(_home(source).glob(place)))
        tables = [os.path.relpath(path, _home(source)) for path in nearby if path.suffix.lower() in _TABLES]
        return Trouble(str(error), "parameters", tables)
    return Trouble(explain(error))


def _home(source: Path) -> Path:
    """The folder of a source, which may be a pattern."""
    return next(folder for folder in (source, *source.parents) if folder.is_dir())


def free_path(name: str, suffix: str) -> Path:
    """A file in the working folder that does not exist yet."""
    path, number = Path.cwd() / f"{name}{suffix}", 1
    while path.exists():
        number += 1
        path = path.with_name(f"{name}-{number}{suffix}")
    return path


def _name(source: Path) -> str:
    """The last part of a source that is not a pattern."""
    return next(path.stem for path in (source, *source.parents) if path.exists()) or "model"
