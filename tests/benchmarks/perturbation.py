"""The paper's Table 6, on the plume: aleatoric uncertainty from perturbed parameters.

    python tests/benchmarks/perturbation.py [--seconds 30] [--jitter 0.02]

Each run is solved at a design that is slightly off the one that the model is told. At a new design, the reference is
the standard deviation among several such runs. The score is the correlation of its mean with the aleatoric mean.
"""

import experiments
import numpy as np
import pandas as pd

from confevi_core.evaluation.metrics import pearson, psnr
from confevi_core.solvers.plume import PLUME_2D, PLUME_3D

COLUMNS = "PSNR", "member corr.", "voxel corr.", "aleatoric / reference"
PAPER = {
    "The paper's SurroFlow, on CloverLeaf3D": (32.71, 0.0155, np.nan, np.nan),
    "The paper's own, on CloverLeaf3D": (47.73, 0.5156, np.nan, np.nan),
    "The paper's own, on Nyx": (37.04, 0.8057, np.nan, np.nan),
}


def perturbed(solver, designs, jitter, random):
    space = solver.space
    units = space.to_unit(space.to_array(designs))
    moved = pd.DataFrame(space.from_unit(units + jitter * random.normal(size=units.shape)), columns=space.names)
    return np.stack([solver.solve(design).values for _, design in moved.iterrows()]).astype(np.float32)


def main():
    parser = experiments.parser(__doc__, seconds=30, data=False)
    parser.add_argument("--jitter", type=float, default=0.02, help="As a share of each range (%(default)s).")
    arguments = experiments.parse(parser)
    solver, count, scored, repeats = (PLUME_2D, 10, 3, 2) if arguments.smoke else (PLUME_3D, 200, 30, 10)
    random, train, test = np.random.default_rng(0), solver.space.sample(count, 1), solver.space.sample(scored, 2)
    runs = experiments.ensemble(perturbed(solver, train, arguments.jitter, random), train, solver.space)
    surrogate = experiments.fit(runs, arguments.seconds)
    answer = surrogate.predict(test)
    truths = np.stack([perturbed(solver, test, arguments.jitter, random) for _ in range(repeats)], 1)
    truths, peak = truths.reshape(scored, repeats, -1), float(np.ptp(truths))
    prediction, aleatoric = (answer[name].values.reshape(scored, -1) for name in ("prediction", "aleatoric"))
    reference, errors = truths.std(axis=1, ddof=1), np.sqrt(np.mean((truths - prediction[:, None]) ** 2, axis=2))
    ours = (
        np.mean([psnr(rmse, peak) for rmse in errors.ravel()]),
        pearson(aleatoric.mean(axis=1), reference.mean(axis=1)),
        np.mean([pearson(*pair) for pair in zip(aleatoric, reference, strict=True)]),
        np.median(np.linalg.norm(aleatoric, axis=1) / np.linalg.norm(reference, axis=1)),
    )
    sizes = f"{count} runs, and {repeats} at each of {scored} new designs; peak {peak:.4g}"
    print(surrogate.describe()["Model"])
    experiments.show(f"Table 6, on {sizes}", pd.DataFrame({"Ours, on the plume": ours, **PAPER}, COLUMNS).T)


if __name__ == "__main__":
    main()
