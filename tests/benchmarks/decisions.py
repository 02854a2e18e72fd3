"""Can decisions rest on the analyses? Quantity intervals, sensitivity, inverse search and suggested runs.

    python tests/benchmarks/decisions.py DATA [--only quantities sensitivity search suggest] [--model cloverleaf]

The first three use the model on CloverLeaf3D's test runs. The last fits latent models, to every other cell of
CloverLeaf3D and to the plume. Exits with status 1 if a requirement is missed.
"""

import time

import experiments
import numpy as np
import pandas as pd
import torch

import confevi_core as ce
from confevi_core.analysis.indices import indices
from confevi_core.ensemble.space import ParameterSpace
from confevi_core.solvers.plume import PLUME_3D

LEVELS = (0.8, 0.9, 0.95)
BOXES = {
    "x 4-6, y 4-6, z 4-10": {"x": (4, 6), "y": (4, 6), "z": (4, 10)},
    "x 2.5-7.5, z 0-3.3": {"x": (2.5, 7.5), "z": (0, 3.3)},
}
SEARCH_SECONDS = 10
SEEDS = 3
ISHIGAMI = pd.DataFrame({"first": [0.3139, 0.4424, 0], "total": [0.5576, 0.4424, 0.2437]})
ORDERED = pd.DataFrame({"first": [0.75, 0.75], "total": [0.25, 0.25]})  # of a + b, where a < b


def true_value(quantity, field):
    """On an even grid, with none of the product's own arithmetic."""
    cell = np.prod([float(field[dim][1] - field[dim][0]) for dim in field.dims])
    inside = field.sel({axis: slice(*ends) for axis, ends in quantity.box.items()}).values.astype(float)
    if quantity.measure == "volume_above":
        return (inside > quantity.threshold).sum() * cell
    return {"mean": inside.mean(), "integral": inside.sum() * cell, "maximum": inside.max(), "minimum": inside.min()}[
        quantity.measure
    ]


def quantities(surrogate, test, arguments):
    boxed = [ce.Quantity("mean", box=box, name=f"mean, {name}") for name, box in BOXES.items()]
    fields, rows, held = [test.grid.label(test.read(run)) for run in range(len(test))], {}, True
    for quantity in (*surrogate.quantities, *boxed):
        truth, row = np.array([true_value(quantity, field) for field in fields]), {}
        for level in LEVELS:
            answer = surrogate.quantity(quantity, test.parameters, confidence_level=level)
            row[f"covered at {level:.0%}"] = covered = float(((answer.lower <= truth) & (truth <= answer.upper)).mean())
            held &= covered >= level - 3 * np.sqrt(
                level * (1 - level) * (1 / len(test) + 1 / surrogate.calibration.runs)
            )
        rows[quantity.name] = row | {
            "width at 95% / spread of the runs": float((answer.upper - answer.lower).median() / truth.std())
        }
    experiments.show(f"Quantity intervals on {len(test)} runs", pd.DataFrame(rows).T)
    return {"Quantity intervals hold their level, within sampling error": held}


def sensitivity(surrogate, test, arguments):
    rows = []
    for design in test.parameters[:3].to_dict("records"):
        volumes, row = surrogate.derivatives(design), {}
        for item in surrogate.space.parameters:
            step = 5e-4 * (item.high - item.low)
            above, below = (
                surrogate.predict(design | {item.name: design[item.name] + by}).prediction for by in (step, -step)
            )
            quotient = (above - below).values / (2 * step)
            row[item.name] = np.linalg.norm(volumes.sel(parameter=item.name).values - quotient) / np.linalg.norm(
                quotient
            )
        rows.append(row)
    experiments.show("Derivatives: relative L2 distance from central differences", pd.DataFrame(rows))

    def ishigami(units):
        a, b, c = (2 * np.pi * units - np.pi).T
        return np.sin(a) * (1 + 0.1 * c**4) + 7 * np.sin(b) ** 2

    cases = {
        "Ishigami": (ishigami, ParameterSpace.declare(dict.fromkeys("abc", (0, 1))), ISHIGAMI),
        "a + b where a < b": (
            lambda units: units.sum(1),
            ParameterSpace.declare(dict.fromkeys("ab", (0, 1)), ["a < b"]),
            ORDERED,
        ),
    }
    misses = []
    for name, (function, space, known) in cases.items():
        found = indices(function, space, 8192, 0).join(known.set_axis(list(space.names)).add_suffix(", exact"))
        experiments.show(f"Indices of {name}", found)
        misses += [(found[kind] - found[f"{kind}, exact"]).abs().max() for kind in known]
    return {
        "Derivatives are within 1% of finite differences": pd.DataFrame(rows).max(axis=None) < 0.01,
        "Indices are within 0.03 of the exact ones": max(misses) < 0.03,
    }


