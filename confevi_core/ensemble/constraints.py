"""Inequalities between parameters, such as `a < b < c` or `a + 2 * b <= 1`. They are parsed, never run as Python."""

import operator
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from confevi_core.ensemble.wording import listing
from confevi_core.errors import ConfeviError

Term = Callable[[np.ndarray], np.ndarray]
"""Maps designs (n, d) to one value each, (n,)."""

MAX_TOKENS = 200
_STRICT = {"<": operator.lt, ">": operator.gt}
_COMPARISONS = ("<=", ">=", "<", ">")
_ARITHMETIC = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": np.power}
_SPELLINGS = {"≤": "<=", "≥": ">=", "**": "^", "−": "-", "×": "*"}
_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"


@dataclass(frozen=True)
class Constraint:
    """Terms with a comparison between each and the next."""

    terms: list[Term]
    signs: list[str]

    def holds(self, designs: np.ndarray) -> np.ndarray:
        """Which designs (n, d) meet it."""
        with np.errstate(all="ignore"):
            return np.all([_compare(sign, *pair) for sign, pair in self._sides(designs)], axis=0)

    def margins(self, designs: np.ndarray) -> list[np.ndarray]:
        """For each comparison, the side that must be larger less the other."""
        with np.errstate(all="ignore"):
            return [right - left if sign[0] == "<" else left - right for sign, (left, right) in self._sides(designs)]

    def _sides(self, designs: np.ndarray) -> Iterator[tuple[str, tuple[np.ndarray, np.ndarray]]]:
        return zip(self.signs, pairwise(term(designs) for term in self.terms), strict=True)


def parse_constraint(text: str, names: Sequence[str]) -> Constraint:
    """The columns of a design follow `names`."""
    parser = _Parser(text, names)
    terms, signs = [parser.sum()], []
    while sign := parser.take(*_COMPARISONS):
        signs.append(sign)
        terms.append(parser.sum())
    if parser.tokens or not signs:
        raise parser.error()
    return Constraint(terms, signs)


def _compare(sign: str, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    if sign in _STRICT:
        return _STRICT[sign](left, right)
    # 0.1 + 0.2 <= 0.3 must hold.
    return _STRICT[sign[0]](left, right) | np.isclose(left, right, rtol=1e-12, atol=0)


class _Parser:
    def __init__(self, text: str, names: Sequence[str]) -> None:
        self.text, self.names = text, list(names)
        # Names are matched whole and longest first, so they may hold spaces or signs.
        known = "|".join(rf"{re.escape(name)}(?!\w)" for name in sorted(names, key=len, reverse=True))
        found = re.findall(rf"{known}|{_NUMBER}|<=|>=|\*\*|\w+|\S", text)
        if len(found) > MAX_TOKENS:
            raise ConfeviError(f"A constraint has {len(found)} terms and signs; the limit is {MAX_TOKENS}. Split it.")
        self.tokens = [_SPELLINGS.get(token, token) for token in found]

    def error(self) -> ConfeviError:
        place = f"at {self.tokens[0]!r}" if self.tokens else "at its end"
        return ConfeviError(
            f"Cannot read the constraint {self.text!r} {place}. Compare with <, <=, > or >=, using numbers, "
            f"+ - * / ^, brackets and the parameters {listing(self.names)}."
        )

    def take(self, *options: str) -> str | None:
        return self.tokens.pop(0) if self.tokens and self.tokens[0] in options else None

    def sum(self) -> Term:
        term = self.product()
        while sign := self.take("+", "-"):
            term = _combine(sign, term, self.product())
        return term

    def product(self) -> Term:
        term = self.power()
        while sign := self.take("*", "/"):
            term = _combine(sign, term, self.power())
        return term

    def power(self) -> Term:
        if sign := self.take("-", "+"):
            return _combine(sign, _constant(0.0), self.power())
        term = self.atom()
        return _combine("^", term, self.power()) if self.take("^") else term

    def atom(self) -> Term:
        if name := self.take(*self.names):
            column = self.names.index(name)
            return lambda designs: designs[:, column]
        if self.take("("):
            term = self.sum()
            if self.take(")"):
                return term
        elif self.tokens and re.fullmatch(_NUMBER, self.tokens[0]):
            return _constant(float(self.tokens.pop(0)))
        raise self.error()


def _constant(value: float) -> Term:
    return lambda designs: np.full(len(designs), value)


def _combine(sign: str, left: Term, right: Term) -> Term:
    return lambda designs: _ARITHMETIC[sign](left(designs), right(designs))
