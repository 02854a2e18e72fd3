"""The object that users hold: a model, its calibration, and what it was fitted on."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pandas as pd
import torch
import xarray as xr

from confevi_core import answers, bundled, conformalizing, storage
from confevi_core.analysis import estimates, indices, inverse, next_runs, slopes, sweeps
from confevi_core.calibration.calibration import Calibration
from confevi_core.calibration.promise import Promise, levels
from confevi_core.calibration.quantities import Quantity
from confevi_core.calibration.quantity_errors import ALWAYS
from confevi_core.devices import choose_device
from confevi_core.ensemble.ensemble import Ensemble
from confevi_core.ensemble.grid import Grid
from confevi_core.ensemble.space import ParameterSpace
from confevi_core.errors import ConfeviError
from confevi_core.evidence import Evidence
from confevi_core.ledger import Ledger
from confevi_core.models.drafts import Drafts
from confevi_core.models.model import Forecast, Model
from confevi_core.models.run_errors import ErrorSize
from confevi_core.progress import Progress, reporting
from confevi_core.roster import Roster
from confevi_core.scaling import Scaling
from confevi_core.solvers.protocol import Residual
from confevi_core.summary import describe
from confevi_core.trust.envelope import Envelope
from confevi_core.trust.gate import Gate, Query, residual_limit
from confevi_core.trust.report import TrustReport
from confevi_core.validation import Validation

if TYPE_CHECKING:
    from confevi_core.evaluation.evaluation import Evaluation

Design: TypeAlias = Mapping[str, float] | pd.Series
FARTHEST = 1e6  # ranges away from the box; farther designs are answered as if there, so that nothing overflows


@dataclass(frozen=True, eq=False, repr=False)
class Surrogate:
    """A fitted surrogate, from `fit` or `load`. It never changes, and several threads may use it at once."""

    title: str
    grid: Grid
    space: ParameterSpace
    model: Model
    training: Ledger
    roster: Roster
    skill: float
    """1 − (squared error / that of the ensemble mean), on held-out runs."""
    calibration: Calibration | None = None
    calibrating: Ledger | None = None
    """The calibration runs. None if the calibration is cross-validated."""
    validation: Validation | None = None
    residual: Residual | None = field(default=None, metadata={"stored": False})
    calibration_failure: str = field(default="", metadata={"stored": False})
    """The CalibrationWarning of the fit, if it gave one."""

    def predict(
        self,
        parameters: Design | pd.DataFrame,
        *,
        confidence_level: float = 0.9,
        guarantee: str | None = None,
        voxel_share: float = 0.95,
        stride: int = 1,
        region: Mapping[str, int | slice] | None = None,
    ) -> xr.Dataset:
        """The prediction, its two standard deviations and its interval, on the user's grid.

        Args:
            parameters: One design, or a table of them, which adds a leading `run` dimension.
            guarantee: "voxel", "field" or "none". Default: "voxel", or "none" if the model is not calibrated.
            voxel_share: The share of voxels that the "field" guarantee holds inside their intervals.
            stride: Keep only every `stride`-th cell along each axis.
            region: Keep only these cells, given by position as for `isel`, of those that the stride keeps.
        """
        promise = Promise.checked(self.calibration, confidence_level, guarantee, voxel_share)
        designs, (blank, cells) = self.space.to_array(parameters), answers.part(self._blank, stride, region or {})
        shape, scaling = blank.variables["width"].shape, self._placed_scaling.at(cells)

        def one(row: int) -> list[np.ndarray]:
            evidence = self._evidence(designs[row]).at(cells)
            fields = answers.six_fields(evidence, promise.reach(evidence, cells), scaling)
            return [values.reshape(shape) for values in fields]

        if not isinstance(parameters, pd.DataFrame):
            return answers.filled(blank, one(0), promise, log=self.log)
        self.space.to_unit(designs)  # a lazy answer must refuse a bad design now
        fields = answers.stacked(one, len(designs), shape, self.scaling.centre.numpy().dtype)
        labels = blank.expand_dims(run=len(designs)).assign_coords(run=parameters.index.to_numpy())
        answer = answers.filled(labels, fields, promise, log=self.log)
        columns = zip(self.space.names, designs.T, strict=True)
        return answer.assign_coords(
            {
                name: ("run", values)
                for name, values in columns
                if name not in answer.variables and name not in answer.dims
            }
        )

    def draft(self, parameters: Design, *, stride: int, **interval: Any) -> dict[str, np.ndarray]:
        """A quick likeness of `predict(stride=...)`, for a moving picture: its uncertainties are approximate."""
        promise = Promise.checked(self.calibration, **interval)
        answers.check_stride(stride)
        if stride not in self._drafts:
            self._drafts[stride] = Drafts(self.model, self.scaling, self.grid.shape, stride)
        drafts = self._drafts[stride]
        evidence = drafts.evidence(tuple(self._unit(self._one(parameters))))
        fields = answers.six_fields(evidence, promise.reach(evidence, drafts.cells), drafts.scaling)
        return {name: values.reshape(drafts.shape) for name, values in zip(answers.FIELDS, fields, strict=True)}

    def predict_field(self, parameters: Design, name: str, **interval: Any) -> np.ndarray:
        """The values of one of `predict`'s six fields, for a grid on which the other five would be a burden."""
        promise, design = Promise.checked(self.calibration, **interval), self._one(parameters)
        if name not in answers.FIELDS:
            raise ConfeviError(f"An answer has no field {name!r}. Choose among {', '.join(answers.FIELDS)}.")
        return answers.one_field(name, self._evidence(design), promise, self._placed_scaling).reshape(self.grid.shape)

    def promise(self, *, confidence_level: float = 0.9, guarantee: str | None = None, voxel_share: float = 0.95) -> str:
        """What `predict` would promise with these options, in a sentence."""
        return Promise.checked(self.calibration, confidence_level, guarantee, voxel_share).sentence(log=self.log)

    def levels(self, guarantee: str = "voxel") -> tuple[float, ...]:
        """The confidence levels that are stored for a guarantee, up to the highest that the runs support."""
        return levels(self.calibration, guarantee)

    def density(self, parameters: Design, index: Sequence[int]) -> xr.DataArray:
        """The raw predictive density at one voxel, along `value`."""
        if len(index) != len(self.grid.shape) or not all(
            0 <= i < n for i, n in zip(index, self.grid.shape, strict=True)
        ):
            raise ConfeviError(f"The voxel {tuple(index)} is not on a grid of {self.grid.describe()}.")
        voxel = int(np.ravel_multi_index(tuple(index), self.grid.shape))
        return answers.density(self._evidence(self._one(parameters)), self.scaling, voxel)

    def trust_report(
        self, parameters: Design, *, tolerance: float = 0.05, confidence_level: float = 0.9
    ) -> TrustReport:
        """Whether to use the answer at one design, given the largest relative L2 error that is acceptable."""
        self._gate.check_request(tolerance, confidence_level)
        return self._gate.judge(self._query(self._one(parameters)), tolerance, confidence_level)

    def assess(
        self,
        table: pd.DataFrame | Design,
        *,
        tolerance: float = 0.05,
        confidence_level: float = 0.9,
        progress: Progress | bool = False,
    ) -> pd.DataFrame:
        """The `trust_report` of each row, as the columns decision, error_bound, envelope_p, residual and reason."""
        self._gate.check_request(tolerance, confidence_level)
        with reporting(progress) as report:
            queries = self._queries(self.space.to_array(table), report)
        reports = [self._gate.judge(query, tolerance, confidence_level) for query in queries]
        columns = ("decision", "error_bound", "envelope_p", "residual", "reason")
        index = table.index if isinstance(table, pd.DataFrame) else None
        return pd.DataFrame({name: [getattr(report, name) for report in reports] for name in columns}, index)

    def with_residual(self, function: Residual) -> "Surrogate":
        """A copy whose gate also checks `function(parameters, field)`, which is larger where the physics is worse."""
        if not callable(function):
            raise ConfeviError(f"The residual must be a function of parameters and a field, but got {function!r}.")
        surrogate = replace(self, residual=function)
        surrogate._gate  # noqa: B018  calibrates now, so that a faulty function fails here
        return surrogate

    def evaluate(
        self,
        runs: Ensemble,
        *,
        tolerance: float = 0.05,
        training: Ensemble | None = None,
        peak: float | None = None,
        progress: Progress | bool = False,
    ) -> "Evaluation":
        """Score the surrogate on runs that it has not seen.

        `tolerance` is the trust gate's, `training` gives the nearest-run baseline real runs, and `peak` is PSNR's.
        """
        from confevi_core.evaluation.evaluation import evaluate

        return evaluate(self, runs, tolerance=tolerance, training=training, peak=peak, progress=progress)

    def with_evaluation(self, evaluation: "Evaluation", *, examples: int = 0) -> "Surrogate":
        """A copy that keeps the summary of its evaluation, and the whole fields of `examples` of those runs."""
        return replace(self, validation=evaluation.kept_by(self, examples))

    conformalize = conformalizing.conformalize
    quantity = estimates.estimate
    with_quantities = estimates.with_quantities
    response_curves = sweeps.response_curves
    verdict_map = sweeps.verdict_map
    derivatives = slopes.derivatives
    sensitivity = indices.sensitivity
    search = inverse.search
    match = inverse.match
    suggest = next_runs.suggest

    def save(self, path: str | Path, *, overwrite: bool = False) -> None:
        """Write one file that `load` opens anywhere. Residuals and users' quantities are code, and are not saved."""
        names = [name for name, entry in self.__dataclass_fields__.items() if entry.metadata.get("stored", True)]
        plain = replace(self, calibration=self.calibration and self.calibration.storable())
        storage.write({name: getattr(plain, name) for name in names}, path, overwrite=overwrite)

    def forget(self) -> None:
        """Free what is kept of the last design: three fields. No answer changes."""
        self.model.recent.clear()

    def describe(self) -> dict[str, str]:
        return describe(self)

    def __getstate__(self) -> dict[str, Any]:
        """A copy for another process leaves behind all that was only kept for speed."""
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    def __repr__(self) -> str:
        return "\n".join([f"<Surrogate of {self.title}>", *(f"{k}: {v}" for k, v in self.describe().items())])

    @property
    def runs(self) -> pd.DataFrame:
        """The runs by id: their parameters, `split`, and held-out relative L2 `error`."""
        ledgers = {"train": self.training, "calibration": self.calibrating}
        return pd.concat([ledger.table(self.space, split) for split, ledger in ledgers.items() if ledger is not None])

    @property
    def quantities(self) -> tuple[Quantity, ...]:
        """The declared quantities. Means and integrals over a box have intervals without being declared."""
        return self.calibration.quantities.declared if self.calibration else ALWAYS

    @property
    def device(self) -> torch.device:
        return self.model.predictor.device

    @property
    def log(self) -> bool:
        """Whether the field is modelled in log."""
        return self.scaling.log

    @property
    def mask(self) -> np.ndarray:
        """True where answers have a value."""
        return self.scaling.valid.numpy().reshape(self.grid.shape).copy()

    @cached_property
    def scaling(self) -> Scaling:
        calibration = self.calibration
        if calibration is None:
            return self.model.scaling
        return self.model.scaling.narrowed(calibration.valid, floored=calibration.floored)

    def _one(self, parameters: Design) -> np.ndarray:
        designs = self.space.to_array(parameters)
        if len(designs) != 1:
            raise ConfeviError(f"This needs one design, but got a table of {len(designs)}. For verdicts, use assess.")
        return designs[0]

    def _unit(self, design: np.ndarray) -> np.ndarray:
        return self.space.to_unit(design).clip(-FARTHEST, FARTHEST)

    def _forecast(self, design: np.ndarray) -> Forecast:
        return self.model.recent_forecast(self._unit(design))

    def _evidence(self, design: np.ndarray) -> Evidence:
        return self.model.recent_evidence(self._unit(design))

    @cached_property
    def _placed_scaling(self) -> Scaling:
        return self.scaling.on(self.device)

    @cached_property
    def _drafts(self) -> dict[int, Drafts]:
        return {}

    @cached_property
    def _blank(self) -> xr.Dataset:
        return answers.blank(self.grid)

    def _queries(self, designs: np.ndarray, progress: Progress) -> list[Query]:
        if self.residual is None and len(designs) > 1:
            return list(map(self._query, designs, self.model.error_sizes(torch.tensor(self._unit(designs)), progress)))
        queries: list[Query] = []
        for design in designs:
            progress("Asking the model", len(queries) / len(designs))
            queries.append(self._query(design))
        return queries

    def _query(self, design: np.ndarray, size: ErrorSize | None = None) -> Query:
        unit, size = self._unit(design), size or self._forecast(design).size
        outside = [self.space.names[index] for index in np.flatnonzero(self._envelope.outside(unit))]
        spread, distance = size.relative * size.beyond, float(self._envelope.distances(unit[None])[0])
        return Query(spread, distance, self._residual(design), self.space.violations(design), outside)

    def _residual(self, design: np.ndarray) -> float:
        if self.residual is None:
            return math.nan
        values = self.scaling.decode(self._forecast(design).gamma).numpy().reshape(self.grid.shape)
        result = self.residual(dict(zip(self.space.names, design.tolist(), strict=True)), values)
        try:
            return abs(float(result))
        except (TypeError, ValueError):
            raise ConfeviError(f"The residual must be one number, but it is a {type(result).__name__}.") from None

    @cached_property
    def _envelope(self) -> Envelope:
        return Envelope(self.model.process.units.numpy(), self.training.groups)

    @cached_property
    def _gate(self) -> Gate:
        units = self.model.process.units.numpy()
        calibration, limit = self.calibration, None
        if self.residual is not None:
            designs = self.calibrating.designs if self.calibrating else self._stand_ins(units)
            limit = residual_limit(np.array([self._residual(design) for design in designs]))
        distances = (
            calibration.distances.numpy() if calibration else self._envelope.distances(units, self.training.groups)
        )
        return Gate(calibration, self.training.typical_error, distances, limit)

    def _stand_ins(self, units: np.ndarray) -> np.ndarray:
        designs = self.space.from_unit(self._envelope.stand_ins(units))
        return np.where(self.space.valid(designs)[:, None], designs, self.training.designs)


def load(model: str | Path, *, device: str | None = None) -> Surrogate:
    """Open a model file, or a bundled dataset by its name."""
    chosen = choose_device(device)
    parts = storage.moved(storage.read(bundled.locate(model)), chosen)
    return Surrogate(**parts | {"calibration": parts["calibration"] and parts["calibration"].shelved()})
