"""From files to runs on one grid. Only headers are read here."""

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from confevi_core.ensemble.columns import numbers
from confevi_core.ensemble.faults import ChoiceNeeded, SourceError
from confevi_core.ensemble.field_file import Facts, FieldFile, opened
from confevi_core.ensemble.finding import Found, stem
from confevi_core.ensemble.layout import Layout
from confevi_core.ensemble.limits import check_runs
from confevi_core.ensemble.naming import template
from confevi_core.ensemble.pairing import is_counter
from confevi_core.ensemble.runs import Runs
from confevi_core.ensemble.selection import NotThere
from confevi_core.ensemble.vocabulary import TRAIN_ONLY, is_bookkeeping, is_time, names_runs
from confevi_core.errors import ConfeviError
from confevi_core.progress import Progress

_STORAGE = ("scale_factor", "add_offset", "valid_min", "valid_max", "missing_value", "min", "max", "TimeValue")


@dataclass(frozen=True)
class _Header:
    """What is kept of a file until its values are needed."""

    kind: Hashable
    ids: pd.Index | None
    """The ids of its runs, if it has an axis of runs."""
    time: float | None
    facts: dict[str, Facts]

    def __len__(self) -> int:
        return 1 if self.ids is None else len(self.ids)


def gather(found: Found, layout: Layout, report: Progress) -> Runs:
    layout = layout if found.times is None else replace(layout, time="last")
    if not found.alone:
        return _from_many(found, layout, report)
    try:
        with opened(found.paths[0], layout, alone=True) as file:
            runs = replace(file.runs, notes=[*found.notes, *file.runs.notes, *_time_note([file.time])])
    except NotThere as error:
        raise error.choice from None
    except SourceError:
        raise
    except ConfeviError as error:
        raise ConfeviError(f"Cannot read the runs: {str(error).rstrip('.')}.") from error
    return _with_facts(runs, [_header(file)], found.values)


def _header(file: FieldFile) -> _Header:
    grid, runs = file.runs.grid, file.runs
    kind = grid.name, grid.units, tuple(sorted(zip(grid.dims, grid.shape, strict=True)))
    return _Header(kind, runs.ids if file.stacked else None, file.time, file.facts)


def _from_many(found: Found, layout: Layout, report: Progress) -> Runs:
    headers, examples, faults = _survey(found.paths, layout, report)
    usual = Counter(header.kind for header in headers.values()).most_common(1)[0][0]
    model = examples[usual]
    held = {i: examples[header.kind].grid.name for i, header in headers.items()}
    others = {i: f"{found.names[i]} has no {model.grid.name!r}" for i, name in held.items() if name != model.grid.name}
    if 3 * len(others) > len(held):
        raise ChoiceNeeded("The files hold different fields.", "variable", sorted(set(held.values())))
    faults |= others
    times = {i: header.time for i, header in headers.items()} if found.times is None else dict(enumerate(found.times))
    faults |= _stopped_early(times) if layout.time in ("last", -1, "-1") else {}
    entries = [(i, position) for i in range(len(found.paths)) for position in range(len(headers.get(i) or [None]))]
    check_runs(len(entries))

    def load(position: int) -> np.ndarray:
        i, within = entries[position]
        if i in faults:
            raise ConfeviError(faults[i])
        with opened(found.paths[i], layout, alone=False) as file:
            values = file.runs.grid.label(file.runs.load(within))
        try:
            return np.ascontiguousarray(model.grid.conform(values).values)
        except SourceError as error:
            raise SourceError(f"{found.names[i]} is not on the grid of the other runs. {error}") from None

    kind = f"{len(found.paths)} files" + (f", from {found.names[0]} to {found.names[-1]}" * (len(found.paths) > 1))
    notes = [
        f"Found {kind}.",
        *found.notes,
        *model.notes,
        *_time_note([times.get(i) for i in headers if i not in faults]),
    ]
    runs = Runs(model.grid, pd.Index(found.ids), load, bare=model.bare, problems=found.problems, notes=notes)
    if len(entries) > len(found.paths):
        runs.ids = _batch_ids(found, headers)
    else:
        runs.one_file_each, runs.aliases = True, _aliases(found.names)
    runs.units = model.units
    runs.unreadable = {runs.ids[k]: faults[i] for k, (i, _) in enumerate(entries) if i in faults}
    listed = [headers.get(i, _Header(None, None, None, {})) for i in range(len(found.paths))]
    return _with_facts(runs, listed, found.values.iloc[[i for i, _ in entries]].reset_index(drop=True))


