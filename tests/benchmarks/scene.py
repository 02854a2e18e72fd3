"""What a frame of six volumes costs at each grid size, with no browser, beside PyVista's stock settings.

    python tests/benchmarks/scene.py [--smoke]

The fields are made beforehand, so these times leave out the model. `interaction.py` times the whole path.
"""

import argparse
import itertools
import statistics
import time

import numpy as np
import pyvista as pv
import xarray as xr

from confevi_app.scene.scene import Scene
from confevi_app.view import FIELDS, Camera, View
from confevi_core.ensemble.grid import Grid
from confevi_core.ensemble.space import ParameterSpace

SIZE = 1200, 700
SHAPES = (32, 32, 32), (64, 64, 64), (96, 96, 192), (256, 256, 256)


class Blast:
    """Stands in for a surrogate. It answers at once, with two spherical fronts."""

    log = False
    space = ParameterSpace.declare({"radius": (0, 1)})

    def __init__(self, shape):
        z, y, x = np.meshgrid(
            *(np.linspace(-1, 1, size, dtype="float32") for size in shape), indexing="ij", sparse=True
        )
        radius = np.sqrt(x**2 + y**2 + z**2) * (1 + 0.1 * np.sin(5 * x) * np.cos(4 * z))
        mean = xr.DataArray(3 - np.tanh(20 * (radius - 0.8)) - np.tanh(20 * (radius - 0.3)), name="energy")
        sigma = mean.copy(data=0.2 * np.exp(-100 * (radius - 0.8) ** 2))
        self.grid = Grid.of(mean)
        self.answer = xr.Dataset(
            dict(zip(FIELDS, (mean, sigma, sigma, mean - sigma, mean + sigma, sigma), strict=True))
        )

    def levels(self, guarantee):
        return (0.9,)

    def predict(self, design, *, stride, **interval):
        return self.answer.isel(dict.fromkeys(self.grid.dims, slice(None, None, stride)))


def milliseconds(action, repeats, counter=itertools.count()):  # noqa: B008
    """The median time of `action(n)`, with a new n each time, after one call to warm up."""
    times = []
    for n in itertools.islice(counter, repeats + 1):
        start = time.perf_counter()
        action(n)
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times[1:])


def ours(model, size, repeats):
    scene = Scene(model)
    slider = milliseconds(lambda n: scene.render(View({"radius": n / 1e4}), size, draft=True), repeats)
    camera = milliseconds(lambda n: scene.render(View(camera=Camera(n % 40 - 50)), size, draft=True), repeats)
    refined = milliseconds(lambda n: scene.render(View({"radius": n / 1e4}), size), min(repeats, 2))
    scene.close()
    return slider, camera, refined


def stock(model, size, repeats):
    plotter = pv.Plotter(shape=(2, 3), off_screen=True, window_size=size)
    volumes = {}
    for i, name in enumerate(FIELDS):
        plotter.subplot(*divmod(i, 3))
        volumes[name] = plotter.add_volume(model.answer[name].values.T.copy(), scalar_bar_args={"title": name})
    plotter.link_views()
    plotter.screenshot()

    def slide(n):
        for name, volume in volumes.items():
            volume.mapper.dataset.active_scalars[:] = model.answer[name].values.ravel()
        plotter.render()
        plotter.screenshot()

    def turn(n):
        plotter.camera.azimuth += 1
        plotter.render()
        plotter.screenshot()

    times = milliseconds(slide, repeats), milliseconds(turn, repeats)
    plotter.close()
    return times


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--smoke", action="store_true", help="only check that the benchmark runs")
    shapes, size, repeats = ([(12, 12, 12)], (300, 200), 1) if parser.parse_args().smoke else (SHAPES, SIZE, 9)
    print("| Grid | New values: draft | refined | stock | Turn: draft | stock |\n|---|---|---|---|---|---|")
    for shape in shapes:
        model = Blast(shape)
        slider, camera, refined = ours(model, size, repeats)
        stock_slider, stock_camera = stock(model, size, min(repeats, 2))
        cells = (f"{value:.0f} ms" for value in (slider, refined, stock_slider, camera, stock_camera))
        print("|", " | ".join(["×".join(map(str, shape[::-1])), *cells]), "|", flush=True)


if __name__ == "__main__":
    main()
