"""Reading files and folders."""

import asyncio
import io
import os
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from wildgecu_tui.access.action import Permit
from wildgecu_tui.errors import UserError, explain
from wildgecu_tui.store.messages import Attachment
from wildgecu_tui.text import encodable
from wildgecu_tui.tools import documents
from wildgecu_tui.tools.output import MAX_CHARS, page_of_lines
from wildgecu_tui.tools.tool import Context, Result, does

_MAX_LINES = 2000
_MAX_ENTRIES = 500
_BLOCK_CHARS = 1 << 18
_SEEK_SECONDS = 10


@does("read", "path", basic=True)
async def read_file(
    _context: Context, permit: Permit, path: str, offset: int = 1, limit: int = _MAX_LINES, column: int = 0
) -> str | Result:
    """Read text, a PDF or an image: `limit` lines or pages from `offset`."""
    place = max(offset, 1), limit if 0 < limit < _MAX_LINES else _MAX_LINES, max(column, 0)
    if document := await read_document(encodable(path), permit.path, *place):
        return document.text or Result.of_image(document)
    return await asyncio.to_thread(_read_page, permit.path, *place)


@does("read", "path", basic=True)
async def list_dir(_context: Context, permit: Permit, path: str = ".", offset: int = 0) -> str:
    """List a folder."""
    return await listing(permit.path, offset)


async def listing(folder: Path, offset: int = 0) -> str:
    names = await asyncio.to_thread(_names, folder)
    return page_of_lines(names, offset, _MAX_ENTRIES) or ("[No more.]" if names else "[The folder is empty.]")


async def read_document(
    name: str, path: Path, page: int = 1, pages: int | None = None, column: int = 0
) -> Attachment | None:
    """The text of a PDF, or an image. None for a file that can be read as text."""

    def image_or_start() -> Attachment | bytes:
        with open_regular(path) as file:
            if documents.image_type(start := file.peek()):
                return documents.as_image(name, file.read(documents.MAX_IMAGE_BYTES + 1))
            return start

    found = await asyncio.to_thread(image_or_start)
    if isinstance(found, Attachment):
        return found
    if documents.is_pdf(found):
        return Attachment(name, await documents.pdf_text(name, path, page, pages, column))
    if b"\0" in found:
        raise UserError(f"{name} is binary ({path.stat().st_size:,} bytes), not {documents.READABLE}.")
    return None


@contextmanager
def open_regular(path: Path) -> Iterator[io.BufferedReader]:
    """Open a plain file. A pipe or a device, which could block or never end, is refused."""
    try:
        mode = path.stat().st_mode
        if stat.S_ISDIR(mode):
            raise UserError(f"{path} is a folder. Use list_dir.")
        if not stat.S_ISREG(mode):
            raise UserError(f"{path} is a device, a pipe or a socket, not a regular file.")
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise UserError(explain(error)) from error


def _read_page(path: Path, line: int, limit: int, column: int) -> str:
    with open_regular(path) as file:
        text = _text_from(io.TextIOWrapper(file, "utf-8-sig", "replace"), line, column)
    if not text:
        return "[The file is empty.]" if (line, column) == (1, 0) else "[The file ends before this point.]"
    *whole, rest = text[:MAX_CHARS].split("\n", limit)
    if len(text) <= MAX_CHARS and (len(whole) < limit or not rest):
        return text
    if not whole:
        return f"{rest}\n[Cut inside a long line. Go on with offset={line}, column={column + MAX_CHARS}.]"
    return "\n".join([*whole, f"[Cut: there is more. Go on with offset={line + len(whole)}.]"])


def _text_from(file: TextIO, line: int, column: int) -> str:
    """The text from that line and column on: over `MAX_CHARS` of it, if the file has that much.

    What comes before is skipped in blocks, and not kept in memory.
    """
    deadline = time.monotonic() + _SEEK_SECONDS
    while block := file.read(_BLOCK_CHARS):
        if time.monotonic() > deadline:
            raise UserError("That is too far into this file. Use bash with tail or sed.")
        if (count := block.count("\n")) < line - 1:
            line -= count
            continue
        block, line = block.split("\n", line - 1)[-1], 1
        if column < len(block):
            return block[column:] + file.read(MAX_CHARS)
        column -= len(block)
    return ""


def _names(folder: Path) -> list[str]:
    try:
        with os.scandir(folder) as entries:
            return sorted(entry.name + _mark(entry) for entry in entries)
    except OSError as error:
        raise UserError(explain(error)) from error


def _mark(entry: os.DirEntry[str]) -> str:
    if entry.is_symlink():
        return " (link)"
    return "/" if entry.is_dir() else ""
