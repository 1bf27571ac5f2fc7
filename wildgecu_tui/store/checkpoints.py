"""Which files each turn changed. Their contents are in the home's `checkpoints/`."""

import stat
import time
from collections.abc import Iterable
from typing import NamedTuple

import msgspec
from msgspec import Struct, field

from wildgecu_tui.store.db import Database, transaction
from wildgecu_tui.text import one_line


class FileVersion(NamedTuple):
    """What is at a path: a file, a link, a folder or nothing."""

    mode: int = 0  # as `stat` gives it, with the kind
    blob: str = ""  # names a file's content, or a link's target
    size: int = 0

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)


ABSENT = FileVersion()


class Checkpoint(Struct):
    session_id: str
    folder: bytes
    message_id: int  # of the turn's prompt
    title: str
    created_at: float = field(default_factory=time.time)
    open: bool = False  # a call that can change files is under way, or was when the engine was killed
    uncovered: dict[str, str] = {}  # the paths that changed and are not recorded, and why
    id: int = 0


class Change(Struct):
    """A change to one path. A turn has several for a path only if somebody else changed it in between."""

    checkpoint_id: int
    path: bytes
    before: FileVersion
    after: FileVersion
    doubt: str = ""  # why it may be somebody else's
    undone: int = 0  # the number of the undo that took it back, or 0; a redo takes the highest
    stuck: bool = False  # the last try to undo or redo it left it as it was
    id: int = 0

    @property
    def is_folder(self) -> bool:
        return not (self.before.blob or self.after.blob)


_OF_PATH = "FROM changes WHERE checkpoint_id = ? AND path = ?"
_OF_SESSION = "FROM changes JOIN checkpoints ON checkpoints.id = checkpoint_id WHERE session_id = ?"


def create(db: Database, checkpoint: Checkpoint) -> None:
    cursor = db.execute(
        "INSERT INTO checkpoints (session_id, folder, message_id, title, created_at) VALUES (?, ?, ?, ?, ?)",
        msgspec.structs.astuple(checkpoint)[:5],
    )
    checkpoint.id = cursor.lastrowid or 0


def last_prompt(db: Database, session_id: str) -> tuple[int, str]:
    """The id and the start of the message that began the session's last turn."""
    row = db.execute(
        "SELECT id, content FROM messages WHERE session_id = ? AND kind = 'user'"
        " AND json_extract(rest, '$.steers') IS NULL ORDER BY id DESC LIMIT 1",
        (session_id,),
    ).fetchone()
    return (row[0], one_line(row[1].strip().partition("\n")[0], 50)) if row else (0, "")


def save(db: Database, checkpoint: Checkpoint) -> None:
    db.execute(
        "UPDATE checkpoints SET open = ?, uncovered = ? WHERE id = ?",
        (checkpoint.open, msgspec.json.encode(checkpoint.uncovered).decode(), checkpoint.id),
    )


def of_session(db: Database, session_id: str) -> list[Checkpoint]:
    """The checkpoints of the session's turns that changed something, oldest first."""
    changed = "uncovered != '{}' OR EXISTS (SELECT 1 FROM changes WHERE checkpoint_id = checkpoints.id)"
    return _select(db, f"session_id = ? AND ({changed})", session_id)


def left_open(db: Database) -> list[Checkpoint]:
    return _select(db, "open")


def add_change(db: Database, change: Change) -> None:
    """Record a change. If it continues the turn's last change to that path, the two are joined."""
    found = _changes(db, _OF_PATH, change.checkpoint_id, change.path)
    if found and found[-1].after == change.before and bool(found[-1].doubt) == bool(change.doubt):
        db.execute("DELETE FROM changes WHERE id = ?", (found[-1].id,))
        change = msgspec.structs.replace(change, before=found[-1].before)
    if change.before != change.after:
        db.execute(
            "INSERT INTO changes (checkpoint_id, path, before, after, doubt, is_folder)"
            " SELECT id, ?, ?, ?, ?, ? FROM checkpoints WHERE id = ?",
            (
                change.path,
                *(msgspec.json.encode(version).decode() for version in (change.before, change.after)),
                change.doubt,
                change.is_folder,
                change.checkpoint_id,
            ),
        )


def created(db: Database, checkpoint_id: int, path: bytes) -> bool:
    found = _changes(db, _OF_PATH, checkpoint_id, path)
    return bool(found) and found[0].before == ABSENT


def ends_with(db: Database, checkpoint_id: int, path: bytes, version: FileVersion) -> bool:
    """Whether the turn's last recorded change to that path left this version."""
    found = _changes(db, _OF_PATH, checkpoint_id, path)
    return bool(found) and found[-1].after == version


def changes(db: Database, session_id: str) -> list[Change]:
    """Oldest first."""
    return _changes(db, _OF_SESSION, session_id)


def mark(db: Database, marked: Iterable[Change]) -> None:
    with transaction(db):
        db.executemany(
            "UPDATE changes SET undone = ?, stuck = ? WHERE id = ?",
            ((change.undone, change.stuck, change.id) for change in marked),
        )


def last_undo(db: Database, session_id: str) -> int:
    return int(db.execute(f"SELECT max(undone) {_OF_SESSION}", (session_id,)).fetchone()[0] or 0)


def count_files(db: Database, session_id: str) -> int:
    """How many files the session has changed, with those that were taken back."""
    query = f"SELECT count(DISTINCT path) {_OF_SESSION} AND NOT is_folder"
    return int(db.execute(query, (session_id,)).fetchone()[0])


def was_told(db: Database, session_id: str, notice: str) -> bool:
    query = "SELECT 1 FROM messages WHERE session_id = ? AND kind = 'notice' AND content = ?"
    return bool(db.execute(query, (session_id, notice)).fetchone())


def blobs(db: Database, folder: bytes) -> set[str]:
    found = _changes(db, "FROM changes JOIN checkpoints c ON c.id = checkpoint_id WHERE folder = ?", folder)
    return {version.blob for change in found for version in (change.before, change.after)}


def folders(db: Database) -> list[bytes]:
    return [row[0] for row in db.execute("SELECT DISTINCT folder FROM checkpoints")]


def older_than(db: Database, moment: float) -> list[int]:
    """The ids of the checkpoints from before that time, oldest first."""
    rows = db.execute("SELECT id FROM checkpoints WHERE created_at < ? ORDER BY id", (moment,))
    return [row[0] for row in rows]


def delete(db: Database, ids: Iterable[int]) -> None:
    with transaction(db):
        db.executemany("DELETE FROM checkpoints WHERE id = ?", ((each,) for each in ids))


def _select(db: Database, condition: str, *values: object) -> list[Checkpoint]:
    rows = db.execute(f"SELECT * FROM checkpoints WHERE {condition} ORDER BY id", values)
    decoded = ({**row, "uncovered": msgspec.json.decode(row["uncovered"])} for row in rows)
    return [msgspec.convert(row, Checkpoint, strict=False) for row in decoded]


def _changes(db: Database, clause: str, *values: object) -> list[Change]:
    rows = db.execute(f"SELECT changes.* {clause} ORDER BY changes.id", values)
    decoded = ({**row, **{key: msgspec.json.decode(row[key]) for key in ("before", "after")}} for row in rows)
    return [msgspec.convert(row, Change, strict=False) for row in decoded]
