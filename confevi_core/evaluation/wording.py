"""An evaluation in words: the same lines for the terminal, the notebook, the report and the app."""

import math
from collections.abc import Hashable
from html import escape
from typing import TYPE_CHECKING, Any

import pandas as pd

from confevi_core.calibration.ranks import percent
from confevi_core.evaluation.metrics import STEEPEST
from confevi_core.summary import NO_SKILL

if TYPE_CHECKING:
    from confevi_core.evaluation.evaluation import Evaluation


def title(evaluation: "Evaluation") -> str:
    return f"Evaluation of {evaluation.surrogate.title} on {count(evaluation.summary['runs'], 'unseen run')}"


def headlines(evaluation: "Evaluation") -> dict[str, str]:
    s = evaluation.summary
    raw, skill = s["guarantee"] == "none", s["skill_over_mean"]
    return {
        "Median error": share(s["median_error"]),
        "Skill over the mean": f"{min(skill, 0.9999):.4g}" if skill >= NO_SKILL else "none",
        f"{'Raw coverage' if raw else 'Coverage'} at {percent(s['level'])}": share(s["coverage"]),
        f"Approved within {percent(s['tolerance'])}": f"{s['approved'] - s['approved_wrong']} of {s['runs']}",
        "Wrongly approved": f"{s['approved_wrong']} of {s['runs']}",
    }


def sections(evaluation: "Evaluation") -> dict[str, dict[str, str]]:
    """Headings, each with named lines. A score that does not exist for this grid or model has no line."""
    scores, units = evaluation.summary, f" {evaluation.surrogate.grid.units}".rstrip()
    parts = {
        "Accuracy": _accuracy(scores, units, log=evaluation.surrogate.log),
        "Uncertainty": _uncertainty(scores),
        "Intervals": _intervals(evaluation, units),
        "Trust gate": _gate(scores),
    }
    return {name: {key: text for key, text in lines.items() if text} for name, lines in parts.items()}


def worst_runs(evaluation: "Evaluation") -> pd.DataFrame:
    """As text, with each run's design."""
    worst = evaluation.worst()
    columns = {"Error": worst.error, "Bound": worst.error_bound, "Coverage": worst.coverage}
    scores = pd.DataFrame({name: values.map(share) for name, values in columns.items()}).assign(Decision=worst.decision)
    return pd.concat([scores, evaluation.designs.loc[worst.index].map("{:.4g}".format)], axis=1)


