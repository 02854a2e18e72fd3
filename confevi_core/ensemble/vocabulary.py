"""What the names of columns and axes conventionally mean."""

import re
from collections.abc import Mapping
from typing import Any

TRAIN_ONLY = "train_only"
"""The column or attribute that marks runs which were chosen adaptively."""

_RUN = (
    "run|member|mem|ens|ensemble|ensemble_member|reali[sz]ation|case|sim|simulation|sample|design|exp|experiment"
    "|job|trial|eval|task"
)
_ID = (
    rf"ids?|names?|label|file|file_?name|file_?path|path|folder|dir|directory|({_RUN})s?(_?(id|no|nr|num|number|name))?"
)
_ID += rf"|({_RUN}|file)_?(index|idx)|\w+_id"
_ROW = r"|index|idx|row|no|nr|number|unnamed_0"
_SEED = r"(\w+_)?seeds?(_?(\d+|id|no|number|value|ics?))?|rng|random_state"
_COST = r"(wall|run|cpu)_?(time|clock|hours|seconds)(_\w+)?|elapsed(_\w+)?|timestamp|status|(exit|return)_?code|failure"
_TIME = r"t|time|times|time_(counter|index|value)|(valid|ocean|model|sim|creation|output)_time"
_TIME += r"|n?(time)?_?steps?|nt|date|month|year|cycle|iter|iteration|frame|snap(shot)?"
_DIRECTIONS = {
    "x": r"n?x|x[_a-z0-9]|x_\w+|r?lon|lon_\w+|longitude|west_east\w*",
    "y": r"n?y|y[_a-z0-9]|y_\w+|r?lat|lat_\w+|latitude|south_north\w*",
    "z": r"n?z1?|z[_a-z0-9]|z_\w+|p?lev|levels?|layers?|depth\w*|height|altitude|n_vert_levels\w*|bottom_top\w*",
}
_GEOMETRY = r"r?c?(lon|lat)|longitude|latitude|\w*(mask|bnds|bounds)|\w+_(on_\w+|vertex|edge)|mesh_\w+|ref_\w+"
_GEOMETRY += r"|([xyz]|lon|lat|area|m(ax|in)_level|f)_cell|cell_area|bottom_depth|index_to_\w+|params?|parameters"
_POINTS = r"n?_?(cells?|points?|nodes?|faces?|vertices|edges)|nod2|elem|ncol"


def plain(name: object) -> str:
    """`Run ID`, `runId` and `run-id` all become `run_id`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", str(name))
    return re.sub(r"[\W_]+", "_", spaced.lower()).strip("_")


def _is(pattern: str, name: object) -> bool:
    return re.fullmatch(pattern, plain(name)) is not None


def names_runs(name: object) -> bool:
    """A column or a placeholder of run ids."""
    return _is(_ID, name)


def counts_rows(name: object) -> bool:
    """A column that may only number the rows of its table."""
    return _is(_ROW, name)


def is_run_axis(name: object) -> bool:
    return _is(rf"n?_?({_RUN})s?(_?(id|index))?|id|number", name)


def is_bookkeeping(name: object) -> bool:
    """A number that is recorded about a run but does not define it."""
    return _is(f"{_SEED}|{_COST}", name)


def is_time(name: object, attrs: Mapping[Any, Any] | None = None) -> bool:
    attrs = attrs or {}
    marked = attrs.get("axis") == "T" or attrs.get("standard_name") == "time" or " since " in str(attrs.get("units"))
    return marked or _is(_TIME, name)


def is_geometry(name: object) -> bool:
    """A variable that describes the grid or the design, rather than a result."""
    return _is(_GEOMETRY, name)


def is_point_axis(name: object) -> bool:
    return _is(_POINTS, name)


def direction(name: object, attrs: Mapping[Any, Any]) -> str | None:
    """`x`, `y` or `z`, if an axis says which way it runs."""
    units = str(attrs.get("units", "")).lower().replace("degree_", "degrees_")
    stated = {"degrees_e": "x", "degrees_n": "y"}.get(units[:9], "z" if "positive" in attrs else None)
    if (letter := str(attrs.get("axis", stated)).lower()) in _DIRECTIONS:
        return letter
    return next((letter for letter, pattern in _DIRECTIONS.items() if _is(pattern, name)), None)
