"""Which columns of a table are parameters."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from confevi_core.ensemble.faults import NoParameters
from confevi_core.ensemble.limits import check_parameters
from confevi_core.ensemble.vocabulary import TRAIN_ONLY, counts_rows, is_bookkeeping, names_runs, plain
from confevi_core.ensemble.wording import listing
from confevi_core.errors import ConfeviError

_DAKOTA_RESPONSE = re.compile(r"(response_fn|obj_fn|least_sq_term|nln_(in)?eq_con)(_\d+)?")
_DRESSED_NUMBER = re.compile(
    r"[$€£(<>~≈=]?\s*[-+−]?[$€£]?[.,]?\d[\d.,' ]*([eE][-+]?\d+)?\s*([^\W\d_]|[%°/^)€$*-])[^\d_]*\d?"
)


def numbers(column: pd.Series) -> pd.Series:
    """A column as float64, with NaN for whatever is not a finite number."""
    if column.dtype.kind in "mMc":
        return pd.Series(np.nan, column.index)
    values = pd.to_numeric(column.astype(object) if column.dtype == "category" else column, errors="coerce")
    values = pd.Series(values.to_numpy(float, na_value=np.nan), column.index)
    return values.where(np.isfinite(values))


def choose_columns(
    table: pd.DataFrame, *, picked: Sequence[str] | None, declared: Collection[str], ids: Collection[str]
) -> tuple[list[str], list[str]]:
    """The parameters, and notes on what was passed over. A `declared` column is one whatever it looks like."""
    if picked is not None:
        if unknown := [name for name in picked if name not in table]:
            raise ConfeviError(f"There is no column {listing(unknown)}. The columns are {listing(table, 40)}.")
        check_parameters(len(picked))
        return list(dict.fromkeys(picked)), []
    responses = _dakota_responses(list(table), declared)
    reasons = {
        name: reason
        for name in table
        if name not in declared and (reason := "a response" if name in responses else _why_not(table[name], ids))
    }
    names = [name for name in table if name not in reasons]
    reasons = {name: why for name, why in reasons.items() if not (names and why == "ids" and names_runs(name))}
    passed = ", ".join(f"{name or 'the first column'} ({why})" for name, why in list(reasons.items())[:12])
    passed += f" and {len(reasons) - 12} more" if len(reasons) > 12 else ""
    if not names:
        raise NoParameters(f"No parameter varies among the runs: {passed}. Give a table whose rows differ.")
    check_parameters(len(names))
    return names, [f"Not parameters: {passed}."] if reasons else []


def _why_not(column: pd.Series, ids: Collection[str]) -> str | None:
    name, values = str(column.name), numbers(column).dropna()
    whole = bool((values % 1 == 0).all())
    if name in ids or ((names_runs(name) or counts_rows(name)) and whole and len(values)):
        return "ids"
    if name == TRAIN_ONLY or (is_bookkeeping(name) and (whole or "seed" not in plain(name))):
        return "a seed" if "seed" in plain(name) else "a record"
    if 2 * len(values) <= column.notna().sum() or not len(values):
        texts = column.dropna().astype(str)
        dressed = [text for text in texts if _DRESSED_NUMBER.fullmatch(text)]
        if texts.nunique() > 1 and 2 * (len(values) + len(dressed)) > len(texts) and not names_runs(name):
            raise ConfeviError(
                f"The column {name!r} holds {listing(dressed, 2)}, which are not plain numbers. Move units and signs "
                "to the header, or pick the parameters with `columns`."
            )
        return "text" if len(texts) else "empty"
    return "constant" if values.nunique() == 1 and len(column) > 1 else None


def _dakota_responses(names: list[str], declared: Collection[str]) -> list[str]:
    """Dakota writes inputs and then responses, with nothing to mark where one ends."""
    if names[:2] != ["eval_id", "interface"]:
        return []
    if declared:
        return [name for name in names[2:] if name not in declared]
    for position, name in enumerate(names):
        if _DAKOTA_RESPONSE.fullmatch(name):
            return names[position:]
    raise ConfeviError(
        f"A Dakota table lists inputs and responses together: {listing(names[2:], 40)}. Name the inputs with `columns`."
    )


def beside(designs: pd.DataFrame, results: Mapping[str, Any] | pd.DataFrame) -> pd.DataFrame:
    """The designs, then the results, row for row. A parameter keeps its name, and a result of that name gains a `_`."""
    return designs.assign(**{name + "_" * (name in designs): np.asarray(values) for name, values in results.items()})
