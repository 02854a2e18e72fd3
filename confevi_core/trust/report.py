"""A verdict on one design, with its reasons."""

import html
import re
from dataclasses import dataclass
from typing import NamedTuple

APPROVED, REVIEW, REJECT = "APPROVED", "REVIEW", "REJECT"


class Check(NamedTuple):
    name: str
    passed: bool
    detail: str


@dataclass(frozen=True)
class TrustReport:
    """
    Attributes:
        decision: APPROVED, or else run the solver: REVIEW if the error may be too large, REJECT if no bound holds.
        error_bound: On the relative L2 error. Infinite if the model is not calibrated.
        envelope_p: The share of calibration designs that lie at least as far from the training designs.
        residual: NaN if no residual is attached.
    """

    decision: str
    error_bound: float
    envelope_p: float
    residual: float
    reason: str
    checks: tuple[Check, ...]

    def to_markdown(self) -> str:
        rows = (f"| {c.name} | {'passed' if c.passed else '**failed**'} | {_literal(c.detail)} |" for c in self.checks)
        heading = f"**{self.decision}**: {_literal(self.reason)}"
        return "\n".join([heading, "", "| Check | Result | Detail |", "|---|---|---|", *rows])

    def _repr_markdown_(self) -> str:
        return self.to_markdown()


def _literal(text: str) -> str:
    """Parameter names reach the details, and must not become markup."""
    return re.sub(r"([\\`*_|\[\]$~])", r"\\\1", html.escape(" ".join(text.split()), quote=False))