def place(evaluation: "Evaluation", run: Hashable) -> str:
    """Where a run's error ranks."""
    errors = evaluation.runs.error
    rank, total = int((errors < errors[run]).sum()) + 1, len(errors)
    name = {total // 2 + 1: "the middle", 1: "the best", total: "the worst"}.get(rank, f"number {rank}")
    return f"{name} of {total}"


def outcome(evaluation: "Evaluation", run: Hashable) -> str:
    row, level = evaluation.runs.loc[run], percent(evaluation.summary["level"])
    side = "within" if row.error <= row.error_bound else "above"
    bound = f", {side} its bound of {share(row.error_bound)}" if math.isfinite(row.error_bound) else ""
    return f"Error {share(row.error)}{bound}. The {level} interval held in {share(row.coverage)} of the voxels."


def nearest_name(scores: dict[str, Any]) -> str:
    return "nearest run" if scores["nearest_from_runs"] else "nearest run, as modelled"


def html(evaluation: "Evaluation") -> str:
    left, rows = 'style="text-align: left"', []
    for heading, lines in sections(evaluation).items():
        rows.append(f'<tr><th {left} colspan="2">{heading}</th></tr>')
        rows += [f"<tr><td {left}>{name}</td><td {left}>{escape(text)}</td></tr>" for name, text in lines.items()]
    table = f"<h4>{escape(title(evaluation))}</h4><table>{''.join(rows)}</table>"
    worst = worst_runs(evaluation).rename_axis(index=None, columns="Run").to_html(border=0)
    return f'<div class="tex2jax_ignore mathjax_ignore">{table}<h4>The worst runs</h4>{worst}</div>'


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def share(value: float) -> str:
    if not math.isfinite(value):
        return "none"
    if 0.9995 <= value < 1:  # one miss must not read as 100%
        return "99.9%"
    return f"{100 * value:.3g}%" if value < 9.995 else f"{100 * value:,.0f}%"


def standing(row: Any) -> str:
    """Where a row of `Evaluation.intervals` stands against its level."""
    if math.isnan(row.margin):
        return "from one run"
    gap, margin = row.coverage - row.level, f"sampling error (±{100 * row.margin:.2g} points)"
    return f"within {margin}" if abs(gap) <= row.margin else f"too {'high' if gap > 0 else 'low'}, beyond {margin}"


def _accuracy(s: dict[str, Any], units: str, *, log: bool) -> dict[str, str]:
    def skill(name: str, baseline: str) -> str:
        value = s[f"skill_over_{name}"]
        verdict = "no skill: " * (value < NO_SKILL)
        error = share(s[f"median_error_of_{name}"])
        return _known(value, f"{verdict}{min(value, 0.9999):.4g} ({baseline} has a median error of {error})")

    nearest = "it" if s["nearest_from_runs"] else "the model's own field at the nearest training design"
    pooled = f"{s['pooled_psnr']:.1f} dB of the pooled error"
    renders = s.get("render_ssim", math.nan)
    left_out = f"; left out {count(s['near_copies'], 'run')} too close to the model's own" * bool(s["near_copies"])
    adaptive = f"; {s['adaptive_runs']} chosen adaptively, for which nothing is promised" * bool(s["adaptive_runs"])
    return {
        "Runs": f"{s['runs']}{left_out}{adaptive}" if left_out or adaptive else "",
        "Relative L2 error": f"median {share(s['median_error'])}, mean {share(s['mean_error'])}, "
        f"worst {share(s['worst_error'])}",
        "Skill over the mean": skill("mean", "the geometric mean" if log else "the ensemble mean"),
        "Skill over the nearest run": skill("nearest", nearest),
        "RMSE": f"{s['rmse']:.3g}{units}",
        "PSNR": f"{s['psnr']:.1f} dB as the mean of the runs, {pooled} (peak {s['peak']:.4g}{units})",
        "SSIM of the field": _known(s["ssim"], f"{s['ssim']:.4f}"),
        "SSIM of renders": _known(renders, f"{renders:.4f}, on {count(s.get('rendered_runs', 0), 'run')}"),
    }


def _uncertainty(s: dict[str, Any]) -> dict[str, str]:
    def correlations(name: str) -> str:
        values = {level: s[f"{name}_{level}_correlation"] for level in ("voxel", "member")}
        return ", ".join(f"{level} {value:.3f}" for level, value in values.items() if not math.isnan(value))

    fixed = s["fixed_map_correlation"]
    return {
        "Epistemic against error": correlations("epistemic"),
        "Aleatoric against error": correlations("aleatoric"),
        "Both against error": correlations("total"),
        "Best fixed map against error": _known(fixed, f"voxel {fixed:.3f}, for a map chosen with these errors known"),
        "Epistemic against aleatoric": _known(s["likeness"], f"voxel {s['likeness']:.3f}"),
    }


def _intervals(evaluation: "Evaluation", units: str) -> dict[str, str]:
    s, table = evaluation.summary, evaluation.intervals
    at = {row.guarantee: row for row in table[table.level == s["level"]].itertuples()}
    level, lines = percent(s["level"]), {}
    if "voxel" in at:
        enough = f"of runs have {percent(s['voxel_share'])} of their voxels inside"
        lines[f"Per-voxel coverage at {level}"] = f"{share(at['voxel'].coverage)}, {standing(at['voxel'])}"
    else:
        lines[f"Raw coverage at {level}"] = f"{share(at['none'].coverage)}; the model is not calibrated"
    lines["In the hardest quarter of runs"] = share(s["hardest_coverage"])
    lines[f"In the steepest {percent(STEEPEST)} of voxels"] = _known(s["steep_coverage"], share(s["steep_coverage"]))
    lines["Width"] = f"{s['width']:.3g}{units} on average, for an interval score of {s['interval_score']:.3g}{units}"
    if "voxel" in at:
        lines["Before calibration"] = f"coverage {share(at['none'].coverage)}, width {at['none'].width:.3g}{units}"
        lines[f"Whole-field coverage at {level}"] = f"{share(at['field'].coverage)} {enough}, {standing(at['field'])}"
    return lines


def _gate(s: dict[str, Any]) -> dict[str, str]:
    def record(decision: str) -> str:
        wrong = f", {s[f'{decision}_wrong']} with an error above {percent(s['tolerance'])}"
        return count(s[decision], "run") + wrong * bool(s[decision])

    held = _known(s["bound_coverage"], f"held in {share(s['bound_coverage'])} of runs")
    lines = {decision.upper(): record(decision) for decision in ("approved", "review", "reject")}
    return lines | {f"Error bound at {percent(s['level'])}": held}


def _known(value: float, text: str) -> str:
    return "" if math.isnan(value) else text
