"""`save_figure`, which the Export button, `Explorer.save_figure` and `confevi figure` share."""

from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from confevi_app.figures import movies, views
from confevi_app.figures.options import NAMES, Options
from confevi_app.figures.page import Page
from confevi_app.figures.rescaling import rescaled
from confevi_app.figures.style import STILLS, house_style, suffix_of, write
from confevi_app.scene.scene import Scene
from confevi_app.view import TRUTH_FIELDS, Pin, View
from confevi_core.errors import ConfeviError
from confevi_core.files import check_writable, replacing
from confevi_core.progress import Progress, reporting

if TYPE_CHECKING:
    from confevi_app.solving import Truth
    from confevi_core.surrogate import Surrogate

SUFFIXES = (*STILLS, ".mp4", ".json")


def save_figure(
    surrogate: "Surrogate",
    view: View | str | Path | None,
    path: str | Path,
    *,
    truth: "Truth | xr.DataArray | np.ndarray | None" = None,
    rescale: bool = False,
    overwrite: bool = False,
    progress: Progress | bool = False,
    **settings: Any,
) -> Path:
    """Write a view at full quality as .png, .pdf, .svg or .mp4, with the view embedded, or the view alone as .json.

    Args:
        view: A `View`, a saved view, or a figure, whose options then apply too.
        truth: The solver's field at the view's design, for the truth, error and misses panels.
        rescale: Set the automatic colour limits from what is shown, rather than from the whole model.
        settings: Any of `Options`, and any entry of a `View`. `design` changes only the parameters that it names.
    """
    suffix, target = suffix_of(path, SUFFIXES), check_writable(path, overwrite=overwrite)
    lenient = isinstance(view, View) and not {"fields", "enlarged"} & set(settings)
    with closing(Scene(surrogate)) as scene, reporting(progress) as report:
        view, given = _combined(View(camera=scene.camera) if view is None else view, settings, suffix)
        view, options = _completed(surrogate, view), Options(**given)
        scene.check(view)
        if truth is not None and options.sweep is None and _is_at(truth, view):
            scene.set_truth(view.design, _values(surrogate, truth))
        else:
            view = _without_truth(view, lenient=lenient)
        if rescale:
            shots = [view] if options.sweep is None else movies.shots_of(surrogate.space, scene, view, options)
            view = rescaled(surrogate, scene, view, shots)
        with replacing(target, overwrite=overwrite) as draft:
            if suffix == ".json":
                draft.write_text(views.record(view, given, indent=2) + "\n", encoding="utf-8")
            else:
                writer = movies.write_movie if suffix == ".mp4" else _write_still
                writer(surrogate, scene, view, options, draft, keyword=views.keyword(view, given), progress=report)
    return target


def _write_still(
    surrogate: "Surrogate", scene: Scene, view: View, options: Options, path: Path, *, keyword: str, progress: Progress
) -> None:
    page = Page(surrogate, scene, view, options, movie=False)
    painted = page.paint(view, progress)
    with house_style():
        write(page.compose(view, painted), path, transparent=options.transparent, keyword=keyword)


def _combined(view: View | str | Path, settings: Mapping[str, Any], suffix: str) -> tuple[View, dict[str, Any]]:
    """The view and the options: as they were saved, and then as `settings` changes them."""
    view, saved = (view, {}) if isinstance(view, View) else views.load_record(view)
    if unknown := [name for name in settings if name not in (*NAMES, *vars(view))]:
        raise ConfeviError(
            f"A figure has no setting {unknown[0]!r}. Its options are {', '.join(NAMES)}, "
            f"and a view's entries are {', '.join(vars(view))}."
        )
    asked = {name: value for name, value in settings.items() if name in NAMES and value is not None}
    idle = {".json": (), ".mp4": ("transparent",)}.get(suffix, ("sweep", "orbit", "seconds"))
    if wrong := [name for name in idle if name != "seconds" and asked.get(name)]:
        fix = "Write a .png, .pdf or .svg." if suffix == ".mp4" else "Write an .mp4."
        raise ConfeviError(f"The option {wrong[0]} does not apply to a {suffix} file. {fix}")
    entries = {name: value for name, value in settings.items() if name not in NAMES}
    if "fields" in entries:
        entries.setdefault("enlarged", None)
    if not hasattr(design := entries.pop("design", {}), "items"):
        raise ConfeviError(f"The design must be a dict of parameters and their values, but got {design!r}.")
    view = view.with_design(dict(design.items())).replace(**entries)
    return view, {name: value for name, value in (saved | asked).items() if name in NAMES and name not in idle}


def _completed(surrogate: "Surrogate", view: View) -> View:
    """With every default written out, so that the view means the same to a model that is fitted again."""
    space = surrogate.space

    def whole(design: Mapping[str, float]) -> dict[str, float]:
        values = space.to_array({**space.defaults, **design})[0]
        space.to_unit(values)  # refuses what a log scale cannot hold
        return dict(zip(space.names, values.tolist(), strict=True))

    guarantee = view.guarantee or ("voxel" if surrogate.levels("voxel") else "none")
    surrogate.promise(confidence_level=view.confidence_level, guarantee=guarantee, voxel_share=view.voxel_share)
    pins = [Pin(pin.name, whole(pin.design)) for pin in view.pins]
    return view.replace(design=whole(view.design), pins=pins, guarantee=guarantee)


def _is_at(truth: Any, view: View) -> bool:
    return isinstance(truth, xr.DataArray | np.ndarray) or dict(truth.design) == view.design


def _values(surrogate: "Surrogate", truth: Any) -> np.ndarray:
    field = truth if isinstance(truth, xr.DataArray | np.ndarray) else truth.field
    return surrogate.grid.conform(field).values if isinstance(field, xr.DataArray) else field


def _without_truth(view: View, *, lenient: bool) -> View:
    """The explorer's view keeps these fields while it does not show them. Anyone else who names them wants them."""
    wanted = [name for name in ([view.enlarged] if view.enlarged else view.fields) if name in TRUTH_FIELDS]
    if wanted and not lenient:
        raise ConfeviError(
            f"The view shows {', '.join(wanted)}, which needs the solver's field at this one design. "
            "Give it with --truth FILE (truth= in Python), or choose other fields."
        )
    if view.enlarged in TRUTH_FIELDS:
        view = view.replace(enlarged="prediction")
    return view.replace(fields=[name for name in view.fields if name not in TRUTH_FIELDS] or ["prediction"])
