"""Opening state.db, and bringing its format up to date."""

import os
import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from wildgecu_tui.errors import UserError, explain
from wildgecu_tui.home.home import Home
from wildgecu_tui.store.words import spaced

Database = sqlite3.Connection

LOCK_SECONDS = 10.0  # how long a write waits for another connection
_BATCH_ROWS = 100
_BATCH_SECONDS = 0.05
_PAUSE_SECONDS = 0.03
_GONE = (
    "state.db was moved, replaced or deleted while in use, so nothing more can be saved. "
    "Put it back, or run `wildgecu restart`."
)
_NAMELESS = (
    "agent = iif(agent = :old, '(removed)', agent), job = iif(agent = :old, '', job),"
    " payers = replace(payers, :payer, ' ')"
)
# Each file moves `user_version` on by one. A released file never changes: add the next one.
_MIGRATIONS = sorted((Path(__file__).parent / "migrations").glob("*.sql"))


class _OnDisk(sqlite3.Connection):
    """A connection that remembers its file, since SQLite goes on writing to one that has been deleted."""

    file: Path
    opened: tuple[int, int]  # the inodes of the folder and the file


def connect(home: Home) -> Database:
    """A connection on which each statement commits at once, unless it is inside a `transaction`."""
    home.create()
    try:
        db = _open(home) if os.access(home.root, os.W_OK) else _open_to_read(home)
        db.row_factory = sqlite3.Row
        db.execute("PRAGMA foreign_keys = ON")
        db.execute("PRAGMA cache_size = -500")  # KiB, a quarter of the usual: the system caches the file too
        if _version(db) != len(_MIGRATIONS):
            _migrate(db, home)
    except (sqlite3.OperationalError, OSError) as error:
        raise UserError(explain(error)) from error
    except sqlite3.Error as error:
        raise UserError(
            f"{home.db_file} cannot be opened ({error}). "
            "If it is damaged, move it away to start with an empty history."
        ) from error
    return db


@contextmanager
def transaction(db: Database) -> Iterator[None]:
    """All or nothing. Inside another transaction, it is part of that one."""
    if db.in_transaction:
        yield
        return
    check_in_place(db)
    db.execute("BEGIN IMMEDIATE")
    with db:
        yield


def in_batches(db: Database, steps: Iterable[object]) -> None:
    """Take the steps of a large change in short transactions, with pauses in which others can write.

    It sleeps, so an event loop runs it in a thread.
    """
    left = iter(steps)
    while True:
        with transaction(db):
            deadline = time.monotonic() + _BATCH_SECONDS
            if not any(time.monotonic() > deadline for _ in left):
                return
        time.sleep(0 if db.in_transaction else _PAUSE_SECONDS)


def deleting(db: Database, table: str, condition: str, *values: object) -> Iterator[None]:
    """Steps for `in_batches`. The newest rows go first, so that what a kill leaves still makes sense."""
    rows = f"SELECT rowid FROM {table} WHERE {condition} ORDER BY rowid DESC LIMIT {_BATCH_ROWS}"
    while db.execute(f"DELETE FROM {table} WHERE rowid IN ({rows})", values).rowcount:
        yield


def updating(
    db: Database, table: str, changes: str, condition: str, values: dict[str, str]
) -> Iterator[None]:
    """Steps for `in_batches`, the newest rows first. Each takes a range of ids, so no row is read twice."""
    update = (
        f"UPDATE {table} NOT INDEXED SET {changes} WHERE ({condition}) AND rowid BETWEEN :first AND :last"
    )
    (newest,) = db.execute(f"SELECT coalesce(max(rowid), 0) FROM {table}").fetchone()
    for last in range(newest, 0, -_BATCH_ROWS):
        db.execute(update, {**values, "first": last - _BATCH_ROWS + 1, "last": last})
        yield


def check_in_place(db: Database) -> None:
    """Raise if state.db was moved, replaced or deleted. Moving the whole home is fine, and loses nothing."""
    if isinstance(db, _OnDisk):
        folder, file = _inodes(db.file)
        if folder == db.opened[0] and file != db.opened[1]:
            raise UserError(_GONE)


