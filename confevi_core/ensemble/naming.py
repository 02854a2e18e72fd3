"""Run ids: finding them in names, and comparing them however they are spelled."""

import re
import unicodedata
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from confevi_core.ensemble.vocabulary import is_bookkeeping, is_time, names_runs

# A point between two counters, as in `out.00001.00040`, is not a decimal point.
_NUMBER = re.compile(r"((?:(?<=[_=])-)?(?:(?<!\d)(?:0|[1-9]\d*)\.\d+(?:[eE][-+]?\d+)?(?!\.?\d)|\d+))", re.ASCII)


@dataclass(frozen=True)
class Named:
    ids: list[Hashable]
    steps: list[Any] | None = None
    """Where each run has several files, the time or step of each."""


def as_id(value: Any) -> Hashable:
    """`7`, `7.0`, `"007"` and `" 7"` are one id, and so are the two ways of encoding an accent."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    if isinstance(value, str):
        text = unicodedata.normalize("NFC", value.strip()).replace("\\", "/")
        if not _NUMBER.fullmatch(text) or len(text) > 18:
            return text
        value = int(text) if text.isdigit() else float(text)
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value if isinstance(value, int | float) else str(value)


def template(name: str) -> str:
    """The name with a star in place of each number."""
    return _NUMBER.sub("*", name)


def natural(name: object) -> list[Any]:
    """A sort key that puts `run_2` before `run_10`."""
    return [float(part) if i % 2 else part for i, part in enumerate(_NUMBER.split(str(name)))]


def varying_numbers(labels: Sequence[Hashable]) -> list[Hashable] | None:
    """The one number that tells the labels apart, as 3 does for `LH_3`. A label unlike the others stays as it is."""
    if not any(isinstance(label, str) for label in labels):
        return list(labels)
    distinct = list(dict.fromkeys(map(str, labels)))
    named = name_runs(distinct)
    if named.steps or len(set(named.ids)) < len(distinct) or all(isinstance(run, str) for run in named.ids):
        return None
    numbers = dict(zip(distinct, named.ids, strict=True))
    return [numbers[str(label)] for label in labels]


def name_runs(names: Sequence[str]) -> Named:
    """Ids for files with these names: the number that varies among them, or else the part of the name that does."""
    if len({len(_NUMBER.findall(name)) for name in names}) == 1:
        named = _by_numbers(names)
        if named and (len({template(name) for name in names}) == 1 or len(set(named.ids)) == len(names)):
            return named
    usual, count = Counter(map(template, names)).most_common(1)[0]
    alike = [name for name in names if template(name) == usual]
    if len(names) > count > len(names) / 2 and (named := _by_numbers(alike)):
        ids, steps = (dict(zip(alike, values, strict=False)) for values in (named.ids, named.steps or ()))
        return Named([ids.get(name, name) for name in names], named.steps and [steps.get(name, 0) for name in names])
    paths = [name.split("/") for name in names]
    while all(len(path) > 1 and path[-1] == paths[0][-1] for path in paths):
        paths = [path[:-1] for path in paths]
    return Named([as_id("/".join(path)) for path in paths])


def _by_numbers(names: Sequence[str]) -> Named | None:
    parts = [_NUMBER.split(name) for name in names]
    columns: dict[tuple[Any, ...], int] = {}
    for i in range(1, len(parts[0]), 2):
        values = tuple(as_id(float(row[i]) if row[i][0] == "-" else row[i]) for row in parts)
        if len(set(values)) > 1 or len(parts[0]) == 3:
            columns.setdefault(values, i)
    if len(columns) == 1:
        return Named(list(next(iter(columns))))

    words = {values: (re.findall(r"[^\W\d_]+", parts[0][i - 1]) or [""])[-1] for values, i in columns.items()}
    in_folder = {values for values, i in columns.items() if "/" in "".join(parts[0][i:])}
    steps = [values for values in columns if is_time(words[values]) or words[values] in ("plt", "chk")]
    if len(in_folder) == 1 and len(columns) == 2 and not steps:
        steps = [values for values in columns if values not in in_folder and not names_runs(words[values])]
    counters = [
        values
        for values in columns
        if values not in steps and not is_bookkeeping(words[values]) and all(isinstance(n, int) for n in values)
    ]
    unique = [values for values in counters if len(set(values)) == len(names)]
    if len(unique) > 1:
        unique = [values for values in unique if names_runs(words[values])] or [
            values for values in unique if columns[values] == 1 and not parts[0][0]
        ]
    if len(unique) == 1:
        return Named(list(unique[0]))
    if len(columns) == 2 and len(steps) == len(counters) == 1:
        return Named(list(counters[0]), list(steps[0]))
    return None
