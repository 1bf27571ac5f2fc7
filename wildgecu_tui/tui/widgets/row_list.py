"""A list with a cursor that draws only the rows in view, so that a thousand cost what ten do."""

from collections.abc import Hashable, Sequence
from typing import ClassVar, Generic, TypeVar

from textual import events
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from wildgecu_tui.tui.drawing.lines import to_strip

T = TypeVar("T")


class RowList(ScrollView, Generic[T], can_focus=True):
    """A subclass draws a row, and identifies it so that the cursor stays on it when the list changes."""

    ALLOW_SELECT = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "move(-1)", show=False),
        Binding("down", "move(1)", show=False),
        Binding("pageup", "page(-1)", show=False),
        Binding("pagedown", "page(1)", show=False),
        Binding("home", "page(-1_000_000)", show=False),
        Binding("end", "page(1_000_000)", show=False),
    ]

    class Moved(Message):
        """The user put the cursor on a row."""

    def __init__(self) -> None:
        super().__init__()
        self.rows: Sequence[T] = ()
        self.cursor = 0
        self.row_height = 1
        self._revealed_at = Size()
        self._lines: list[tuple[int, int] | str] = []  # a row's index and one of its lines, or a heading

    def identify(self, row: T) -> Hashable:
        raise NotImplementedError

    def draw(self, row: T, line: int, width: int) -> Content:
        raise NotImplementedError

    def section(self, row: T) -> str:
        """The heading that the row stands under, if any."""
        return ""

    @property
    def current(self) -> T | None:
        return self.rows[self.cursor] if self.rows else None

    @property
    def row_width(self) -> int:
        return self.scrollable_content_region.width - 2

    def show(self, rows: Sequence[T], select: Hashable = None) -> None:
        """The cursor goes to the row known as `select`, or else stays on its own."""
        before = None if self.current is None else self.identify(self.current)
        places = {self.identify(row): index for index, row in enumerate(rows)}
        self.rows = rows
        cursor = places.get(select, places.get(before, max(0, min(self.cursor, len(rows) - 1))))
        self._lines, heading = [], ""
        for index, row in enumerate(rows):
            if (section := self.section(row)) != heading:
                self._lines += ["", section] if index and self.row_height > 1 else [section]
                heading = section
            self._lines += [(index, line) for line in range(self.row_height)]
        self.virtual_size = Size(0, len(self._lines))
        if cursor != self.cursor or before not in places:
            self.call_after_refresh(self._reveal)
        self.cursor = cursor
        self.refresh()

    def action_move(self, by: int) -> None:
        if self.rows:
            self.cursor = max(0, min(self.cursor + by, len(self.rows) - 1))
            self._reveal()
            self.refresh()
            self.post_message(self.Moved())

    def action_page(self, by: int) -> None:
        self.action_move(by * max(1, self.size.height // self.row_height))

    def on_resize(self) -> None:
        if self.size != self._revealed_at:  # A list that only grew keeps its scroll position.
            self._revealed_at = self.size
            self._reveal()

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset and isinstance(found := self._at(offset.y), tuple):
            self.action_move(found[0] - self.cursor)
            if event.chain == 2:
                self.app.simulate_key("enter")

    def render_line(self, y: int) -> Strip:
        found, width = self._at(y), self.row_width
        if isinstance(found, str):
            return to_strip(Content.styled(f" {found}", "$text-disabled"), self.visual_style, width + 2)
        index, line = found
        text = self.draw(self.rows[index], line, width).truncate(width, ellipsis=True, pad=True)
        if index != self.cursor:
            return to_strip(text.pad_left(1), self.visual_style, width + 2)
        bar, fill = ("$primary", "on $primary 12%") if self.has_focus else ("$text-disabled", "on $surface")
        return to_strip(
            Content.assemble(("▌", bar), text, " ").stylize_before(fill), self.visual_style, width + 2
        )

    def _at(self, y: int) -> tuple[int, int] | str:
        y += self.scroll_offset.y
        return self._lines[y] if y < len(self._lines) else ""

    def _reveal(self) -> None:
        if self.rows:
            top = self._lines.index((self.cursor, 0)) if self.cursor else 0
            self.scroll_to_region(Region(0, top, 1, self.row_height), animate=False, immediate=True)
