"""How a quantity and the field respond to each parameter."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from confevi_app.figures.plots import save_plot
from confevi_app.flattening import SIGNED_COLOURS, flatten
from confevi_app.scene.lattice import Lattice
from confevi_core.ensemble.wording import with_units

if TYPE_CHECKING:
    from confevi_core.surrogate import Surrogate


def save_curves(surrogate: "Surrogate", curves: xr.Dataset, path: str | Path, **options: Any) -> Path:
    """Plot what `surrogate.response_curves` returned."""
    level, parameters = curves.attrs.get("confidence_level"), surrogate.space.parameters

    def draw(figure: Figure) -> None:
        panels = _panels(figure, len(parameters), sharey=True)
        for axes, item in zip(panels, parameters, strict=True):
            curve = curves.sel(parameter=item.name)
            if level:
                band = curve["value"], curve["lower"], curve["upper"]
                axes.fill_between(*band, color="C0", alpha=0.22, linewidth=0, label=f"{100 * level:g}% interval")
            axes.plot(curve["value"], curve["prediction"], color="C0", label="Prediction")
            axes.axvline(float(curve["design"]), color="C1", linestyle=":", label="Design")
            axes.set(xscale="log" if item.log else "linear", xlim=(item.low, item.high))
            axes.set_xlabel(with_units(item.name, item.units))
        figure.supylabel(with_units(curves.attrs["quantity"], curves.attrs["units"]), size="medium")
        figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper right", ncols=3)

    return save_plot(draw, path, **{"aspect": _aspect(len(parameters), 1.3), **options})


def save_indices(table: pd.DataFrame, path: str | Path, **options: Any) -> Path:
    """Plot what `surrogate.sensitivity` returned."""
    table = table.sort_values("total")

    def draw(figure: Figure) -> None:
        axes, rows = figure.subplots(), np.arange(len(table))
        for name, label, shift in (("total", "Total", 0.2), ("first", "First order", -0.2)):
            axes.barh(rows + shift, table[name], 0.38, xerr=table[f"{name}_error"], label=label, error_kw={"lw": 0.6})
        axes.set_yticks(rows, table.index)
        axes.set(xlim=(0, 1), xlabel=f"Share of the variance of {table.attrs.get('quantity', 'the quantity')}")
        axes.legend(loc="lower right")

    return save_plot(draw, path, **{"width": "single", "aspect": max(12 / (len(table) + 2), 0.2), **options})


def save_derivatives(
    surrogate: "Surrogate",
    volumes: xr.DataArray,
    path: str | Path,
    *,
    along: str | None = None,
    at: float | None = None,
    shared: bool = True,
    **options: Any,
) -> Path:
    """Plot what `surrogate.derivatives(per_range=True)` returned.

    Args:
        along: The axis that a volume is seen along.
        at: The share of that axis at which to slice. Default: show the strongest value along it.
        shared: Whether all parameters have one scale.
    """
    flat = flatten(Lattice(surrogate.grid, to_scale=True), volumes.values, along, at)
    names = volumes["parameter"].values
    limits = np.full(len(names), flat.limits.max()) if shared else flat.limits
    title = with_units(volumes.attrs["long_name"], volumes.attrs.get("units", ""))
    extent: Any = [end for axis in flat.axes for end in (axis.start, axis.stop)]

    def draw(figure: Figure) -> None:
        panels = _panels(figure, len(names), sharey=shared or len(flat.axes) == 2)
        for axes, name, values, limit in zip(panels, names, flat.values, limits, strict=True):
            axes.set(title=name, xlabel=flat.axes[0].label)
            if values.ndim == 1:
                axes.plot([flat.axes[0].at((i + 0.5) / len(values)) for i in range(len(values))], values)
                continue
            image = axes.imshow(
                values, SIGNED_COLOURS, vmin=-limit, vmax=limit, origin="lower", extent=extent, aspect="auto"
            )
            axes.set_box_aspect(1 / flat.aspect)
            if not shared:
                figure.colorbar(image, ax=axes, extend="both", shrink=0.7)
        if len(flat.axes) == 2 and shared:
            figure.colorbar(image, ax=panels, extend="both", shrink=0.7, aspect=30)
        figure.supylabel(flat.axes[1].label if len(flat.axes) == 2 else title, size="medium")
        figure.suptitle(", ".join(filter(None, [title, flat.caption])), size="medium")

    return save_plot(draw, path, **{"aspect": _aspect(len(names), min(flat.aspect, 2) * 0.92), **options})


def _shape(count: int) -> tuple[int, int]:
    columns = 2 if count == 4 else min(count, 3 if count <= 9 else 5)
    return math.ceil(count / columns), columns


def _aspect(count: int, each: float) -> float:
    rows, columns = _shape(count)
    return max(each * columns / rows, 0.2)


def _panels(figure: Figure, count: int, *, sharey: bool) -> list[Axes]:
    panels = list(figure.subplots(*_shape(count), squeeze=False, sharey=sharey).flat)
    for spare in panels[count:]:
        spare.remove()
    return panels[:count]
