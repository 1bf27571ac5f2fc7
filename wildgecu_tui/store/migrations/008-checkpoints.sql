-- One row for each turn that ran something which can change files.
CREATE TABLE checkpoints (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    session_id TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    folder BLOB NOT NULL, -- paths are bytes, since a file's name need not be UTF-8
    message_id INTEGER NOT NULL,
    title TEXT NOT NULL,
    created_at REAL NOT NULL,
    open INTEGER NOT NULL DEFAULT 0,
    uncovered TEXT NOT NULL DEFAULT '{}'
);
CREATE INDEX checkpoints_by_session ON checkpoints (session_id);
CREATE INDEX open_checkpoints ON checkpoints (id) WHERE open;

CREATE TABLE changes (
    id INTEGER PRIMARY KEY,
    checkpoint_id INTEGER NOT NULL REFERENCES checkpoints ON DELETE CASCADE,
    path BLOB NOT NULL,
    before TEXT NOT NULL, -- [mode, blob, size]
    after TEXT NOT NULL,
    is_folder INTEGER NOT NULL,
    doubt TEXT NOT NULL,
    undone INTEGER NOT NULL DEFAULT 0,
    stuck INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX changes_by_path ON changes (checkpoint_id, path);
