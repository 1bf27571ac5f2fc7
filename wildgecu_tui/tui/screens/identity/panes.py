"""The panes of the Identity tab that show a file, and the one that lists the memory's versions."""

import time
from pathlib import Path
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.events import DescendantBlur, DescendantFocus
from textual.widgets import OptionList, Static

from wildgecu_tui.home.files import FileError, read_text
from wildgecu_tui.store.memory import Version
from wildgecu_tui.text import span
from wildgecu_tui.tui.drawing.lines import clickable, hint, plain
from wildgecu_tui.tui.widgets.views import MarkdownView


class Document(Vertical):
    """A pane that shows a Markdown file. While the file is empty, it says what goes there."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "screen.edit", show=False)]

    def __init__(self, heading: str, purpose: str, *other_keys: Content, id: str) -> None:
        super().__init__(id=id, classes="pane")
        self.heading = heading
        self._purpose, self._other_keys, self._problem = purpose, other_keys, ""
        self.border_title = heading
        self.path = Path()
        self.view = MarkdownView()
        self._hint = Static(classes="hint")
        self._hint.can_focus, self._hint.auto_links = True, False

    def compose(self) -> ComposeResult:
        yield from (self.view, self._hint)

    def load(self, path: Path) -> None:
        self.path = path
        try:
            text, self._problem = read_text(path), ""
        except FileError as error:
            text, self._problem = "", str(error)
        focused = self.has_focus_within
        self.view.display, self._hint.display = bool(text.strip()), not text.strip()
        self.view.update(text)
        self._explain()
        if focused:
            self.take_focus()

    @on(DescendantFocus)
    @on(DescendantBlur)
    def _explain(self) -> None:
        """The key `e` edits the pane that has the focus, so the others offer only a click."""
        if self.has_focus_within:
            write = hint("e", "Write it", "screen.edit")
        else:
            write = clickable(Content.styled("Write it", "$primary"), "screen.edit")
        keys = Content("    ").join([write, *self._other_keys])
        invitation = plain(f"{self._purpose}\n", "$text-muted") + keys
        self._hint.update(plain(self._problem, "$error") if self._problem else invitation)

    def take_focus(self) -> None:
        self.screen.set_focus(self.view if self.view.display else self._hint)


class Versions(OptionList):
    BORDER_TITLE = "Versions"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "screen.restore", "Restore"),
        Binding("escape", "screen.read('memory')", "Back"),
        Binding("tab", "screen.read('soul')", show=False),
        Binding("pageup", "screen.page_diff(-1)", show=False),
        Binding("pagedown", "screen.page_diff(1)", show=False),
    ]

    def __init__(self) -> None:
        super().__init__(classes="pane")
        self._versions: list[Version] = []

    @property
    def chosen(self) -> Version | None:
        return None if self.highlighted is None or not self._versions else self._versions[self.highlighted]

    def present(self, versions: list[Version]) -> None:
        """The cursor stays on its version, unless it was on the newest."""
        held = self.chosen if self.highlighted else None
        self._versions, self.can_focus = versions, bool(versions)
        digits = len(str(versions[0].number)) if versions else 0
        self.set_options(_row(version, digits) for version in versions)
        if versions:
            self.highlighted = versions.index(held) if held in versions else 0
        else:
            self.add_option(plain("Each change is kept here, to undo.", "$text-muted"))
            self.disable_option_at_index(0)


def _row(version: Version, digits: int) -> Content:
    return Content.assemble(
        (f"{version.number:>{digits}} ", "$text-disabled"),
        (f"{span(time.time() - version.at):>3} ", "$text-muted"),
        (
            f"{version.source:<9}",
            "$primary" if version.source in ("curation", "remember", "forget") else "$secondary",
        ),
        plain(version.summary),
    )
