"""An agent's MEMORY.md, and every version of it.

Writers in all processes take turns on the database's write lock, and each first keeps what it finds in
the file. So a change is never lost, even one made in an editor.
"""

import time
from collections import Counter
from typing import Literal, NamedTuple

from msgspec import Struct

from wildgecu_tui.errors import UserError
from wildgecu_tui.home import facts
from wildgecu_tui.home.files import read_text, write_text
from wildgecu_tui.home.home import Home
from wildgecu_tui.store.db import Database, is_read_only, transaction
from wildgecu_tui.text import encodable, one_line

TARGET_CHARS = 4_000

# `original`: the file as it was first seen. `edit`: in the app or by `memory edit`. `hand`: outside them.
Source = Literal["original", "curation", "remember", "forget", "edit", "hand", "undo", "restore"]


class Version(Struct):
    number: int
    at: float
    source: Source
    added: int  # lines
    removed: int
    summary: str
    undoes_to: int | None


class Difference(NamedTuple):
    """The lines that came and went. Blank lines and moved ones do not count."""

    added: list[str]
    removed: list[str]

    @classmethod
    def between(cls, before: str, after: str) -> "Difference":
        old, new = (Counter(filter(None, map(str.strip, text.splitlines()))) for text in (before, after))
        return cls(list((new - old).elements()), list((old - new).elements()))

    @property
    def summary(self) -> str:
        """The first line that says something, and how many others there are."""
        lines = self.added or self.removed
        telling = [line for line in lines if not line.startswith("#")] or lines
        if not telling:
            return "rearranged"
        more = f" (and {len(telling) - 1} more)" if telling[1:] else ""
        return ("" if self.added else "dropped: ") + one_line(telling[0].removeprefix("- "), 100) + more


class ChangedMeanwhile(UserError):
    pass


def current(db: Database, home: Home) -> str:
    """The file's text. If it was changed by hand, that becomes a version."""
    text = read_text(home.memory_file)
    if text == _latest(db, home).text or is_read_only(db):
        return text
    with transaction(db):  # another process may have been between its write and its commit
        text, latest = read_text(home.memory_file), _latest(db, home)
        if text != latest.text:
            at = min(home.memory_file.stat().st_mtime, time.time()) if text else time.time()
            _record(db, home, text, "hand" if latest.number else "original", latest.number or None, at)
    return text


def save(db: Database, home: Home, text: str, source: Source, *, base: str) -> Version | None:
    """Replace the text, if it still is `base`. Gives None if that changes nothing."""
    # This is committed first, so that a hand edit gets its version even if it makes this save fail.
    current(db, home)
    with transaction(db):
        if current(db, home) != base:
            raise ChangedMeanwhile(f"{home.memory_file} was changed meanwhile. Look at it, and try again.")
        if text == base:
            return None
        return _write(db, home, text, source, _latest(db, home).number)


def append(db: Database, home: Home, fact: str, replaces: str = "") -> tuple[str, str]:
    """Add the fact, at the end or in place of another, as one version. Gives the text before and after."""
    with transaction(db):
        before = current(db, home)
        after = facts.replaced(before, replaces, fact) if replaces.strip() else facts.added(before, fact)
        save(db, home, after, "remember", base=before)
    return before, after


def remove(db: Database, home: Home, fact: str) -> tuple[str, str]:
    """Take the fact out. Gives the text before and after."""
    with transaction(db):
        before = current(db, home)
        after = facts.replaced(before, fact, "")
        save(db, home, after, "forget", base=before)
    return before, after


def undo(db: Database, home: Home) -> Version:
    """Take back the latest change. An undo is a version too, but the next one steps over it."""
    with transaction(db):
        current(db, home)
        target = _latest(db, home).undoes_to
        if target is None:
            raise UserError(f"There is nothing to undo in the memory of {home.name}.")
        earlier = _stored(db, home, target)
        return _write(db, home, earlier.text, "undo", earlier.undoes_to)


def restore(db: Database, home: Home, number: int) -> Version | None:
    """Make an earlier version the current one. Gives None if the text is that already."""
    with transaction(db):
        return save(db, home, text_of(db, home, number), "restore", base=current(db, home))


def versions(db: Database, home: Home, limit: int = -1) -> list[Version]:
    """The newest first."""
    current(db, home)
    query = f"SELECT {_COLUMNS} FROM memory_versions WHERE agent = ? ORDER BY number DESC LIMIT ?"
    return [Version(*row) for row in db.execute(query, (home.name, limit))]


def text_of(db: Database, home: Home, number: int) -> str:
    if not 0 < number < 2**62 or _stored(db, home, number).number != number:
        raise UserError(f"{home.name} has no memory version {number}. `wildgecu memory log` shows them.")
    return _stored(db, home, number).text


def diff_of(db: Database, home: Home, number: int) -> str:
    """What that version changed, as a unified diff."""
    from wildgecu_tui.home.diff import diff

    return diff(home.memory_file.name, _stored(db, home, number - 1).text, text_of(db, home, number))


def struck_out(db: Database, home: Home, since: float) -> list[str]:
    """The lines that the user or a tool has taken out since then, and that are still gone."""
    rows = db.execute(
        "SELECT old.text, new.text FROM memory_versions new"
        " JOIN memory_versions old ON old.agent = new.agent AND old.number = new.number - 1"
        " WHERE new.agent = ? AND new.at >= ? AND new.source != 'curation'",
        (home.name, since),
    )
    gone = dict.fromkeys(line for row in rows for line in Difference.between(*row).removed)
    return Difference.between("\n".join(gone), _latest(db, home).text).removed


_COLUMNS = ", ".join(Version.__struct_fields__)


class _Stored(NamedTuple):
    """A stored version. The defaults are version 0, the empty file that comes before the first."""

    number: int = 0
    text: str = ""
    undoes_to: int | None = None


def _stored(db: Database, home: Home, number: int) -> _Stored:
    """That version, or the last one before it."""
    row = db.execute(
        "SELECT number, text, undoes_to FROM memory_versions WHERE agent = ? AND number <= ?"
        " ORDER BY number DESC LIMIT 1",
        (home.name, number),
    ).fetchone()
    return _Stored(*row or ())


def _latest(db: Database, home: Home) -> _Stored:
    return _stored(db, home, 2**62)


def _write(db: Database, home: Home, text: str, source: Source, undoes_to: int | None) -> Version:
    home.agent(home.name)  # This raises for a removed agent, whose folder the write would bring back.
    # The text is stored as it will be read back, since any difference would look like a hand edit.
    text = encodable(text).replace("\r\n", "\n").replace("\r", "\n").lstrip("\ufeff")
    version = _record(db, home, text, source, undoes_to, time.time())
    write_text(home.memory_file, text)
    return version


def _record(db: Database, home: Home, text: str, source: Source, undoes_to: int | None, at: float) -> Version:
    latest = _latest(db, home)
    change = Difference.between(latest.text, text)
    row = (latest.number + 1, at, source, len(change.added), len(change.removed), change.summary, undoes_to)
    db.execute(
        f"INSERT INTO memory_versions (agent, text, {_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (home.name, text, *row),
    )
    return Version(*row)
