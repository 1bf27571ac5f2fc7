"""The files that come with a prompt: those that it names with `@`, and those that its client sent."""

import asyncio
import os
import re
from collections.abc import Callable
from pathlib import Path

from wildgecu_tui.access.action import Action
from wildgecu_tui.access.policy import Denied, Policy
from wildgecu_tui.errors import UserError
from wildgecu_tui.home.files import read_text
from wildgecu_tui.store.messages import Attachment
from wildgecu_tui.text import encodable, one_line
from wildgecu_tui.tools.look_alikes import true_name
from wildgecu_tui.tools.read import listing, read_document

Warn = Callable[[str], None]

_MENTION = re.compile(r'(?<!\S)@(?:["“]([^"”\n]+)["”]|((?:\\ |\S)+))')
_PUNCTUATION = ".,;:!?)'\""
_MAX_FILES = 20
_MAX_NAMED = 5


async def mentioned_files(prompt: str, permissions: Policy, warn: Warn = lambda _: None) -> list[Attachment]:
    """Attach the files that a prompt names with `@path` or `@"path with spaces"`.

    A mention that names no file, such as a handle, stays text.
    """
    names, missing = await asyncio.to_thread(_look_up, prompt, permissions.workdir)
    if len(names) > _MAX_FILES:
        raise UserError(f"A prompt can attach {_MAX_FILES} files at most. Name fewer.")
    if missing:
        shown = [f"@{one_line(name)}" for name in missing[:_MAX_NAMED]] + ["…"] * (len(missing) > _MAX_NAMED)
        warn(f"Nothing is attached for {', '.join(shown)}: no such file in {permissions.workdir}.")
    return [await _attach(name, permissions) for name in names]


async def sent_file(name: str, permissions: Policy, warn: Warn) -> Attachment:
    """Attach a file that a client sent with its prompt.

    The sender has no draft to mend, so a file that cannot be read is still named, for a tool to open.
    """
    try:
        return await _attach(name, permissions)
    except UserError as error:
        warn(str(error))
        return Attachment(name, f"[The file is saved at this path, but was not read. {error}]")


def _look_up(prompt: str, folder: Path) -> tuple[list[str], list[str]]:
    """The names that are there, and those that are not."""
    found: dict[str, None] = {}
    missing: dict[str, None] = {}
    for quoted, bare in dict.fromkeys(_MENTION.findall(prompt)):
        bare = bare.replace("\\ ", " ")  # as a terminal writes a file that is dropped on it
        typed = [quoted] if quoted else [bare, bare.rstrip(_PUNCTUATION)]
        names = (true_name(folder, name) for name in typed if name)
        # These two tests of `os.path` never raise, whatever the name, unlike those of pathlib.
        if name := next((n for n in names if os.path.exists(folder / os.path.expanduser(n))), ""):  # noqa: PTH110, PTH111
            found[name] = None
        elif re.search(r"\w", typed[-1]):
            missing[typed[-1]] = None
    return list(found), list(missing)


async def _attach(name: str, permissions: Policy) -> Attachment:
    path = await asyncio.to_thread(permissions.resolve, name)
    is_folder, shown = path.is_dir(), encodable(name)
    try:  # A prompt can quote someone else's text, so the guard and the deny rules apply to its files.
        await permissions.screen(Action("list_dir" if is_folder else "read_file", "read", name))
    except Denied as error:
        raise UserError(f"@{shown} is in the home, or under a deny rule. Leave the @ out.") from error
    if is_folder:
        return Attachment(shown, await listing(path))
    return await read_document(shown, path) or Attachment(shown, await asyncio.to_thread(read_text, path))
