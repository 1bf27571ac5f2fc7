"""Full-text search over what users and agents said."""

import re

from msgspec import Struct

from wildgecu_tui.store import sessions
from wildgecu_tui.store.db import Database
from wildgecu_tui.store.messages import Kind, Role
from wildgecu_tui.store.sessions import Session

_WORD = re.compile(r"[^\W_]+")
_MAX_WORDS = 32
_OWN_IDS = "SELECT id FROM messages WHERE session_id IN (SELECT id FROM sessions WHERE agent = :agent)"
_MOST_LISTED = 20_000


class Hit(Struct):
    session: Session
    message_id: int
    snippet: str
    kind: Kind = "user"
    created_at: float = 0


def search(
    db: Database,
    text: str,
    agent: str | None = None,
    role: Role | None = None,
    limit: int = 50,
    *,
    snippet_words: int = 16,
    any_word: bool = False,
) -> list[Hit]:
    """Messages with all the words, the last of which may be unfinished. The newest come first.

    Not ranking them lets a common word stop at `limit`, however long the history is.
    """
    words = [f'"{word}"' for word in _WORD.findall(text)[:_MAX_WORDS]]
    if not words:
        return []
    rows = db.execute(
        "SELECT m.session_id, m.id, snippet(message_text, 0, '', '', '…', :words), m.kind,"
        " json_extract(m.rest, '$.created_at')"
        " FROM message_text CROSS JOIN messages m ON m.id = message_text.rowid"
        " CROSS JOIN sessions s ON s.id = m.session_id"
        f" WHERE message_text MATCH :query AND {_belongs_to(db, agent)}"
        " AND m.role = coalesce(:role, m.role) ORDER BY message_text.rowid DESC LIMIT :limit",
        {
            "query": (" OR " if any_word else " ").join(words) + "*",
            "words": snippet_words,
            "agent": agent,
            "role": role,
            "limit": limit,
        },
    ).fetchall()
    found = {session_id: sessions.get(db, session_id) for session_id in {row[0] for row in rows}}
    return [Hit(found[row[0]], row[1], " ".join(row[2].split()), row[3], row[4]) for row in rows]


def _belongs_to(db: Database, agent: str | None) -> str:
    """The quicker of two equal conditions: listing a short history beats looking up each of others' hits."""
    if agent is None or db.execute(f"{_OWN_IDS} LIMIT 1 OFFSET {_MOST_LISTED}", {"agent": agent}).fetchone():
        return "s.agent = coalesce(:agent, s.agent)"
    return f"+message_text.rowid IN ({_OWN_IDS})"  # without the +, the match would run once for each id
