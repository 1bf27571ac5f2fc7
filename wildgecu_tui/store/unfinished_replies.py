"""The text of replies that are still streaming, so that a kill loses at most their last second.

Storing the reply itself deletes its pieces, in the same transaction.
"""

from itertools import groupby

from wildgecu_tui.store import messages
from wildgecu_tui.store.db import Database, transaction
from wildgecu_tui.store.messages import Message, Role


def add(db: Database, session_id: str, role: Role, text: str) -> None:
    db.execute("INSERT INTO reply_pieces (session_id, role, text) VALUES (?, ?, ?)", (session_id, role, text))


def recover(db: Database) -> None:
    """Make a message of each reply that a killed engine left, as a stop would have."""
    rows = db.execute("SELECT session_id, role, text FROM reply_pieces ORDER BY session_id, id").fetchall()
    for (session_id, role), pieces in groupby(rows, lambda row: row[:2]):
        reply = Message("assistant", "".join(piece["text"] for piece in pieces).strip(), role)
        with transaction(db):
            messages.append(db, session_id, reply)
            messages.append(db, session_id, Message("notice", "The engine was killed during this reply."))
