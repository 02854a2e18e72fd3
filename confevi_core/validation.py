"""What a model keeps of its evaluation."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Validation:
    """Plain values and arrays, which `Evaluation.kept_in` turns back into tables and fields."""

    summary: dict[str, Any]
    tables: dict[str, dict[str, list[Any]]]
    examples: list[dict[str, Any]]
