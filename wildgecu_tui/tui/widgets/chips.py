"""A few choices side by side, all in sight."""

from collections.abc import Iterable, Mapping
from typing import ClassVar, Generic, TypeVar

from textual.actions import SkipAction
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.message import Message
from textual.widget import Widget

from wildgecu_tui.tui.drawing.lines import clickable

T = TypeVar("T")


class Chips(Widget, Generic[T], can_focus=True):
    """One of `labels` is chosen, or with `several` any number of them."""

    ALLOW_SELECT = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left", "move(-1)", show=False),
        Binding("right", "move(1)", "Choose", key_display="←→"),
        Binding("up", "move_row(-1)", show=False),
        Binding("down", "move_row(1)", show=False),
        Binding("space", "flip", "On or off"),
    ]

    class Changed(Message):
        """The user changed what is chosen."""

    def __init__(
        self, labels: Mapping[T, str], *chosen: T, several: bool = False, per_row: int = 0, gap: str = ""
    ) -> None:
        super().__init__()
        self.auto_links = False
        self._labels, self._values = labels, list(labels)
        self._several, self._per_row, self._gap = several, per_row or len(labels), gap
        self._cursor = 0
        self.choose(chosen)

    @property
    def value(self) -> T:
        (value,) = self.chosen
        return value

    def choose(self, values: Iterable[T]) -> None:
        self.chosen = frozenset(values)
        if self.chosen and not self._several:
            self._cursor = self._values.index(self.value)
        self.refresh()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self._several or action != "flip"

    def action_move(self, by: int) -> None:
        self._cursor = (self._cursor + by) % len(self._values)
        if not self._several:
            self.action_flip()
        self.refresh()

    def action_move_row(self, by: int) -> None:
        if not 0 <= self._cursor // self._per_row + by <= (len(self._values) - 1) // self._per_row:
            raise SkipAction
        self._cursor = min(self._cursor + by * self._per_row, len(self._values) - 1)
        self.refresh()

    def action_press(self, index: int) -> None:
        self._cursor = index
        self.action_flip()

    def action_flip(self) -> None:
        value = {self._values[self._cursor]}
        self.choose(self.chosen ^ value if self._several else value)
        self.post_message(self.Changed())

    def on_focus(self) -> None:
        self.refresh()

    def on_blur(self) -> None:
        self.refresh()

    def render(self) -> Content:
        chips = [self._chip(index) for index in range(len(self._values))]
        rows = (chips[start : start + self._per_row] for start in range(0, len(chips), self._per_row))
        return Content("\n").join(Content(self._gap).join(row) for row in rows)

    def _chip(self, index: int) -> Content:
        value, at_cursor = self._values[index], self.has_focus and index == self._cursor
        label = self._labels[value]
        if value not in self.chosen:
            chip = Content.styled(f" {label} ", "bold $foreground on $panel" if at_cursor else "$text-muted")
        else:
            # The brackets have the colour of the fill, so they show only in a terminal with no colours.
            ink, fill = ("$background", "$primary") if at_cursor else ("$primary", "$primary 18%")
            chip = Content.assemble(("[", "$primary 1%"), (label, f"bold {ink}"), ("]", "$primary 1%"))
            chip = chip.stylize_before(f"on {fill}")
        return clickable(chip, f"press({index})")
