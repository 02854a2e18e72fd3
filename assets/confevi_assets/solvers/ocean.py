"""An idealised ocean for `veros run`: one basin with shelves and a ridge, open to a southern channel.

ocean.toml passes the parameters in. Whatever is not set here is as in Veros' own ACC set-up.
"""

import os

import h5netcdf
import numpy as np
from veros import veros_routine
from veros.core.operators import at, update
from veros.core.operators import numpy as npx
from veros.setups import acc
from veros.state import VerosState

DAY = 86400.0
# Veros puts each face midway between two centres, and the lowest centre midway in its cell.
HALF_GAPS = np.array([10, 12, 15, 19, 24, 30, 37, 46, 57, 70, 86, 105, 129, 158, 194, 194.0])
THICKNESS = HALF_GAPS[:-1] + HALF_GAPS[1:]
"""Of each level in metres, from the surface down."""


def bump(offset: np.ndarray, width: float) -> np.ndarray:
    return np.exp(-((offset / width) ** 2))


def sea_floor(east: np.ndarray, north: np.ndarray) -> np.ndarray:
    """Depth in metres. It is negative on land."""
    west_coast = 6 + 7 * bump(north + 6, 9) - 3 * bump(north - 20, 7) + 6 * bump(north - 42, 10)
    east_coast = 60 - 9 * bump(north - 13, 9) + 2 * bump(north + 10, 12)
    cape = 0.9 * (-22 - north)
    offshore = np.maximum(np.minimum(east - west_coast, east_coast - east), cape)
    slope = np.where(offshore > 0, 1 - bump(offshore, 5), -1)
    ridge = 900 * bump(east - 33 - 5 * np.sin(north / 11), 5)
    return slope * (THICKNESS.sum() - ridge)


class Ocean(acc.ACCSetup):
    @veros_routine
    def set_parameter(self, state: VerosState) -> None:
        super().set_parameter(state)
        state.settings.update(
            nx=32,
            x_origin=2,
            runlen=365 * DAY,
            dt_tracer=1.25 * DAY,
            dt_mom=2700,
            # Steeper density surfaces are not mixed along, which keeps the long step stable.
            iso_slopec=0.005,
            iso_dslope=0.002,
            # These two would take the place of the parameters GM and KV.
            enable_eke=False,
            enable_kappaH_profile=False,
            enable_conserve_energy=False,
        )

    @veros_routine
    def set_grid(self, state: VerosState) -> None:
        super().set_grid(state)
        state.variables.dzt = THICKNESS[::-1]

    @veros_routine
    def set_topography(self, state: VerosState) -> None:
        fields = state.variables
        floor = sea_floor(np.asarray(fields.xt)[:, None], np.asarray(fields.yt))
        wet = np.maximum((floor[..., None] > -np.asarray(fields.zt)).sum(-1), 3)
        fields.kbot = update(fields.kbot, at[...], np.where(floor > 0, len(THICKNESS) + 1 - wet, 0))

    @veros_routine
    def set_initial_conditions(self, state: VerosState) -> None:
        super().set_initial_conditions(state)
        fields = state.variables
        north, height = np.asarray(fields.yt), np.asarray(fields.zt)
        air = 2 + 26 * bump(north - 2, 30)
        profile = 2 + (air[:, None] - 2) * np.exp(height / 350)
        belts = 0.05 * bump(north + 33, 8) + 0.035 * bump(north - 34, 8) - 0.015 * bump(north, 18)
        stress = float(os.environ["OCEAN_WIND"]) * belts
        fields.t_star = update(fields.t_star, at[...], air)
        fields.temp = update(fields.temp, at[...], (profile * fields.maskT)[..., None])
        fields.surface_taux = update(fields.surface_taux, at[...], stress * fields.maskU[..., -1])
        friction_speed = npx.sqrt(abs(fields.surface_taux) / state.settings.rho_0)
        fields.forc_tke_surface = update(fields.forc_tke_surface, at[...], friction_speed**3)

    @veros_routine
    def set_diagnostics(self, state: VerosState) -> None:
        state.diagnostics.clear()

    def run(self) -> None:
        super().run()
        write_temperature(self.state)


def write_temperature(state: VerosState) -> None:
    """From the surface down, without Veros' two ghost cells on each side, and NaN where there is no water."""
    fields, inner = state.variables, slice(2, -2)
    temperature = np.where(fields.maskT, fields.temp[..., fields.tau], np.nan)[inner, inner, ::-1].T
    axes = {
        "depth": (-fields.zt[::-1], {"units": "m", "positive": "down"}),
        "latitude": (fields.yt[inner], {"units": "degrees_north"}),
        "longitude": (fields.xt[inner], {"units": "degrees_east"}),
    }
    with h5netcdf.File("ocean.nc", "w") as file:
        file.dimensions = dict(zip(axes, temperature.shape, strict=True))
        for name, (values, attributes) in axes.items():
            file.create_variable(name, (name,), data=np.asarray(values)).attrs.update(attributes)
        file.create_variable("temperature", tuple(axes), data=temperature).attrs["units"] = "°C"
