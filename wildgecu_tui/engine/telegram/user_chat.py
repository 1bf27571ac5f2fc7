"""One paired user's chat with main. To the engine it is a client like any other."""

import asyncio
import logging
import re
from collections.abc import Awaitable, Callable, Sequence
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
    Steered,
    ToolCall,
    TurnStarted,
)
from wildgecu_tui.protocol.requests import AnyRequest, CreateSession, ResumeSession, SendMessage
from wildgecu_tui.protocol.session import SessionClient
from wildgecu_tui.store import runs, sessions
from wildgecu_tui.text import one_line, printable

if TYPE_CHECKING:
    from wildgecu_tui.engine.telegram.api import Api

log = logging.getLogger(__name__)

STOP = slash.SlashCommand("stop", "Stop the reply in progress")
_TYPING_SECONDS = 4  # Telegram shows "typing" for five seconds.
_TOLD = ("warning", "fallback", "handover", "budget", "stop", "queued")


class UserChat:
    greeted = False

    def __init__(self, engine: Engine, api: "Api", user: int) -> None:
        self._engine, self._api, self._user = engine, api, user
        self._session = SessionClient(self._request, owns_woken=True)
        self._requests: set[asyncio.Task[None]] = set()
        self._typing: asyncio.Task[None] | None = None  # there while a turn of this user runs
        self._unsent: list[str] = []
        self._cards: dict[str, Card] = {}
        self.outbox: asyncio.Task[None] | None = None  # the last delivery, which waits for the others

    async def hear(self, text: str, quoted: str, *, literal: bool, files: Sequence[str] = ()) -> None:
        """Take the user's message. `quoted` is the one that it replies to, such as a job's result."""
        text = text if literal else re.sub(r"^(/\w+)@\w+", r"\1", text)  # /help@the_bot
        command = None if literal else slash.parse(text)
        asking = next((card for card in self._cards.values() if card.takes_text), None)
        try:
            match command and command[0].lower():
                case "start" | "help":
                    self.say(self._help())
                case "stop":
                    if not self._session.stop():
                        self.say("Nothing is running.")
                case None if asking and not files:
                    self._choose(asking, text)
                case None:
                    await self._pass_on(
                        f"{indent(quoted, '> ')}\n\n{text}".lstrip(), literal=True, files=files
                    )
                case _:
                    await self._pass_on(text, literal=False)
        except Exception as error:
            self.say(f"⚠ {_explained(error)}")

    def press(self, data: str) -> bool:
        """Handle a button. False if it does not belong to an open approval of this user."""
        card = next((card for card in self._cards.values() if data in card.choices), None)
        if card:
            self._choose(card, card.choices[data])
        return card is not None

    def join_if_expecting(self) -> None:
        """Follow the user's session now if a task's report is still to come there."""
        db = self._engine.db
        session_id = sessions.of_telegram_user(db, self._user)
        if session_id and any(run.is_open for run in runs.started_in(db, session_id)):
            self._join()

    def say(self, text: str) -> None:
        self._deliver(lambda: self._api.send(self._user, Styled(printable(text))))

    def leave(self) -> None:
        self._session.stop()  # if a turn went on, nobody would get its reply or answer its approvals
        self._report_abandoned()
        self._engine.sessions.leave_all(self)

    def send(self, event: Event) -> None:
        """Take an event of the session.

        Turns that were sent to it from the app are not passed to Telegram.
        """
        before = self._session.session_id
        if self._session.receive(event):
            if self._session.session_id != before:  # after /new
                self._report_abandoned()
                sessions.give_to_telegram_user(self._engine.db, self._user, self._session.session_id)
            self._follow(event)

    def _follow(self, event: Event) -> None:
        match event:
            case Done(status="command"):
                self._show(event.content)
            case Error(status="refused"):
                self.say(f"⚠ {event.message}")
            case TurnStarted():
                self._typing = asyncio.create_task(self._keep_typing())
            case Steered():
                self._flush()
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

    async def _pass_on(self, text: str, *, literal: bool, files: Sequence[str] = ()) -> None:
        self._join()
        if self._cards and literal:
            self.say("That comes next. First answer the buttons above, or send /stop.")
        self._session.prompt(text, literal=literal, steer=literal, files=files)
        await asyncio.wait(self._requests)
        await asyncio.sleep(0)  # Yielding lets this message's turn begin before the next message is heard.

    def _request(self, request: AnyRequest) -> None:
        """Carry out a request as the engine would for a client on the socket."""

        async def handle() -> None:
            try:
                await chat.handle(self._engine, self, request)
            except Exception as error:
                tag = request.tag if isinstance(request, SendMessage) else ""
                self.send(Error(_explained(error), "refused", tag=tag))

        task = asyncio.create_task(handle())
        self._requests.add(task)
        task.add_done_callback(self._requests.discard)

    def _join(self) -> None:
        in_use = self._engine.sessions
        if (live := in_use.find(self._session.session_id)) and self in live.followers:
            return
        if stored := sessions.of_telegram_user(self._engine.db, self._user):
            in_use.resume(self, ResumeSession(session_id=stored, approvals=True, woken_turns=True))
        else:
            in_use.create(self, CreateSession(approvals=True, woken_turns=True))
            sessions.give_to_telegram_user(self._engine.db, self._user, self._session.session_id)

    def _report_abandoned(self) -> None:
        if self._typing:
            self._end_turn()
            self.say("The reply in progress was stopped.")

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
                # The turn is stopped, since it would wait for buttons that the user never got.
                self._session.stop()
                raise

        self._cards[card.approval.id] = card
        self._deliver(post)

    def _choose(self, card: Card, choice: str) -> None:
        self._close(card, choice)
        outcome = card.choose(choice)
        if isinstance(outcome, Card):
            self._open(outcome)
        else:
            self._session.answer(outcome)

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
        """Send to the user in order, without holding up the turn."""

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


def _explained(error: Exception) -> str:
    if not isinstance(error, UserError):
        log.error("A message from Telegram failed", exc_info=error)
    return explain(error)
