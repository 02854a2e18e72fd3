"""Screened runs with their parameters."""

import copy
import math
import os
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from confevi_core.ensemble.faults import SourceError
from confevi_core.ensemble.grid import Grid
from confevi_core.ensemble.joining import Groups, Joined, join
from confevi_core.ensemble.naming import as_id, natural
from confevi_core.ensemble.runs import Runs, stacked_runs
from confevi_core.ensemble.screening import masked_counts, screen, spans_decades
from confevi_core.ensemble.space import ParameterSpace, Ranges, as_names, check_known
from confevi_core.ensemble.splitting import group_runs
from confevi_core.ensemble.summary import Summary, summarise, without
from confevi_core.ensemble.tables import read_columns
from confevi_core.errors import ConfeviError
from confevi_core.progress import Progress, reporting


class Ensemble:
    """Runs of one simulation on one grid. Making one reads each run once, to screen it, and keeps none in memory.

    Args:
        fields: A DataArray or an array with runs on axis 0.
        parameters: A row for each run, joined by run id where both sides have ids. Default: the coordinates of
            `fields` along its runs.
        ranges: `{name: (low, high)}`. Default: what the runs span.
        constraints: Inequalities that valid designs meet, such as `"a < b"`.
        groups: Runs that depend on each other: a column's name, a label for each row, or `{run id: label}`.
        log_parameters: The parameters on a log scale.
        units: `{parameter: units}`.
        log: Whether to model the field in log. Default: if it is positive and spans decades.
        columns: The columns that are parameters. Default: the numbers that vary, except ids and seeds.
        id_column: The column of run ids, where its name does not give it away.
        pairing: Where ids cannot be compared: `"position"`, or `"from 0"` or `"from 1"` to number the side with none.
        keep: Ids of runs that are sound, however extreme they look.

    Attributes:
        parameters: The designs of the usable runs, indexed by run id.
        problems: The `reason` for leaving out each other run, indexed by run id.
        failed: The designs of the runs in `problems`, where they are known.
        groups: A label for each run. Runs that share one stay on one side of any split.
        train_only: True for each run that was chosen adaptively, and so must never calibrate.
        notes: Sentences on how the runs were found and joined.
    """

    def __init__(
        self,
        fields: xr.DataArray | np.ndarray | Runs,
        parameters: pd.DataFrame | None = None,
        *,
        ranges: Ranges | None = None,
        constraints: Iterable[str] = (),
        groups: Groups | None = None,
        log_parameters: Iterable[str] = (),
        units: Mapping[str, str] | None = None,
        log: bool | None = None,
        columns: Sequence[str] | None = None,
        id_column: str | None = None,
        pairing: str | None = None,
        keep: Iterable[Hashable] = (),
        progress: Progress | bool = False,
    ) -> None:
        runs = fields if isinstance(fields, Runs) else stacked_runs(fields)
        if not isinstance(ranges, Mapping | None):
            raise ConfeviError(f"`ranges` must map names to pairs, such as {{'a': (0, 1)}}, but it is {ranges!r}.")
        if isinstance(parameters, str | os.PathLike):
            parameters = read_columns(parameters)
        picks = None if columns is None else as_names(columns)
        joined = join(
            runs,
            parameters,
            columns=picks,
            id_column=id_column,
            pairing=pairing,
            groups=groups,
            declared=[*(ranges or ())],
        )
        units = {name: text for name, text in runs.units.items() if name in joined.designs} | dict(units or {})
        declarations = dict(ranges or {}), as_names(constraints), as_names(log_parameters), units
        _space(joined.designs, *declarations)  # a mistyped declaration should not wait for the runs to be read
        summaries, problems = _screen(runs, joined, keep, progress)
        problems = joined.problems | runs.problems | problems
        if not summaries:
            run, reason = next(reversed(problems.items()))
            raise ConfeviError(f"None of the {len(problems)} runs can be used. Run {run}: {reason}")

        self.grid: Grid = runs.grid
        self.id_column: str | None = joined.id_column
        self.parameters: pd.DataFrame = joined.designs.loc[list(summaries)].set_axis(_index(list(summaries)))
        self.problems = _problem_table(problems)
        failed = pd.concat([joined.unmatched, joined.designs.drop(list(summaries))])
        self.failed: pd.DataFrame = failed.set_axis(_index(list(failed.index)))
        self.space: ParameterSpace = _space(self.parameters, *declarations)
        declared = None if joined.groups is None else joined.groups.loc[list(summaries)].to_numpy()
        self.groups: np.ndarray = group_runs(self.space, self.designs, declared)
        self.train_only: np.ndarray = joined.train_only.loc[list(summaries)].to_numpy(bool)
        self._load, self._log, self._bare = runs.load, log, runs.bare
        self._positions = joined.positions.loc[list(summaries)].to_numpy()
        self._summaries = list(summaries.values())
        if log and not self.positive:
            lowest = min(summary.low for summary in self._summaries)
            raise ConfeviError(f"A log scale needs a positive field, but {self.grid.name!r} falls to {lowest:g}.")
        if not self.mask.any():
            raise ConfeviError("No cell is valid in every run. Fill in the masked cells, or use runs with one mask.")
        self.notes: list[str] = [*runs.notes, *joined.notes, *self._findings()]

    def __len__(self) -> int:
        return len(self._positions)

    def __repr__(self) -> str:
        return (
            f"<Ensemble of {self.grid.name!r} on {self.grid.describe()}: {len(self)} runs, "
            f"{len(self.problems)} left out; parameters {', '.join(self.space.names)}>"
        )

    @property
    def designs(self) -> np.ndarray:
        """The parameters as float64 (n, d)."""
        return self.parameters.to_numpy(float, copy=True)

    @property
    def fingerprints(self) -> list[str]:
        """A hash of each run's values, the same in any file format or float width."""
        return [summary.fingerprint for summary in self._summaries]

    @property
    def limits(self) -> tuple[float, float]:
        """The lowest and highest value in any run."""
        return min(summary.low for summary in self._summaries), max(summary.high for summary in self._summaries)

    @property
    def positive(self) -> bool:
        return self.limits[0] > 0

    @cached_property
    def log(self) -> bool:
        """Whether the field is modelled in log."""
        return spans_decades(self._summaries) if self._log is None else self._log

    @cached_property
    def mask(self) -> np.ndarray:
        """True where every run has a value."""
        return (masked_counts(self._summaries, math.prod(self.grid.shape)) == 0).reshape(self.grid.shape)

    @cached_property
    def fields(self) -> xr.DataArray:
        """All runs as a lazy array (run, ...), NaN where a run is masked."""
        import dask.array

        dtype = np.result_type(*{summary.dtype for summary in self._summaries})
        array = dask.array.map_blocks(
            lambda block_id: self.read(block_id[0])[None].astype(dtype, copy=False),
            chunks=((1,) * len(self), *((size,) for size in self.grid.shape)),
            meta=np.empty((0,) * (1 + len(self.grid.shape)), dtype),
            name=f"runs-{id(self)}-{hash(tuple(self.fingerprints))}",
        )
        return self.grid.label(array).assign_coords(run=self.parameters.index.to_numpy())

    def read(self, position: int) -> np.ndarray:
        """One run, of the grid's shape, in its stored precision, NaN where it is masked. The caller may change it."""
        values, fills = self._load(int(self._positions[position])), self._summaries[position].fills
        return without(values, fills) if fills else np.require(values, requirements=["O", "W", "E"])

    def select(self, positions: Any) -> "Ensemble":
        """These runs alone, in the same parameter space."""
        chosen = np.arange(len(self))[positions]
        subset = self._copy()
        subset.parameters, subset.groups = self.parameters.iloc[chosen], self.groups[chosen]
        subset.train_only = self.train_only[chosen]
        subset._positions, subset._summaries = self._positions[chosen], [self._summaries[i] for i in chosen]
        return subset

    def conform(self, grid: Grid, space: ParameterSpace | None = None) -> "Ensemble":
        """These runs with their axes in the order and direction of `grid`, and their columns in that of `space`.

        Raises ConfeviError if the cells or the parameters are not the same.
        """
        result = self._copy()
        result.grid = grid
        cells = np.arange(math.prod(self.grid.shape)).reshape(self.grid.shape)
        as_stored = self._bare and self.grid.shape == grid.shape and not self.grid.coords
        order = cells if as_stored else grid.conform(self.grid.label(cells)).values
        if (np.diff(order.ravel()) != 1).any():
            result._load = lambda position: self._load(position).ravel()[order]
            result._summaries = [summarise(result._load(int(position))) for position in self._positions]
        if space is not None:
            result.space = space
            result.parameters = pd.DataFrame(space.to_array(self.parameters), self.parameters.index, list(space.names))
            result.failed = self.failed[list(space.names)]
        return result

    def extended(self, other: "Ensemble") -> "Ensemble":
        """These runs and then those of `other`, less any that are here already. An id that is taken gains a `+`."""
        other, known = other.conform(self.grid, self.space), set(self.fingerprints)
        other = other.select([fingerprint not in known for fingerprint in other.fingerprints])
        ids, taken = list(self.parameters.index), set(map(str, self.parameters.index))
        for run in other.parameters.index:
            while str(run) in taken:
                run = f"{run}+"
            ids.append(run)
            taken.add(str(run))
        result, count = self._copy(), len(self)
        result.parameters = pd.concat([self.parameters, other.parameters]).set_axis(_index(ids))
        result.problems = pd.concat([self.problems, other.problems])
        result.failed = pd.concat([self.failed, other.failed])
        result.space = self.space.widened(other.designs)
        declared = np.concatenate([self.groups, other.groups + self.groups.max() + 1])
        result.groups = group_runs(result.space, result.designs, declared)
        result.train_only = np.concatenate([self.train_only, other.train_only])
        result._load = lambda position: self.read(position) if position < count else other.read(position - count)
        result._positions, result._summaries = np.arange(len(ids)), self._summaries + other._summaries
        result._log = self._log if result.positive else False
        result.notes = [*self.notes, f"Added {len(other)} runs from another source."]
        return result

    def _copy(self) -> "Ensemble":
        other = copy.copy(self)
        for cached in ("log", "mask", "fields"):
            vars(other).pop(cached, None)
        return other

    def _findings(self) -> Iterable[str]:
        if fills := sorted({fill for summary in self._summaries for fill in summary.fills}):
            yield f"Masked as an undeclared fill value: {', '.join(f'{fill:g}' for fill in fills[:4])}."
        counts = masked_counts(self._summaries, self.mask.size)
        if partly := int(((counts > 0) & (counts < len(self))).sum()):
            yield f"{partly:,} cells ({partly / counts.size:.1%}) are missing in some runs only, and are masked in all."
        if (distinct := len(set(self.groups))) < len(self):
            yield f"The runs form {distinct} groups of repeats or dependent runs, which no split separates."
        if broken := int((~self.space.valid(self.designs)).sum()):
            yield f"{broken} runs break the declared constraints."
        if outside := int(((self.designs < self.space.low) | (self.designs > self.space.high)).any(axis=1).sum()):
            yield f"{outside} runs lie outside the declared ranges."


