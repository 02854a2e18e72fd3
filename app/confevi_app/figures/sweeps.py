"""The values that one parameter takes in a sweep."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from confevi_core.errors import ConfeviError

if TYPE_CHECKING:
    from confevi_core.ensemble.space import ParameterSpace

_TRIED = 1001


def sweep_values(space: "ParameterSpace", design: Mapping[str, float], name: str, steps: int) -> np.ndarray:
    """Rising values, even on the parameter's own scale, over the valid stretch of its range nearest to the design."""
    if name not in space.names:
        raise ConfeviError(f"There is no parameter {name!r} to sweep. Choose among {', '.join(space.names)}.")
    column = space.names.index(name)
    parameter, row = space.parameters[column], space.to_array({**space.defaults, **design})
    spaced = np.geomspace if parameter.log else np.linspace
    designs = row.repeat(_TRIED, axis=0)
    values = designs[:, column] = spaced(parameter.low, parameter.high, _TRIED)
    valid = np.flatnonzero(space.valid(designs))
    if not valid.size:
        raise ConfeviError(
            f"No value of {name!r} in its range meets {' and '.join(space.constraints)} at this design. "
            "Change the other parameters first."
        )
    stretches = np.split(values[valid], np.flatnonzero(np.diff(valid) > 1) + 1)
    nearest = min(stretches, key=lambda stretch: np.abs(stretch - row[0, column]).min())
    return spaced(nearest[0], nearest[-1], steps)
