"""A dialog with several fields, which loses nothing that is typed into it."""

import asyncio
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from textual.events import Event, Key, Paste

from wildgecu_tui.tui.app_base import AppBase
from wildgecu_tui.tui.screens.base import Dialog
from wildgecu_tui.tui.screens.dialogs import Confirm

T = TypeVar("T")

_PATIENCE_SECONDS = 1  # A widget that is being removed may never answer.
_MOVING_KEYS = ("tab", "shift+tab", "up", "down", "enter")


class TypingDialog(Dialog[T]):
    """Keys take effect in the order in which they were typed."""

    def on_mount(self) -> None:
        self._keys = self.app.holds_back = _KeyQueue(self.app)

    def on_unmount(self) -> None:
        if self.app.holds_back is self._keys:
            self.app.holds_back = None


class FormDialog(TypingDialog[T]):
    """Esc asks before it discards anything."""

    def action_cancel(self) -> None:
        if not (text := self.unsaved()):
            self.finish(None)
            return
        question = Confirm("Discard changes?", text, yes="Discard", no="Keep editing", danger=True)
        self.app.push_screen(question, lambda yes: self.finish(None) if yes else None)


class _KeyQueue:
    """Holds keys back until the Tab, Enter or Backspace before them has had its effect.

    Textual gives a letter to the focused field at once, but runs a key's binding only after the keys
    that arrived with it. Over a slow link, the letters after a Tab would go into the field that it leaves.
    """

    def __init__(self, app: AppBase) -> None:
        self._app = app
        self._held: deque[Key | Paste] = deque()
        self._released: Event | None = None
        self._waiting = False

    def __call__(self, event: Event) -> bool:
        """Whether the event is kept for later."""
        if not isinstance(event, Key | Paste) or event.is_forwarded or event is self._released:
            return False
        if self._waiting:
            self._held.append(event)
            return True
        if _may_be_bound(event):
            self._waiting = True
            self._app.run_worker(self._release())
        return False

    async def _release(self) -> None:
        await self._let_key_act()
        while self._held:
            self._released = event = self._held.popleft()
            self._app.post_message(event)
            await _wait_for_turn(self._app.call_later)
            if _may_be_bound(event):
                await self._let_key_act()
        self._waiting = False

    async def _let_key_act(self) -> None:
        app = self._app
        for _ in range(2):  # First the key rises to the app, and then the message that its action posts.
            focused = app.focused if app.screen_stack else None
            for node in focused.ancestors_with_self if focused else [app]:
                await _wait_for_turn(node.call_later)
        if self._held and isinstance(following := self._held[0], Key) and following.key in _MOVING_KEYS:
            # The focus moves by where fields are, and a field that has just appeared has no place yet.
            await _wait_for_turn(app.call_after_refresh)


def _may_be_bound(event: Key | Paste) -> bool:
    return isinstance(event, Key) and not event.is_printable


async def _wait_for_turn(schedule: Callable[[Callable[[], None]], bool]) -> None:
    """Schedule a callback and wait for it, by which time all that was scheduled before it is done."""
    done = asyncio.Event()
    if schedule(done.set):
        with suppress(TimeoutError):
            await asyncio.wait_for(done.wait(), _PATIENCE_SECONDS)
