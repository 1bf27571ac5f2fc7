"""Writing and editing files."""

import asyncio
import os
import re
import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path
from weakref import WeakValueDictionary

from wildgecu_tui.errors import UserError
from wildgecu_tui.home.diff import diff
from wildgecu_tui.home.files import write_bytes
from wildgecu_tui.text import plural
from wildgecu_tui.tools.read import open_regular
from wildgecu_tui.tools.tool import Context, Result, basic_tool

_MAX_BYTES = 10 * 2**20
_BOM = "\ufeff"
_LINE_END = re.compile(r"\r?\n")
# Gets the file's text, or None if there is no file, and gives the new text.
Change = Callable[[str | None], str]

# Edits to a file queue up by who would be asked, so that an open approval holds up no other session.
_queues: WeakValueDictionary[tuple[Path, object], asyncio.Lock] = WeakValueDictionary()
_replacing = threading.Lock()


@basic_tool
async def write_file(context: Context, path: str, content: str) -> Result:
    """Create or replace a file, making its folders."""
    return await _change_file(context, "write_file", path, partial(_rewritten, content))


@basic_tool
async def edit_file(
    context: Context, path: str, old_string: str, new_string: str, replace_all: bool = False
) -> Result:
    """Replace exact text in a file. old_string must occur once, unless replace_all."""
    if not old_string:
        raise UserError("old_string is empty. To write a whole file, use write_file.")
    return await _change_file(
        context, "edit_file", path, partial(_edited, old_string, new_string, replace_all)
    )


async def _change_file(context: Context, tool: str, path_text: str, change: Change) -> Result:
    permissions = context.permissions
    path = permissions.resolve(path_text)
    async with _queues.setdefault((path, permissions.approver), asyncio.Lock()):
        await permissions.reach(tool, path_text, write=True)
        try:
            before, after, shown = await asyncio.to_thread(_prepare, path, change)
        except UserError:
            # Why it failed tells something about the file, which is as good as reading it.
            await permissions.check_path(tool, path_text, write=False)
            raise
        if await permissions.check_path(tool, path_text, write=True, diff=shown) != path:
            raise _changed_meanwhile(path)
        await asyncio.to_thread(_replace, path, before, after)
    verb = "Created" if before is None else "Changed" if after != before else "Nothing changed in"
    return Result(f"{verb} {path_text} ({plural(len(after), 'byte')}).", diff=shown)


def _prepare(path: Path, change: Change) -> tuple[bytes | None, bytes, str]:
    before = _content(path)
    if before is not None and not os.access(path, os.W_OK):
        raise UserError(f"{path} is read-only.")
    # Bytes that are not UTF-8 come through an edit as they were.
    old = None if before is None else before.decode(errors="surrogateescape")
    new = change(old)
    shown = diff(str(path), "[binary data]\n" if old and "\0" in old else old or "", new)
    return before, new.encode(errors="surrogateescape"), shown


def _replace(path: Path, before: bytes | None, after: bytes) -> None:
    with _replacing:
        if _content(path) != before:
            raise _changed_meanwhile(path)
        if after != before:
            write_bytes(path, after)


def _content(path: Path) -> bytes | None:
    if not os.path.lexists(path):
        return None
    with open_regular(path) as file:
        data = file.read(_MAX_BYTES + 1)
    if len(data) > _MAX_BYTES:
        raise UserError(f"{path} is over {_MAX_BYTES // 2**20} MiB. Change it with bash.")
    return data


def _changed_meanwhile(path: Path) -> UserError:
    return UserError(f"{path} changed while this call waited, so nothing was written. Read it again.")


def _rewritten(content: str, old: str | None) -> str:
    """`read_file` shows neither a BOM nor CRLF, so a rewrite keeps the file's own."""
    if not old or "\0" in old:
        return content
    if _usual_line_end(old) == "\r\n":
        content = _LINE_END.sub("\r\n", content)
    return _BOM + content.removeprefix(_BOM) if old.startswith(_BOM) else content


def _edited(old_string: str, new_string: str, replace_all: bool, text: str | None) -> str:
    if text is None:
        raise UserError("There is no such file. To make one, use write_file.")
    if "\0" in text:
        raise UserError("This file is binary, not UTF-8 text.")
    wanted = re.compile(_LINE_END.pattern.join(map(re.escape, _LINE_END.split(old_string))))
    new_lines = _LINE_END.split(new_string)
    usual_end = _usual_line_end(text)

    def replacement(match: re.Match[str]) -> str:
        own_end = _LINE_END.search(match[0])
        return (own_end[0] if own_end else usual_end).join(new_lines)

    count = len(wanted.findall(text))
    if count == 0:
        raise UserError("old_string is not in the file. Read it, and copy the text with its indentation.")
    if count > 1 and not replace_all:
        raise UserError(f"old_string occurs {count} times. Include more lines around it, or set replace_all.")
    if count * (len(new_string) - len(old_string)) > _MAX_BYTES:
        raise UserError(f"This would add over {_MAX_BYTES // 2**20} MiB to the file.")
    return wanted.sub(replacement, text)


def _usual_line_end(text: str) -> str:
    return "\r\n" if text.count("\r\n") * 2 > text.count("\n") else "\n"
