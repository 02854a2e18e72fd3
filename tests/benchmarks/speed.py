"""Times every feature through the API, the commands and the app, each beside its baseline. Use an idle machine.

    python tests/benchmarks/speed.py [--models NAME...] [--groups GROUP...] [--folder FOLDER] [--device DEVICE]

A model is a bundled one, or a size, for which Zel'dovich runs are made and a latent model is fitted. At 256³ the runs
take 23 GB of disk, and the paper's network 12 GB of memory. Each group has a process of its own, whose peak memory on
the host is given.
"""

import argparse
import multiprocessing
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from timing import HEADER, row

MODELS = "cloverleaf", "32", "64", "192x96x96", "256"
GROUPS = "fit", "calibrate", "predict", "analysis", "commands", "app"


def run(name, group, options):
    from subjects import Subject

    counts = dict(zip(("train", "calibration", "test"), options.runs, strict=True))
    subject = Subject(name, options.folder, options.device, counts, options.stand_in)
    for cells in getattr(import_module("interaction" if group == "app" else "features"), group)(subject, options.smoke):
        row(subject.label, *cells)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--models", nargs="+", default=MODELS, metavar="NAME", help=f"default: {' '.join(MODELS)}")
    parser.add_argument("--groups", nargs="+", default=GROUPS, choices=GROUPS)
    parser.add_argument("--folder", type=Path, help="keeps the runs and models, and reuses them; only `fit` refits")
    parser.add_argument("--runs", nargs=3, type=int, default=(128, 200, 12), help="to train, calibrate and test on")
    parser.add_argument("--stand-in", action="store_true", help="enlarge a small model, instead of fitting at size")
    parser.add_argument("--device")
    parser.add_argument("--smoke", action="store_true", help="tiny inputs, only to check that it runs")
    options, failed = parser.parse_args(), False
    if options.smoke:
        options.models, options.runs = ["8"], (12, 20, 3)
    print(HEADER, flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        options.folder = options.folder or Path(scratch)
        options.folder.mkdir(exist_ok=True)
        for name in options.models:
            for group in options.groups:
                if options.smoke:
                    run(name, group, options)
                    continue
                process = multiprocessing.get_context("spawn").Process(target=run, args=(name, group, options))
                process.start()
                process.join()
                failed |= process.exitcode != 0
    sys.exit(failed)


if __name__ == "__main__":
    main()