def _screen(
    runs: Runs, joined: Joined, keep: Iterable[Hashable], progress: Progress | bool
) -> tuple[dict[Hashable, Summary], dict[Hashable, str]]:
    summaries, problems = {}, {}
    with reporting(progress) as report:
        for done, (run, position) in enumerate(joined.positions.items()):
            report("Screening runs", done / len(joined.positions))
            try:
                summaries[run] = summarise(runs.load(position))
            except SourceError:
                raise
            except ConfeviError as error:
                problems[run] = str(error)
    trusted = set(map(as_id, keep))
    reasons = screen(summaries, math.prod(runs.grid.shape), joined.designs)
    problems |= {run: reason for run, reason in reasons.items() if run not in trusted}
    return {run: summary for run, summary in summaries.items() if run not in problems}, problems


def _index(ids: Sequence[Hashable]) -> pd.Index:
    """Ids that are all numbers or all text, so that they can be sorted and stored."""
    return pd.Index(list(map(str, ids)) if any(isinstance(run, str) for run in ids) else ids, name="run")


def _problem_table(problems: Mapping[Hashable, str]) -> pd.DataFrame:
    runs = sorted(problems, key=natural)
    return pd.DataFrame({"reason": [problems[run] for run in runs]}, pd.Index(runs, name="run"), dtype=str)


def _space(
    designs: pd.DataFrame, ranges: Ranges, constraints: Sequence[str], log: Sequence[str], units: Mapping[str, str]
) -> ParameterSpace:
    check_known(ranges, list(designs))
    spans = {name: _span(designs[name].to_numpy()) for name in designs}
    return ParameterSpace.declare(spans | dict(ranges), constraints, log, units, designs.to_numpy(float))


def _span(values: np.ndarray) -> tuple[float, float]:
    low, high = values.min(), values.max()
    # A lone run, or a column that was picked although it is constant, still needs a range to be scaled by.
    margin = 0.0 if low < high else abs(low) / 2 or 0.5
    return low - margin, high + margin
