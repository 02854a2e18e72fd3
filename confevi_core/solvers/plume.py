"""The built-in solvers: a pollutant carried by the wind, in two dimensions and in three."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from threading import Event

import numpy as np
import xarray as xr
from scipy import sparse
from scipy.sparse.linalg import spsolve

from confevi_core.ensemble.space import ParameterSpace
from confevi_core.errors import ConfeviError
from confevi_core.solvers.protocol import RunFailed
from confevi_core.solvers.transport import Transport

_SOLVED = 1e-5
"""The largest relative residual that counts as a solution."""


@dataclass(frozen=True)
class Plume:
    """A `Solver` for one family of transport problems. `problem` takes the parameters by name."""

    name: str
    space: ParameterSpace
    axes: Mapping[str, xr.Variable]
    units: str
    problem: Callable[..., Transport]
    linear_solver: Callable[[sparse.csr_array, np.ndarray], np.ndarray]

    @property
    def fingerprint(self) -> str:
        return f"{self.name}, version 1"

    def solve(self, parameters: Mapping[str, float], cancel: Event | None = None) -> xr.DataArray:
        """The concentration at the interior nodes. It takes a fraction of a second, so `cancel` is ignored."""
        design = dict(zip(self.space.names, self.space.to_array(parameters)[0].tolist(), strict=True))
        with np.errstate(all="ignore"):  # an absurd design overflows, and the residual then says so
            problem = self.problem(**design)
            values = self.linear_solver(problem.matrix(), problem.source.ravel()).reshape(problem.source.shape)
            if not problem.residual(values) < _SOLVED:
                raise RunFailed(f"{self.name} found no steady plume for {design}. Choose values nearer its ranges.")
        attrs = {"units": self.units} if self.units else {}
        return xr.DataArray(values, dims=tuple(self.axes), coords=self.axes, name="concentration", attrs=attrs)

    def residual(self, parameters: Mapping[str, float], field: np.ndarray) -> float:
        """‖Lu − f‖ / ‖f‖ of a field in the shape that `solve` returns. NaN if the source lies far off the grid."""
        try:
            design = {name: float(parameters[name]) for name in self.space.names}
        except KeyError as error:
            raise ConfeviError(f"The residual of {self.name} needs the parameter {error}.") from None
        with np.errstate(all="ignore"):
            problem, values = self.problem(**design), np.asarray(field, dtype=np.float64)
            if values.shape != problem.source.shape:
                raise ConfeviError(f"{self.name} has fields of shape {problem.source.shape}, not {values.shape}.")
            return problem.residual(values)


def _bell(nodes: np.ndarray, centre: float, width: float) -> np.ndarray:
    return np.exp(-0.5 * ((nodes - centre) / width) ** 2)


_NODES = np.arange(1, 97) / 97
_SOURCE_ROWS = 100 * _bell(_NODES, 0.5, 0.05)[:, None]


def _unit_square(speed: float, direction: float, decay: float, source_x: float) -> Transport:
    source = _SOURCE_ROWS * _bell(_NODES, source_x, 0.05)
    wind = speed * math.sin(direction), speed * math.cos(direction)
    return Transport(source, wind, diffusivity=0.1, decay=decay, spacing=1 / 97)


PLUME_2D = Plume(
    name="plume2d",
    space=ParameterSpace.declare(
        {"speed": (0.5, 4), "direction": (0, math.pi / 2), "decay": (0, 8), "source_x": (0.35, 0.65)},
        units={"direction": "rad"},
    ),
    axes={name: xr.Variable(name, _NODES) for name in "yx"},
    units="",
    problem=_unit_square,
    linear_solver=spsolve,
)

_SPACING = 25.0
_HEIGHT, _ACROSS, _ALONG = (_SPACING * np.arange(1, count + 1) for count in (32, 40, 48))


def _chimney(
    wind_speed: float, wind_direction: float, updraught: float, stack_height: float, decay: float
) -> Transport:
    """Metres and seconds. No wind component varies along its own axis, so the flow conserves mass."""
    z, y, x = np.ix_(_HEIGHT, _ACROSS, _ALONG)
    stack_x, stack_y, width = 150.0, 512.5, 40.0
    speed = wind_speed * (z / 200) ** 0.2
    heading = np.radians(wind_direction - 25 * (z - 300) / 500)  # it veers with height, which twists the plume
    meander = 0.45 * np.sin(2 * np.pi * (x - stack_x) / 800)
    rise = updraught * np.exp(-np.abs(x - stack_x) / 400)  # the hot gas cools as it drifts
    wind = rise, speed * (np.sin(heading) + meander), speed * np.cos(heading)
    source = _bell(z, stack_height, width) * _bell(y, stack_y, width) * _bell(x, stack_x, width)
    return Transport(source, wind, diffusivity=10.0, decay=decay / 3600, spacing=_SPACING)


def _iterate(matrix: sparse.csr_array, source: np.ndarray) -> np.ndarray:
    """Jacobi sweeps. A direct solve fills in badly in three dimensions, and BiCGSTAB breaks down in a strong wind.

    Each sweep carries the plume about one cell downwind, so a few hundred are enough. Still air takes thousands.
    """
    values, scale, target = np.zeros_like(source), 1 / matrix.diagonal(), 1e-9 * np.linalg.norm(source)
    for _ in range(10_000):
        defect = source - matrix @ values
        if not np.linalg.norm(defect) > target:
            break
        values += scale * defect
    return np.where(values < 1e-9 * values.max(), 0.0, values)  # below the accuracy of the solve


PLUME_3D = Plume(
    name="plume",
    space=ParameterSpace.declare(
        {
            "wind_speed": (3, 8),
            "wind_direction": (-15, 15),
            "updraught": (0.5, 4),
            "stack_height": (100, 250),
            "decay": (0, 10),
        },
        units={"wind_speed": "m/s", "wind_direction": "deg", "updraught": "m/s", "stack_height": "m", "decay": "1/h"},
    ),
    axes={
        name: xr.Variable(name, nodes, {"units": "m"})
        for name, nodes in {"z": _HEIGHT, "y": _ACROSS, "x": _ALONG}.items()
    },
    units="mg/m3",
    problem=_chimney,
    linear_solver=_iterate,
)
