-- Whose conversation a session is. A user's latest row is the one that goes on.
CREATE TABLE telegram_sessions (
    id INTEGER PRIMARY KEY,
    user_id INTEGER NOT NULL,
    session_id TEXT NOT NULL UNIQUE REFERENCES sessions ON DELETE CASCADE
);

-- What has been done, and must not be done again until the row expires.
CREATE TABLE done_once (
    agent TEXT NOT NULL,
    topic TEXT NOT NULL,
    detail TEXT NOT NULL,
    expires_at REAL NOT NULL,
    PRIMARY KEY (agent, topic, detail)
) WITHOUT ROWID;
