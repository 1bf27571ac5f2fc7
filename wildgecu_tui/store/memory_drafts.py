"""Edits to an agent's files, which outlive the editor until they are saved or thrown away."""

from collections import defaultdict
from difflib import SequenceMatcher
from pathlib import Path

from wildgecu_tui.home.files import read_text, write_text
from wildgecu_tui.home.home import Home
from wildgecu_tui.store import memory
from wildgecu_tui.store.db import Database


class FileDraft:
    """An edit of one file. It starts from the unsaved edit if there is one, and else from the file."""

    def __init__(self, db: Database, home: Home, path: Path) -> None:
        self.path = path
        self._db, self._home, self._key = db, home, str(path.relative_to(home.root))
        kept = db.execute("SELECT base, text FROM drafts WHERE file = ?", (self._key,)).fetchone()
        self.base: str = kept["base"] if kept else self.on_disk()
        self.text: str = kept["text"] if kept else self.base

    @property
    def edited(self) -> bool:
        return self.text != self.base

    def on_disk(self) -> str:
        return read_text(self.path)

    def keep(self) -> None:
        if not self.edited:
            self.discard()
            return
        values = (self._key, self._home.name, self.base, self.text)
        self._db.execute("INSERT OR REPLACE INTO drafts VALUES (?, ?, ?, ?)", values)

    def discard(self) -> None:
        self.text = self.base
        self._db.execute("DELETE FROM drafts WHERE file = ?", (self._key,))

    def merge(self) -> None:
        """Take in what has happened to the file since the edit began."""
        theirs = self.on_disk()
        self.base, self.text = theirs, _merged(self.base, theirs, self.text)

    def save(self) -> None:
        """Raises `ChangedMeanwhile` if the file is no longer `base`. A draft that fails to save is kept."""
        self.keep()
        if not self.edited:
            return
        text = self.text if self.text.endswith("\n") or not self.text else self.text + "\n"
        if self.path == self._home.memory_file:
            memory.save(self._db, self._home, text, "edit", base=self.base)
        elif self.on_disk() == self.base:
            # This raises for a removed agent, whose folder the write would bring back.
            self._home.agent(self._home.name)
            write_text(self.path, text)
        else:
            raise memory.ChangedMeanwhile(f"{self.path} was changed meanwhile.")
        self.discard()


def unsaved(db: Database, home: Home) -> set[Path]:
    return {home.root / file for (file,) in db.execute("SELECT file FROM drafts")}


def _merged(base: str, *edits: str) -> str:
    """Merge edits of `base`.

    A line goes if any edit dropped it, and is added if any edit added it, so a conflict keeps both sides.
    """
    lines = base.splitlines()
    dropped: set[int] = set()
    added: dict[int, list[str]] = defaultdict(list)
    for edit in map(str.splitlines, edits):
        for tag, start, end, first, last in SequenceMatcher(None, lines, edit).get_opcodes():
            if tag != "equal":
                dropped.update(range(start, end))
                added[start] += [line for line in edit[first:last] if not line or line not in added[start]]
    merged = []
    for index, line in enumerate(lines):
        merged += added[index] if index in dropped else [*added[index], line]
    return "".join(f"{line}\n" for line in (*merged, *added[len(lines)]))
