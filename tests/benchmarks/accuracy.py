"""Our accuracy beside the peers'.

    python tests/benchmarks/accuracy.py DATA [--model cloverleaf]     a model, on cloverleaf/test.nc
    python tests/benchmarks/accuracy.py DATA --fit [NAME ...]         default `fit` against POD with a GP

Exits with status 1 if a requirement is missed.
"""

import math

import experiments
import numpy as np
import pandas as pd
import pod_gp
from threadpoolctl import threadpool_limits

import confevi_core as ce

COLUMNS = {
    "median_error": "median L2",
    "rmse": "RMSE",
    "psnr": "PSNR",
    "interval_score": "interval score",
    "hardest_coverage": "hardest",
    "epistemic_voxel_correlation": "voxel corr.",
    "epistemic_member_correlation": "member corr.",
}
PEERS = {  # measured once on the same three files, each with the same per-voxel calibration
    "Ensemble mean": (0.226, 0.710, 33.9, 2.99, 0.77),
    "Nearest run": (0.111, 0.545, 40.1, 2.47, 0.82),
    "EZyRB 1.3, POD 64 + RBF": (0.0636, 0.371, 44.3, 1.72, 0.61),
    "AutoEmulate 2.1, PCA 64 + GP": (0.0565, 0.226, 45.7, 0.92, 0.76, 0.38, 0.33),
    "POD 64 + a scikit-learn GP a mode": (0.0443, 0.194, 47.4, 0.82, 0.75, 0.42, 0.52),
    "The paper, on its own 2,000 runs": (math.nan, math.nan, 47.73, math.nan, math.nan, 0.2428, 0.9321),
}
AT_MOST = {"median_error": 0.0145, "rmse": 0.15, "interval_score": 0.27}
AT_LEAST = {"hardest_coverage": 0.80, "epistemic_voxel_correlation": 0.55, "epistemic_member_correlation": 0.93}
ENSEMBLES = {
    "autoemulate": lambda data: ce.open_ensemble(data / "public/autoemulate", shape=(50, 50)),
    "airfoil": lambda data: ce.open_ensemble(data / "public/smithers/airfoil_transonic"),
    "graetz": lambda data: ce.open_ensemble(data / "public/smithers/graetz"),
    "cloverleaf": lambda data: experiments.cloverleaf(data, "train"),
}
FOLDS, SCORED, MARGIN = 5, 40, 1.05


def score_model(surrogate, test, training):
    evaluation = surrogate.evaluate(test, training=training, peak=experiments.PEAK)
    scores = evaluation.summary
    rows = {**PEERS, "Ours": tuple(scores[name] for name in COLUMNS)}
    table = pd.DataFrame([dict(zip(COLUMNS.values(), row, strict=False)) for row in rows.values()], list(rows))
    experiments.show("On the test runs", table)
    print(f"\n{evaluation!r}")
    experiments.show("Coverage and width (the paper's Figure 6)", evaluation.intervals)
    experiments.show("Calibrated afresh on some test runs, and scored on the others", evaluation.sizes)
    intervals = evaluation.intervals
    promised = intervals[(intervals.guarantee != "none") & (intervals.level == scores["level"])]
    moves = scores["epistemic_voxel_correlation"] > scores["fixed_map_correlation"]
    return {
        **{f"{COLUMNS[name]} at most {limit}": scores[name] <= limit for name, limit in AT_MOST.items()},
        **{f"{COLUMNS[name]} at least {limit}": scores[name] >= limit for name, limit in AT_LEAST.items()},
        "voxel corr. above the best fixed map's": moves,
        **{f"{row.guarantee} guarantee kept": row.coverage >= row.level - row.margin for row in promised.itertuples()},
    }


def compare(runs, seconds, *, scored, modes):
    """Both models' errors on as many fifths of the runs as make up `scored`, each held out in turn.

    The peer learns from exactly the runs that `fit` chose to train on.
    """
    order = np.random.default_rng(0).permutation(runs.groups.max() + 1)
    folds, valid = order[runs.groups] % FOLDS, runs.mask.ravel()
    fields = experiments.values(runs).reshape(len(runs), -1)[:, valid]
    units, errors = runs.space.to_unit(runs.designs), []
    for fold in range(min(math.ceil(FOLDS * scored / len(runs)), FOLDS)):
        held = np.flatnonzero(folds == fold)
        surrogate = experiments.fit(runs.select(folds != fold), seconds)
        learned = np.isin(runs.fingerprints, surrogate.training.fingerprints)
        ours = [surrogate.predict(runs.parameters.iloc[run]).prediction.values.ravel()[valid] for run in held]
        theirs = pod_gp.predict(units[learned], fields[learned], units[held], modes=modes)
        truth = fields[held].astype(float)
        errors.append([np.linalg.norm(one - truth, axis=1) / np.linalg.norm(truth, axis=1) for one in (ours, theirs)])
    ours, theirs = np.concatenate(errors, axis=1)
    return {
        "trained on": int(learned.sum()),
        "scored": len(ours),
        "model": surrogate.model.predictor.describe().partition(":")[0],
        "median, ours": np.median(ours),
        "median, peer": np.median(theirs),
        "mean, ours": ours.mean(),
        "mean, peer": theirs.mean(),
        "runs won": np.mean(ours < theirs),
    }


def compare_all(ensembles, seconds, **sizes):
    requirements = {}
    for name, runs in ensembles:
        row = compare(runs, seconds, **sizes)
        experiments.show("Relative L2 error of default `fit` and of POD with a GP", pd.DataFrame([row], [name]))
        for kind in ("median", "mean"):
            met = row[f"{kind}, ours"] <= MARGIN * row[f"{kind}, peer"]
            requirements[f"{name}: {kind} error at most 5% above the peer's"] = met
    return requirements


def main():
    parser = experiments.parser(__doc__, seconds=40)
    parser.add_argument("--model", default="cloverleaf", help="A model file or bundled name, fitted on train.nc.")
    parser.add_argument("--fit", nargs="*", choices=ENSEMBLES, help="The ensembles to compare on. Default: all.")
    parser.add_argument("--stride", type=int, default=2, help="Of CloverLeaf3D's cells, with --fit (%(default)s).")
    arguments = experiments.parse(parser)

    def opened(name):
        runs = ENSEMBLES[name](arguments.data)
        if name != "cloverleaf":
            return runs
        return experiments.ensemble(experiments.values(runs, arguments.stride), runs.parameters, runs.space)

    with threadpool_limits(1):
        if arguments.smoke:
            toy = experiments.shocks(arguments)
            train, test = map(toy.select, experiments.divided(len(toy)))
            requirements = score_model(experiments.fit(train, arguments.seconds), test, train)
            requirements |= compare_all([("toy", toy)], arguments.seconds, scored=1, modes=4)
        elif arguments.fit is None:
            train, test = (experiments.cloverleaf(arguments.data, name) for name in ("train", "test"))
            requirements = score_model(ce.load(arguments.model, device="cpu"), test, train)
        else:
            ensembles = ((name, opened(name)) for name in arguments.fit or ENSEMBLES)
            requirements = compare_all(ensembles, arguments.seconds, scored=SCORED, modes=pod_gp.MODES)
    experiments.finish(arguments, requirements)


if __name__ == "__main__":
    main()
