import numpy as np
import pandas as pd
import pytest

import confevi_core as ce
from confevi_core.models.standardising import standardise
from confevi_core.workspace import Workspace


def gram_of(modes):
    gram = (modes.scores @ modes.scores.T).numpy()
    return gram / gram.trace()


@pytest.mark.parametrize("unit", [1e-200, 1.0, 1e200])
def test_in_log_the_kernels_modes_weight_each_voxel_by_its_rms_value(unit):
    random = np.random.default_rng(0)
    logs = random.normal(size=(8, 30)) / 10 + np.linspace(0, 8, 30)
    fields = unit * np.exp(logs)
    fields[:, -1] = np.nan
    runs = ce.Ensemble(fields.reshape(8, 5, 6), pd.DataFrame({"a": random.random(8)}), log=True)
    *_, modes, judged = standardise(runs, Workspace())

    mean = logs[:, :-1].mean(0)
    for found, weights in ((modes, 1), (judged, np.exp(2 * logs[:, :-1]).mean(0) ** 0.5)):
        departures = (logs[:, :-1] - mean) * weights
        np.testing.assert_allclose(gram_of(found), departures @ departures.T / np.sum(departures**2), atol=1e-6)
