"""Check every gated answer against the full solver, on the plume experiment of PINNeAPPle's guide.

    python tests/benchmarks/plume.py [--smoke]

Prints our figures beside the guide's, and exits with status 1 if a requirement is missed.
"""

import argparse
import sys
import time
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr
from scipy.sparse.linalg import spsolve
from scipy.spatial.distance import cdist
from scipy.stats import mannwhitneyu, spearmanr

import confevi_core as ce
from confevi_core.solvers.plume import PLUME_2D as SOLVER

SPACE = SOLVER.space
TOLERANCE = 0.02
GROUPS = ("envelope", "hole", "beyond")


@dataclass(frozen=True)
class Sizes:
    seeds: tuple = (0, 1, 2)
    train: int = 150
    calibration: int = 100
    test: int = 150
    timed: int = 60


SMOKE = Sizes(seeds=(0,), train=30, calibration=20, test=6, timed=3)

BY_GROUP = {  # a statistic of one group's answers, and the guide's figure for each group
    "median error": (lambda a: a.error.median(), (0.0084, 0.0061, 0.049)),
    "95th percentile of error": (lambda a: a.error.quantile(0.95), (0.038, 0.014, 0.17)),
    "nearest training design, median error": (lambda a: a.nearest_error.median(), (0.17, 0.20, 0.31)),
    "wrong (error > 2%)": (lambda a: a.wrong.mean(), (0.15, 0.02, 0.90)),
    "coverage of the 90% bound": (lambda a: (a.error <= a.error_bound).mean(), (0.92, 0.99, 0.65)),
    "APPROVED": (lambda a: a.approved.mean(), (0.58, 0.71, 0.06)),
    "REVIEW": (lambda a: (a.decision == "REVIEW").mean(), (0.39, 0.28, 0.18)),
    "REJECT": (lambda a: (a.decision == "REJECT").mean(), (0.03, 0.0, 0.76)),
    "approved and wrong": (lambda a: (a.approved & a.wrong).mean(), (0.024, 0.004, 0.016)),
}
DETECTION = {  # a statistic of all of one seed's answers, and the guide's figure
    "AUC, error bound": (lambda a: auc(a.error_bound, a.wrong), 0.980),
    "AUC, physics residual": (lambda a: auc(a.residual, a.wrong), 0.976),
    "AUC, envelope p-value": (lambda a: auc(-a.envelope_p, a.wrong), 0.943),
    "AUC, box check": (lambda a: auc(1.0 * ~a.in_box, a.wrong), 0.891),
    "Spearman with the error, bound": (lambda a: spearmanr(a.error_bound, a.error).statistic, 0.95),
    "Spearman with the error, residual": (lambda a: spearmanr(a.residual, a.error).statistic, 0.93),
}
SOLVE, SINGLE = "scipy's default spsolve, assembly excluded", "one query with the three checks (trust_report)"
GUIDE_MS = {SOLVE: 45.6, "predict, in a batch": 0.71, "assess, in a batch": 2.5, SINGLE: 11.0}


def draw(group, count, rng):
    """Uniform designs outside the hole, inside it, or moved 5 to 30% past the box in one parameter."""
    unit = rng.random((100 * count, 4))
    in_hole = np.hypot(unit[:, 0] - 0.55, unit[:, 1] - 0.5) < 0.18
    unit = unit[in_hole == (group == "hole")][:count]
    if group == "beyond":
        for row in unit:
            name, excess = rng.choice(["speed", "decay", "source_x"]), rng.uniform(0.05, 0.3)
            row[SPACE.names.index(name)] = -excess if name == "source_x" and rng.random() < 0.5 else 1 + excess
    return pd.DataFrame(SPACE.from_unit(unit), columns=list(SPACE.names))


def solve_all(designs):
    return xr.concat([SOLVER.solve(design) for design in designs.to_dict("records")], "run")


