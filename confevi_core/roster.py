"""What a model remembers of its users' table beyond the runs that it used."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from confevi_core.ensemble.ensemble import Ensemble
from confevi_core.ensemble.naming import natural, template

Id = int | float | str


@dataclass(frozen=True)
class Roster:
    """The reasons for failures are not kept, since they can name files and commands."""

    id_column: str | None
    last_id: Id
    failed_ids: list[Id]
    failed_designs: np.ndarray  # (failed, d)

    @classmethod
    def of(cls, runs: Ensemble, names: tuple[str, ...], earlier: "Roster | None" = None) -> "Roster":
        failed = runs.failed[list(names)]
        ids, designs = plain_ids(failed.index.tolist()), failed.to_numpy(float)
        taken = plain_ids([*runs.parameters.index.tolist(), *runs.problems.index.tolist()])
        if earlier is None:
            return cls(runs.id_column, _last(taken), ids, designs)
        new = [row for row, design in enumerate(designs) if not (earlier.failed_designs == design).all(1).any()]
        return cls(
            earlier.id_column,
            _last([earlier.last_id, *taken], like=earlier.last_id),
            earlier.failed_ids + [ids[row] for row in new],
            np.concatenate([earlier.failed_designs, designs[new]]),
        )


def plain_ids(ids: list[object]) -> list[Id]:
    return [run if isinstance(run, int | float) else str(run) for run in ids]


def _last(ids: list[Id], *, like: Id | None = None) -> Id:
    """The highest of the ids that follow the usual pattern, or that of `like`."""
    patterns = [template(str(run)) for run in ids]
    usual = Counter(patterns).most_common(1)[0][0] if like is None else template(str(like))
    return max((run for run, pattern in zip(ids, patterns, strict=True) if pattern == usual), key=natural)
