"""One paired user's chat with main. To the engine it is a client like any other."""

import asyncio
import logging
import re
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from textwrap import indent
from typing import TYPE_CHECKING

from wildgecu_tui.engine import chat
from wildgecu_tui.engine.engine import Engine
from wildgecu_tui.engine.telegram.card import Card
from wildgecu_tui.engine.telegram.markdown import from_markdown
from wildgecu_tui.engine.telegram.styled import Styled
from wildgecu_tui.errors import UserError, explain
from wildgecu_tui.protocol import slash
from wildgecu_tui.protocol.events import (
    Approval,
    ApprovalClosed,
    Chunk,
    Done,
    Error,
    Event,
    Notice,
    SessionCreated,
    ToolCall,
    TurnStarted,
)
from wildgecu_tui.protocol.requests import CreateSession, ResumeSession, SendMessage
from wildgecu_tui.store import telegram
from wildgecu_tui.text import one_line, printable

if TYPE_CHECKING:
    from wildgecu_tui.engine.telegram.api import Api

log = logging.getLogger(__name__)

STOP = slash.SlashCommand("stop", "Stop the reply in progress")
_TYPING_SECONDS = 4  # Telegram shows it for five
_TOLD = ("warning", "fallback", "handover", "budget", "stop")
# A turn's task inherits this from the message that started it. The same session can be
# continued in the app, and those turns are not for Telegram.
_sender: ContextVar["UserChat | None"] = ContextVar("sender", default=None)


