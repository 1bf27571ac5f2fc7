-- Times are seconds since the epoch. Rows of any table with an `agent` column go when that agent does.

CREATE TABLE sessions (
    id TEXT PRIMARY KEY,
    agent TEXT NOT NULL,
    kind TEXT NOT NULL,
    title TEXT NOT NULL,
    work_dir TEXT NOT NULL,
    model TEXT NOT NULL,
    pin TEXT NOT NULL,
    waiting INTEGER NOT NULL,
    todos TEXT NOT NULL,
    imported TEXT NOT NULL,
    created_at REAL NOT NULL,
    updated_at REAL NOT NULL
);
CREATE INDEX sessions_by_agent ON sessions (agent, kind, updated_at);

CREATE TABLE messages (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    session_id TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    kind TEXT NOT NULL,
    role TEXT NOT NULL,
    content TEXT NOT NULL,
    rest TEXT NOT NULL
);
CREATE INDEX messages_by_session ON messages (session_id, id);
CREATE INDEX summaries ON messages (session_id, id) WHERE kind = 'summary';

CREATE VIRTUAL TABLE message_text USING fts5 (
    content, content = messages, content_rowid = id, tokenize = 'unicode61 remove_diacritics 2', prefix = '1 2 3'
);
CREATE TRIGGER index_message AFTER INSERT ON messages WHEN new.kind IN ('user', 'assistant') BEGIN
    INSERT INTO message_text (rowid, content) VALUES (new.id, new.content);
END;
CREATE TRIGGER unindex_message AFTER DELETE ON messages WHEN old.kind IN ('user', 'assistant') BEGIN
    INSERT INTO message_text (message_text, rowid, content) VALUES ('delete', old.id, old.content);
END;

-- One row for each model call. It outlives its session, because budgets count it.
CREATE TABLE usage (
    id INTEGER PRIMARY KEY,
    at REAL NOT NULL,
    agent TEXT NOT NULL,
    payers TEXT NOT NULL, -- ' caller delegate ': every agent whose budget it counts against
    job TEXT NOT NULL,
    session_id TEXT NOT NULL,
    turn TEXT NOT NULL,
    model TEXT NOT NULL,
    role TEXT NOT NULL,
    purpose TEXT NOT NULL,
    input_tokens INTEGER NOT NULL,
    output_tokens INTEGER NOT NULL,
    cached_tokens INTEGER NOT NULL,
    cost_usd REAL -- NULL when the price is not known
);
CREATE INDEX usage_by_time ON usage (at);
CREATE INDEX usage_by_session ON usage (session_id);
