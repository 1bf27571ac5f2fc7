"""Markdown files that begin with YAML between two `---` lines."""

import re
from pathlib import Path
from typing import NamedTuple

from wildgecu_tui.home.files import FileError
from wildgecu_tui.imports import lazy_pattern

_OPENING = lazy_pattern(r"\s*---[ \t]*\r?\n")
_CLOSING = lazy_pattern(r"^---[ \t]*(?:\r?\n|\Z)", re.MULTILINE)


class FrontMatterFile(NamedTuple):
    """Joined in order, the four parts are the file's text again."""

    opening: str
    header: str
    closing: str
    body: str

    @property
    def header_line(self) -> int:
        return self.opening.count("\n") + 1


def begins(text: str) -> bool:
    return bool(_OPENING.match(text))


def split(text: str, path: Path) -> FrontMatterFile:
    opening = _OPENING.match(text)
    if not opening:
        raise FileError(path, "the front matter is missing. Start the file with a line of three dashes.", 1)
    closing = _CLOSING.search(text, opening.end())
    if not closing:
        line = opening[0].count("\n")
        raise FileError(path, "the front matter never ends. Close it with a line of three dashes.", line)
    return FrontMatterFile(
        opening[0], text[opening.end() : closing.start()], closing[0], text[closing.end() :]
    )
