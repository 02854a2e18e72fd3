"""Make a bundled model.

python assets/build_models.py cloverleaf FOLDER    # FOLDER holds train.nc, calibration.nc and test.nc
python assets/build_models.py plume                # runs the built-in solver
python assets/build_models.py nyx                  # from datasets/nyx
python assets/build_models.py ocean                # from datasets/ocean
"""

import argparse
import tomllib
from dataclasses import replace
from pathlib import Path

import xarray as xr

import confevi_core as ce
from confevi_app.report.renders import with_render_scores
from confevi_core.ensemble.space import ParameterSpace
from confevi_core.progress import silent
from confevi_core.solvers.opening import open_solver
from confevi_core.solvers.plume import PLUME_3D
from pack_runs import unpacked

ASSETS = Path(__file__).parent / "confevi_assets"
DATASETS = Path(__file__).parents[1] / "datasets"
EXAMPLES = 3
CLOVERLEAF_PEAK = 23.57  # the range of the paper's runs, which its PSNR is based on
CLOVERLEAF_DEFAULT = (0.2, 1.0, 1.0, 2.5, 2.0, 5.5)  # the design of the example that the runs vary


def cloverleaf(folder: Path, seconds: float) -> ce.Surrogate:
    solver = tomllib.loads((ASSETS / "solvers" / "cloverleaf.toml").read_text(encoding="utf-8"))
    train, calibration, test = (
        ce.open_ensemble(folder / f"{split}.nc", ranges=solver["ranges"], constraints=solver["constraints"])
        for split in ("train", "calibration", "test")
    )
    hot = ce.Quantity("volume_above", threshold=3)
    surrogate = ce.fit(train, calibration=calibration, model="cnn", time_budget=seconds, quantities=[hot])
    defaults = dict(zip(solver["ranges"], CLOVERLEAF_DEFAULT, strict=True))
    parameters = tuple(replace(item, default=defaults[item.name]) for item in surrogate.space.parameters)
    surrogate = replace(surrogate, title="CloverLeaf3D", space=replace(surrogate.space, parameters=parameters))
    return _evaluated(surrogate, train, test, CLOVERLEAF_PEAK)


def plume() -> ce.Surrogate:
    train, calibration, test = (_solved(count, seed) for seed, count in enumerate((120, 200, 50)))
    polluted = ce.Quantity("volume_above", threshold=0.1)
    surrogate = ce.fit(train, calibration=calibration, model="latent", quantities=[polluted])
    return _evaluated(replace(surrogate, title="Plume", space=PLUME_3D.space), train, test, None)


def nyx() -> ce.Surrogate:
    space = open_solver("nyx").space
    ranges = {item.name: (item.low, item.high) for item in space.parameters}
    train, calibration, test = (
        unpacked(DATASETS / "nyx" / f"{split}.nc", ranges=ranges) for split in ("train", "calibration", "test")
    )
    dense = ce.Quantity("volume_above", threshold=1e10)
    surrogate = ce.fit(train, calibration=calibration, model="latent", quantities=[dense])
    return _evaluated(replace(surrogate, title="Nyx", space=space), train, test, None)


def ocean() -> ce.Surrogate:
    solver = tomllib.loads((ASSETS / "solvers" / "ocean.toml").read_text(encoding="utf-8"))
    train, calibration, test = (
        ce.open_ensemble(DATASETS / "ocean" / f"{split}.nc", ranges=solver["ranges"], units=solver["units"])
        for split in ("train", "calibration", "test")
    )
    space = ParameterSpace.declare(solver["ranges"], units=solver["units"])  # its default is the middle of the ranges
    surrogate = ce.fit(train, calibration=calibration, model="latent")
    return _evaluated(replace(surrogate, title="Ocean", space=space), train, test, None)


def _solved(count: int, seed: int) -> ce.Ensemble:
    designs = PLUME_3D.space.sample(count, seed)
    fields = xr.concat([PLUME_3D.solve(design).astype("float32") for design in designs.to_dict("records")], "run")
    return ce.Ensemble(fields, designs, ranges={item.name: (item.low, item.high) for item in PLUME_3D.space.parameters})


def _evaluated(surrogate: ce.Surrogate, train: ce.Ensemble, test: ce.Ensemble, peak: float | None) -> ce.Surrogate:
    evaluation = with_render_scores(surrogate.evaluate(test, training=train, peak=peak), silent)
    print(evaluation)
    return surrogate.with_evaluation(evaluation, examples=EXAMPLES)


if __name__ == "__main__":
    builders = {"plume": plume, "nyx": nyx, "ocean": ocean}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("name", choices=["cloverleaf", *builders])
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--time-budget", type=float, default=4000, help="seconds")
    arguments = parser.parse_args()
    if (arguments.name == "cloverleaf") != bool(arguments.folder):
        parser.error("cloverleaf needs a FOLDER, and the others take none")
    built = cloverleaf(arguments.folder, arguments.time_budget) if arguments.folder else builders[arguments.name]()
    built.save(ASSETS / "models" / f"{arguments.name}.confevi", overwrite=True)
