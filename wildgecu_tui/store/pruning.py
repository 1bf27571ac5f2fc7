"""Deleting old history, when the user asks for it. What was spent is never deleted."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from msgspec import Struct

from wildgecu_tui.home.home import Home
from wildgecu_tui.store import sessions
from wildgecu_tui.store.db import Database, in_batches
from wildgecu_tui.store.runs import OPEN

_RESULT = re.compile(r".+-(\d{8}-\d{6})\.md")
_OPEN_SESSIONS = f"SELECT session_id FROM runs WHERE status IN {OPEN}"
_OWN = "agent = coalesce(:agent, agent)"
# A run stays while its session is still talked in, and while an open run's cap counts it.
_OLD_RUN = (
    f"{_OWN} AND status NOT IN {OPEN} AND coalesce(finished_at, started_at) < :before"
    f" AND (caller_session = '' OR caller_session NOT IN ({_OPEN_SESSIONS}))"
    " AND NOT EXISTS (SELECT 1 FROM messages WHERE session_id = runs.session_id AND kind = 'user'"
    " AND json_extract(rest, '$.created_at') >= :before"
    " AND id > (SELECT min(id) FROM messages WHERE session_id = runs.session_id))"
)
# A chat stays while a task that it started is still to report there.
_OLD_SESSION = (
    f"{_OWN} AND updated_at < :before AND (:chats OR kind = 'run')"
    " AND NOT EXISTS (SELECT 1 FROM runs WHERE session_id = sessions.id)"
    f" AND id NOT IN (SELECT caller_session FROM runs WHERE status IN {OPEN})"
)
# The last of the old versions stays, since the next one's diff starts from it.
_OLD_VERSION = (
    f"{_OWN} AND number < (SELECT max(number) FROM memory_versions AS later"
    " WHERE later.agent = memory_versions.agent AND later.at < :before)"
)


class Selection(Struct):
    before: float
    agent: str | None = None  # None for every agent
    chats: bool = False
    memory_versions: bool = False


class Pruned(Struct):
    runs: int = 0
    unread: int = 0  # among those runs
    sessions: int = 0
    result_files: int = 0
    checkpoints: int = 0
    memory_versions: int = 0


def prune(db: Database, home: Home, chosen: Selection, *, dry_run: bool = False) -> Pruned:
    """In short transactions, so it is safe beside a running engine. Cut short, it can be run again."""
    values = {"before": chosen.before, "agent": chosen.agent, "chats": chosen.chats}
    old = db.execute(f"SELECT id, session_id, unread FROM runs WHERE {_OLD_RUN}", values).fetchall()
    others = [key for (key,) in db.execute(f"SELECT id FROM sessions WHERE {_OLD_SESSION}", values)]
    files = list(_result_files(db, home, chosen, {run["id"] for run in old}))
    query = f"SELECT agent, number FROM memory_versions WHERE {_OLD_VERSION}"
    versions = db.execute(query, values).fetchall() if chosen.memory_versions else []
    own_sessions = sum(
        bool(db.execute("SELECT 1 FROM sessions WHERE id = ?", (r[1],)).fetchone()) for r in old
    )
    unread = sum(run["unread"] for run in old)
    pruned = Pruned(len(old), unread, own_sessions + len(others), len(files), 0, len(versions))

    def steps() -> Iterator[None]:
        for run_id, session_id, _ in old:
            yield from sessions.deletion(db, session_id)
            db.execute("DELETE FROM runs WHERE id = ?", (run_id,))
            yield
        for session_id in others:
            yield from sessions.deletion(db, session_id)
        for version in versions:
            db.execute("DELETE FROM memory_versions WHERE agent = ? AND number = ?", version)
            db.execute(
                "UPDATE memory_versions SET undoes_to = NULL WHERE agent = ? AND undoes_to = ?", version
            )
            yield

    if not dry_run:
        for file in files:
            file.unlink(missing_ok=True)
        in_batches(db, steps())
    return pruned


def old_checkpoints(db: Database, chosen: Selection) -> int:
    """How many are old, or go with an old run. Those of one agent's chats stay if only it is chosen."""
    query = (
        "SELECT count(*) FROM checkpoints WHERE (:agent IS NULL AND created_at < :before)"
        f" OR EXISTS (SELECT 1 FROM runs WHERE session_id = checkpoints.session_id AND {_OLD_RUN})"
    )
    return int(db.execute(query, {"before": chosen.before, "agent": chosen.agent}).fetchone()[0])


def shrink(db: Database) -> None:
    """Give the freed room back to the disk. It holds the lock throughout, so no engine should be running."""
    for index in ("message_text", "message_stems"):
        db.execute(f"INSERT INTO {index} ({index}) VALUES ('optimize')")
    db.execute("VACUUM")
    db.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def _result_files(db: Database, home: Home, chosen: Selection, old_runs: set[int]) -> Iterator[Path]:
    """Those of the old runs, and old ones that no run names, such as the Go version's."""
    cutoff = f"{datetime.fromtimestamp(max(chosen.before, 0), UTC):%Y%m%d-%H%M%S}"
    for agent in home.agents():
        if chosen.agent not in (None, agent.name) or not agent.cron_results.is_dir():
            continue
        query = "SELECT result_file, id FROM runs WHERE agent = ? AND result_file != '' ORDER BY id"
        run_of = dict(db.execute(query, (agent.name,)).fetchall())
        for entry in os.scandir(agent.cron_results):
            with suppress(FileNotFoundError):  # a job's `keep` has just deleted it
                if entry.name in run_of:
                    is_old = run_of[entry.name] in old_runs
                else:
                    stamp = _RESULT.fullmatch(entry.name)
                    is_old = bool(stamp and stamp[1] < cutoff and entry.stat().st_mtime < chosen.before)
                if is_old and entry.is_file():
                    yield Path(entry.path)
