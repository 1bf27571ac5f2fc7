"""The change to a file, as the user sees it."""

import re
from contextlib import suppress
from difflib import unified_diff
from itertools import takewhile
from pathlib import Path

from wildgecu_tui.errors import UserError
from wildgecu_tui.home.files import read_text
from wildgecu_tui.text import clip, encodable

_CONTEXT = 3
_MAX_COMPARED_LINES = 3000  # difflib's time grows with the square, or worse
_MAX_CHARS = 1_000_000
_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_HUNK_START = re.compile(r"(?<=[-+])\d+")


def diff(name: str, before: str, after: str) -> str:
    """A unified diff, which stays quick on a long file."""
    old, new = (_LINE.findall(text.removeprefix("\ufeff").replace("\r\n", "\n")) for text in (before, after))
    if old == new:
        return ""
    start = max(_alike(old, new) - _CONTEXT, 0)
    old, new = old[start:], new[start:]
    end = max(_alike(old[::-1], new[::-1]) - _CONTEXT, 0)
    old, new = old[: len(old) - end], new[: len(new) - end]
    if min(len(old), len(new)) > _MAX_COMPARED_LINES:
        lines = [f"@@ -1,{len(old)} +1,{len(new)} @@\n", *(f"-{x}" for x in old), *(f"+{x}" for x in new)]
    else:
        lines = list(unified_diff(old, new, n=_CONTEXT))[2:]
    body = "".join(_finished(line, start) for line in lines)
    return encodable(clip(f"--- {name}\n+++ {name}\n{body}", _MAX_CHARS))


def _alike(old: list[str], new: list[str]) -> int:
    return sum(takewhile(bool, map(str.__eq__, old, new)))


def _finished(line: str, start: int) -> str:
    if line.startswith("@@"):
        return _HUNK_START.sub(lambda number: str(int(number[0]) + start), line)
    return line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"


def proposed_diff(path: Path, old: str | None, new: str, *, everywhere: bool = False) -> str:
    """`old` is the part that `new` replaces, or None if `new` is the whole file.

    Where the file cannot be read as text, or does not hold `old`, it is the diff of the two texts alone.
    """
    before = old or ""
    with suppress(UserError, OSError):
        text = read_text(path)
        before = text if before in text else before
    after = before.replace(old, new, -1 if everywhere else 1) if old else new
    return encodable(diff(path.name, before, after))
