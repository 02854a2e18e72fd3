"""What the accuracy benchmarks share: their options, their runs, and fits that do not depend on the machine's load."""

import argparse
import sys
import time
import tomllib
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import torch

import confevi_core as ce

sys.path.append(str(Path(__file__).parents[2]))
from tests.fronts import front_runs

PEAK = 23.57  # the range of CloverLeaf3D's energy in the paper
HELD_OUT = 0.2


def parser(description, *, seconds, data=True):
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    if data:
        parser.add_argument("data", nargs="?", type=Path, help="The folder that holds cloverleaf/train.nc.")
    parser.add_argument("--seconds", type=float, default=seconds, help="CPU seconds for each fit (%(default)s).")
    parser.add_argument("--smoke", action="store_true", help="Only check that it runs, on toy data.")
    return parser


def parse(parser):
    arguments = parser.parse_args()
    if arguments.smoke:
        arguments.seconds = 0.3
    elif getattr(arguments, "data", "") is None:
        parser.error("give the folder of the data, or --smoke")
    torch.set_num_threads(1)
    return arguments


@contextmanager
def cpu_clock():
    """Time budgets count this process's CPU time, which on one thread is the time that an idle machine takes."""
    with mock.patch("time.monotonic", time.process_time):
        yield


def fit(runs, seconds, **options):
    with cpu_clock():
        return ce.fit(runs, time_budget=seconds, device="cpu", progress=False, **options)


def cloverleaf(data, name):
    template = tomllib.loads((files("confevi_assets") / "solvers" / "cloverleaf.toml").read_text(encoding="utf-8"))
    declared = {name: template[name] for name in ("ranges", "constraints")}
    return ce.open_ensemble(data / "cloverleaf" / f"{name}.nc", **declared)


def shocks(arguments):
    """CloverLeaf3D's training runs, or a toy."""
    return front_runs(30, 0, (8, 8, 8)) if arguments.smoke else cloverleaf(arguments.data, "train")


def values(runs, stride=1):
    cells = (slice(None, None, stride),) * len(runs.grid.shape)
    return np.stack([runs.read(position)[cells].copy() for position in range(len(runs))])


def ensemble(fields, designs, space):
    """Runs on a bare grid, with the ranges of `space`."""
    ranges = {name: (low, high) for name, low, high in zip(space.names, space.low, space.high, strict=True)}
    return ce.Ensemble(fields, designs.reset_index(drop=True), ranges=ranges)


def divided(count):
    """The positions to learn from, and those to score on."""
    return np.split(np.arange(count), [round((1 - HELD_OUT) * count)])


def show(title, table):
    with pd.option_context("display.width", 200, "display.max_columns", None):
        print(f"\n{title}\n{table.to_string(float_format='{:.4g}'.format, na_rep='')}", flush=True)


def finish(arguments, requirements):
    """Print each requirement, and exit with status 1 if one is missed."""
    print()
    for requirement, met in requirements.items():
        print(f"{'met   ' if met else 'MISSED'}  {requirement}")
    sys.exit(0 if arguments.smoke or all(requirements.values()) else 1)
