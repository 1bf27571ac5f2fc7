"""Which sessions belong to which Telegram user."""

from wildgecu_tui.store.db import Database


def current_session(db: Database, user: int) -> str | None:
    row = db.execute(
        "SELECT session_id FROM telegram_sessions WHERE user_id = ? ORDER BY id DESC LIMIT 1", (user,)
    ).fetchone()
    return row[0] if row else None


def begin_session(db: Database, user: int, session_id: str) -> None:
    db.execute("INSERT INTO telegram_sessions (user_id, session_id) VALUES (?, ?)", (user, session_id))
