"""The completions above the prompt."""

from textual import events
from textual.content import Content
from textual.message import Message
from textual.widget import Widget

from wildgecu_tui.text import one_line
from wildgecu_tui.tui.chat.completion import Suggestion
from wildgecu_tui.tui.drawing.lines import spread

_ROWS = 8


class Suggestions(Widget):
    ALLOW_SELECT = False

    class Clicked(Message):
        pass

    def __init__(self) -> None:
        super().__init__()
        self._items: list[Suggestion] = []
        self._index = self._top = 0

    @property
    def chosen(self) -> Suggestion | None:
        return self._items[self._index] if self._items else None

    def offer(self, items: list[Suggestion]) -> None:
        if items != self._items:
            self._items, self._index, self._top = items, 0, 0
            self.display = bool(items)
            self.styles.height = min(len(items), _ROWS)
            self.refresh()

    def move(self, by: int) -> None:
        self._index = (self._index + by) % len(self._items)
        self._top = max(min(self._top, self._index), self._index - _ROWS + 1)
        self.refresh()

    def render(self) -> Content:
        label_width = min(26, max((len(item.label) for item in self._items), default=0))
        rows = []
        for index, item in enumerate(self._items[self._top : self._top + _ROWS], self._top):
            chosen = index == self._index
            row = Content.assemble(
                ("▌" if chosen else " ", "$primary"),
                (one_line(item.label, 300).ljust(label_width), "bold" if chosen else ""),
                (f"  {one_line(item.detail, 300)}", "$text-muted"),
            )
            count = f" {index + 1}/{len(self._items)} " if chosen and len(self._items) > _ROWS else " "
            row = spread(row, Content.styled(count, "$text-muted"), self.size.width)
            rows.append(row.stylize_before("on $primary 15%") if chosen else row)
        return Content("\n").join(rows)

    def on_click(self, event: events.Click) -> None:
        if self._top + event.y < len(self._items):
            self._index = self._top + event.y
            self.post_message(self.Clicked())

    def on_mouse_scroll_down(self) -> None:
        if self._items:
            self.move(1)

    def on_mouse_scroll_up(self) -> None:
        if self._items:
            self.move(-1)
