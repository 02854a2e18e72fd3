"""The largest inputs that are accepted. They are checked from shapes alone, before any value is read."""

import math
from collections.abc import Sequence

from confevi_core.ensemble.faults import SourceError
from confevi_core.errors import ConfeviError

MAX_CELLS = 512**3
MAX_RUNS = 100_000
MAX_PARAMETERS = 64
MAX_AXES = 3
MAX_TABLE_BYTES = 64 * 2**20


def check_shape(shape: Sequence[int]) -> None:
    text = " × ".join(map(str, shape)) or "one number"
    if not 1 <= len(shape) <= MAX_AXES or 0 in shape:
        raise ConfeviError(f"A run must be a field with 1 to {MAX_AXES} axes, but this one is {text}.")
    if math.prod(shape) > MAX_CELLS:
        raise SourceError(f"A run of {text} is past the limit of {MAX_CELLS:,} cells (512³). Coarsen or crop it.")


def check_runs(count: int) -> None:
    if count > MAX_RUNS:
        raise SourceError(f"{count:,} runs are past the limit of {MAX_RUNS:,}. Use a subset.")


def check_parameters(count: int) -> None:
    if count > MAX_PARAMETERS:
        raise ConfeviError(f"{count:,} parameters are past the limit of {MAX_PARAMETERS}. Pick some with `columns`.")
