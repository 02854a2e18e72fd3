"""The paper's Table 4: epistemic uncertainty beside Monte Carlo dropout and a deep ensemble.

    python tests/benchmarks/epistemic.py DATA [--seconds 30] [--stride 2]

All use the compact network, the same runs and the same CPU time. The baselines spend all of it on training, and are
given our learned warp of the parameters for free. A fifth of train.nc is held out and scored.
"""

import time
from contextlib import contextmanager
from unittest import mock

import experiments
import numpy as np
import pandas as pd
import torch

from confevi_core.evaluation.metrics import pearson, psnr
from confevi_core.models import network
from confevi_core.models.students import TileStudent
from confevi_core.models.training import Trainer

MEMBERS, PASSES = 5, 30
DROPOUT = {"Monte Carlo dropout, the paper's rates": (0.2, 0.3), "Monte Carlo dropout, a tenth of them": (0.02, 0.03)}
COLUMNS = "ms a query", "median L2", "PSNR", "voxel corr.", "member corr."
PAPER = {
    "The paper's dropout": (830, np.nan, 47.71, 0.1238, 0.4629),
    "The paper's deep ensemble": (3000, np.nan, 47.52, 0.0566, 0.5396),
    "The paper's own": (30, np.nan, 47.73, 0.2428, 0.9321),
}


@contextmanager
def dropout(dense, convolutional):
    """Dropout after every activation of the network. The dense layers are those that work on (designs, features)."""
    activate = network.silu

    def dropped(x):
        rate = dense if x.ndim == 2 else convolutional
        return activate(x) * (torch.rand(x.shape) >= rate).to(x.dtype).div_(1 - rate)

    with mock.patch.object(network, "silu", dropped):
        yield


class Baseline:
    """Plain networks that learn the same standardised fields as the surrogate's."""

    def __init__(self, surrogate, runs):
        self.surrogate, self.scaling = surrogate, surrogate.model.scaling
        trained = runs.select(np.isin(runs.fingerprints, surrogate.training.fingerprints))
        self.fields = torch.stack([self.scaling.encode(trained.read(run)) for run in range(len(trained))])
        self.warped = self.warp(trained.parameters)

    def warp(self, designs):
        space = self.surrogate.space
        return self.surrogate.model.process.locate(torch.from_numpy(space.to_unit(space.to_array(designs)))).warped

    def train(self, seconds, seed):
        random, varies = torch.Generator().manual_seed(seed), self.scaling.varies
        untrained = network.Network.new(self.surrogate.grid.shape, self.warped, random)
        student = TileStudent(untrained, self.fields, varies, random)
        trainer = Trainer(student, self.fields, self.warped, varies, random, lambda done: None)
        with experiments.cpu_clock():
            return trainer.train(np.arange(len(self.fields)), np.zeros(0, int), seconds)[1]

    def answer(self, networks, design):
        """The mean and the standard deviation of one pass through each network."""
        warped = self.warp(design)
        fields = self.scaling.decode(torch.cat([one.fields(warped) for one in networks]) * self.scaling.varies)
        return fields.mean(0).numpy(), fields.std(0).numpy()


def score(answer, runs):
    rows = []
    for position in range(len(runs)):
        truth, began = runs.read(position).ravel(), time.process_time()
        prediction, deviation = answer(runs.parameters.iloc[position])
        seconds, misses = time.process_time() - began, np.abs(prediction - truth)
        error, rmse = np.linalg.norm(misses) / np.linalg.norm(truth), np.sqrt(np.mean(misses**2))
        rows.append(
            (seconds, error, psnr(rmse, experiments.PEAK), pearson(deviation, misses), deviation.mean(), misses.mean())
        )
    seconds, errors, ratios, correlations, deviations, misses = np.array(rows).T
    return 1000 * np.median(seconds), np.median(errors), ratios.mean(), correlations.mean(), pearson(deviations, misses)


@torch.no_grad()
def main():
    parser = experiments.parser(__doc__, seconds=30)
    parser.add_argument("--stride", type=int, default=2, help="Keep every so-manyth cell (%(default)s).")
    arguments = experiments.parse(parser)
    runs = experiments.shocks(arguments)
    runs = experiments.ensemble(experiments.values(runs, arguments.stride), runs.parameters, runs.space)
    train, test = map(runs.select, experiments.divided(len(runs)))
    began = time.process_time()
    surrogate = experiments.fit(train, arguments.seconds, model="cnn")
    seconds = max(time.process_time() - began, arguments.seconds) if not arguments.smoke else arguments.seconds

    def ours(design):
        answer = surrogate.predict(design)
        return answer.prediction.values.ravel(), answer.epistemic.values.ravel()

    baseline, rows = Baseline(surrogate, train), {"Ours": score(ours, test)}
    torch.manual_seed(0)
    for name, rates in DROPOUT.items():
        with dropout(*rates):
            passes = [baseline.train(seconds, 0)] * PASSES
            rows[name] = score(lambda design, passes=passes: baseline.answer(passes, design), test)
    members = [baseline.train(seconds / MEMBERS, seed) for seed in range(MEMBERS)]
    rows["Deep ensemble of five"] = score(lambda design: baseline.answer(members, design), test)
    sizes = f"{len(baseline.fields)} training and {len(test)} scored runs of {runs.grid.shape}, {seconds:.0f} s each"
    experiments.show(f"Table 4, on {sizes}", pd.DataFrame(rows | PAPER, COLUMNS).T)


if __name__ == "__main__":
    main()
