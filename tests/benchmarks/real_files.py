"""Check the readers on a folder of real files.

    python tests/benchmarks/real_files.py DATA_PATH [--pictures FOLDER] [--model M] [--time-budget SECONDS]
    python tests/benchmarks/real_files.py --smoke

Every ensemble of eight runs or more goes through `confevi fit` to a picture from the explorer. Every other field and
table is compared with what its format's own library reads. The status is 1 if a check fails, or if a file is of no
known kind. An ensemble is a NetCDF file with a `run` dimension, or a folder with a table of parameters.
"""

import argparse
import re
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import netCDF4
import numpy as np
import pandas as pd
import pyvista
import xarray as xr
from PIL import Image

import confevi_core as ce
from confevi_app import Explorer
from confevi_core.ensemble.opening import read_field
from confevi_core.ensemble.resampling import resampler
from confevi_core.ensemble.tables import read_columns

NOT_DATA = re.compile(r"README|SOURCE|\.in$|\.visit$")
MESHES = ("mpasMesh.nc", "nod2d.out")
SHAPES = {"autoemulate": "50,50"}
"""What a folder's files do not say."""


def check_ensemble(source, arguments, scratch):
    name = source.stem if source.is_dir() else f"{source.parent.name}-{source.stem}"
    model, picture = scratch / f"{name}.confevi", (arguments.pictures or scratch) / f"{name}.png"
    command = [Path(sys.executable).with_name("confevi"), "fit", source, "-o", model, "--model", arguments.model]
    command += ["--time-budget", str(arguments.time_budget), *(["--shape", SHAPES[name]] if name in SHAPES else [])]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    surrogate = ce.load(model)
    assert len(surrogate.runs) == run_count(source), "runs were left out"
    explorer = Explorer(surrogate)
    try:
        explorer.save_figure(picture, overwrite=True)
    finally:
        explorer.close()
    with Image.open(picture) as image:
        coloured = (np.ptp(np.asarray(image.convert("RGB")), axis=2) > 20).mean()
    assert coloured > 0.01, "the picture is blank"
    error = surrogate.runs["error"].median()
    return f"{len(surrogate.runs)} runs on {surrogate.grid.describe()}, median held-out error {error:.3g}"


def run_count(source):
    if source.is_file():
        with netCDF4.Dataset(source) as file:
            return file.dimensions["run"].size if "run" in file.dimensions else 0
    tables = list(source.glob("param*"))
    return len(plain_table(tables[0])) if tables else 0


def plain_table(path):
    if path.suffix == ".npy":
        return pd.DataFrame(np.load(path))
    first = path.read_text().partition("\n")[0]
    header = 0 if "," in first or first.startswith("#") else None
    return pd.read_csv(path, sep="," if "," in first else r"\s+", header=header)


def check_table(path):
    ours, theirs = read_columns(path), plain_table(path)
    pd.testing.assert_frame_equal(ours.set_axis(theirs.columns, axis=1), theirs, check_dtype=False, rtol=1e-12, atol=0)
    for mine, name in zip(ours, theirs, strict=True):
        assert not isinstance(name, str) or mine == name.lstrip("#") or name.startswith("Unnamed"), f"{mine} != {name}"
    return f"{len(ours)} rows, {len(ours.columns)} columns"


def check_netcdf(path):
    with netCDF4.Dataset(path) as file:
        fields = {name: item for name, item in file.variables.items() if item.ndim > 1 and item.dtype.kind == "f"}
        for name, item in fields.items():
            ours = read_field(path, variable=name)
            item.set_auto_mask(False)
            theirs = item[:].squeeze()
            fills = [item.getncattr(key) for key in ("_FillValue", "missing_value") if key in item.ncattrs()]
            fills += [0] * hasattr(file, "FESOM_model")
            np.testing.assert_array_equal(ours, np.where(np.isin(theirs, fills), np.nan, theirs))
            assert ours.dims == tuple(dim for dim in item.dimensions if file.dimensions[dim].size > 1)
            for dim in set(ours.dims) & set(file.variables):
                np.testing.assert_array_equal(ours[dim], file[dim][:])
    return f"{len(fields)} fields on {dict(ours.sizes)}, {ours.isnull().values.mean():.1%} masked{check_globe(ours)}"


def check_globe(field):
    """On an ocean mesh, the middle of each ocean has a value and the middle of each continent has none."""
    if "lon" not in field.coords or "lon" in field.dims:
        return ""
    display = resampler(ce.Ensemble(field.expand_dims("run"), {"a": [1]}).grid)
    drawn = display.grid.label(display(field.values))
    surface = drawn[0] if drawn.ndim == 3 else drawn
    for lon, lat, sea in (200, 0, True), (330, 10, True), (80, -20, True), (20, 10, False), (90, 45, False):
        assert surface.sel(lon=lon, lat=lat, method="nearest").notnull() == sea, f"land and sea at {lon}, {lat}"
    return ", land in its place"