def _survey(
    paths: Sequence[Path], layout: Layout, report: Progress
) -> tuple[dict[int, _Header], dict[Hashable, Runs], dict[int, str]]:
    """Each readable file's header, one example of each kind of grid, and the fault of each other file."""
    headers: dict[int, _Header] = {}
    examples: dict[Hashable, Runs] = {}
    faults, choice = {}, None
    for i, path in enumerate(paths):
        report("Reading headers", i / len(paths))
        try:
            with opened(path, layout, alone=False) as file:
                headers[i] = _header(file)
                examples.setdefault(headers[i].kind, file.runs)
        except SourceError:
            raise
        except ConfeviError as error:
            faults[i], choice = str(error), error.choice if isinstance(error, NotThere) else choice
    if not headers:
        reason = Counter(faults.values()).most_common(1)[0][0]
        raise choice or ConfeviError(f"None of the {len(paths)} files can be read: {reason.rstrip('.')}.")
    return headers, examples, faults


def _stopped_early(times: Mapping[int, float | None]) -> dict[int, str]:
    """Where nearly all runs reach one time, those that end well before it have crashed."""
    end, count = Counter(times.values()).most_common(1)[0]
    if end is None or count < 0.7 * len(times):
        return {}
    return {
        i: f"incomplete: it ends at time {time:.10g}, where the others reach {end:.10g}"
        for i, time in times.items()
        if time is not None and time < end - 1e-6 * abs(end)
    }


def _time_note(times: Sequence[float | None]) -> Iterator[str]:
    if known := sorted({time for time in times if time is not None}):
        yield f"Time: {known[0]:.10g}" + (f" to {known[-1]:.10g}, differing by run." if known[1:] else ".")


def _batch_ids(found: Found, headers: dict[int, _Header]) -> pd.Index:
    """Ids for files that hold several runs each: their own if no two are the same, else `file/id`."""
    if found.guessed and len(set(map(template, found.names))) > 1:
        raise ChoiceNeeded("Each of these files is an ensemble of its own.", "source", found.paths)
    ids: list[tuple[Hashable, Hashable]] = []
    for i, file in enumerate(found.ids):
        own = headers[i].ids if i in headers else None
        ids += [(file, stem(found.names[i]))] if own is None else [(file, run) for run in own]
    distinct = len({run for _, run in ids}) == len(ids)
    return pd.Index([run if distinct else f"{file}/{run}" for file, run in ids])


def _aliases(names: Sequence[str]) -> list[list[str]]:
    """The ways in which a table might name each file."""
    files = [name.rpartition("/")[2] for name in names]
    return [list(names), list(map(stem, names)), files, list(map(stem, files)), [n.split("/")[0] for n in names]]


def _with_facts(runs: Runs, headers: Sequence[_Header], named: pd.DataFrame) -> Runs:
    """Add what the files state about each run. The first place where some number varies holds the parameters."""
    tables = {"names": named.reindex(range(len(runs.ids)))}
    for place in ("coordinates", "attributes", "variables"):
        rows = [
            {name: value[k] if np.ndim(value) else value for name, value in header.facts.get(place, {}).items()}
            for header in headers
            for k in range(len(header))
        ]
        tables[place] = pd.DataFrame(rows, range(len(rows)))
    varying = [(place, name) for place, table in tables.items() for name in table if _may_be_parameter(table[name])]
    # Whole numbers from 0 or 1 that differ in every run are likely to count the runs.
    ranked = [(place, name) for place, name in varying if not is_counter(tables[place][name])] or varying
    if len(runs.ids) == 1:
        ranked = [("coordinates", name) for name in tables["coordinates"] if not is_time(name)]
    runs.named = list(named)
    place = "names" if runs.named or not ranked else ranked[0][0]
    runs.likely = runs.named or [name for where, name in ranked if where == place]
    runs.unlikely = [name for _, name in varying if name not in runs.likely]
    stated = pd.concat([tables[place], *tables.values()], axis=1)
    runs.stated, runs.stated_by = stated.loc[:, ~stated.columns.duplicated()], f"the files' {place}"
    return runs


def _may_be_parameter(column: pd.Series) -> bool:
    name = column.name
    recorded = (is_time(name) and name != "T") or is_bookkeeping(name) or names_runs(name) or name in _STORAGE
    return not recorded and name != TRAIN_ONLY and column.nunique() > 1 and numbers(column).nunique() > 1
