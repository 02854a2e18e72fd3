"""Fits and calibrates an ensemble larger than memory, through `confevi fit`, and prints time, peak memory and error.

python tests/benchmarks/large.py [fit] [error] [growth] [--folder FOLDER] [--size 256] [--smoke]

At 256³ the runs take 23 GB in FOLDER, and the fit 17 GB more while it lasts. Runs that are there are used again.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pod_gp
import zeldovich

import confevi_core as ce

PARTS = ("fit", "error", "growth")
CONFEVI = Path(sys.executable).parent / "confevi"


def fitted(folder, size, train, calibration, *options):
    """Seconds, seconds of processor time, and the peak resident bytes that the system reports."""
    runs = zeldovich.write(folder / "train", train, size, 0)
    held = zeldovich.write(folder / "calibration", calibration, size, 1)
    command = [CONFEVI, "fit", runs, "--calibration", held, "-o", f"{folder}.confevi", "--force", *options]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("The fit failed.")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak


def fit(folder, size, train, calibration):
    wall, processor, peak = fitted(folder, size, train, calibration)
    print(
        f"Fit of {train} + {calibration} runs of {size}³ ({4e-9 * (train + calibration) * size**3:.1f} GB): "
        f"{wall:.0f} s, {processor:.0f} s of processor time, peak memory {peak / 1e9:.2f} GB, "
        f"model {Path(f'{folder}.confevi').stat().st_size / 1e9:.2f} GB"
    )


def growth(folder, size, train, calibration):
    """The latent model, since a network takes the time budget however many runs there are."""
    options, sizes = ("--model", "latent"), (1, 1, 10)  # the first compiles what the others use
    _, few, many = (fitted(folder / f"{size}x{k}", size, k * train, k * calibration, *options) for k in sizes)
    print(
        f"Ten times {train} + {calibration} runs of {size}³: {many[0] / few[0]:.1f}× the time ({few[0]:.0f} s to "
        f"{many[0]:.0f} s), {many[1] / few[1]:.1f}× the processor time ({few[1]:.1f} s to {many[1]:.0f} s), "
        f"peak memory {many[2] / 1e9:.2f} GB"
    )


def slabs(folder):
    """(runs, voxels), a few planes at a time."""
    files = sorted(folder.glob("*.npy"))
    for start in range(0, len(np.load(files[0], "r")), 4):
        yield np.stack([np.load(file, "r")[start : start + 4].ravel() for file in files])


def peer_errors(folder, units, queries, modes):
    """For each test run, the relative L2 error and the rms error of the log, of POD with a GP on the log."""
    gram = 0
    for slab in slabs(folder / "train"):
        centred = (logs := np.log(slab)) - logs.mean(0, dtype=float)
        gram += centred @ centred.T
    weights, sums = pod_gp.run_weights(units, gram, queries, modes=modes).astype(np.float32), 0
    for slab, truth in zip(slabs(folder / "train"), slabs(folder / "test"), strict=True):
        mean = (logs := np.log(slab)).mean(0)
        sums += squares(np.exp(mean + weights @ (logs - mean)), truth)
    return np.sqrt(sums[::2] / sums[1::2])


def squares(prediction, truth):
    parts = prediction - truth, truth, np.log(prediction / truth), np.ones_like(truth)
    return np.stack([np.square(part).sum(-1, dtype=float) for part in parts])


def error(folder, size, train, count, modes):
    zeldovich.write(folder / "test", count, size, 2)
    surrogate, designs, ours, inside = ce.load(f"{folder}.confevi"), zeldovich.designs(count, 2), [], []
    for file, (_, design) in zip(sorted((folder / "test").glob("*.npy")), designs.iterrows(), strict=True):
        truth, answer = np.load(file), surrogate.predict(design, confidence_level=0.9)
        sums = squares(answer.prediction.values.ravel(), truth.ravel())
        ours.append(np.sqrt(sums[::2] / sums[1::2]))
        inside.append(((answer.lower.values <= truth) & (truth <= answer.upper.values)).mean())
    units, queries = (surrogate.space.to_unit(table.to_numpy()) for table in (zeldovich.designs(train, 0), designs))
    print(f"{surrogate.describe()['Model']}. On {count} test runs, 90% intervals hold {np.mean(inside):.1%} of voxels")
    del surrogate, answer
    theirs = peer_errors(folder, units, queries, modes).mean(1)
    for name, own, peer in zip(("relative L2 error", "rms error of the log"), np.mean(ours, 0), theirs, strict=True):
        print(f"Mean {name}: {own:.4f}, and {peer:.4f} for {modes} POD modes with a GP each: {own / peer:.3f}×")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=PARTS, help="default: all")
    parser.add_argument("--folder", type=Path, help="where to keep the runs and the model. Default: a temporary one")
    parser.add_argument("--size", type=int, default=256, help="cells a side. Growth is timed at a quarter of it")
    parser.add_argument("--smoke", action="store_true", help="tiny inputs, only to check that it runs")
    options = parser.parse_args()
    size, counts, modes = (8, (12, 20, 3), 2) if options.smoke else (options.size, (128, 200, 12), pod_gp.MODES)
    with tempfile.TemporaryDirectory() as temporary:
        home = options.folder or Path(temporary)
        if "fit" in options.parts:
            fit(home / str(size), size, *counts[:2])
        if "growth" in options.parts and not options.smoke:
            growth(home, size // 4, *counts[:2])
        if "error" in options.parts:
            error(home / str(size), size, counts[0], counts[2], modes)