def check_mpas_recipe(path, scratch):
    """The paper's file names on a real mesh, with the vertical levels that it lacks."""
    with xr.open_dataset(path) as mesh:
        lat, levels = mesh["latCell"].values[:, None], np.arange(12)
        floor = (8 + 4 * np.sin(3 * mesh["lonCell"].values)).round().astype(int)
        columns = {"maxLevelCell": ("nCells", floor), "refBottomDepth": ("nVertLevels", 10 * 1.7**levels)}
        (folder := scratch / "mpas").mkdir()
        mesh.assign(columns).to_netcdf(folder / "mesh.nc")
    designs = np.random.default_rng(0).uniform([0, 300, 0.25, 100], [5, 1500, 1, 300], (8, 4)).round(5)
    for run, design in enumerate(designs):
        warm = 2 + (20 + design[0]) * np.cos(lat) ** 2 * np.exp(-levels * design[2] / 3)
        values = np.where(levels < floor[:, None], warm, -1e34 if run % 2 else 0)[None]
        name = "_".join([f"{run:04}", *map(str, design)])
        xr.Dataset({"temperature": (("Time", "nCells", "nVertLevels"), values)}).to_netcdf(folder / f"{name}.nc")
    runs = ce.open_ensemble(folder, recipe="paper-mpas")
    np.testing.assert_array_equal(runs.designs, designs)
    np.testing.assert_array_equal(runs.mask.sum(axis=1), floor)
    assert resampler(runs.grid).grid.shape == (96, 96, 192)
    return f"paper-mpas: {runs.grid.describe()} drawn on 192 × 96 × 96{check_globe(runs.fields[0].drop_vars('run'))}"


def check_vtk(path):
    mesh = pyvista.read(path)
    for data, points in (mesh.cell_data, mesh.cell_centers().points), (mesh.point_data, mesh.points):
        for name in data:
            ours = read_field(path, variable=name)
            places = {axis: xr.DataArray(column, dims="point") for axis, column in zip("xyz", points.T, strict=True)}
            np.testing.assert_array_equal(ours.sel(places, method="nearest"), data[name])
    return f"{mesh.n_arrays} arrays on {mesh.dimensions} points"


def check_plotfile(path):
    """The finest level's index gives each box's place, and its lowest and highest value of each variable."""
    header = (path / "Header").read_text().splitlines()
    index = (sorted(path.glob("Level_*"))[-1] / "Cell_H").read_text()
    boxes = [np.array(re.findall(r"\d+", box), int) for box in re.findall(r"\(\([\d,]+\) \([\d,]+\)", index)]
    extremes = np.array([line.rstrip(",").split(",") for line in index.splitlines() if line.endswith(",")], float)
    for component, name in enumerate(header[2 : 2 + int(header[1])]):
        field = read_field(path, variable=name)
        blocks = [field.isel({axis: slice(box[i], box[i + 3] + 1) for i, axis in enumerate("xyz")}) for box in boxes]
        ours = [block.min() for block in blocks] + [block.max() for block in blocks]
        np.testing.assert_allclose(ours, extremes[:, component], rtol=1e-14)
    return f"{header[1]} variables in {len(boxes)} boxes on {field.shape}"


def checks(folder, arguments, scratch):
    """Each file or folder under `folder`, with its check."""
    for path in sorted(folder.iterdir()):
        if NOT_DATA.search(path.name) or path.name == MESHES[1]:
            continue
        if path.name == MESHES[0]:
            yield path, partial(check_mpas_recipe, path, scratch)
        elif (path.is_dir() or path.suffix == ".nc") and run_count(path) >= 8:
            yield path, partial(check_ensemble, path, arguments, scratch)
        elif (path / "Header").exists():
            yield path, partial(check_plotfile, path)
        elif path.is_dir():
            yield from checks(path, arguments, scratch)
        else:
            kinds = {".nc": check_netcdf, ".csv": check_table, ".txt": check_table}
            kinds |= dict.fromkeys((".vtk", ".vti", ".vtr"), check_vtk)
            yield path, partial(kinds.get(path.suffix, unknown), path)


def unknown(path):
    raise AssertionError("no check knows this kind of file")


def smoke_files(folder):
    designs = np.random.default_rng(0).random((8, 2))
    y, x = np.mgrid[:6, :9]
    (folder / "ramps").mkdir(parents=True)
    np.save(folder / "ramps" / "params.npy", designs)
    np.save(folder / "ramps" / "fields.npy", [a * x + b * y for a, b in designs])
    pd.DataFrame(designs, columns=["a", "b"]).to_csv(folder / "table.csv", index=False)
    xr.DataArray(x / 2, dims=("y", "x"), name="u").to_netcdf(folder / "field.nc")
    return folder


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", nargs="?", type=Path, metavar="DATA_PATH")
    parser.add_argument("--smoke", action="store_true", help="check a few generated files instead")
    parser.add_argument("--pictures", type=Path, metavar="FOLDER", help="keep the pictures here")
    parser.add_argument("--only", default="", metavar="TEXT", help="check only the paths that hold this text")
    parser.add_argument("--model", default="latent")
    parser.add_argument("--time-budget", type=float, default=60)
    arguments = parser.parse_args()
    if arguments.smoke == bool(arguments.data):
        parser.error("give one of DATA_PATH and --smoke")
    if arguments.pictures:
        arguments.pictures.mkdir(parents=True, exist_ok=True)
    results = []
    with tempfile.TemporaryDirectory() as scratch:
        data = arguments.data or smoke_files(Path(scratch) / "data")
        for path, check in checks(data, arguments, Path(scratch)):
            if arguments.only in str(path.relative_to(data)):
                start = time.perf_counter()
                try:
                    passed, detail = True, check()
                except (AssertionError, ce.ConfeviError) as error:
                    passed, detail = False, str(error).strip()
                results.append(passed)
                mark, seconds = "ok" if passed else "FAILED", time.perf_counter() - start
                print(f"{mark:6} {path.relative_to(data)}: {detail} ({seconds:.1f} s)", flush=True)
    print(f"{sum(results)} of {len(results)} checks passed.")
    return int(not results or not all(results))


if __name__ == "__main__":
    sys.exit(main())
