"""Messages on their way into a session: a run's report, or what somebody says to a task.

They wait here until the session is between two model calls, and enter it exactly once.
"""

import time

import msgspec

from wildgecu_tui.store import messages
from wildgecu_tui.store.db import Database, transaction
from wildgecu_tui.store.messages import Message


def post(db: Database, session_id: str, message: Message, *, wakes: bool) -> None:
    """Mail that `wakes` starts a turn in an idle session. Mail for a deleted session is dropped."""
    db.execute(
        "INSERT INTO mail (session_id, wakes, message) SELECT id, ?, ? FROM sessions WHERE id = ?",
        (wakes, msgspec.json.encode(message).decode(), session_id),
    )


def waiting(db: Database, session_id: str) -> list[Message]:
    rows = db.execute("SELECT id, message FROM mail WHERE session_id = ? ORDER BY id", (session_id,))
    return [
        msgspec.structs.replace(
            msgspec.json.decode(text, type=Message), mail_id=mail_id, created_at=time.time()
        )
        for mail_id, text in rows
    ]


def wakes(db: Database, session_id: str) -> bool:
    return bool(db.execute("SELECT 1 FROM mail WHERE session_id = ? AND wakes", (session_id,)).fetchone())


def addressees(db: Database) -> list[str]:
    return [row[0] for row in db.execute("SELECT DISTINCT session_id FROM mail")]


def store(db: Database, session_id: str, message: Message) -> None:
    """Append any message to the session, and strike off the mail that it delivers."""
    with transaction(db):
        messages.append(db, session_id, message)
        if message.mail_id:
            db.execute("DELETE FROM mail WHERE id = ?", (message.mail_id,))
