"""Which files a SOURCE means, and what their names say about each run."""

import glob
import os
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from confevi_core.ensemble.faults import ChoiceNeeded, SourceError
from confevi_core.ensemble.layout import Layout
from confevi_core.ensemble.limits import MAX_RUNS, check_runs
from confevi_core.ensemble.meshes import MESH_FILES
from confevi_core.ensemble.naming import as_id, name_runs, natural, template
from confevi_core.ensemble.readers.formats import format_of
from confevi_core.ensemble.selection import NotThere, choose_position
from confevi_core.ensemble.tables import EXCEL_SUFFIXES
from confevi_core.ensemble.vocabulary import names_runs
from confevi_core.ensemble.wording import listing

_DEPTH, _MAX_ENTRIES = 4, 10 * MAX_RUNS
_TABLE_FILES = re.compile(r"param|design|input|table|doe\b|lh[sc]|hypercube", re.IGNORECASE)
_PLACEHOLDER = r"\{([^{}:]+)(?::[^{}]*)?\}"
_WILDCARDS = {"**/": "(?:.*/)?", "*": "[^/]*?", "?": "[^/]"}
_VALUE = r"[-+]?(?:\d+(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d+)?"


@dataclass
class Found:
    paths: list[Path]
    ids: list[Hashable]
    names: list[str]
    """Each path from the folder that they share."""
    values: pd.DataFrame
    """The parameters in each file's name."""
    alone: bool = False
    """Whether this is one file that may hold every run."""
    guessed: bool = False
    """Whether the files were picked out of a folder, rather than named by the user."""
    times: list[float] | None = None
    """The step in each file's name, if one was chosen among several."""
    problems: dict[Hashable, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def find_files(source: Path | Sequence[Path], layout: Layout, skip: Sequence[Path] = ()) -> Found:
    """`source` is a file, a folder, a pattern or a list of files. The files in `skip` are not runs."""
    notes: list[str] = []
    values: list[dict[str, Any]] = []
    if not isinstance(source, Path):
        paths = list(source)
    elif source.exists() and (source.is_file() or format_of(source)):
        paths = [source]
    elif source.exists():
        paths, notes = _in_folder(source, layout, skip)
    else:
        paths, values, notes = _matching(source, skip)
    root = os.path.commonpath([path.absolute().parent for path in paths])
    names = [Path(os.path.relpath(path.absolute(), root)).as_posix() for path in paths]
    stems = [name if not format_of(path) else stem(name) for name, path in zip(names, paths, strict=True)]
    table = pd.DataFrame(values or None, range(len(paths)))
    steps = next((table.pop(name).tolist() for name in ("time", "step") if name in table), None)
    if label := next((name for name in table if names_runs(name)), None):
        ids = [as_id(value) for value in table.pop(label)]
    elif not table.columns.empty:
        ids = [as_id(name) for name in stems] if steps is None else ["_".join(map(str, row)) for row in table.values]
    else:
        named = name_runs(stems)
        ids, steps = named.ids, steps or named.steps
    paths = [path.absolute() for path in paths]  # they are read later, perhaps from another working folder
    found = Found(paths, ids, names, table, len(paths) == 1 and not any(values), notes=notes)
    found.guessed = isinstance(source, Path) and source.is_dir()
    order = sorted(range(len(paths)), key=lambda i: (natural(ids[i]), natural(names[i])))
    if steps is not None and (len(set(ids)) < len(ids) or layout.time is not None):
        order = _one_step(found, order, np.array(steps, float), layout.time)
        found.times = [steps[i] for i in order]
    check_runs(len(order))
    found.paths, found.ids, found.names = [paths[i] for i in order], [ids[i] for i in order], [names[i] for i in order]
    found.values = table.iloc[order].reset_index(drop=True)
    return found


def stem(name: str) -> str:
    return re.sub(r"\.[A-Za-z]\w*$", "", name)


def find_table(folder: Path, fields: Sequence[Path], *, by_name: bool) -> Path | None:
    """The table of parameters that lies in a folder of runs, if any. `by_name` takes only one named as such."""
    taken = set(fields)
    files = [
        path
        for path in sorted(folder.iterdir())
        if path.absolute() not in taken and path.is_file() and _is_visible(path)
    ]
    kinds = (".csv", ".tsv", *EXCEL_SUFFIXES)
    files = [path for path in files if not MESH_FILES.search(path.stem)]
    named = [path for path in files if _is_table(path) and path.suffix.lower() in (*kinds, ".txt", ".dat", ".npy")]
    tables = named or [path for path in files if path.suffix.lower() in kinds and not by_name]
    if len(tables) > 1:
        raise ChoiceNeeded(f"{folder} holds several tables.", "parameters", tables)
    return tables[0] if tables else None


def _is_table(path: Path) -> bool:
    return bool(_TABLE_FILES.search(path.stem))


def _is_visible(path: Path) -> bool:
    """Hidden files and Excel's lock files are never data."""
    return not path.name.startswith((".", "~$", "__MACOSX"))


def _without_companions(paths: Sequence[Path]) -> list[Path]:
    """The files that are not named like a mesh or a table. Numbered ones, such as `design_7.npy`, are runs."""
    series = Counter(map(template, {path.name for path in paths}))
    return [
        path
        for path in paths
        if series[template(path.name)] > 2
        or not (MESH_FILES.search(path.stem) or (_is_table(path) and format_of(path) in ("text", "numpy_files")))
    ]


def _walk(folder: Path, layout: Layout, depth: int) -> Iterator[tuple[Path, str | None]]:
    for path in folder.iterdir():
        kind = format_of(path, layout) if _is_visible(path) else None
        yield path, kind
        if not kind and depth > 1 and _is_visible(path) and path.is_dir() and os.access(path, os.R_OK | os.X_OK):
            yield from _walk(path, layout, depth - 1)


def _in_folder(folder: Path, layout: Layout, skip: Sequence[Path]) -> tuple[list[Path], list[str]]:
    kinds, skipped = {}, {path.absolute() for path in skip}
    for count, (path, kind) in enumerate(_walk(folder, layout, _DEPTH)):
        if count > _MAX_ENTRIES:
            raise SourceError(f"{folder} holds over {_MAX_ENTRIES:,} files. Name the runs with a pattern.")
        if kind and path.absolute() not in skipped:
            kinds[path] = kind
    files = _without_companions(list(kinds))
    files = [path for path in files if kinds[path] != "text"] or files
    if files and kinds[files[0]] == "text":
        files = [path for path in files if not re.match("readme|source|licen|names|notes", path.stem.lower())]
    if not files:
        raise SourceError(f"{folder} holds no field files of a known format. Name them with a pattern such as '*.out'.")
    families = defaultdict(list)
    for path in sorted(files, key=natural):
        families[template(path.relative_to(folder).as_posix())].append(path)
    ranked = sorted(families, key=lambda form: -len(families[form]))
    largest = families[ranked[0]]
    usual = largest[0].suffix if largest[0].is_file() else None, len(largest[0].parts)
    alike = [path for path in files if (path.suffix if path.is_file() else None, len(path.parts)) == usual]
    rivals = [form for form in ranked if 2 * len(families[form]) > max(len(largest), 2)]
    if len(rivals) > 1 or 2 * len(files) >= 3 * len(alike):
        raise ChoiceNeeded(f"{folder} holds several sets of files.", "source", (folder / form for form in ranked))
    rest = [path for path in set(files) - set(alike) if kinds[path] != "text"]
    others = sorted((path.relative_to(folder).as_posix() for path in rest), key=natural)
    return alike, [f"Passed over, since they are unlike the runs' files: {listing(others, 4)}."] if others else []


def _matching(source: Path, skip: Sequence[Path]) -> tuple[list[Path], list[dict[str, Any]], list[str]]:
    root = next(parent for parent in source.parents if parent.is_dir())
    pattern = source.relative_to(root).as_posix()
    if not re.search(r"[*?\[{]", pattern):
        raise SourceError(f"{source} does not exist.")
    wild = re.sub(r"(?<!\*)\*\0|\0\*(?!\*)|\0", "*", re.sub(f"(?:{_PLACEHOLDER})+", "\0", pattern))
    skipped = {path.absolute() for path in skip}
    names = [Path(name).as_posix() for name in glob.iglob(wild, root_dir=root, recursive=True)]  # noqa: PTH207
    names = sorted((name for name in names if (root / name).absolute() not in skipped), key=natural)
    expression, labels = _expression(pattern)
    matches = {name: match for name in names if (match := expression.fullmatch(name))} if labels else None
    if not (names if matches is None else matches):
        there = sorted((path.name for path in root.iterdir() if _is_visible(path)), key=natural)
        raise SourceError(f"No file matches {pattern!r} in {root}, which holds {listing(there, 6)}.")
    if matches is None:
        paths = [root / name for name in names]
        return _without_companions(paths) or paths, [], []
    values = [
        {label: text if names_runs(label) else float(text) for label, text in zip(labels, match.groups(), strict=True)}
        for match in matches.values()
    ]
    others = [name for name in names if name not in matches]
    notes = [f"Passed over, since they do not fit the pattern: {listing(others, 4)}."] if others else []
    return [root / name for name in matches], values, notes


def _expression(pattern: str) -> tuple[re.Pattern[str], list[str]]:
    """The pattern as a regular expression, and the name of each of its groups."""
    parts: list[str] = []
    labels: list[str] = []
    for token in re.finditer(rf"{_PLACEHOLDER}|\*\*/|\[[^]]+\]|.", pattern):
        if not (label := token[1]):
            is_set = len(token[0]) > 2 and token[0][0] == "["
            parts.append(token[0].replace("[!", "[^") if is_set else _WILDCARDS.get(token[0], re.escape(token[0])))
        elif label in labels:
            parts.append(f"(?:\\{labels.index(label) + 1})")
        else:
            labels.append(label)
            parts.append("([^/]+?)" if names_runs(label) else f"({_VALUE})")
    return re.compile("".join(parts)), labels


def _one_step(found: Found, order: list[int], steps: np.ndarray, time: Any) -> list[int]:
    """The file of each run that holds the chosen step."""
    files = defaultdict(list)
    for i in order:
        files[found.ids[i]].append(i)
    chosen = []
    for run, members in files.items():
        try:
            chosen.append(members[choose_position(steps[members], time, f"Run {run}")])
        except NotThere as error:
            found.problems[run] = f"incomplete: it has no step {time}, and ends at {steps[members].max():g}"
            if len(found.problems) == len(files):
                raise error.choice from None
    return chosen
