"""Where the user writes."""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from textual import events
from textual.content import Content
from textual.message import Message
from textual.widgets import TextArea

from wildgecu_tui.text import printable
from wildgecu_tui.tui.app_base import AppBase
from wildgecu_tui.tui.chat.completion import mention_at_end, suggest_commands, suggest_files
from wildgecu_tui.tui.widgets.suggestions import Suggestions


class Prompt(TextArea):
    """The prompt handles its keys as events. As a binding, Enter could overtake the last letter typed."""

    app: AppBase

    @dataclass
    class Submitted(Message):
        text: str

    def __init__(self, agent: str, suggestions: Suggestions, folder: Callable[[], Path]) -> None:
        super().__init__(placeholder=placeholder_for(agent), highlight_cursor_line=False)
        self.cursor_blink = False
        self.recallable: list[str] = []
        self._suggestions, self._folder = suggestions, folder
        self._recalled = 0  # how far back Up has gone
        self._before_recall = ""
        self._completed = ""  # the text that the suggestions are for
        self._typed_at = 0.0

    @property
    def in_use(self) -> bool:
        """Whether there is a draft, and a key was pressed within the last second."""
        return bool(self.text) and time.monotonic() - self._typed_at < 1

    def set_draft(self, text: str) -> None:
        """Replace the draft in a way that Ctrl+Z undoes."""
        self.replace(_typable(text), (0, 0), self.document.end, maintain_selection_offset=False)
        self._completed = self._before_cursor()
        self._suggestions.offer([])

    def type_in(self, text: str) -> None:
        self.replace(_typable(text), *self.selection, maintain_selection_offset=False)

    def take_back(self, texts: list[str]) -> None:
        self.set_draft("\n\n".join(text for text in (*texts, self.text) if text))

    def accept_suggestion(self) -> None:
        chosen, (row, column) = self._suggestions.chosen, self.cursor_location
        if chosen and self._before_cursor().endswith(chosen.replaces):
            start = (row, column - len(chosen.replaces))
            self.replace(chosen.text, start, (row, column), maintain_selection_offset=False)
        self._suggest()

    def on_text_area_selection_changed(self, event: TextArea.SelectionChanged) -> None:
        event.stop()
        self._suggest()

    async def _on_paste(self, event: events.Paste) -> None:
        event.stop()
        event.text = _typable(event.text)

    async def _on_key(self, event: events.Key) -> None:
        self._typed_at = time.monotonic()
        if self._handle(event.key):
            event.stop()
            event.prevent_default()

    def _handle(self, key: str) -> bool:
        if key in ("enter", "tab", "up", "down", "escape"):
            self._suggest()
        suggesting = self._suggestions.chosen is not None
        match key:
            case "enter":
                self._enter()
            case "ctrl+j" | "shift+enter":
                self.type_in("\n")
            case "tab" if suggesting:
                self.accept_suggestion()
            case "escape" if suggesting:
                self._suggestions.offer([])
            case "up" | "down" if suggesting:
                self._suggestions.move(1 if key == "down" else -1)
            case "up" if self.navigator.is_first_wrapped_line(self.cursor_location) or self._browsing():
                self._recall(self._recalled + 1)
            case "down" if self._recalled and self.navigator.is_last_wrapped_line(self.cursor_location):
                self._recall(self._recalled - 1)
            case _:
                return False
        return True

    def _enter(self) -> None:
        if (chosen := self._suggestions.chosen) and not chosen.is_typed:
            self.accept_suggestion()
            if not chosen.sends:
                return
        text = self.text.strip()
        if text and self.recallable[-1:] != [text]:
            self.recallable.append(text)
        self._recalled = 0
        self.load_text("")
        self._suggest()
        self.post_message(self.Submitted(text))

    def _browsing(self) -> bool:
        return bool(self._recalled) and self.text == self.recallable[-self._recalled]

    def _recall(self, back: int) -> None:
        if back > len(self.recallable):
            return
        if not self._browsing() and self.text:
            self._before_recall = self.text
        elif not self._recalled:
            self._before_recall = ""
        self._recalled = back
        self.set_draft(self.recallable[-back] if back else self._before_recall)

    def _before_cursor(self) -> str:
        row, column = self.cursor_location
        return "\n" * bool(row) + self.document.get_line(row)[:column]

    def _suggest(self) -> None:
        before = self._before_cursor()
        if before == self._completed:
            return
        self._completed = before
        if mention := mention_at_end(before):
            self.run_worker(self._suggest_files(before, mention))
        else:
            self._suggestions.offer(suggest_commands(before, self.app.team) if before == self.text else [])

    async def _suggest_files(self, before: str, mention: re.Match[str]) -> None:
        found = await suggest_files(mention, self._folder())
        if before == self._completed:
            self._suggestions.offer(found)


def placeholder_for(agent: str, hint: str = "") -> Content:
    return Content(f"Message {agent} · {hint or '/ for commands · @ for files'}")


def _typable(text: str) -> str:
    """Make pasted text safe, and restore its line ends, which terminals paste as carriage returns."""
    return printable(re.sub(r"\r\n?", "\n", text))
