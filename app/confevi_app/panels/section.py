"""A region of an explorer's page."""

from typing import TYPE_CHECKING, TypeVar

from confevi_app.panels.region import Region
from confevi_app.state import State
from confevi_app.view import View

if TYPE_CHECKING:
    from confevi_core.surrogate import Surrogate

T = TypeVar("T")


class Section(Region[State]):
    @property
    def view(self) -> View:
        return self.state.view

    @property
    def surrogate(self) -> "Surrogate":
        return self.state.surrogate

    def edits(self, widget: T, entry: str) -> T:
        """Tie a widget's value to one entry of the view, both ways."""
        state = self.state
        return self.link(widget, entry, read=lambda: state.read(entry), write=lambda to: state.update(**{entry: to}))
