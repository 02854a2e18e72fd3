"""The best peer: 64 POD modes, and one anisotropic scikit-learn Gaussian process for each."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, Matern, WhiteKernel

MODES = 64
FULL_SEARCHES = 3  # the leading modes try both kernels, from a short and a long length


def predict(units, fields, queries, *, modes=MODES):
    """Fields at `queries`, from `fields` (runs, voxels) at `units`. Designs are in the unit box."""
    mean = fields.mean(axis=0, dtype=float)
    centred = fields - mean
    return mean + run_weights(units, centred @ centred.T, queries, modes=modes) @ centred


def run_weights(units, gram, queries, *, modes=MODES):
    """(queries, runs): the mix of the centred runs that predicts each query, from their Gram matrix.

    From one start, the likelihood often sticks where a mode is all noise. So each mode keeps the best of several: the
    last mode's optimum, and fresh ones.
    """
    energy, vectors = np.linalg.eigh(gram)
    kept = np.flatnonzero(energy > 1e-13 * energy[-1])[::-1][:modes]
    weights, last = np.zeros((len(queries), len(gram))), None
    for index, scores in enumerate(vectors[:, kept].T):
        starts = list(_starts(units.shape[1]))
        if index >= FULL_SEARCHES:
            starts = [last, starts[index % len(starts)]]
        best = max((_fitted(start, units, scores) for start in starts), key=lambda gp: gp.log_marginal_likelihood())
        weights += np.outer(best.predict(queries), scores)
        last = best.kernel_
    return weights


def _starts(parameters):
    for length in (0.3, 1.5):
        lengths = np.full(parameters, length), (1e-2, 1e3)
        for shape in (Matern(*lengths, nu=2.5), RBF(*lengths)):
            yield ConstantKernel(1.0, (1e-3, 1e5)) * shape + WhiteKernel(1e-2, (1e-10, 2.0))


def _fitted(kernel, units, scores):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # a length at its bound is a parameter that is not needed
        return GaussianProcessRegressor(kernel, alpha=1e-9, normalize_y=True).fit(units, scores)