class UserChat:
    greeted = False

    def __init__(self, engine: Engine, api: "Api", user: int) -> None:
        self._engine, self._api, self._user = engine, api, user
        self._session_id = ""
        self._typing: asyncio.Task[None] | None = None  # there while a turn of this user runs
        self._unsent: list[str] = []
        self._cards: dict[str, Card] = {}
        self.outbox: asyncio.Task[None] | None = None  # the last delivery, which waits for the others

    async def hear(self, text: str, quoted: str, *, literal: bool) -> None:
        """`quoted` is the message that this one replies to, such as a job's result that main has not seen."""
        text = text if literal else re.sub(r"^(/\w+)@\w+", r"\1", text)  # /help@the_bot
        command = None if literal else slash.parse(text)
        asking = next((card for card in self._cards.values() if card.question), None)
        try:
            match command and command[0].lower():
                case "start" | "help":
                    self.say(self._help())
                case "stop":
                    self._stop()
                case None if asking:
                    self._choose(asking, text)
                case None:
                    await self._pass_on(f"{indent(quoted, '> ')}\n\n{text}".lstrip(), literal=True)
                case _:
                    await self._pass_on(text, literal=False)
        except Exception as error:
            if not isinstance(error, UserError):
                log.exception("A message from Telegram failed")
            self.say(f"⚠ {explain(error)}")

    def press(self, data: str) -> bool:
        """False if that is not the button of an open approval of this user."""
        card = next((card for card in self._cards.values() if data in card.choices), None)
        if card:
            self._choose(card, card.choices[data])
        return card is not None

    def say(self, text: str) -> None:
        self._deliver(lambda: self._api.send(self._user, Styled(printable(text))))

    def leave(self) -> None:
        self._abandon_turn()
        self._engine.sessions.leave_all(self)

    def send(self, event: Event) -> None:
        match event:
            case SessionCreated():
                self._session_id = event.session_id
            case Done(status="command"):
                if event.session_id != self._session_id and self._follows(event.session_id):
                    self._move_to(event.session_id)
                self._show(event.content)
            case Error(status="refused"):
                self.say(f"⚠ {event.message}")
            case TurnStarted() if _sender.get() is self:
                self._typing = asyncio.create_task(self._keep_typing())
            case _ if self._typing:
                self._follow(event)

    def _follow(self, event: Event) -> None:
        match event:
            case Chunk():
                self._unsent.append(event.content)
            case ToolCall():
                self._flush()
            case Notice() if event.topic in _TOLD:
                self._flush()
                self.say(event.content)
            case Approval():
                self._flush()
                self._open(Card(event))
            case ApprovalClosed() if event.id in self._cards:
                self._close(self._cards[event.id], "No longer waiting")
            case Done():
                self._end_turn()
                if not event.content and event.status in ("success", "blocked"):
                    self.say("main finished without a reply.")
            case Error():
                self._end_turn()
                self.say(f"⚠ {event.message}\n/retry sends your message again.")

    async def _pass_on(self, text: str, *, literal: bool) -> None:
        self._join()
        if self._cards and literal:
            self.say("That comes next. First answer the buttons above, or send /stop.")
        token = _sender.set(self)
        try:
            await chat.handle(self._engine, self, SendMessage(self._session_id, text, literal=literal))
        finally:
            _sender.reset(token)
        await asyncio.sleep(0)  # its turn begins before the next message is heard

    def _follows(self, session_id: str) -> bool:
        live = self._engine.sessions.find(session_id)
        return live is not None and self in live.followers

    def _join(self) -> None:
        if self._follows(self._session_id):
            return
        sessions = self._engine.sessions
        if stored := telegram.current_session(self._engine.db, self._user):
            sessions.resume(self, ResumeSession(session_id=stored, approvals=True))
        else:
            sessions.create(self, CreateSession(approvals=True))
            telegram.begin_session(self._engine.db, self._user, self._session_id)

    def _move_to(self, session_id: str) -> None:
        """After /new, which has left the old session."""
        self._abandon_turn()
        self._session_id = session_id
        telegram.begin_session(self._engine.db, self._user, session_id)

    def _abandon_turn(self) -> None:
        """If it went on, nobody would get its reply or answer its approvals."""
        if self._typing:
            self._stop()
            self._end_turn()
            self.say("The reply in progress was stopped.")

    def _stop(self) -> None:
        live = self._engine.sessions.find(self._session_id)
        if not live or not live.interrupt():
            self.say("Nothing is running.")

    def _help(self) -> str:
        commands = [command for command in slash.available(self._engine.home) if not command.app_only]
        lines = (f"/{command.name} – {one_line(command.description)}" for command in (STOP, *commands))
        return "\n".join(["You are talking to main. Write a message, or use a command.", "", *lines])

    async def _keep_typing(self) -> None:
        while True:
            if not self._cards:
                await self._api.show_typing(self._user)
            await asyncio.sleep(_TYPING_SECONDS)

    def _end_turn(self) -> None:
        if self._typing:
            self._typing.cancel()
        self._typing = None
        self._flush()
        for card in list(self._cards.values()):
            self._close(card, "No longer waiting")

    def _open(self, card: Card) -> None:
        async def post() -> None:
            try:
                card.message_id = await self._api.send(self._user, card.text(), card.buttons)
            except UserError:
                self._stop()  # or the turn would wait for buttons that nobody has seen
                raise

        self._cards[card.approval.id] = card
        self._deliver(post)

    def _choose(self, card: Card, choice: str) -> None:
        self._close(card, choice)
        outcome = card.choose(choice)
        if isinstance(outcome, Card):
            self._open(outcome)
        elif live := self._engine.sessions.find(outcome.session_id):
            live.approvals.answer(outcome)

    def _close(self, card: Card, outcome: str) -> None:
        del self._cards[card.approval.id]
        self._deliver(lambda: self._api.edit(self._user, card.message_id, card.closed(outcome)))

    def _flush(self) -> None:
        text, self._unsent = "".join(self._unsent), []
        if text.strip():
            self._show(text)

    def _show(self, markdown: str) -> None:
        async def post() -> None:
            await self._api.send(self._user, await asyncio.to_thread(from_markdown, markdown))

        self._deliver(post)

    def _deliver(self, post: Callable[[], Awaitable[object]]) -> None:
        """In order, and without holding up the turn."""

        async def deliver(earlier: asyncio.Task[None] | None) -> None:
            if earlier:
                await asyncio.gather(earlier, return_exceptions=True)
            try:
                await post()
            except UserError as error:
                log.warning("A message to Telegram user %d was not delivered. %s", self._user, error)
            except Exception:
                log.exception("A message to Telegram user %d failed", self._user)

        self.outbox = asyncio.create_task(deliver(self.outbox))
