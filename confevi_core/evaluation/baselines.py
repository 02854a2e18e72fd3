"""What a scientist could answer with no surrogate: the ensemble's mean, or its nearest run."""

from typing import TYPE_CHECKING

import numpy as np
import torch
from scipy.spatial import KDTree

from confevi_core.calibration.runs import check_ensemble
from confevi_core.ensemble.ensemble import Ensemble
from confevi_core.errors import ConfeviError

if TYPE_CHECKING:
    from confevi_core.surrogate import Surrogate


class Baselines:
    """A model holds no training fields. Without `training`, its own field at the nearest training design stands in."""

    def __init__(self, surrogate: "Surrogate", training: Ensemble | None) -> None:
        self._model, self._units = surrogate.model, surrogate.space.to_unit(surrogate.training.designs)
        self._tree = KDTree(self._units)
        self._runs = None if training is None else _training_runs(surrogate, training)
        self.mean: np.ndarray = surrogate.scaling.centre.numpy()
        """(voxels,). It is the geometric mean where the model is in log."""

    def nearest(self, unit: np.ndarray) -> np.ndarray:
        """The field (voxels,) of the training run that is closest in the unit box."""
        position = int(self._tree.query(unit)[1])
        if self._runs is not None:
            return self._runs.read(position).ravel()
        return self._model.fields(torch.from_numpy(self._units[position : position + 1]))[0].numpy()


def _training_runs(surrogate: "Surrogate", runs: Ensemble) -> Ensemble:
    """Those of `runs` that the model was fitted on, in its own order."""
    check_ensemble(runs)
    runs, wanted = runs.conform(surrogate.grid, surrogate.space), surrogate.training.fingerprints
    positions = {fingerprint: position for position, fingerprint in enumerate(runs.fingerprints)}
    if missing := sum(fingerprint not in positions for fingerprint in wanted):
        raise ConfeviError(
            f"The training runs given lack {missing} of the {len(wanted)} that the model was fitted on. "
            "Give the source of the fit, or none."
        )
    return runs.select([positions[fingerprint] for fingerprint in wanted])
