"""Times the core and the commands, each beside its baseline in the same run. Use an idle machine.

python tests/benchmarks/speed.py [--large] [--smoke]
"""

import argparse
import itertools
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch

import confevi_core as ce
from confevi_core import storage

SCRIPTS = Path(sys.executable).parent


def seconds(work, repeats):
    work()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def row(name, ours, baseline, theirs):
    ratio = f"{theirs / ours:.3g}× faster" if ours < theirs else f"{ours / theirs:.3g}× the time"
    print(f"| {name} | {1e3 * ours:.4g} ms | {baseline} | {1e3 * theirs:.4g} ms | {ratio} |", flush=True)


def blast_runs(count, size, seed):
    """Spherical fronts, as an input of any size."""
    designs = pd.DataFrame(np.random.default_rng(seed).uniform(0.2, 0.8, (count, 3)), columns=["radius", "gain", "x0"])
    z, y, x = np.ogrid[0 : 1 : size * 1j, 0 : 1 : size * 1j, 0 : 1 : size * 1j]
    fields = np.empty((count, size, size, size), np.float32)
    for field, (radius, gain, x0) in zip(fields, designs.to_numpy(), strict=True):
        field[:] = 2 + gain * np.tanh((radius - np.sqrt((x - x0) ** 2 + (y - 0.5) ** 2 + (z - 0.5) ** 2)) * 20)
    return ce.Ensemble(fields, designs)


def with_paper_network(surrogate, paper):
    """The same surrogate around an untrained network of the paper's size, which takes as long as a trained one."""
    network = paper.build(surrogate.grid.shape, len(surrogate.space.names), torch.Generator().manual_seed(0))
    network = storage.moved(network, surrogate.device)
    return replace(surrogate, model=replace(surrogate.model, predictor=network, voxel_errors=None))


def predictions(name, surrogate, paper, repeats):
    designs = itertools.cycle(surrogate.space.sample(64).to_dict("records"))
    baseline = with_paper_network(surrogate, paper)
    full = seconds(lambda: surrogate.predict(next(designs)), 10 * repeats)
    row(f"`predict`, {name}", full, "the paper preset", seconds(lambda: baseline.predict(next(designs)), repeats))
    design, levels = next(designs), itertools.cycle(surrogate.levels())
    outputs = [field.values for field in surrogate.predict(design).values()]
    level = seconds(lambda: surrogate.predict(design, confidence_level=next(levels)), 10 * repeats)
    row(f"A new level, {name}", level, "copying six fields", seconds(lambda: [f.copy() for f in outputs], 10 * repeats))
    row(
        f"`trust_report`, {name}",
        seconds(lambda: surrogate.trust_report(next(designs)), 10 * repeats),
        "`predict`",
        full,
    )


def calibration(size, count):
    surrogate, runs = ce.fit(blast_runs(40, size, 0), model="latent", progress=False), blast_runs(count, size, 1)

    def plainly():
        designs = runs.parameters.to_dict("records")
        np.sort(
            [runs.read(i) - surrogate.predict(design).prediction.values for i, design in enumerate(designs)], axis=0
        )

    ours = seconds(lambda: surrogate.conformalize(runs), 1)
    row(f"Calibrating every level, {count} runs of {size}³", ours, "read, predict, `np.sort`", seconds(plainly, 1))


def commands(repeats):
    def timed(*command):
        return seconds(lambda: subprocess.run(command, check=True, capture_output=True), repeats)

    row(
        "`confevi --help`",
        timed(SCRIPTS / "confevi", "--help"),
        "importing numpy",
        timed(sys.executable, "-c", "import numpy"),
    )
    with tempfile.TemporaryDirectory() as folder:
        ours = timed(SCRIPTS / "confevi", "predict", "cloverleaf", "-o", f"{folder}/answer.nc", "--force")
    row(
        "`confevi predict cloverleaf`",
        ours,
        "importing torch and xarray",
        timed(sys.executable, "-c", "import torch, xarray"),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--large", action="store_true", help="also 256³, which takes minutes and 12 GB")
    parser.add_argument("--smoke", action="store_true", help="tiny inputs, only to check that it runs")
    options = parser.parse_args()
    print("| Feature | Time | Baseline | Its time | Ratio |\n|---|---|---|---|---|")
    if options.smoke:
        predictions("8³", ce.fit(blast_runs(20, 8, 0), progress=False), ce.Paper(ch=2, k=2), 1)
        calibration(8, 20)
        sys.exit()
    predictions("`cloverleaf`, 64³", ce.load("cloverleaf"), ce.Paper(), 7)
    predictions("`plume`, 32×40×48", ce.load("plume"), ce.Paper(), 5)
    if options.large:
        predictions("latent, 24 runs of 256³", ce.fit(blast_runs(24, 256, 0), progress=False), ce.Paper(), 1)
    calibration(64, 200)
    commands(3)
