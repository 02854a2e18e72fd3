"""Do the two uncertainties mean what they say? Noise of a known size is added to the runs of a default fit.

    python tests/benchmarks/noise.py DATA [--seconds 10]

The aleatoric field must be within 20% of the noise. The epistemic field must fall as runs are added, and at least
double half a range outside the design. Exits with status 1 if a requirement is missed.
"""

import experiments
import numpy as np
import pandas as pd

from confevi_core.solvers.plume import PLUME_2D

NOISES = {"10%": (0.1, 0.1), "30%": (0.3, 0.3), "10 to 30% along x": (0.1, 0.3)}
"""Standard deviations at the two ends of the last axis, as shares of the rms departure from the ensemble mean."""
GROWING, QUERIES, OUTSIDE = "10%", 30, 0.5


def noisy_fit(fields, designs, space, noise, seconds):
    sigma = np.linspace(*NOISES[noise], fields.shape[-1]) * np.sqrt(fields.var(axis=0).mean())
    noisy = fields + sigma * np.random.default_rng(0).normal(size=fields.shape)
    return experiments.fit(experiments.ensemble(noisy.astype(np.float32), designs, space), seconds), sigma


def outside(space, designs):
    """Each design with one parameter, in turn, moved half its range above the top."""
    units = space.to_unit(space.to_array(designs))
    units[np.arange(len(units)), np.arange(len(units)) % units.shape[1]] = 1 + OUTSIDE
    return pd.DataFrame(space.from_unit(units), columns=space.names)


def rms(fields):
    return np.sqrt(np.mean(fields.values.reshape(len(fields), -1) ** 2, axis=1))


def measure(name, fields, designs, space, arguments):
    queries, rows = space.sample(QUERIES, 7), []
    counts = [len(fields) // 4, len(fields) // 2, len(fields)]
    plans = [(GROWING, count) for count in counts[:-1]] + [(noise, counts[-1]) for noise in NOISES]
    for noise, count in plans[1:3] if arguments.smoke else plans:
        surrogate, sigma = noisy_fit(fields[:count], designs.iloc[:count], space, noise, arguments.seconds)
        near, far = (surrogate.predict(table, guarantee="none") for table in (queries, outside(space, queries)))
        ratios = near.aleatoric.values / sigma
        rows.append(
            {
                "noise": noise,
                "runs": count,
                "model": surrogate.model.predictor.describe().partition(":")[0],
                "aleatoric / noise: median": np.median(ratios),
                "rms": np.median(rms(near.aleatoric / sigma)),
                "voxels within 20%": np.mean(np.abs(ratios - 1) <= 0.2),
                "epistemic": np.median(rms(near.epistemic)),
                "outside / inside": np.median(rms(far.epistemic) / rms(near.epistemic)),
            }
        )
    table = pd.DataFrame(rows)
    experiments.show(f"{name}, on {fields.shape[1:]}", table)
    full = table[table.runs == counts[-1]]
    return {
        f"{name}: aleatoric within 20% of the noise": bool(
            ((full[["aleatoric / noise: median", "rms"]] - 1).abs() <= 0.2).all(axis=None)
        ),
        f"{name}: epistemic falls as runs are added": table[table.noise == GROWING].epistemic.is_monotonic_decreasing,
        f"{name}: epistemic at least doubles outside": bool((table["outside / inside"] >= 2).all()),
    }


def main():
    arguments = experiments.parse(experiments.parser(__doc__, seconds=10))
    runs = experiments.shocks(arguments).select(slice(300))
    requirements = measure("Shocks", experiments.values(runs, 4), runs.parameters, runs.space, arguments)
    if not arguments.smoke:
        designs = PLUME_2D.space.sample(200, 1)
        fields = np.stack([PLUME_2D.solve(design).values[::2, ::2] for _, design in designs.iterrows()])
        requirements |= measure("Plume", fields, designs, PLUME_2D.space, arguments)
    experiments.finish(arguments, requirements)


if __name__ == "__main__":
    main()
