"""Where designs lie: the runs, the verdict over two parameters, and a search's candidates."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba, to_rgba_array
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.patheffects import withStroke

from confevi_app.figures.plots import save_plot
from confevi_app.run_table import (
    ERROR_COLOURS,
    KINDS,
    OVERHANG,
    VERDICTS,
    RunTable,
    drawn_at,
    share_ticks,
    verdict_labels,
)
from confevi_core.ensemble.space import Parameter
from confevi_core.ensemble.wording import with_units

if TYPE_CHECKING:
    from confevi_core.analysis.inverse import Candidates
    from confevi_core.surrogate import Surrogate

_SPAN = -1.5 * OVERHANG, 1 + 1.5 * OVERHANG


def save_runs(
    surrogate: "Surrogate",
    path: str | Path,
    *,
    design: Mapping[str, float] | None = None,
    suggested: pd.DataFrame | None = None,
    by_error: bool = False,
    **options: Any,
) -> Path:
    """Plot the runs and their held-out errors in parallel coordinates, with a design and suggested runs marked."""
    table, parameters = RunTable.of(surrogate, suggested), surrogate.space.parameters
    shares, marked = table.error_shares(), np.isin(table.kinds, ["Failed", "Suggested"])
    colours = to_rgba_array([KINDS[kind] for kind in table.kinds])
    if by_error:
        colours[~marked] = colormaps[ERROR_COLOURS].with_extremes(bad="0.7")(shares[~marked])
    colours[:, 3] = np.where(marked, 0.9, min(3 / np.sqrt(len(shares)), 0.7) * (1 if suggested is None else 0.5))
    order = np.lexsort([np.nan_to_num(shares), marked])

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        lines = np.column_stack([table.units, shares])[order]
        points = np.stack(np.broadcast_arrays(np.arange(lines.shape[1]), lines), -1)
        axes.add_collection(LineCollection(list(points), colors=colours[order], linewidths=0.5 + 0.4 * marked[order]))
        kinds = [kind for kind in KINDS if kind in table.kinds[marked if by_error else slice(None)]]
        keys = [Line2D([], [], color=KINDS[kind], label=kind) for kind in kinds]
        if design is not None:
            keys += axes.plot(drawn_at(surrogate, surrogate.space.to_array(design))[0], "o-k", label="Design")
        _parallel_axes(axes, [*parameters, Parameter("held-out error", *table.error_limits, log=True, units="%")])
        if keys:
            figure.legend(handles=keys, loc="outside upper right", ncols=len(keys))

    return save_plot(draw, path, **{"aspect": 2.6, **options})


def save_verdict_map(
    surrogate: "Surrogate",
    verdicts: xr.Dataset,
    path: str | Path,
    *,
    design: Mapping[str, float] | None = None,
    **options: Any,
) -> Path:
    """Plot what `surrogate.verdict_map` returned, under the runs."""
    space, table = surrogate.space, RunTable.of(surrogate)
    columns = [space.names.index(verdicts[axis].attrs["long_name"]) for axis in "xy"]
    labels = verdict_labels(verdicts)

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        cells = [[to_rgba(VERDICTS[label], 0.3) for label in row] for row in labels]
        axes.imshow(cells, origin="lower", extent=(0, 1, 0, 1), interpolation="nearest", aspect="auto")
        for kind in dict.fromkeys(table.kinds):
            style: dict[str, Any] = {"marker": "x", "s": 12} if kind == "Failed" else {"s": 3, "linewidths": 0}
            axes.scatter(*table.units[table.kinds == kind][:, columns].T, color=KINDS[kind], label=kind, **style)
        if design is not None:
            axes.plot(*drawn_at(surrogate, space.to_array(design))[0, columns], "Pk", markersize=5, label="Design")
        for axis, column in zip((axes.xaxis, axes.yaxis), columns, strict=True):
            item = space.parameters[column]
            axis.set_ticks(list(found := share_ticks(item)), list(found.values()))
            axis.set_label_text(with_units(item.name, item.units))
        axes.set(xlim=_SPAN, ylim=_SPAN)
        patches = [Patch(color=colour, alpha=0.3, label=name) for name, colour in VERDICTS.items() if name in labels]
        title = f"Tolerance {100 * verdicts.attrs['tolerance']:g}%"
        figure.legend(handles=patches + axes.get_legend_handles_labels()[0], title=title, loc="outside right center")

    return save_plot(draw, path, **{"width": "medium", "aspect": 1.4, **options})


def save_candidates(surrogate: "Surrogate", candidates: "Candidates", path: str | Path, **options: Any) -> Path:
    """Plot what `surrogate.search` or `surrogate.match` returned."""
    results, units = candidates.results, drawn_at(surrogate, candidates.designs.to_numpy())

    def draw(figure: Figure) -> None:
        left, right = figure.subplots(1, 2, width_ratios=(2.6, 1))
        for row, (rank, result) in enumerate(results.iterrows()):
            left.plot(units[row], "o-", color=f"C{row}", zorder=1 - row / 100)
            if "misfit" in result:
                right.plot(100 * result["misfit"], rank, "o", color=f"C{row}")
            else:
                right.plot([result["lower"], result["upper"]], [rank, rank], color=f"C{row}")
                right.plot(result["prediction"], rank, "o", color=f"C{row}")
        _parallel_axes(left, surrogate.space.parameters)
        right.set_yticks(results.index, [f"{rank}  {decision}" for rank, decision in results["decision"].items()])
        right.set(ylim=(len(results) + 0.5, 0.5), xlabel="Misfit (%)" if "misfit" in results else "Quantity")
        figure.suptitle(f"{candidates.goal}. Coverage is not promised at an optimised design.", size="medium")

    return save_plot(draw, path, **{"aspect": 2.8, **options})


def _parallel_axes(axes: Axes, parameters: Sequence[Parameter]) -> None:
    halo = [withStroke(linewidth=1.6, foreground="white")]
    for column, item in enumerate(parameters):
        axes.plot([column, column], [0, 1], color="0.35", linewidth=0.6)
        for share, text in share_ticks(item).items():
            axes.annotate(
                text,
                (column, share),
                (-3, 0),
                textcoords="offset points",
                ha="right",
                va="center",
                size="small",
                path_effects=halo,
            )
    titles = [with_units(item.name, item.units) for item in parameters]
    crowded = len(titles) * max(map(len, titles)) > 110
    axes.set_xticks(range(len(titles)), titles, rotation=40 * crowded, ha="right" if crowded else "center")
    axes.set(xlim=(-0.3, len(titles) - 0.7), ylim=_SPAN, yticks=[])
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