def ensemble(designs):
    ranges = {parameter.name: (parameter.low, parameter.high) for parameter in SPACE.parameters}
    return ce.Ensemble(solve_all(designs), designs, ranges=ranges)


def relative_errors(fields, truths):
    return np.linalg.norm(fields - truths, axis=(1, 2)) / np.linalg.norm(truths, axis=(1, 2))


def judge(surrogate, train, designs):
    """The gate's verdicts, beside what the full solver says of the same designs."""
    truths, unit = solve_all(designs).values, SPACE.to_unit(SPACE.to_array(designs))
    nearest = cdist(unit, SPACE.to_unit(train.designs)).argmin(axis=1)
    return surrogate.assess(designs, tolerance=TOLERANCE, confidence_level=0.9).assign(
        error=relative_errors(surrogate.predict(designs)["prediction"].values, truths),
        nearest_error=relative_errors(np.stack([train.read(run) for run in nearest]), truths),
        in_box=((unit >= 0) & (unit <= 1)).all(axis=1),
        wrong=lambda a: ~(a.error <= TOLERANCE),
        approved=lambda a: a.decision == "APPROVED",
    )


def milliseconds(function, *arguments, **options):
    start = time.perf_counter()
    function(*arguments, **options)
    return 1e3 * (time.perf_counter() - start)


def speeds(surrogate, designs):
    """Milliseconds a query, on designs that the surrogate has not been asked about, so that no cache helps."""
    single, batch, other_batch = (designs[start::3] for start in range(3))
    queries = single.to_dict("records")
    problems = [SOLVER.problem(**query) for query in queries]
    return {
        SOLVE: np.median([milliseconds(spsolve, problem.matrix(), problem.source.ravel()) for problem in problems]),
        "predict, in a batch": milliseconds(lambda: surrogate.predict(batch).load()) / len(batch),
        "assess, in a batch": milliseconds(surrogate.assess, other_batch, tolerance=TOLERANCE) / len(other_batch),
        SINGLE: np.median([milliseconds(surrogate.trust_report, query, tolerance=TOLERANCE) for query in queries]),
    }


def experiment(seed, sizes):
    rng = np.random.default_rng(seed)
    train, calibration = (ensemble(draw("envelope", count, rng)) for count in (sizes.train, sizes.calibration))
    surrogate = ce.fit(train, calibration=calibration, model="latent", seed=seed).with_residual(SOLVER.residual)
    answers = [judge(surrogate, train, draw(group, sizes.test, rng)).assign(group=group) for group in GROUPS]
    timings = speeds(surrogate, draw("envelope", 3 * sizes.timed, rng))
    return pd.concat(answers, ignore_index=True).assign(seed=seed), timings


def auc(score, wrong):
    """The chance that a wrong answer scores higher than a right one. NaN unless there are both."""
    pairs = wrong.sum() * (~wrong).sum()
    return mannwhitneyu(score[wrong], score[~wrong]).statistic / pairs if pairs else np.nan


def by_seed(statistic, answers):
    return np.array([statistic(rows) for _, rows in answers.groupby("seed")])


def spread(values, style):
    return f"{values.mean():{style}} [{values.min():{style}}, {values.max():{style}}]"


def show(header, rows):
    """Print a Markdown table."""
    lines = [f"| {' | '.join(map(str, row))} |" for row in (header, ["---"] * len(header), *rows)]
    print("\n".join(lines), end="\n\n")


def group_rows(answers):
    for name, (statistic, guide) in BY_GROUP.items():
        ours = [spread(by_seed(statistic, answers[answers.group == group]), ".2%") for group in GROUPS]
        yield name, *(cell for mine, theirs in zip(ours, guide, strict=True) for cell in (mine, f"{100 * theirs:g}%"))