def search(surrogate, test, arguments):
    torch.set_num_threads(arguments.threads)
    rows = []
    for run, design in enumerate(test.parameters[: arguments.fields].to_dict("records")):
        observed, start, cpu = test.read(run), time.perf_counter(), time.process_time()
        best = surrogate.match(observed).best
        seconds = {"seconds": time.perf_counter() - start, "CPU seconds": time.process_time() - cpu}
        found, true = (
            np.linalg.norm(surrogate.predict(at).prediction.values - observed) / np.linalg.norm(observed)
            for at in (best, design)
        )
        rows.append({"misfit": found, "of the true design": true, **seconds})
    torch.set_num_threads(1)
    experiments.show(f"Matching held-out fields, on {arguments.threads} threads", table := pd.DataFrame(rows))
    return {
        "The design found fits at least as well as the true one": (
            table["misfit"] <= table["of the true design"]
        ).all(),
        f"Each search takes under {SEARCH_SECONDS} s": table["seconds"].max() < SEARCH_SECONDS,
    }


def learning_curve(runs_of, choose, start, sizes, test):
    """The pooled RMSE at each size. No run calibrates, so that all of them train."""
    table, errors = start, []
    for size, following in zip(sizes, [*sizes[1:], None], strict=True):
        surrogate = experiments.fit(runs_of(table.assign(train_only=True)), 600, model="latent")
        predicted = surrogate.model.fields(torch.from_numpy(surrogate.space.to_unit(surrogate.space.to_array(test[0]))))
        errors.append(float(np.sqrt(np.mean((predicted.numpy() - test[1].reshape(len(predicted), -1)) ** 2))))
        if following:
            table = pd.concat([table, choose(surrogate, following - size)[list(start)]])
    return errors


def contest(name, space, field_of, drawn, pool, sizes, test, seeds):
    """Both strategies start from the same random runs. `drawn(seed)` gives random designs."""
    ranges = {item.name: (item.low, item.high) for item in space.parameters}

    def runs_of(table):
        fields = np.stack([field_of(run, design) for run, design in table.iterrows()])
        return ce.Ensemble(
            fields, table.reset_index(drop=True), ranges=ranges, constraints=space.constraints, keep=range(len(table))
        )

    rows = {}
    for seed in range(seeds):
        random = drawn(seed)
        strategies = {
            "random": lambda model, count, random=random: random[len(model.runs) :][:count],
            "suggested": lambda model, count, seed=seed: model.suggest(count, pool, seed=1000 * seed + len(model.runs)),
        }
        for strategy, choose in strategies.items():
            rows[strategy, seed] = learning_curve(runs_of, choose, random[: sizes[0]], sizes, test)
    table = pd.DataFrame(rows, pd.Index(sizes, name="runs")).sort_index(axis=1)
    pooled = np.sqrt(np.square(table).T.groupby(level=0).mean().T)
    experiments.show(f"{name}: pooled RMSE by seed", table)
    experiments.show(f"{name}: over the seeds", pooled)
    needed = np.interp(-pooled["random"].iloc[-1], -pooled["suggested"].cummin(), sizes)
    print(f"The RMSE of {sizes[-1]} random runs takes about {needed:.0f} with suggestions.")
    return {f"{name}: suggested runs beat as many random ones": (pooled["suggested"] < pooled["random"])[1:].all()}


def suggest(surrogate, test, arguments):
    train, seeds = experiments.shocks(arguments), 1 if arguments.smoke else SEEDS
    fields, pool = experiments.values(train, 2), train.parameters.reset_index(drop=True)
    sizes, shocks = (6, 9) if arguments.smoke else (20, 40, 60, 90, 120), (test.parameters, experiments.values(test, 2))
    met = contest(
        "CloverLeaf3D",
        train.space,
        lambda run, _: fields[run],
        lambda seed: pool.sample(frac=1, random_state=seed),
        pool,
        sizes,
        shocks,
        seeds,
    )
    if arguments.smoke:
        return met
    space, solved = PLUME_3D.space, {}

    def plume(_, design):
        key = tuple(design[list(space.names)])
        if key not in solved:
            solved[key] = PLUME_3D.solve(dict(zip(space.names, key, strict=True))).values[::2, ::2, ::2].copy()
        return solved[key]

    designs = space.sample(100, 999)
    plumes = designs, np.stack([plume(*row) for row in designs.iterrows()])
    return met | contest(
        "Plume", space, plume, lambda seed: space.sample(80, seed), None, (15, 25, 40, 60, 80), plumes, seeds
    )


def main():
    parts = {part.__name__: part for part in (quantities, sensitivity, search, suggest)}
    parser = experiments.parser(__doc__, seconds=600)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--model", default="cloverleaf", help="A model file, or a bundled dataset.")
    parser.add_argument("--fields", type=int, default=10, help="How many test fields to match (%(default)s).")
    parser.add_argument("--threads", type=int, default=2, help="For the search (%(default)s).")
    arguments = experiments.parse(parser)
    if arguments.smoke:
        arguments.fields, arguments.threads, test = 1, 1, experiments.front_runs(8, 1, (8, 8, 8))
        surrogate = experiments.fit(experiments.shocks(arguments), 600, model="latent")
    else:
        surrogate, test = ce.load(arguments.model, device="cpu"), experiments.cloverleaf(arguments.data, "test")
    requirements = {}
    for name in arguments.only:
        requirements |= parts[name](surrogate, test, arguments)
    experiments.finish(arguments, requirements)


if __name__ == "__main__":
    main()