def forget_agent(db: Database, agent: str) -> None:
    """Delete an agent's history. What it spent stays, nameless, so the global budget still counts it."""

    def bulk() -> Iterator[None]:
        for (session_id,) in db.execute("SELECT id FROM sessions WHERE agent = ?", (agent,)).fetchall():
            yield from deleting(db, "messages", "session_id = ?", session_id)
            yield from deleting(db, "sessions", "id = ?", session_id)
        for (run_id,) in db.execute("SELECT id FROM runs WHERE agent = ?", (agent,)).fetchall():
            yield from deleting(db, "runs", "id = ?", run_id)
        names, paid = {"old": agent, "payer": f" {agent} "}, "agent = :old OR instr(payers, :payer)"
        if db.execute(f"SELECT 1 FROM usage_days WHERE {paid}", names).fetchone():
            yield from updating(db, "usage", _NAMELESS, paid, names)

    in_batches(db, bulk())
    with transaction(db):
        for table in tables_with(db, "agent"):
            db.execute(f"DELETE FROM {table} WHERE agent = ?", (agent,))


def tables_with(db: Database, column: str) -> list[str]:
    query = (
        "SELECT t.name FROM sqlite_master t JOIN pragma_table_info(t.name) c"
        " WHERE t.type = 'table' AND c.name = ?"
    )
    return [table for (table,) in db.execute(query, (column,))]


def is_read_only(db: Database) -> bool:
    return bool(db.execute("PRAGMA query_only").fetchone()[0])


def _open(home: Home) -> Database:
    # An existing file is not touched, since closing a second handle to it would drop this process's locks.
    if not home.db_file.exists():
        if Path(f"{home.db_file}-wal").exists() and home.engine_pid() not in (None, os.getpid()):
            raise UserError(_GONE)  # a new file would share that engine's log, and be damaged by it
        home.db_file.touch(mode=0o600)
    db = sqlite3.connect(home.db_file, timeout=LOCK_SECONDS, isolation_level=None, factory=_OnDisk)
    db.file, db.opened = home.db_file, _inodes(home.db_file)
    return db


def _inodes(file: Path) -> tuple[int, int]:
    folder, own = (path.stat().st_ino if path.exists() else 0 for path in (file.parent, file))
    return folder, own


def _open_to_read(home: Home) -> Database:
    """A read-only home, such as a backup, can still be listed and searched."""
    db = sqlite3.connect(":memory:", isolation_level=None)
    if home.db_file.exists():
        # SQLite cannot create a write-ahead log here. If there is none, nobody is writing, so the file is
        # opened as immutable.
        mode = "mode=ro" if Path(f"{home.db_file}-wal").exists() else "immutable=1"
        stored = sqlite3.connect(
            f"{home.db_file.as_uri()}?{mode}", timeout=LOCK_SECONDS, isolation_level=None, uri=True
        )
        # An old database cannot be migrated here, so a copy in memory is.
        if _version(stored) < len(_MIGRATIONS):
            stored.backup(db)
        else:
            db, stored = stored, db
        stored.close()
    if _version(db) < len(_MIGRATIONS):
        _upgrade(db)
    db.execute("PRAGMA query_only = ON")
    return db


def _upgrade(db: Database) -> None:
    """Run the migrations in one transaction, so that a kill leaves the old format whole."""
    script = "".join(path.read_text(encoding="utf-8") for path in _MIGRATIONS[_version(db) :])
    db.create_function("spaced", 1, spaced, deterministic=True)
    db.executescript(f"BEGIN IMMEDIATE; {script}; PRAGMA user_version = {len(_MIGRATIONS)}; COMMIT")


def _version(db: Database) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def _migrate(db: Database, home: Home) -> None:
    import fcntl

    # Changing the journal mode does not wait for other connections, so first openers take turns.
    with home.lock_file.with_name("state.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if _version(db) > len(_MIGRATIONS):
            raise UserError(f"{home.db_file} was written by a newer WildGecu. Upgrade to open it.")
        db.execute("PRAGMA journal_mode = WAL")
        _upgrade(db)