def gate_rows(answers):
    for name, approved, guide in (
        ("trust gate", answers[answers.approved], "607 approved, 20 wrong (3.3%); largest 1.2%, 3.5%, 5.3%"),
        ("box check", answers[answers.in_box], "900 approved, 79 wrong (8.8%); largest 7.4% to 14.5%"),
    ):
        largest = ", ".join(f"{error:.1%}" for error in approved.groupby("seed").error.max())
        wrong = f"{approved.wrong.sum()} wrong ({approved.wrong.mean():.1%})"
        yield name, f"{len(approved)} approved, {wrong}; largest {largest}", guide


def speed_rows(timings):
    for name, guide in GUIDE_MS.items():
        ours = timings[name]
        yield name, f"{ours:.3g} ms ({timings[SOLVE] / ours:.0f}×)", f"{guide:g} ms ({GUIDE_MS[SOLVE] / guide:.0f}×)"


def requirements(answers, timings):
    """Rows of name, ours, the guide's, must, aim and verdict."""
    inside = answers[answers.group == "envelope"]
    error, approved, coverage = (
        by_seed(BY_GROUP[name][0], inside).mean() for name in ("median error", "APPROVED", "coverage of the 90% bound")
    )
    wrong, bound_auc = answers[answers.approved].wrong.mean(), by_seed(DETECTION["AUC, error bound"][0], answers).mean()
    speed_up = timings[SOLVE] / timings[SINGLE]
    for name, ours, style, guide, low, high, aim in (
        ("median error in the envelope", error, "{:.2%}", 0.0084, None, 0.0084, 0.0042),
        ("approved in the envelope", approved, "{:.1%}", 0.58, 0.58, None, 0.9),
        ("wrong among all approved", wrong, "{:.1%}", 0.033, None, 0.033, 0.015),
        ("coverage of the 90% bound in the envelope", coverage, "{:.3f}", 0.92, 0.85, 0.96, None),
        ("AUC of the bound", bound_auc, "{:.3f}", 0.98, 0.97, None, 0.99),
        ("one gated query against spsolve", speed_up, "{:.0f}×", 4, 20, None, 60),
    ):
        met = (low is None or ours >= low) and (high is None or ours <= high)
        on_aim = aim is not None and (ours >= aim if high is None else ours <= aim)
        must = ", ".join(f"{sign} {style.format(end)}" for sign, end in (("≥", low), ("≤", high)) if end is not None)
        verdict = "aim met" if on_aim else "met" if met else "MISSED"
        yield name, style.format(ours), style.format(guide), must, style.format(aim) if aim else "", verdict


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--smoke", action="store_true", help="a smoke run, too small for its figures to count")
    sizes = SMOKE if parser.parse_args(arguments).smoke else Sizes()
    results = [experiment(seed, sizes) for seed in sizes.seeds]
    answers = pd.concat([answers for answers, _ in results], ignore_index=True)
    timings = pd.DataFrame([timings for _, timings in results]).median()

    print(f"Seeds {sizes.seeds}; {sizes.train} training and {sizes.calibration} calibration runs; ", end="")
    print(f"{sizes.test} queries a group. Mean [min, max] over the seeds.\n")
    show(["", *(cell for group in GROUPS for cell in (group, "guide"))], group_rows(answers))
    detection = [(name, spread(by_seed(rule, answers), ".3f"), guide) for name, (rule, guide) in DETECTION.items()]
    show(["Detecting a wrong answer", "ours", "guide"], detection)
    show(["As a gate, all seeds", "ours", "guide"], gate_rows(answers))
    show(["Time a query", "ours", "guide, on its own machine"], speed_rows(timings))
    verdicts = list(requirements(answers, timings))
    show(["Requirement", "ours", "guide", "must", "aim", ""], verdicts)
    if sizes == SMOKE:
        print("This was a smoke run, with too few runs for any figure or verdict to count.")
        return 0
    return int(any(row[-1] == "MISSED" for row in verdicts))


if __name__ == "__main__":
    sys.exit(main())
