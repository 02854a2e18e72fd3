"""Pack an ensemble into one NetCDF file of 16-bit integers, as the files under datasets/ are.

python assets/pack_runs.py SOURCE FILE.nc [--log10] [--axis-units UNITS]
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

import confevi_core as ce

STEPS = 65532  # leaves room for rounding, and -32768 for masked cells


def labelled(runs: ce.Ensemble, *, log10: bool, axis_units: str | None) -> xr.DataArray:
    """The fields, with the parameters as coordinates along `run`."""
    fields = runs.fields.compute().astype(float)
    if log10:
        long_name, units = fields.attrs.get("long_name", fields.name), fields.attrs.get("units", "1")
        fields = np.log10(fields).rename(f"log10_{fields.name}")
        fields.attrs = {"long_name": f"log10 {long_name}", "units": f"lg(re {units})"}
    if axis_units:
        fields = fields.assign_coords({dim: fields[dim].assign_attrs(units=axis_units) for dim in runs.grid.dims})
    columns = zip(runs.space.parameters, runs.designs.T, strict=True)
    return fields.assign_coords(
        {item.name: ("run", values, {"units": item.units} if item.units else {}) for item, values in columns}
    )


def pack(fields: xr.DataArray, path: Path) -> None:
    low, high = float(fields.min()), float(fields.max())
    packing = {
        "dtype": "i2",
        "scale_factor": (high - low) / STEPS,
        "add_offset": (high + low) / 2,
        "_FillValue": -32768,
    }
    storage = {"zlib": True, "complevel": 9, "shuffle": True, "chunksizes": (1, *fields.shape[1:])}
    path.parent.mkdir(parents=True, exist_ok=True)
    fields.to_netcdf(path, encoding={fields.name: packing | storage})


def unpacked(path: Path, **options: Any) -> ce.Ensemble:
    """The runs of a packed file, as the solver gave them. `options` are those of `Ensemble`."""
    runs = ce.open_ensemble(path, **options)
    if not runs.grid.name.startswith("log10_"):
        return runs
    long_name, units = (runs.fields.attrs[name] for name in ("long_name", "units"))
    fields = (10 ** runs.fields.compute()).astype("float32").rename(runs.grid.name.removeprefix("log10_"))
    fields.attrs = {"long_name": long_name.removeprefix("log10 "), "units": units.removeprefix("lg(re ")[:-1]}
    return ce.Ensemble(fields, runs.parameters, log=True, **options)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("source", help="Such as a folder that `confevi simulate` made.")
    parser.add_argument("file", type=Path)
    parser.add_argument("--log10", action="store_true", help="Store the logarithm, for a field that spans decades.")
    parser.add_argument("--axis-units", help="For a solver that does not state them.")
    arguments = parser.parse_args()
    ensemble = ce.open_ensemble(arguments.source)
    pack(labelled(ensemble, log10=arguments.log10, axis_units=arguments.axis_units), arguments.file)
