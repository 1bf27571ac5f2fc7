"""Calls to the Bot API: paced, retried, and failing without the token. Importing this is slow."""

import asyncio
import logging
import os
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from datetime import timedelta
from functools import partial
from typing import Any, TypeVar

from telegram import Bot, InlineKeyboardButton, InlineKeyboardMarkup, MessageEntity, Update
from telegram.error import BadRequest, Conflict, InvalidToken, NetworkError, RetryAfter, TelegramError
from telegram.request import HTTPXRequest

from wildgecu_tui import network
from wildgecu_tui.engine.telegram.account import Account
from wildgecu_tui.engine.telegram.styled import Styled, units
from wildgecu_tui.errors import UserError
from wildgecu_tui.text import one_line

log = logging.getLogger(__name__)
T = TypeVar("T")

GAP_SECONDS = 1.0  # between two messages to one chat
RETRY_SECONDS = (1.0, 3.0, 10.0, 30.0)
_POLL_SECONDS = 50
_MAX_WAIT_SECONDS = 300


class _Refused(UserError):
    """Telegram found fault with the request itself."""


class Api:
    def __init__(self, account: Account, env: Mapping[str, str] = os.environ) -> None:
        self.account = account
        settings = {"transport": network.Transport(env), "trust_env": False}
        self._http = HTTPXRequest(read_timeout=15, httpx_kwargs=settings)
        files = f"{account.url.removesuffix('/bot')}/file/bot"
        self._bot = Bot(account.token, account.url, files, request=self._http, get_updates_request=self._http)
        self._chats: defaultdict[int, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._last_sent: dict[int, float] = {}
        self._quiet_until = 0.0

    async def close(self) -> None:
        await self._http.shutdown()

    async def username(self) -> str:
        return (await self._call(self._bot.get_me, retry=False)).username or ""

    async def set_commands(self, commands: Sequence[tuple[str, str]]) -> None:
        with suppress(UserError):  # the commands work without their menu
            await self._call(partial(self._bot.set_my_commands, commands), retry=False)

    async def updates(self, offset: int | None) -> Sequence[Update]:
        """Wait for updates. Telegram forgets those before the offset."""
        wanted = {
            "offset": offset,
            "timeout": _POLL_SECONDS,
            "allowed_updates": ["message", "callback_query"],
        }
        # Raw, since `get_updates` fails for good on one update that it cannot read. The API takes the
        # name in any case, and this spelling spares the library's advice to use that method.
        poll = partial(self._bot.do_api_request, "getupdates", wanted, read_timeout=_POLL_SECONDS + 15)
        return [_parsed(update) for update in await self._call(poll, retry=False)]

    async def send(self, chat: int, text: Styled, buttons: Sequence[tuple[str, str]] = ()) -> int:
        """Send the text. Gives the id of its last message, which has the buttons, each a label and data."""
        rows = [[InlineKeyboardButton(label, callback_data=data)] for label, data in buttons]
        parts, last = text.split(), 0
        async with self._chats[chat]:
            for part in parts:
                keyboard = InlineKeyboardMarkup(rows) if rows and part is parts[-1] else None
                await asyncio.sleep(self._last_sent.get(chat, 0) + GAP_SECONDS - time.monotonic())
                # A preview would have Telegram fetch any address that a model wrote.
                send = partial(
                    self._bot.send_message,
                    chat,
                    part.text,
                    reply_markup=keyboard,
                    disable_web_page_preview=True,
                )
                try:
                    last = (await self._call(partial(send, entities=entities(part)))).message_id
                except _Refused:  # Telegram most likely refused a link in the text.
                    last = (await self._call(send)).message_id
                self._last_sent[chat] = time.monotonic()
        return last

    async def edit(self, chat: int, message_id: int, part: Styled) -> None:
        """Replace a message's text, and take its buttons away."""
        edit = partial(self._bot.edit_message_text, part.text, chat, message_id, entities=entities(part))
        with suppress(_Refused):  # The user may have deleted the message.
            await self._call(partial(edit, disable_web_page_preview=True))

    async def download(self, file_id: str) -> bytes:
        file = await self._call(partial(self._bot.get_file, file_id))
        if not file.file_path:
            raise UserError("Telegram no longer has the file. Send it again.")
        return bytes(await self._call(partial(file.download_as_bytearray, read_timeout=_POLL_SECONDS)))

    async def show_typing(self, chat: int) -> None:
        with suppress(UserError):
            await self._call(partial(self._bot.send_chat_action, chat, "typing"), retry=False)

    async def acknowledge(self, press_id: str, text: str) -> None:
        with suppress(UserError):
            await self._call(partial(self._bot.answer_callback_query, press_id, text or None), retry=False)

    async def _call(self, request: Callable[[], Awaitable[T]], *, retry: bool = True) -> T:
        delays = list(RETRY_SECONDS if retry else ())
        while True:
            await asyncio.sleep(self._quiet_until - time.monotonic())
            try:
                return await request()
            except TelegramError as error:
                failure = error
            if isinstance(failure, RetryAfter):
                demanded_wait = _seconds(failure.retry_after)
                self._quiet_until = time.monotonic() + demanded_wait
                passing = demanded_wait <= _MAX_WAIT_SECONDS
            else:
                passing = _is_outage(failure)
            if not passing or not delays:
                # The error is not chained, since the library's errors can quote the token.
                raise self._explained(failure)
            await asyncio.sleep(delays.pop(0))

    def _explained(self, error: TelegramError) -> UserError:
        said = one_line(error.message.replace(self.account.token.partition(":")[2], "…"), 200).rstrip(". :")
        if isinstance(error, InvalidToken):
            return UserError(
                "Telegram refused the bot's token. Set telegram_token to the one from @BotFather."
            )
        if isinstance(error, Conflict):
            return UserError(
                f"Something else takes this bot's messages ({said}). Stop it, or give this home its own bot."
            )
        if isinstance(error, RetryAfter):
            return UserError(f"Telegram limits how fast the bot may send ({said}). Wait that long.")
        if _is_outage(error):
            return UserError(f"Telegram cannot be reached ({said}). Check the network and telegram_base_url.")
        refusal = _Refused if isinstance(error, BadRequest) else UserError
        return refusal(f"Telegram refused ({said}). Check that the user has a chat with the bot.")


def _parsed(update: dict[str, Any]) -> Update:
    try:
        return Update.de_json(update)
    except Exception:
        log.warning("Telegram sent a kind of message that cannot be read. It is skipped.")
        return Update(update["update_id"])


def _is_outage(error: TelegramError) -> bool:
    """The plain error stands for an answer that is no JSON, such as a proxy's error page."""
    return type(error) is TelegramError or (
        isinstance(error, NetworkError) and not isinstance(error, BadRequest)
    )


def _seconds(wait: float | timedelta) -> float:
    """A wait in seconds. Later versions of the library give a timedelta."""
    return wait.total_seconds() if isinstance(wait, timedelta) else wait


def entities(part: Styled) -> list[MessageEntity]:
    return [
        MessageEntity(
            span.style,
            units(part.text[: span.start]),
            units(part.text[span.start : span.end]),
            url=span.detail if span.style == "text_link" else None,
            language=span.detail if span.style == "pre" and span.detail else None,
        )
        for span in part.spans
    ]
