"""The table of the bundled datasets, and a check of those whose runs are under datasets/.

    python tests/benchmarks/datasets.py

Those are scored afresh, beside POD with a GP. The others show the evaluation that their model keeps.
Exits with status 1 if a requirement is missed.
"""

from pathlib import Path

import experiments
import numpy as np
import pod_gp
from threadpoolctl import threadpool_limits

import confevi_core as ce
from assets.pack_runs import unpacked
from confevi_core import bundled
from confevi_core.evaluation.evaluation import Evaluation
from confevi_core.evaluation.metrics import pearson, psnr

RUNS = Path(__file__).parents[2] / "datasets"
LEVELS, MARGIN = (0.8, 0.9), 1.05
PAPER = {  # Tables 3 and 4: the grid, the runs, PSNR, SSIM and the two correlations
    "CloverLeaf3D": ("64³", "2000, 2000, 400", "47.7", "0.9817", "0.24, 0.93"),
    "Nyx": ("256³", "128, 200, 100", "37.0", "0.9312", "0.31, 1.00"),
    "MPAS-Ocean": ("96 × 96 × 192", "70, 0, 20", "49.7", "0.9961", "0.73, 0.60"),
}
HEADER = "Dataset", "Grid", "Runs: fit, calibration, test", "PSNR", "SSIM", "Correlation: voxel, member"
HEADER += "Median error", "POD with a GP", "Coverage at 80%", "At 90%"


def peer_errors(surrogate, train, test, modes):
    """Relative L2 errors of POD with a GP, which learns from the model's training runs, and in log if the model did."""
    train = train.select(np.isin(train.fingerprints, surrogate.training.fingerprints))
    assert len(train) == len(surrogate.training.fingerprints), "The model was not fitted on these runs."
    fields, truth = (experiments.values(runs)[:, surrogate.mask].astype(float) for runs in (train, test))
    units, queries = (surrogate.space.to_unit(surrogate.space.to_array(runs.parameters)) for runs in (train, test))
    predicted = pod_gp.predict(units, np.log(fields) if surrogate.log else fields, queries, modes=modes)
    errors = (np.exp(predicted) if surrogate.log else predicted) - truth
    return np.linalg.norm(errors, axis=1) / np.linalg.norm(truth, axis=1)


def scores_in_log(surrogate, test):
    """The paper scores Nyx's log density. In linear units the few densest cells would flatter all three figures."""
    answers, truth = surrogate.predict(test.parameters), np.log(experiments.values(test)[:, surrogate.mask])
    prediction, deviation = (answers[name].values[:, surrogate.mask] for name in ("prediction", "epistemic"))
    errors, deviations = np.abs(np.log(prediction) - truth), deviation / prediction
    return {
        "psnr": np.mean([psnr(np.sqrt(np.mean(error**2)), np.ptp(truth)) for error in errors]),
        "epistemic_voxel_correlation": np.mean([pearson(*pair) for pair in zip(errors, deviations, strict=True)]),
        "epistemic_member_correlation": pearson(errors.mean(axis=1), deviations.mean(axis=1)),
    }


def coverages(evaluation):
    intervals = evaluation.intervals
    return intervals[(intervals.guarantee == "voxel") & intervals.level.isin(LEVELS)].itertuples()


def requirements_of(name, evaluation, peer):
    met = {}
    for average in (np.median, np.mean):
        ratio = average(evaluation.runs.error) / average(peer)
        met[f"{name}: {average.__name__} error at most {MARGIN} times the peer's ({ratio:.2f})"] = ratio <= MARGIN
    for at in coverages(evaluation):
        met[f"{name}: coverage within sampling error of {at.level:.0%}"] = abs(at.coverage - at.level) <= at.margin
    return met


def row(name, evaluation, scores, peer):
    surrogate, shape = evaluation.surrogate, evaluation.surrogate.grid.shape
    counts = surrogate.runs.split.value_counts()
    return (
        f"`{name}`",
        f"{shape[0]}³" if shape == shape[:1] * 3 else " × ".join(map(str, shape)),
        f"{counts['train']}, {counts.get('calibration', 0)}, {scores['runs']}",
        f"{scores['psnr']:.1f}",
        f"{scores['render_ssim']:.4f}",
        f"{scores['epistemic_voxel_correlation']:.2f}, {scores['epistemic_member_correlation']:.2f}",
        f"{100 * scores['median_error']:.3g}%",
        "" if peer is None else f"{100 * np.median(peer):.3g}%",
        *(f"{100 * at.coverage:.1f} ± {100 * at.margin:.1f}" for at in coverages(evaluation)),
    )


def measure(name, *, smoke):
    """The dataset's row, and its requirements."""
    surrogate = ce.load(name, device="cpu")
    kept = Evaluation.kept_in(surrogate)
    if not (RUNS / name).is_dir():
        return row(name, kept, kept.summary, None), {}
    train, test = (unpacked(RUNS / name / f"{split}.nc") for split in ("train", "test"))
    test = test.select(np.arange(3)) if smoke else test
    evaluation = surrogate.evaluate(test, peak=kept.summary["peak"])
    peer = peer_errors(surrogate, train, test, 0 if smoke else pod_gp.MODES)
    scores = kept.summary | evaluation.summary | (scores_in_log(surrogate, test) if surrogate.log else {})
    return row(name, evaluation, scores, peer), requirements_of(name, evaluation, peer)


def main():
    arguments = experiments.parse(experiments.parser(__doc__, seconds=0, data=False))
    with threadpool_limits(1):
        rows, requirements = zip(*(measure(name, smoke=arguments.smoke) for name in bundled.names()), strict=True)
    papers = [(f"The paper's {name}", *cells, *[""] * 4) for name, cells in PAPER.items()]
    for cells in (HEADER, ["---"] * len(HEADER), *rows, *papers):
        print("|", " | ".join(cells), "|")
    experiments.finish(arguments, {name: met for each in requirements for name, met in each.items()})


if __name__ == "__main__":
    main()
