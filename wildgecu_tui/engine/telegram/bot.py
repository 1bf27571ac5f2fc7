"""Takes the bot's messages, and lets only paired users through."""

import asyncio
import logging
import time
from collections.abc import Coroutine
from contextlib import suppress
from functools import partial
from typing import Any

from telegram import CallbackQuery, Chat, Update, User

from wildgecu_tui.engine.engine import Engine
from wildgecu_tui.engine.runs.tasks import Tasks
from wildgecu_tui.engine.telegram.api import Api
from wildgecu_tui.engine.telegram.incoming import Gatherer, Incoming, text_of
from wildgecu_tui.engine.telegram.run_card import RunCard
from wildgecu_tui.engine.telegram.styled import Styled
from wildgecu_tui.engine.telegram.user_chat import STOP, UserChat
from wildgecu_tui.errors import UserError
from wildgecu_tui.home.telegram import MAX_PENDING, code_for, load_pairing
from wildgecu_tui.protocol import slash
from wildgecu_tui.store import once
from wildgecu_tui.text import one_line

log = logging.getLogger(__name__)

FIRST_RETRY_SECONDS = 1.0
_MAX_RETRY_SECONDS = 60
_STRANGER_SECONDS = 60  # a stranger is answered at most this often
_FAREWELL_SECONDS = 3


class Bot:
    def __init__(self, engine: Engine, api: Api) -> None:
        self._engine, self._api = engine, api
        self._chats: dict[int, UserChat] = {}
        self._gatherers: dict[int, Gatherer] = {}
        self._strangers: dict[int, float] = {}
        self._errands: set[asyncio.Task[None]] = set()

    @property
    def sending(self) -> list[asyncio.Task[None]]:
        outboxes = (chat.outbox for chat in self._chats.values())
        gathering = (gatherer.working for gatherer in self._gatherers.values())
        return [task for task in (*outboxes, *gathering, *self._errands) if task and not task.done()]

    async def run(self) -> None:
        """Serve until cancelled, and then give the messages that are left to send a moment to go out."""
        try:
            self._await_reports()
            await self._poll()
            await asyncio.Future()  # the engine is stopping, but its last turns are still to be answered
        finally:
            for gatherer in self._gatherers.values():
                gatherer.drop()
            for chat in self._chats.values():
                chat.leave()
            if self.sending:
                await asyncio.wait(self.sending, timeout=_FAREWELL_SECONDS)
            for task in self.sending:
                task.cancel()

    def _await_reports(self) -> None:
        """Follow the sessions whose tasks outlasted the last engine, so that the results get through."""
        with suppress(UserError):  # Polling says what is wrong with telegram.json.
            for user in load_pairing(self._engine.home).allowed:
                self._chat(user).join_if_expecting()

    def _chat(self, user: int) -> UserChat:
        return self._chats.setdefault(user, UserChat(self._engine, self._api, user))

    async def _poll(self) -> None:
        offset, name, trouble, delay = None, "", "", FIRST_RETRY_SECONDS
        while not self._engine.stopping:
            try:
                name = name or await self._sign_in()
                updates = await self._api.updates(offset)
                # The offset is dropped once it is confirmed, since after a quiet week the ids start anywhere.
                offset = None
                for update in updates:
                    if self._engine.stopping:  # Telegram keeps the rest for the next daemon
                        return
                    await self._take(update)
                    offset = update.update_id + 1
            except UserError as error:
                if str(error) != trouble:
                    log.warning("%s", error)
                await asyncio.sleep(delay)
                trouble, delay = str(error), min(2 * delay, _MAX_RETRY_SECONDS)
            else:
                if trouble:
                    log.info("Telegram works again.")
                trouble, delay = "", FIRST_RETRY_SECONDS

    async def _sign_in(self) -> str:
        name = await self._api.username()
        # Strangers can see the menu, so skills stay out of it.
        commands = (command for command in (STOP, *slash.BUILT_IN) if not command.app_only)
        await self._api.set_commands([(command.name, command.description) for command in commands])
        log.info("Telegram: answering as @%s.", name)
        return name

    async def _take(self, update: Update) -> None:
        """Handle one update. While telegram.json is broken this raises, and Telegram keeps the update."""
        user, place = update.effective_user, update.effective_chat
        if not user or user.is_bot or not place or place.type != Chat.PRIVATE:
            return
        paired = user.id in load_pairing(self._engine.home).allowed
        if not paired and user.id in self._gatherers:
            self._gatherers.pop(user.id).drop()
        if not paired and (former := self._chats.pop(user.id, None)):
            former.leave()
        if update.callback_query:
            self._press(update.callback_query, paired=paired)
        elif update.message and not paired:
            await self._offer_code(user)
        elif update.message:
            # After a crash, Telegram sends again what was taken but not yet confirmed.
            occasion = once.Occasion("", f"telegram {self._api.account.bot_id}", str(update.update_id))
            if once.claim(self._engine.db, occasion, once.DAY):
                await self._gatherer(user.id).add(update.message)

    def _gatherer(self, user: int) -> Gatherer:
        workspace = self._engine.home.workspace
        return self._gatherers.setdefault(user, Gatherer(self._api, workspace, partial(self._hear, user)))

    async def _hear(self, user: int, incoming: Incoming) -> None:
        chat, text, replied = self._chat(user), incoming.text, incoming.first.reply_to_message
        for problem in incoming.problems:
            chat.say(f"⚠ {problem}")
        quoted = text_of(replied) if replied else ""
        card = RunCard.quoted(self._engine.db, quoted)
        if card and replied and text and not incoming.files and not slash.parse(text):
            self._answer_run(user, card, text, replied.message_id)
        elif text:
            literal = incoming.first.forward_origin is not None or bool(incoming.files)
            await chat.hear(text, quoted, literal=literal, files=incoming.files)

    def _answer_run(self, user: int, card: RunCard, choice: str, message_id: int) -> None:
        try:
            self._engine.service(Tasks).answer(card.answer(choice))
        except UserError as error:
            self._chat(user).say(f"⚠ {error}")
        else:
            self._errand(self._api.edit(user, message_id, card.closed(choice)))

    def _press(self, press: CallbackQuery, *, paired: bool) -> None:
        user, data = press.from_user.id, press.data or ""
        if paired and press.message and (pressed := RunCard.pressed(self._engine.db, data)):
            self._answer_run(user, *pressed, press.message.message_id)
            taken = True
        else:
            taken = user in self._chats and self._chats[user].press(data)
        self._errand(self._api.acknowledge(press.id, "" if taken else "That is not waiting for you."))

    async def _offer_code(self, user: User) -> None:
        now = time.monotonic()
        self._strangers = {who: at for who, at in self._strangers.items() if now - at < _STRANGER_SECONDS}
        if user.id in self._strangers or len(self._strangers) >= MAX_PENDING:
            return
        self._strangers[user.id] = now
        code = await asyncio.to_thread(code_for, self._engine.home, user.id)
        log.info("Telegram user %d (%s) was given a pairing code.", user.id, one_line(user.name))
        text = Styled("This bot is private. To pair with it, its owner runs this within the hour:\n\n")
        self._errand(self._api.send(user.id, text.add(f"wildgecu approve telegram {code}", "code")))

    def _errand(self, call: Coroutine[Any, Any, object]) -> None:
        async def run() -> None:
            try:
                await call
            except UserError as error:
                log.warning("%s", error)

        task = asyncio.create_task(run())
        self._errands.add(task)
        task.add_done_callback(self._errands.discard)
