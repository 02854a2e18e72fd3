"""A model's runs as the ensemble view shows them, in the page and on paper alike."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import xarray as xr

from confevi_app.scene.ticks import ticks
from confevi_core.ensemble.space import Parameter

if TYPE_CHECKING:
    from confevi_core.surrogate import Surrogate

KINDS = {"Training": "#3f7fe0", "Calibration": "#a56fd6", "Failed": "#e0483c", "Suggested": "#e08a2e"}
VERDICTS = {"APPROVED": "#2fa86a", "REVIEW": "#e8b02a", "REJECT": "#e0483c", "Breaks a constraint": "#7d8796"}
ERROR_COLOURS = "plasma_r"
OVERHANG = 0.04  # how far outside the ranges a design is drawn, at most


@dataclass(frozen=True)
class RunTable:
    ids: list[str]
    kinds: np.ndarray  # keys of KINDS
    designs: np.ndarray  # (runs, d)
    units: np.ndarray  # (runs, d): where each is drawn
    errors: np.ndarray  # relative L2 in per cent, from a model that had not seen the run; else NaN

    @classmethod
    def of(cls, surrogate: "Surrogate", suggested: pd.DataFrame | None = None) -> "RunTable":
        space, roster = surrogate.space, surrogate.roster
        ledgers = {"Training": surrogate.training, "Calibration": surrogate.calibrating}
        parts = [(kind, ledger.ids, ledger.designs, ledger.errors) for kind, ledger in ledgers.items() if ledger]
        parts.append(("Failed", roster.failed_ids, roster.failed_designs, np.full(len(roster.failed_ids), np.nan)))
        if suggested is not None:
            parts.append(
                ("Suggested", list(suggested.index), space.to_array(suggested), np.full(len(suggested), np.nan))
            )
        kinds, ids, designs, errors = zip(*parts, strict=True)
        return cls(
            [str(run) for part in ids for run in part],
            np.repeat(kinds, [len(part) for part in ids]),
            np.vstack(designs),
            drawn_at(surrogate, np.vstack(designs)),
            100 * np.concatenate(errors),
        )

    @property
    def error_limits(self) -> tuple[float, float]:
        """Of a log scale."""
        errors = self.errors[self.errors > 0]
        return (float(errors.min()) / 1.1, float(errors.max()) * 1.1) if len(errors) else (0.1, 1.0)

    def error_shares(self) -> np.ndarray:
        """Where each error lies between the limits, from 0 to 1."""
        low, high = self.error_limits
        return np.log(self.errors.clip(low) / low) / np.log(high / low)


def drawn_at(surrogate: "Surrogate", designs: np.ndarray) -> np.ndarray:
    """Designs in the unit box. One that is far outside it, as a failed run's may be, is drawn just outside."""
    space = surrogate.space
    positive = np.where(space.logs, np.maximum(designs, space.low / 2), designs)
    return space.to_unit(positive).clip(-OVERHANG, 1 + OVERHANG)


def share_ticks(parameter: Parameter, count: int = 5) -> dict[float, str]:
    """The texts of round values, by where they lie along a parameter's range."""
    warp = np.log if parameter.log else float
    low, high = warp(parameter.low), warp(parameter.high)
    found = ticks(parameter.low, parameter.high, count, log=parameter.log)
    return {float((warp(value) - low) / (high - low)): text for value, text in found}


def verdict_labels(verdicts: xr.Dataset) -> np.ndarray:
    """The key of VERDICTS for each cell of a map."""
    return np.where(verdicts["valid"].values, verdicts["decision"].values, list(VERDICTS)[-1])
