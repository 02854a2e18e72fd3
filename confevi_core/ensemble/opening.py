"""From files to an Ensemble."""

from pathlib import Path
from typing import Any

import xarray as xr

from confevi_core.ensemble.ensemble import Ensemble


def open_ensemble(
    source: str | Path, *, parameters: Any = None, variable: str | None = None, **options: Any
) -> Ensemble:
    dataset = xr.open_dataset(source, decode_times=False, cache=False)
    return Ensemble(dataset[variable or next(iter(dataset.data_vars))], parameters, **options)
