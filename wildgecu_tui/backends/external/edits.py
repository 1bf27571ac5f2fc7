"""The diff that the user is shown before an external agent edits a file."""

from contextlib import suppress
from pathlib import Path

from wildgecu_tui.errors import UserError
from wildgecu_tui.home.diff import diff
from wildgecu_tui.home.files import read_text
from wildgecu_tui.text import encodable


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
