"""What a token opens, and the single-use tickets that stand in for a token in a notebook's output."""

import secrets
import time
import weakref
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from confevi_app.observable import Observable

if TYPE_CHECKING:
    from confevi_app.starting import Start
    from confevi_app.state import State

TICKET_SECONDS = 60
"""How long a ticket waits for a browser. It is shorter than Jupyter's autosave interval."""

_workspaces: "weakref.WeakValueDictionary[str, Workspace]" = weakref.WeakValueDictionary()
_tickets: dict[str, "_Ticket"] = {}


class Workspace(Observable):
    """An explorer's state, a start page, or both. It is served for as long as Python or a page refers to it."""

    def __init__(self, state: "State | None" = None) -> None:
        super().__init__()
        self.state = state
        self.start: Start | None = None
        self.token = secrets.token_hex(24)
        _workspaces[self.token] = self

    def close(self) -> None:
        """Revoke the token, and disconnect the pages."""
        _workspaces.pop(self.token, None)
        self.publish()

    @property
    def closed(self) -> bool:
        return self.token not in _workspaces

    def issue_ticket(self) -> str:
        _forget_tickets()
        name = secrets.token_hex(24)
        _tickets[name] = _Ticket(self.token, held=self)
        return name


@dataclass
class _Ticket:
    token: str
    held: Workspace | None
    """Keeps an explorer alive between its display and the first request, if no variable does."""
    key: str | None = None
    issued: float = field(default_factory=time.monotonic)

    @property
    def expired(self) -> bool:
        return time.monotonic() - self.issued > TICKET_SECONDS


def find(token: str) -> Workspace | None:
    return _workspaces.get(token)


def redeem(name: str, key: str) -> Workspace | None:
    """The first use of a ticket binds it to the browser's secret `key`. With no key, it works only once."""
    _forget_tickets()
    ticket = _tickets.get(name)
    if ticket is None:
        return None
    key = key or secrets.token_hex(24)
    ticket.key = ticket.key or key
    return find(ticket.token) if secrets.compare_digest(ticket.key.encode(), key.encode()) else None


def _forget_tickets() -> None:
    for name, ticket in list(_tickets.items()):
        if ticket.expired:
            ticket.held = None
            if ticket.key is None or ticket.token not in _workspaces:
                _tickets.pop(name, None)
