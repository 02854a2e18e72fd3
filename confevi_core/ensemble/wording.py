"""Lists of names and options inside messages."""

from collections.abc import Iterable


def listing(items: Iterable[object], limit: int = 12) -> str:
    """`'a', 'b', 3`, cut short after `limit` items."""
    shown = [repr(str(item)) if isinstance(item, str) else str(item) for item in items]
    rest = f" and {len(shown) - limit} more" if len(shown) > limit else ""
    return ", ".join(shown[:limit]) + rest if shown else "none"


def with_units(name: str, units: str) -> str:
    return f"{name} ({units})" if units not in ("", "1") else name
