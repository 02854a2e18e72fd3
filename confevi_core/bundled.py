"""The models that come with the product."""

from importlib.resources import files
from pathlib import Path

from confevi_core.errors import ConfeviError

_DATASETS = {
    "cloverleaf": "Shocks in a box: internal energy from CloverLeaf3D, on 64³ cells with six parameters.",
    "nyx": "The cosmic web: baryon density at redshift 2 from Nyx, on 32³ cells with three parameters.",
    "ocean": "A thermocline under the wind: temperature from Veros, in a basin with four parameters.",
    "plume": "A plume in a wind: steady advection and diffusion in 3D, with its solver built in.",
}


def names() -> list[str]:
    return list(_DATASETS)


def describe(name: str) -> str:
    return _DATASETS[name]


def locate(model: str | Path) -> Path:
    """The file of a bundled dataset's name, or of a path."""
    path = Path(model).expanduser()
    if isinstance(model, str) and model in _DATASETS and not path.is_file():
        return Path(str(files("confevi_assets") / "models" / f"{model}.confevi"))
    if not path.is_file():
        raise ConfeviError(
            f"There is no model file or bundled dataset called {str(model)!r}. The datasets are {', '.join(names())}."
        )
    return path
