"""The rows of `speed.py` for the API and the commands. Each is (feature, its measure, baseline, its measure)."""

import itertools
import math
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from subjects import with_paper_network
from timing import Measure, command, measure, once

import confevi_core as ce
from confevi_core.voxelwise.slabs import fetched

CONFEVI = Path(sys.executable).with_name("confevi")
MOST_SORTED = 1 << 27  # values. The baseline of calibration sorts this many, and its time is scaled up to all.


def fit(subject, smoke):
    if not subject.has_runs:
        return
    folders = [subject.runs(split) for split in ("train", "calibration")]
    reading = once(lambda: [float(np.load(file).sum()) for folder in folders for file in folder.glob("*.npy")])
    options = "--calibration", folders[1], "--model", "latent", "--force", *_device(subject)
    counts = " + ".join(str(len(list(folder.glob("*.npy")))) for folder in folders)
    ours = command(CONFEVI, "fit", folders[0], "-o", subject.path, *options)
    yield f"`confevi fit`, {counts} runs", ours, "Reading the runs once", reading


def calibrate(subject, smoke):
    if not subject.has_runs:
        return
    surrogate, runs = replace(subject.load(), calibration=None), ce.open_ensemble(subject.runs("calibration"))
    designs, voxels = runs.parameters.to_dict("records"), math.prod(subject.shape)
    kept = min(MOST_SORTED // len(runs), voxels)

    def misses():
        for run, design in enumerate(designs):
            prediction = surrogate.predict(design, guarantee="none").prediction.values
            yield (runs.read(run) - prediction).ravel()[:kept].copy()

    next(misses())
    ours, table = measure(lambda: surrogate.conformalize(runs)), []
    plainly = once(lambda: table.extend(misses())).seconds + once(lambda: np.sort(table, 0)).seconds * voxels / kept
    yield f"Calibrating every level, {len(runs)} runs", ours, "Reading, predicting, one `np.sort`", Measure(plainly)


def predict(subject, smoke):
    if subject.shape:
        file = Path(subject.model())
        yield "`load`", measure(subject.load), "Reading the file", measure(lambda: len(file.read_bytes()))
    surrogate = subject.load()
    designs, levels = _designs(surrogate), itertools.cycle(surrogate.levels())
    design, stride = next(designs), max(round(math.prod(surrogate.grid.shape) ** (1 / 3) / 64), 2)
    surrogate.predict(design)
    surrogate.draft(design, stride=stride)  # the first calls compile, and set up what later ones reuse
    full = measure(lambda: surrogate.predict(next(designs)), 2)
    level = measure(lambda: surrogate.predict(design, confidence_level=next(levels)))
    outputs = [field.values for field in surrogate.predict(design).values()]
    if surrogate.device.type == "cpu":
        yield "A new level", level, "Copying six fields", measure(lambda: [field.copy() for field in outputs])
    else:
        outputs = [torch.from_numpy(field).to(surrogate.device) for field in outputs]
        yield "A new level", level, "Fetching six fields", measure(lambda: fetched(outputs))
    outputs.clear()
    draft = measure(lambda: surrogate.draft(next(designs), stride=stride))
    yield f"`draft`, stride {stride}", draft, "`predict`", full
    yield "`trust_report`", measure(lambda: surrogate.trust_report(next(designs))), "`predict`", full
    paper = with_paper_network(surrogate, ce.Paper(ch=2, k=2) if smoke else ce.Paper())
    paper.predict(design)  # its first call chooses kernels and claims memory, which takes as long again
    yield "`predict`, six fields", full, "The paper preset", measure(lambda: paper.predict(next(designs)), 2)


def analysis(subject, smoke):
    surrogate = subject.load()
    designs, count = _designs(surrogate), len(surrogate.space.names)
    observed = surrogate.predict(next(designs)).prediction
    full = measure(lambda: surrogate.predict(next(designs)))
    features = {
        "`quantity`": (lambda: surrogate.quantity("mean", next(designs)), 1),
        "`derivatives`": (lambda: surrogate.derivatives(next(designs)), 2 * count),
        "`response_curves`, 9 steps": (lambda: surrogate.response_curves("mean", steps=9), 9 * count),
        "`sensitivity`, 64 samples": (lambda: surrogate.sensitivity("mean", samples=64), 64 * (count + 2)),
        "`suggest`, 5 runs": (lambda: surrogate.suggest(5), 1),
        "`search`": (lambda: surrogate.search("maximum", "maximise", count=1), 1),
        "`match`": (lambda: surrogate.match(observed, count=1), 1),
    }
    if subject.has_runs:
        test = ce.open_ensemble(subject.runs("test"))
        features[f"`evaluate`, {len(test)} runs"] = (lambda: surrogate.evaluate(test), len(test))
    for name, (work, calls) in features.items():
        baseline = f"{calls} × `predict`".removeprefix("1 × ")
        yield name, once(work) if smoke else measure(work), baseline, full.times(calls)


def commands(subject, smoke):
    yield "`confevi --help`", command(CONFEVI, "--help"), "Importing numpy", importing("numpy")
    model, libraries = subject.model(), importing("torch, xarray")
    with tempfile.TemporaryDirectory() as folder:
        lines = [("predict", model, "-o", f"{folder}/answer.nc", "--force", *_device(subject))]
        if not smoke:
            lines += [("assess", model, *_device(subject))]
            lines += [("suggest", model, "-n", 5, "-o", f"{folder}/next.csv", "--force", *_device(subject))]
            lines += [("figure", model, "-o", f"{folder}/figure.png", "--force", *_device(subject))]
        if subject.has_runs and not smoke:
            lines += [("inspect", subject.runs("test"))]
            lines += [("evaluate", model, subject.runs("test"), "-o", f"{folder}/report.html", "--force")]
        if subject.name == "plume":
            lines += [("simulate", "plume", "-n", 4, "-o", f"{folder}/runs")]
        for words in lines:
            yield f"`confevi {words[0]}`", command(CONFEVI, *words), "Importing torch and xarray", libraries


def importing(names):
    return command(sys.executable, "-c", f"import {names}")


def _designs(surrogate):
    return itertools.cycle(surrogate.space.sample(64).to_dict("records"))


def _device(subject):
    return ("--device", subject.device) if subject.device else ()
