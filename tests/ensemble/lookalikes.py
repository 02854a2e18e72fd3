"""Small files in the manner of real ones. Each field's corner gives away its design, so a wrong join shows."""

import numpy as np
import pandas as pd
import xarray as xr

SHAPE = (3, 4, 5)
AXES = {"z": np.array([0.0, 1.0, 4.0]), "y": np.linspace(10, 16, 4), "x": np.linspace(-1, 1, 5)}


def designs(count=12, start=1):
    values = np.random.default_rng(count).uniform(1, 2, (count, 2)).round(4)
    return pd.DataFrame(values, pd.RangeIndex(start, start + count, name="run"), ["a", "b"])


def values(a, b, shape=SHAPE):
    return a + b * np.arange(np.prod(shape)).reshape(shape) / 10


def field(a, b):
    return xr.DataArray(values(a, b), AXES, name="heat", attrs={"units": "K"})


def stack(table):
    return np.stack([values(a, b) for a, b in table[["a", "b"]].to_numpy()])


def write_runs(folder, table, name="run_{}.nc", save=lambda field, path: field.to_netcdf(path)):
    for run, (a, b) in zip(table.index, table[["a", "b"]].to_numpy(), strict=True):
        path = folder / name.format(run, a=a, b=b)
        path.parent.mkdir(parents=True, exist_ok=True)
        save(field(a, b), path)


def write_arrays(folder, table, name="run_{}.npy"):
    write_runs(folder, table, name, lambda field, path: np.save(path, field.values))


def assert_joined(runs, count, atol=1e-5):
    """Every run holds the field of its own parameters, with its axes in order."""
    assert len(runs) == count
    for position, (a, b) in enumerate(runs.designs[:, :2]):
        np.testing.assert_allclose(runs.read(position), values(a, b), atol=atol)


def write_plotfile(path, levels, *, dtype="<f8", inputs=""):
    """`levels` gives, for each level, its boxes as (start, values), slowest axis first. The ratio is 2."""

    def box(start, shape):
        low, high = np.array(start)[::-1], (np.add(start, shape) - 1)[::-1]
        return f"(({','.join(map(str, low))}) ({','.join(map(str, high))}) (0,0,0))"

    base = np.max([np.add(start, block.shape) for start, block in levels[0]], axis=0)
    domains = " ".join(box((0, 0, 0), base * 2**level) for level in range(len(levels)))
    header = ["HyperCLaw-V1.1", 2, "density", "Temp", 3, 0.5, len(levels) - 1, "0 0 0", "5 4 3"]
    header += ["2 " * (len(levels) - 1), domains, "7", *(f"Level_{level}/Cell" for level in range(len(levels)))]
    size = np.dtype(dtype).itemsize
    order = " ".join(map(str, range(size, 0, -1) if dtype[0] == "<" else range(1, size + 1)))
    for level, boxes in enumerate(levels):
        folder = path / f"Level_{level}"
        folder.mkdir(parents=True)
        data, places = b"", []
        for start, block in boxes:
            places.append(f"FabOnDisk: Cell_D_00000 {len(data)}")
            data += f"FAB ((8, (64 11 52 0 1 12 0 1023)),({size}, ({order}))){box(start, block.shape)} 2\n".encode()
            data += np.stack([block, -block]).astype(dtype).tobytes()
        (folder / "Cell_D_00000").write_bytes(data)
        index = [1, 1, 2, 0, f"({len(boxes)} 0", *(box(start, block.shape) for start, block in boxes), ")", *places]
        (folder / "Cell_H").write_text("\n".join(map(str, index)))
    (path / "Header").write_text("\n".join(map(str, header)))
    (path / "job_info").write_text(inputs)


def write_clover(field, path):
    """Legacy ASCII VTK with the field as cell data, and a velocity on the points."""
    nz, ny, nx = field.shape
    lines = ["# vtk DataFile Version 3.0", "vtk output", "ASCII", "DATASET RECTILINEAR_GRID"]
    lines.append(f"DIMENSIONS {nx + 1} {ny + 1} {nz + 1}")
    for name, size in zip("XYZ", (nx, ny, nz), strict=True):
        lines += [f"{name}_COORDINATES {size + 1} double", *(f"{2.0 * i:.4E}" for i in range(size + 1))]
    lines += [f"CELL_DATA {field.size}", "FIELD FieldData 1", f"energy 1 {field.size} double"]
    lines += map(repr, np.ravel(field).tolist())
    count = (nx + 1) * (ny + 1) * (nz + 1)
    lines += [f"POINT_DATA {count}", "FIELD FieldData 1", f"x_vel 1 {count} double", *map(str, range(count))]
    path.write_text("\n".join(lines) + "\n")


def ocean_mesh(count=1500):
    """Cells spread evenly over a sphere, less one continent, in the variables of MPAS."""
    lat = np.arcsin(np.linspace(-0.999, 0.999, count))
    lon = np.arange(count) * np.pi * (3 - 5**0.5) % (2 * np.pi)
    sea = (np.abs(lat) > 0.5) | (np.abs(lon - 2) > 0.6)
    cells = {"latCell": lat[sea], "lonCell": lon[sea], "areaCell": np.full(sea.sum(), 1e10)}
    cells["maxLevelCell"] = np.where(lat[sea] > 0.8, 2, 4)
    mesh = xr.Dataset({name: ("nCells", column) for name, column in cells.items()}, attrs={"on_a_sphere": "YES"})
    return mesh.assign(refBottomDepth=("nVertLevels", [10.0, 50.0, 200.0, 1000.0]))


def ocean_run(mesh, warmth):
    """Temperature falls with latitude and depth. Below the sea floor it is an undeclared zero."""
    levels = np.arange(mesh.sizes["nVertLevels"])
    warm = warmth * np.cos(mesh["latCell"].values)[:, None] + 10 - 8 * levels / levels.size
    temperature = np.where(levels < mesh["maxLevelCell"].values[:, None], warm, 0.0)
    dims = "Time", "nCells", "nVertLevels"
    return xr.Dataset({"temperature": (dims, temperature[None]), "salinity": (dims, 35 + 0 * temperature[None])})
