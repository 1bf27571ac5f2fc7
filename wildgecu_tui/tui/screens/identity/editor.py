"""Editing one of an agent's files in the app."""

import sqlite3
from contextlib import suppress
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.timer import Timer
from textual.widgets import Button, Static, TextArea

from wildgecu_tui.errors import UserError, explain
from wildgecu_tui.store.memory import ChangedMeanwhile, Difference
from wildgecu_tui.store.memory_drafts import FileDraft
from wildgecu_tui.text import printable
from wildgecu_tui.tui.drawing.lines import plain, short_path
from wildgecu_tui.tui.editor import edit_text
from wildgecu_tui.tui.screens.base import Dialog
from wildgecu_tui.tui.screens.dialogs import Choice, Pick

_KEEP_SECONDS = 1


class FileEditor(Dialog[bool]):
    """Returns True once the file is saved. What is typed is kept as a draft, however the app ends."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+s", "save", "Save"),
        Binding("ctrl+g", "hand_over", "Open in $EDITOR"),
        Binding("escape", "cancel", "Close"),
    ]

    def __init__(self, heading: str, draft: FileDraft) -> None:
        super().__init__(heading)
        self._draft = draft
        self._area = TextArea(printable(draft.text), highlight_cursor_line=False)
        note = "This edit was not saved last time." if draft.edited else short_path(draft.path)
        self._note = Static(plain(note, "$warning" if draft.edited else "$text-muted"), id="note")
        self._drafted = self._area.text  # A draft is kept only when the text differs from this.
        self._timer: Timer | None = None

    def compose_body(self) -> ComposeResult:
        yield self._area
        with Horizontal(classes="buttons"):
            yield self._note
            yield Button("Close", action="screen.cancel")
            yield Button("Save", "primary", action="screen.save")

    def on_text_area_changed(self) -> None:
        self._timer = self._timer or self.set_timer(_KEEP_SECONDS, self._keep)

    def on_unmount(self) -> None:
        self._keep()

    def action_save(self) -> None:
        self._keep()
        try:
            self._draft.save()
        except ChangedMeanwhile:
            self.app.attempt(self._settle_clash())
        except (UserError, sqlite3.Error) as error:
            self._note.update(plain(explain(error), "$error"))
        else:
            self.finish(True)

    def action_cancel(self) -> None:
        self._keep()
        if self._draft.edited:
            self.app.attempt(self._ask_to_save())
        else:
            self.finish(None)

    def action_hand_over(self) -> None:
        with self.app.reporting():
            self._show(edit_text(self.app, self._area.text, self._draft.path.name))

    def _keep(self) -> None:
        self._timer = None
        if self._area.text != self._drafted:
            self._draft.text = self._drafted = self._area.text
            with suppress(sqlite3.Error):  # On a full disk the text stays here, and Save reports the error.
                self._draft.keep()

    def _show(self, text: str) -> None:
        self._area.replace(printable(text), (0, 0), self._area.document.end)

    async def _ask_to_save(self) -> None:
        choices = [
            Choice("save", "Save it"),
            Choice("later", "Keep it as a draft", "it is here when you edit this file again"),
            Choice("discard", "Throw it away"),
        ]
        match await self.app.push_screen_wait(Pick("This edit is not saved", choices)):
            case "save":
                self.action_save()
            case "later":
                self.finish(None)
            case "discard":
                self._draft.discard()
                self.finish(None)

    async def _settle_clash(self) -> None:
        draft = self._draft
        theirs = draft.on_disk()
        choices = [
            Choice("merge", "Keep both changes", "look them over, then save"),
            Choice("replace", "Save mine over it"),
        ]
        text = f"The change on disk: {Difference.between(draft.base, theirs).summary}"
        question = Pick(f"{draft.path.name} changed while you were editing", choices, text=text)
        match await self.app.push_screen_wait(question):
            case "merge":
                draft.merge()
                self._show(draft.text)
                self._note.update(plain("Both changes are in. Ctrl+S saves them.", "$primary"))
            case "replace":
                draft.base = theirs
                self.action_save()
