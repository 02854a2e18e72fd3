"""What a user may have to say about field files, because the files do not."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Layout:
    """docs/data.md describes each entry. Shapes and names of axes go slowest first."""

    variable: str | None = None
    time: float | str | None = None
    select: Mapping[str, Any] = field(default_factory=dict)
    run_dim: Sequence[str] = ()
    shape: Sequence[int] | None = None
    dtype: str | None = None
    dims: Sequence[str] | None = None
    extent: Mapping[str, Sequence[float]] = field(default_factory=dict)
    level: int | None = None
    fill_value: float | None = None
    field_units: str | None = None
    mesh: Path | None = None
    triangles: Path | None = None
    display_shape: Sequence[int] | None = None
