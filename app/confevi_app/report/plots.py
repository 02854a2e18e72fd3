"""The plots of a report. Each function draws one row of them on an empty figure."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from confevi_core.ensemble.wording import with_units
from confevi_core.evaluation.evaluation import Evaluation
from confevi_core.evaluation.wording import nearest_name

_GREY = "C6"
_DECISIONS = {"APPROVED": ("C2", "o"), "REVIEW": ("C3", "s"), "REJECT": ("C1", "X")}
_GUARANTEES = {"none": ("Raw", "C1"), "voxel": ("Per voxel", "C0"), "field": ("Whole field", "C2")}
_SIZE_COLOURS = "C4", "C3", "C5"


def accuracy(evaluation: Evaluation, figure: Figure) -> None:
    runs, (spread, paired) = evaluation.runs, figure.subplots(1, 2)
    nearest = nearest_name(evaluation.summary).capitalize()
    lines = ("error", "Surrogate", "C0"), ("nearest_error", nearest, "C3"), ("mean_error", "Ensemble mean", _GREY)
    for column, label, colour in lines:
        errors = 100 * np.sort(runs[column])
        shares = np.linspace(0, 100, len(errors) + 1)
        spread.step(np.r_[errors[0], errors], shares, where="post", color=colour, label=label)
    spread.set(xlabel="Relative L2 error (%)", ylabel="Runs with at most this error (%)", ylim=(0, 102))
    spread.set_xscale(_scale(runs[[column for column, *_ in lines]].to_numpy()))
    figure.legend(loc="outside upper left", ncols=3)
    _against(paired, 100 * runs.nearest_error.to_numpy(), 100 * runs.error.to_numpy())
    paired.plot(100 * runs.nearest_error, 100 * runs.error, "o", color="C0", alpha=0.75, markeredgewidth=0)
    paired.set(xlabel=f"{nearest}: error (%)", ylabel="Surrogate: error (%)")


def uncertainty(evaluation: Evaluation, figure: Figure) -> None:
    runs, (member, voxel) = evaluation.runs, figure.subplots(1, 2)
    for name, colour in (("epistemic", "C0"), ("aleatoric", "C3")):
        style = {"color": colour, "alpha": 0.75, "markeredgewidth": 0}
        member.plot(runs[name], runs.mean_absolute_error, "o", label=name.capitalize(), **style)
        voxel.plot(100 * runs.error, runs[f"{name}_correlation"], "o", **style)
    member.set(xscale=_scale(runs[["epistemic", "aleatoric"]].to_numpy()), yscale=_scale(runs.rmse.to_numpy()))
    member.set_xlabel(with_units("Mean standard deviation of a run", evaluation.surrogate.grid.units))
    member.set_ylabel(with_units("Mean absolute error", evaluation.surrogate.grid.units))
    voxel.axhline(evaluation.summary["fixed_map_correlation"], color=_GREY, linestyle="--", label="Best fixed map")
    voxel.set(xlabel="Relative L2 error (%)", ylabel="Voxel-level correlation with error")
    voxel.set(xscale=_scale(runs.error.to_numpy()), ylim=(min(0, voxel.get_ylim()[0]), 1))
    figure.legend(loc="outside upper left", ncols=3)


def intervals(evaluation: Evaluation, figure: Figure) -> None:
    coverage, width = figure.subplots(1, 2)
    coverage.plot([50, 100], [50, 100], color=_GREY, linewidth=0.6)
    for guarantee, rows in evaluation.intervals.groupby("guarantee", sort=False):
        (label, colour), level = _GUARANTEES[str(guarantee)], 100 * rows.level
        coverage.plot(level, 100 * rows.coverage, "o-", color=colour, label=label, markersize=2.5)
        width.plot(level, rows.width, "o-", color=colour, markersize=2.5)
        if guarantee == "voxel":
            band = level - 100 * rows.margin, np.minimum(level + 100 * rows.margin, 100)
            coverage.fill_between(level, *band, color=colour, alpha=0.12, linewidth=0)
    for (size, rows), colour in zip(evaluation.sizes.groupby("calibration_runs"), _SIZE_COLOURS, strict=False):
        style = {"color": colour, "linestyle": "--", "linewidth": 0.9}
        coverage.plot(100 * rows.level, 100 * rows.coverage, label=f"Per voxel, {size} runs", **style)
        width.plot(100 * rows.level, rows.width, **style)
    coverage.set(xlabel="Confidence level (%)", ylabel="Coverage (%)")
    width.set(xlabel="Confidence level (%)", ylabel=with_units("Mean width", evaluation.surrogate.grid.units))
    width.set_yscale(_scale(evaluation.intervals.width.to_numpy()))
    figure.legend(loc="outside upper left", ncols=6, columnspacing=1.2)


def gate(evaluation: Evaluation, figure: Figure) -> None:
    runs, scores, (bound, held) = evaluation.runs, evaluation.summary, figure.subplots(1, 2)
    bounded = bool(np.isfinite(runs.error_bound).all())
    for decision, rows in runs.groupby("decision"):
        colour, marker = _DECISIONS[str(decision)]
        style = {"color": colour, "alpha": 0.8, "markeredgewidth": 0}
        bound.plot(100 * rows.error_bound, 100 * rows.error, marker, **style)
        held.plot(100 * rows.error, 100 * rows.coverage, marker, label=decision, **style)
    if bounded:
        _against(bound, 100 * runs.error_bound.to_numpy(), 100 * runs.error.to_numpy())
        limits = bound.get_ylim()
        bound.axhline(100 * scores["tolerance"], color=_GREY, linestyle="--", linewidth=0.8, label="Tolerance")
        bound.set(xlabel="Error bound (%)", ylabel="Relative L2 error (%)", ylim=limits)
    else:
        bound.remove()
    held.axhline(100 * scores["level"], color=_GREY, linestyle=":", linewidth=0.8, label="Confidence level")
    held.set(xlabel="Relative L2 error (%)", ylabel="Voxels inside the interval (%)")
    held.set_xscale(_scale(runs.error.to_numpy()))
    figure.legend(loc="outside upper left", ncols=5)


def _against(axes: Axes, x: np.ndarray, y: np.ndarray) -> None:
    """Like axes for two like quantities, with the line where they are equal."""
    both = np.concatenate([x, y])
    axes.set(xscale=_scale(both), yscale=_scale(both))
    axes.plot(*[[both.min(), both.max()]] * 2, color=_GREY, linewidth=0.6)


def _scale(values: np.ndarray) -> str:
    return "log" if 0 < 8 * values.min() < values.max() else "linear"
