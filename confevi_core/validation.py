"""What a model keeps of its evaluation."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Validation:
    summary: dict[str, Any]
