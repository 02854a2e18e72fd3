"""`evaluate`, and its result."""

import math
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from functools import partial
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import torch
import xarray as xr

from confevi_core.calibration.runs import check_ensemble, one_of_each
from confevi_core.ensemble.ensemble import Ensemble
from confevi_core.ensemble.wording import listing
from confevi_core.errors import ConfeviError
from confevi_core.evaluation import summary, wording
from confevi_core.evaluation.baselines import Baselines
from confevi_core.evaluation.examples import packed, spread_over, unpacked
from confevi_core.evaluation.scoring import VOXEL_SHARE, Scorer
from confevi_core.ledger import Ledger
from confevi_core.progress import Progress, reporting
from confevi_core.validation import Validation

if TYPE_CHECKING:
    from confevi_core.surrogate import Surrogate

_TABLES = "runs", "designs", "intervals", "sizes"


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """How a surrogate did on runs that it had not seen. `docs/evaluation.md` defines every name.

    Attributes:
        summary: The model's scores, by name.
        runs: Each run's scores and verdict, by run id.
        designs: Each run's parameters, by run id.
        intervals: Coverage, its margin and width, for each guarantee and level.
        sizes: Coverage and width for other numbers of calibration runs.
        readers: For each run whose field is at hand, a function that reads it.
    """

    surrogate: "Surrogate"
    summary: dict[str, Any]
    runs: pd.DataFrame
    designs: pd.DataFrame
    intervals: pd.DataFrame
    sizes: pd.DataFrame
    readers: Mapping[Hashable, Callable[[], np.ndarray]]

    @classmethod
    def kept_in(cls, surrogate: "Surrogate") -> "Evaluation | None":
        """The evaluation that a model keeps, if it keeps one."""
        if (kept := surrogate.validation) is None:
            return None
        runs, designs, intervals, sizes = (pd.DataFrame(kept.tables[name]) for name in _TABLES)
        runs = runs.set_index("run")
        designs.index = runs.index

        def read(example: dict[str, Any]) -> np.ndarray:
            return unpacked(example, _prediction(surrogate, designs.iloc[example["position"]]))

        readers = {runs.index[example["position"]]: partial(read, example) for example in kept.examples}
        return cls(surrogate, kept.summary, runs, designs, intervals, sizes, readers)

    def kept_by(self, surrogate: "Surrogate", examples: int) -> Validation:
        """All but the fields, and then the fields of `examples` runs, from the best predicted to the worst."""
        if surrogate.model is not self.surrogate.model or surrogate.calibration is not self.surrogate.calibration:
            raise ConfeviError("This evaluation is of another model, or another calibration. Evaluate this one.")
        if not (isinstance(examples, Integral) and examples >= 0):
            raise ConfeviError(f"The number of example runs must be a whole number from 0, but got {examples!r}.")
        tables = {name: getattr(self, name).to_dict("list") for name in _TABLES}
        tables["runs"]["run"] = self.runs.index.tolist()
        kept = []
        for run in self.spanning(int(examples)):
            prediction = _prediction(surrogate, self.designs.loc[run])
            example = packed(self.readers[run](), prediction, log=surrogate.log)
            kept.append(example | {"position": tables["runs"]["run"].index(run)})
        return Validation(self.summary, tables, kept)

    def spanning(self, count: int) -> list[Hashable]:
        """Up to `count` of the runs whose fields are at hand, evenly spaced from the best predicted to the worst."""
        errors = self.runs.error[self.runs.index.isin(list(self.readers))]
        return errors.index[spread_over(errors.to_numpy(), count)].tolist() if len(errors) else []

    def truth(self, run: Hashable) -> xr.DataArray:
        """One run's field, on the model's grid."""
        if run not in self.readers:
            advice = f"It has {listing(list(self.readers))}." if self.readers else "Evaluate the runs again."
            raise ConfeviError(f"This evaluation does not hold the field of run {run!r}. {advice}")
        return self.surrogate.grid.label(self.readers[run]())

    def worst(self, count: int = 5) -> pd.DataFrame:
        """The scores of the runs with the largest relative error."""
        return self.runs.nlargest(count, "error")

    def describe(self) -> dict[str, str]:
        return {name: text for facts in wording.sections(self).values() for name, text in facts.items()}

    def __repr__(self) -> str:
        return "\n".join([f"<{wording.title(self)}>", *(f"{name}: {text}" for name, text in self.describe().items())])

    def _repr_html_(self) -> str:
        return wording.html(self)


def evaluate(
    surrogate: "Surrogate",
    runs: Ensemble,
    *,
    tolerance: float = 0.05,
    training: Ensemble | None = None,
    peak: float | None = None,
    progress: Progress | bool = False,
) -> Evaluation:
    """Score a surrogate on runs that neither fitted nor calibrated it, reading one at a time.

    Args:
        tolerance: The relative L2 error that the trust gate is asked to keep.
        training: The runs of the fit, for the nearest-run baseline. Default: the model's own fields at their designs.
        peak: Of PSNR and SSIM. Default: the range of the values in `runs`.
    """
    if not (peak is None or (isinstance(peak, Real) and 0 < peak < math.inf)):
        raise ConfeviError(f"The peak must be a number above 0, in the field's units, but got {peak!r}.")
    new = _unseen(surrogate, runs)
    peak = float(peak or (new.limits[1] - new.limits[0]) or surrogate.scaling.scale)
    scorer, rows = Scorer(surrogate, new, Baselines(surrogate, training), tolerance=tolerance, peak=peak), []
    with reporting(progress) as report, torch.no_grad():
        for position in range(len(new)):
            report("Scoring runs", position / len(new))
            rows.append(scorer.score(position))
    ids = pd.Index(Ledger.of(new, np.zeros(0)).ids, name="run")
    table, independent = pd.DataFrame(rows, ids), one_of_each(new.groups)
    scores = {"runs": len(new), "near_copies": len(runs) - len(new), "adaptive_runs": int(new.train_only.sum())}
    settings = {"peak": peak, "tolerance": float(tolerance), "level": scorer.level, "guarantee": scorer.guarantee}
    settings |= {"voxel_share": VOXEL_SHARE, "nearest_from_runs": training is not None}
    measures = summary.accuracy(table, peak) | summary.uncertainty(table) | summary.gate(table, tolerance)
    return Evaluation(
        surrogate,
        scores | settings | measures | {"fixed_map_correlation": scorer.fixed_map_correlation},
        table,
        new.parameters.set_axis(ids),
        summary.intervals(scorer.promises, scorer.intervals, len(independent)),
        pd.DataFrame(scorer.sample.curves(independent), columns=["calibration_runs", "level", "coverage", "width"]),
        {run: partial(new.read, position) for position, run in enumerate(ids.tolist())},
    )


def _unseen(surrogate: "Surrogate", runs: Ensemble) -> Ensemble:
    """On the model's grid, and without near-copies of its runs. Any run that it has seen is an error."""
    check_ensemble(runs)
    runs = runs.conform(surrogate.grid, surrogate.space)
    runs = runs.select(surrogate.training.unrelated(runs, "evaluate"))
    if surrogate.calibrating is not None:
        runs = runs.select(surrogate.calibrating.unrelated(runs, "evaluate", "calibration"))
    return runs


def _prediction(surrogate: "Surrogate", design: pd.Series) -> np.ndarray:
    return surrogate.predict(design, guarantee="none").prediction.values
