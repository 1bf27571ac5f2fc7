"""Finds a file whose name looks the same as the one that was typed, but is made of other characters.

macOS puts a narrow space before a screenshot's AM, stores accents apart from their letters, and curls quotes.
Neither a person nor a model can see that, or type it again.
"""

import os
import unicodedata
from pathlib import Path

_STRAIGHT = str.maketrans("‘’ʼ“”‐‑–—", "'''\"\"----")


def true_name(folder: Path, name: str) -> str:
    """The name of the file that was meant.

    A part of the path that does not exist is replaced if exactly one entry in its folder looks the same.
    """
    path = Path(os.path.expanduser(name))  # noqa: PTH111  (unlike pathlib's, it never raises)
    if os.path.lexists(folder / path):
        return name
    found = Path()
    for part in path.parts:
        missing = not os.path.lexists(folder / found / part)
        found /= _only_twin(folder / found, part) if missing else part
    return name if found == path else str(found)


def _only_twin(folder: Path, name: str) -> str:
    try:
        entries = os.listdir(folder)  # noqa: PTH208
    except (OSError, ValueError):
        return name
    look = _look(name)
    twins = [entry for entry in entries if _look(entry) == look]
    return twins[0] if len(twins) == 1 else name


def _look(name: str) -> str:
    if name.isascii():
        return name
    shown = (c for c in unicodedata.normalize("NFC", name) if unicodedata.category(c) != "Cf")
    return "".join(" " if c.isspace() else c for c in shown).translate(_STRAIGHT)
