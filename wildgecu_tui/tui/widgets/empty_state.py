"""What stands where there is nothing yet."""

from textual.content import Content
from textual.widgets import Static

from wildgecu_tui.text import printable
from wildgecu_tui.tui.drawing.lines import hint


class EmptyState(Static):
    """Says what goes here, and which keys make it. Each of `keys` is (key, what it does)."""

    def __init__(
        self, title: str = "", text: str = "", *keys: tuple[str, str], id: str | None = None
    ) -> None:
        super().__init__(_message(title, text, keys), id=id)
        self.auto_links = False

    def say(self, title: str, text: str, *keys: tuple[str, str]) -> None:
        self.update(_message(title, text, keys))


def _message(title: str, text: str, keys: tuple[tuple[str, str], ...]) -> Content:
    hints = (hint(key, printable(what), f"app.simulate_key({key!r})") for key, what in keys)
    parts = [Content.styled(printable(title), "bold"), Content.styled(printable(text), "$text-muted")]
    return Content("\n\n").join(part for part in (*parts, Content("    ").join(hints)) if part)
