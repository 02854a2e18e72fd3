"""Learn a surrogate from simulation runs, with calibrated uncertainty and a verdict on when to trust it.

Names load on first use, so that a command that needs no model does not pay for importing torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from confevi_core.errors import ConfeviError

if TYPE_CHECKING:
    from confevi_core.calibration.quantities import Quantity
    from confevi_core.ensemble.ensemble import Ensemble
    from confevi_core.ensemble.opening import open_ensemble
    from confevi_core.fitting import fit
    from confevi_core.improving import improve
    from confevi_core.models.paper import Paper
    from confevi_core.surrogate import Surrogate, load

__all__ = ["ConfeviError", "Ensemble", "Paper", "Quantity", "Surrogate", "fit", "improve", "load", "open_ensemble"]

_HOMES = {
    "Ensemble": "ensemble.ensemble",
    "open_ensemble": "ensemble.opening",
    "fit": "fitting",
    "improve": "improving",
    "Paper": "models.paper",
    "Quantity": "calibration.quantities",
    "Surrogate": "surrogate",
    "load": "surrogate",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
