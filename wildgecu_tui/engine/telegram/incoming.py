"""Makes one prompt of what Telegram delivers in pieces: a long paste, an album, a file with its caption."""

import asyncio
import itertools
import logging
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path

from telegram import Document, Message, MessageEntity, PhotoSize

from wildgecu_tui.engine.telegram.api import Api
from wildgecu_tui.errors import UserError, explain
from wildgecu_tui.text import one_line

log = logging.getLogger(__name__)

MORE_SECONDS = 1.5  # how long the next piece is waited for
MAX_FILE_BYTES = 20 * 2**20  # Telegram gives a bot no larger file
_MAY_BE_SPLIT = 2000  # Its apps cut a paste at a line's end, anywhere in the second half of 4,096 characters.
_FULL = 4096
_FOLDER = "telegram"


@dataclass
class Incoming:
    text: str
    first: Message
    files: list[str] = field(default_factory=list)  # saved in the workspace
    problems: list[str] = field(default_factory=list)


class Gatherer:
    """Takes one user's messages, and passes them on in order."""

    def __init__(self, api: Api, workspace: Path, hear: Callable[[Incoming], Awaitable[None]]) -> None:
        self._api, self._workspace, self._hear = api, workspace, hear
        self._waiting: asyncio.Queue[Message] = asyncio.Queue()
        self.working: asyncio.Task[None] | None = None

    async def add(self, message: Message) -> None:
        """Take a message in, without waiting for a download or for its next piece."""
        is_idle = self.working is None or self.working.done()
        if is_idle and not (_file_of(message) or _may_go_on(message)):
            await self._hear(await self._joined([message]))
            return
        self._waiting.put_nowait(message)
        if is_idle:
            self.working = asyncio.create_task(self._work())

    def drop(self) -> None:
        if self.working:
            self.working.cancel()

    async def _work(self) -> None:
        upcoming = None
        while upcoming or not self._waiting.empty():
            pieces, upcoming = [upcoming or self._waiting.get_nowait()], None
            while (
                _may_go_on(pieces[-1]) and (upcoming := await self._next()) and _follows(pieces[-1], upcoming)
            ):
                pieces.append(upcoming)
                upcoming = None
            try:
                await self._hear(await self._joined(pieces))
            except Exception:
                log.exception("A message from Telegram failed")

    async def _next(self) -> Message | None:
        try:
            return await asyncio.wait_for(self._waiting.get(), MORE_SECONDS)
        except TimeoutError:
            return None

    async def _joined(self, pieces: list[Message]) -> Incoming:
        # Only a piece that is full was cut inside a line. Telegram trims the line end off any other.
        texts = (text_of(each) + ("" if _length(each) >= _FULL else "\n") for each in pieces)
        incoming = Incoming("".join(texts).strip(), pieces[0])
        for piece in pieces:
            if file := _file_of(piece):
                name = _safe_name(file.file_name or "" if isinstance(file, Document) else "photo.jpg")
                try:
                    incoming.files.append(await self._save(file, name))
                except (UserError, OSError) as error:
                    incoming.problems.append(f"{name} did not reach main. {explain(error)}")
            elif piece.effective_attachment:
                incoming.problems.append("Only text, photos and documents reach main.")
        if incoming.files and not incoming.text:
            incoming.text = f"I sent you {', '.join(incoming.files)}."
        return incoming

    async def _save(self, file: Document | PhotoSize, name: str) -> str:
        if (file.file_size or 0) > MAX_FILE_BYTES:
            raise UserError(f"Telegram gives a bot files of up to {MAX_FILE_BYTES // 2**20} MiB.")
        data = await self._api.download(file.file_id)
        return f"{_FOLDER}/{await asyncio.to_thread(_write_new, self._workspace / _FOLDER, name, data)}"


def text_of(message: Message) -> str:
    """Its text or its caption, with the address of each link that stands behind words."""
    data = (message.text or message.caption or "").encode("utf-16-le", "surrogatepass")
    links = (
        it for it in (*message.entities, *message.caption_entities) if it.type == MessageEntity.TEXT_LINK
    )
    for link in sorted(links, key=lambda it: it.offset + it.length, reverse=True):
        end = 2 * (link.offset + link.length)
        data = data[:end] + f" ({link.url})".encode("utf-16-le") + data[end:]
    return data.decode("utf-16-le", "replace")


def _length(message: Message) -> int:
    return len((message.text or "").encode("utf-16-le", "surrogatepass")) // 2


def _file_of(message: Message) -> Document | PhotoSize | None:
    if message.photo:
        return max(message.photo, key=lambda size: size.width * size.height)
    return None if message.animation else message.document


def _may_go_on(message: Message) -> bool:
    return bool(message.media_group_id) or _length(message) >= _MAY_BE_SPLIT


def _follows(before: Message, message: Message) -> bool:
    if before.media_group_id:
        return message.media_group_id == before.media_group_id
    is_command = re.fullmatch(r"/\w+(@\w+)?", message.text or "")
    return bool(message.text) and not is_command and (message.date - before.date).total_seconds() <= 2


def _safe_name(name: str) -> str:
    """A file name that is safe to use. The sender chose it, so it may hold a path or be too long."""
    path = Path(one_line(name, 1000).replace("\\", "/").rpartition("/")[2].lstrip(". ") or "file")
    return path.stem[:50] + path.suffix[:10]


def _write_new(folder: Path, name: str, data: bytes) -> str:
    """Write the file under a name that nothing has yet, and give that name."""
    # A confined command could have made this link, to have the file written elsewhere.
    if folder.is_symlink():
        raise UserError(f"{folder} is a link. Remove it.")
    folder.mkdir(parents=True, exist_ok=True)
    wanted = Path(name)
    numbered = (f"{wanted.stem}-{number}{wanted.suffix}" for number in itertools.count(2))
    while True:
        try:
            with (folder / name).open("xb") as file:
                file.write(data)
        except FileExistsError:
            name = next(numbered)
        else:
            return name
