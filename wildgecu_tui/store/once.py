"""Doing a thing only once in a while, across restarts too."""

import time
from typing import NamedTuple

from wildgecu_tui.store.db import Database, transaction

DAY = 86400


class Occasion(NamedTuple):
    agent: str  # empty if it is no single agent's
    topic: str
    detail: str = ""


def claim(db: Database, occasion: Occasion, seconds: float) -> bool:
    """True for the first to ask, and then for nobody until the seconds have passed."""
    now = time.time()
    with transaction(db):
        db.execute("DELETE FROM done_once WHERE expires_at <= ?", (now,))
        added = db.execute("INSERT OR IGNORE INTO done_once VALUES (?, ?, ?, ?)", (*occasion, now + seconds))
    return bool(added.rowcount)


def release(db: Database, occasion: Occasion) -> None:
    """Let it be claimed again. Without a detail, that goes for the whole topic."""
    db.execute("DELETE FROM done_once WHERE agent = ?1 AND topic = ?2 AND ?3 IN ('', detail)", occasion)
