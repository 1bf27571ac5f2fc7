"""Taking turns in a session that other clients, and the engine itself, may be taking turns in too."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Self

from wildgecu_tui.protocol.client import EngineGone, SocketClient
from wildgecu_tui.protocol.events import (
    Approval,
    ApprovalClosed,
    Done,
    Error,
    Event,
    SessionCreated,
    Steered,
    TurnStarted,
)
from wildgecu_tui.protocol.requests import AnswerApproval, AnyRequest, Interrupt, Join, SendMessage
from wildgecu_tui.store.values import Role


class OwnTurn:
    """A message that this client sent, and all that answers it.

    Iterating gives its events, of which the last is a `Done` or an `Error`. A slash command or a refused
    message has only that one. If the engine goes before that, iterating raises `EngineGone`.
    """

    def __init__(self, message: SendMessage) -> None:
        self.message = message
        self.ending: Done | Error | None = None
        self.steers: list[OwnTurn] = []  # the messages that steered this turn, which end when it does
        self._events: asyncio.Queue[Event | None] = asyncio.Queue()
        self._approvals: dict[str, asyncio.Event] = {}  # the open ones, each set when it closes

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Event:
        if event := await self._events.get():
            return event
        self._events.put_nowait(None)
        raise StopAsyncIteration if self.ending else EngineGone

    async def result(self) -> Done | Error:
        """Wait for the turn's ending, passing over the events that were not yet read."""
        async for _ in self:
            pass
        assert self.ending
        return self.ending

    async def closed(self, approval: Approval) -> None:
        """Return once the approval waits no longer, whoever answered it."""
        if closing := self._approvals.get(approval.id):
            await closing.wait()

    def add(self, event: Event) -> None:
        self._events.put_nowait(event)
        match event:
            case Approval():
                self._approvals[event.id] = asyncio.Event()
            case ApprovalClosed() if event.id in self._approvals:
                self._approvals.pop(event.id).set()
            case Done() | Error():
                for turn in (self, *self.steers):
                    turn.ending = event
                self.finish()

    def finish(self) -> None:
        for turn in self.steers:
            turn.finish()
        self._events.put_nowait(None)
        while self._approvals:
            self._approvals.popitem()[1].set()


class SessionClient:
    """One client's part in one session. It knows its own messages by their tags, and by nothing else.

    `join` makes one on a connection of its own. Whoever reads the events itself, as the app does, makes one
    with a way to send, and passes each event of the session to `receive`.
    """

    def __init__(self, send: Callable[[AnyRequest], None], *, owns_woken: bool = False) -> None:
        self._owns_woken = owns_woken  # a turn that a report begins counts as ours
        self.session_id = ""
        self.busy = False  # a turn is running, whichever client sent it
        self.running: OwnTurn | None = None
        self._send = send
        self._waiting: dict[str, OwnTurn] = {}  # by tag, oldest first

    @classmethod
    @asynccontextmanager
    async def join(cls, client: SocketClient, request: Join) -> AsyncIterator[Self]:
        """Create or resume a session, and read all the client's events until the block ends."""
        session = cls(client.send)

        async def read() -> None:
            try:
                with suppress(EngineGone):
                    async for event in client.events():
                        session.receive(event)
            finally:
                session.lose_engine()

        session.receive(await client.join(request))
        reading = asyncio.create_task(read())
        try:
            yield session
        finally:
            reading.cancel()

    @property
    def turns(self) -> list[OwnTurn]:
        """This client's turns that have not ended."""
        return [*filter(None, [self.running]), *self._waiting.values()]

    def prompt(
        self,
        text: str,
        *,
        role: Role | None = None,
        attach: bool = False,
        literal: bool = False,
        shell: bool = False,
        steer: bool = False,
        files: Sequence[str] = (),
    ) -> OwnTurn:
        """Send a prompt or a slash command. A prompt waits for the turns before it, unless it can `steer`."""
        turn = OwnTurn(SendMessage(self.session_id, text, role, attach, literal, os.urandom(8).hex(), steer))
        turn.message.shell, turn.message.files = shell, list(files)
        self._send(turn.message)
        self._waiting[turn.message.tag] = turn
        return turn

    def answer(self, answer: AnswerApproval) -> None:
        self._send(answer)

    def stop(self, turn: OwnTurn | None = None) -> bool:
        """Stop that turn, or all of our own, and nobody else's. False if there was none to stop."""
        turns = [each for each in self.turns if turn in (None, each)]
        for each in turns:
            self._send(Interrupt(each.message.session_id, each.message.tag))
        return bool(turns)

    def receive(self, event: Event) -> OwnTurn | None:
        """Take the next event, and give the turn of ours that it belongs to, if any."""
        turn = None
        match event:
            case SessionCreated():
                self.session_id, self.busy = event.session_id, event.running
            case Done(status="command") | Error(status="refused"):
                turn = self._answered(event)
            case _ if event.session_id != self.session_id:
                pass
            case TurnStarted():
                self.busy = True
                woken = (
                    OwnTurn(SendMessage(self.session_id, "")) if event.woken and self._owns_woken else None
                )
                turn = self.running = self._waiting.pop(event.tag, woken)
            case Steered() if steer := self._waiting.pop(event.tag, None):
                if self.running:
                    self.running.steers.append(steer)
                # A client that steers a turn hears the rest of that turn.
                turn = self.running = self.running or steer
            case Done() | Error():
                turn, self.running, self.busy = self.running, None, False
            case _:
                turn = self.running
        if turn:
            turn.add(event)
        return turn

    def lose_engine(self) -> None:
        for turn in self.turns:
            turn.finish()
        self.running, self.busy, self._waiting = None, False, {}

    def _answered(self, answer: Done | Error) -> OwnTurn | None:
        # An engine of the first release leaves the tag out, and answers messages in their order.
        tag = answer.tag or ("" if self.running else next(iter(self._waiting), ""))
        turn = self._waiting.pop(tag, None)
        if turn and isinstance(answer, Done) and answer.session_id != turn.message.session_id:
            self._move_to(answer.session_id)
        return turn

    def _move_to(self, session_id: str) -> None:
        """Follow the session that /new made. No more events will come for our turns in the old one."""
        if self.busy:
            self.stop()
        if self.running:
            self.running.add(Done("", "interrupted", session_id=self.session_id))
        self.session_id, self.running, self.busy = session_id, None, False
