"""The paper's Table 5: aleatoric uncertainty from limited resolution.

    python tests/benchmarks/resolution.py DATA [--seconds 40] [--designs 250]

Each run is made four times coarser in four ways. The standard deviation among the four is the reference, and the score
is its voxel-level correlation with the aleatoric field, on a held-out fifth of the designs.
"""

import experiments
import numpy as np
import pandas as pd
import torch
from torch.nn.functional import interpolate, max_pool3d

from confevi_core.evaluation.metrics import pearson

FACTOR = 4
COLUMNS = "all four variants", "one random variant"
PAPER = {"The paper's SurroFlow": (0.1462, 0.1121), "The paper's own": (0.2503, 0.2339)}


def variants(field):
    """Trilinear, nearest neighbour, maximum and minimum."""
    volume = torch.from_numpy(field)[None, None]
    sampled = (interpolate(volume, scale_factor=1 / FACTOR, mode=mode) for mode in ("trilinear", "nearest"))
    return torch.cat([*sampled, max_pool3d(volume, FACTOR), -max_pool3d(-volume, FACTOR)])[:, 0].numpy()


def correlation(maps, references):
    return np.mean([pearson(one.ravel(), other.ravel()) for one, other in zip(maps, references, strict=True)])


def main():
    parser = experiments.parser(__doc__, seconds=40)
    parser.add_argument("--designs", type=int, default=250, help="How many of the runs to use (%(default)s).")
    arguments = experiments.parse(parser)
    runs = experiments.shocks(arguments).select(slice(arguments.designs))
    coarse = np.stack([variants(runs.read(position)) for position in range(len(runs))])
    (train, test), reference = experiments.divided(len(runs)), coarse.std(axis=1)
    choices = (
        (train.repeat(4), np.tile(np.arange(4), len(train))),
        (train, np.random.default_rng(0).integers(4, size=len(train))),
    )
    scores = []
    for designs, kinds in choices:
        seen = experiments.ensemble(coarse[designs, kinds], runs.parameters.iloc[designs], runs.space)
        surrogate = experiments.fit(seen, arguments.seconds)
        print(f"{len(seen)} runs, {len(seen.problems)} left out. {surrogate.describe()['Model']}", flush=True)
        scores.append(correlation(surrogate.predict(runs.parameters.iloc[test]).aleatoric.values, reference[test]))
    fixed = correlation([reference[train].mean(axis=0)] * len(test), reference[test])
    rows = {"Ours": scores, "One fixed map: the training designs' mean reference": (fixed, np.nan), **PAPER}
    sizes = f"{len(train)} designs to fit and {len(test)} to score, of {coarse.shape[2:]}"
    experiments.show(f"Table 5, on {sizes}", pd.DataFrame(rows, COLUMNS).T)


if __name__ == "__main__":
    main()
