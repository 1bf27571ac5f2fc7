"""The messages that one loop reads and adds to."""

import asyncio
import sqlite3
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from wildgecu_tui.agent.bookmark import Bookmark, Postponed
from wildgecu_tui.agent.history import ModelView
from wildgecu_tui.protocol.events import Chunk, Emit, Notice, Reasoning
from wildgecu_tui.protocol.replay import announce
from wildgecu_tui.store.messages import Message
from wildgecu_tui.store.values import Role

_KEEP_AFTER_SECONDS = 0.8


@dataclass
class Transcript:
    messages: list[Message]
    emit: Emit
    save: Callable[[Message], None] | None = None  # delegated work is kept in memory only
    parent: str = ""  # the call that delegated this work
    role: Role = "primary"
    incoming: Callable[[], list[Message]] = list  # what has been sent to the turn and is not yet in it
    bookmark: Bookmark | None = None  # set where the turn can be paused
    keep: Callable[[Role, str], None] | None = None  # stores a piece of the reply that is streaming
    _view: ModelView = field(default_factory=ModelView, init=False)
    _warned: set[str] = field(default_factory=set, init=False)  # Each model call may give the same warning.
    _unkept: list[str] = field(default_factory=list, init=False)
    _keeping: asyncio.Task[None] | None = field(default=None, init=False)

    def add(self, message: Message) -> None:
        """Store the message, and only then announce it."""
        message.role = self.role
        if message.kind == "assistant" and self._keeping:
            self._keeping.cancel()
            self._keeping, self._unkept = None, []
        if self.save:
            self.save(message)
        else:
            message.id = len(self.messages) + 1
        self.messages.append(message)
        for event in announce(message, self.parent):
            self.emit(event)

    def for_model(self) -> list[Message]:
        return self._view.of(self.messages)

    def size(self, overhead: int) -> int:
        return self._view.size(self.messages, overhead)

    def catch_up(self) -> None:
        """Take in what has been sent meanwhile. This is done only where every call has its result."""
        for message in self.incoming():
            self.add(message)

    def pause_if_asked(self) -> None:
        if self.bookmark and self.bookmark.question:
            raise Postponed

    def stream(self, piece: Chunk | Reasoning) -> None:
        if not self.parent:  # a delegate's text is its call's result, and no part of the answer
            self.emit(piece)
        if self.keep and isinstance(piece, Chunk):
            self._unkept.append(piece.content)
            if not self._keeping and piece.content.strip():
                self._keeping = asyncio.create_task(self._keep_soon(self.keep))

    async def _keep_soon(self, keep: Callable[[Role, str], None]) -> None:
        await asyncio.sleep(_KEEP_AFTER_SECONDS)
        self._keeping = None
        # If this write fails, the next piece tries again, and storing the whole reply reports the fault.
        with suppress(sqlite3.Error):
            keep(self.role, "".join(self._unkept))
            self._unkept.clear()

    def note(self, notice: Notice) -> None:
        # A retry is of no interest once it is over, so it is shown but not stored.
        if notice.topic == "retry":
            self.emit(notice)
        elif notice.topic != "warning" or notice.content not in self._warned:
            self._warned.add(notice.content)
            self.add(Message("notice", notice.content, topic=notice.topic))

    @property
    def reply(self) -> str:
        """The last text since the prompt. A report that came with the last todo update belongs to it."""
        texts: list[str] = []
        for message in reversed(self.messages):
            if message.kind == "user" or (texts and any(c.name != "update_todos" for c in message.calls)):
                break
            if message.kind == "assistant" and message.content.strip():
                texts.append(message.content)
        return "\n\n".join(reversed(texts))
