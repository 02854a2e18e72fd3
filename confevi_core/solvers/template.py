"""Filling `{{name}}` in a solver's input files and arguments. Nothing else in them is touched."""

import re
from collections.abc import Mapping

_PLACEHOLDER = re.compile(r"\{\{\s*([^\W\d][^{}\n]*?)\s*\}\}")


def placeholders(text: str) -> set[str]:
    return set(_PLACEHOLDER.findall(text))


def fill(text: str, values: Mapping[str, str]) -> str:
    return _PLACEHOLDER.sub(lambda match: values[match[1]], text)


def spell(value: float) -> str:
    """Every digit of `value`, always with a point: Fortran formats and YAML misread 1e-05."""
    text = repr(float(value))
    return text if "." in text else text.replace("e", ".0e")
