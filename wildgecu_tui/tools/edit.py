"""Writing and editing files."""

import asyncio
import os
import re
import threading
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from wildgecu_tui.access.action import Action, Permit
from wildgecu_tui.errors import UserError
from wildgecu_tui.home.diff import diff
from wildgecu_tui.home.files import write_bytes
from wildgecu_tui.text import plural
from wildgecu_tui.tools.read import open_regular
from wildgecu_tui.tools.tool import Context, Result, does

_MAX_BYTES = 10 * 2**20
_BOM = "\ufeff"
_LINE_END = re.compile(r"\r?\n")
_NOT_UTF8 = re.compile("[\udc80-\udcff]")  # the bytes that could not be decoded
# Gets the file's text, or None if there is no file, and gives the new text.
Change = Callable[[str | None], str]

_replacing = threading.Lock()


async def _describe_write(context: Context, action: Action, content: str, **_: object) -> Action:
    return await _with_diff(context, action, partial(_rewritten, content))


async def _describe_edit(
    context: Context, action: Action, old_string: str, new_string: str, replace_all: bool, **_: object
) -> Action:
    if not old_string:
        raise UserError("old_string is empty. To write a whole file, use write_file.")
    return await _with_diff(context, action, partial(_edited, old_string, new_string, replace_all))


@does("write", "path", _describe_write, basic=True)
async def write_file(_context: Context, permit: Permit, path: str, content: str) -> Result:
    """Create or replace a file, making its folders."""
    return await asyncio.to_thread(_apply, permit, path, partial(_rewritten, content))


@does("write", "path", _describe_edit, basic=True)
async def edit_file(
    _context: Context, permit: Permit, path: str, old_string: str, new_string: str, replace_all: bool = False
) -> Result:
    """Replace exact text in a file. old_string must occur once, unless replace_all."""
    return await asyncio.to_thread(
        _apply, permit, path, partial(_edited, old_string, new_string, replace_all)
    )


async def _with_diff(context: Context, action: Action, change: Change) -> Action:
    try:
        _, _, shown = await asyncio.to_thread(_prepare, Path(action.subject), change)
    except UserError:
        # The error reveals something of the file's content, so it needs the permission to read.
        await context.permissions.permit(replace(action, effect="read"))
        raise
    return replace(action, diff=shown)


def _apply(permit: Permit, name: str, change: Change) -> Result:
    """Apply the change to the file as it is now, unless the diff is not the one that the user approved."""
    with _replacing:
        try:
            before, after, shown = _prepare(permit.path, change)
        except UserError as error:
            raise _changed_meanwhile(permit.path) from error
        if permit.asked and shown != permit.action.diff:
            raise _changed_meanwhile(permit.path)
        if after != before:
            write_bytes(permit.path, after)
    verb = "Created" if before is None else "Changed" if after != before else "Nothing changed in"
    return Result(f"{verb} {name} ({plural(len(after), 'byte')}).", diff=shown)


def _prepare(path: Path, change: Change) -> tuple[bytes | None, bytes, str]:
    before = _content(path)
    if before is not None and not os.access(path, os.W_OK):
        raise UserError(f"{path} is read-only.")
    # Bytes that are not UTF-8 come through an edit as they were.
    old = None if before is None else before.decode(errors="surrogateescape")
    new = change(old)
    shown = diff(str(path), "[binary data]\n" if old and "\0" in old else old or "", new)
    return before, new.encode(errors="surrogateescape"), shown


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
    """The new content with the old file's BOM and line ends, which `read_file` does not show the model."""
    if not old or "\0" in old:
        return content
    _require_utf8(old, "Rewriting it would damage its accents")
    if _usual_line_end(old) == "\r\n":
        content = _LINE_END.sub("\r\n", content)
    return _BOM + content.removeprefix(_BOM) if old.startswith(_BOM) else content


def _edited(old_string: str, new_string: str, replace_all: bool, text: str | None) -> str:
    if text is None:
        raise UserError("There is no such file. To make one, use write_file.")
    if "\0" in text:
        raise UserError("This file is binary, not UTF-8 text.")
    if not (old_string + new_string).isascii():
        _require_utf8(text, "Only ASCII text can be found or added in it")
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


def _require_utf8(text: str, consequence: str) -> None:
    if found := _NOT_UTF8.search(text):
        line = text.count("\n", 0, found.start()) + 1
        raise UserError(
            f"This file is not UTF-8 (see line {line}). {consequence}, so nothing was written. "
            "Use edit_file with ASCII text alone, or ask the user for its encoding and convert it with iconv."
        )


def _usual_line_end(text: str) -> str:
    return "\r\n" if text.count("\r\n") * 2 > text.count("\n") else "\n"
