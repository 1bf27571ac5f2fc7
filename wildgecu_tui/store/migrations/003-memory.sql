-- Every text that an agent's MEMORY.md has had.
CREATE TABLE memory_versions (
    agent TEXT NOT NULL,
    number INTEGER NOT NULL, -- from 1, for each agent
    at REAL NOT NULL,
    source TEXT NOT NULL,
    added INTEGER NOT NULL,
    removed INTEGER NOT NULL,
    summary TEXT NOT NULL,
    undoes_to INTEGER, -- the version that an undo brings back: 0 for an empty file, NULL for none
    text TEXT NOT NULL,
    PRIMARY KEY (agent, number)
);

-- A turn is here from when its prompt is stored until the curator has read it.
CREATE TABLE uncurated_turns (
    message_id INTEGER PRIMARY KEY REFERENCES messages ON DELETE CASCADE,
    session_id TEXT NOT NULL,
    agent TEXT NOT NULL,
    at REAL NOT NULL,
    state TEXT NOT NULL DEFAULT 'open', -- 'due' once its session has ended; 'waiting' after failures
    setbacks INTEGER NOT NULL DEFAULT 0,
    problem TEXT NOT NULL DEFAULT ''
);
CREATE INDEX uncurated_by_agent ON uncurated_turns (agent, state);

-- Edits to a soul, a memory or a skill that are not saved yet.
CREATE TABLE drafts (
    file TEXT PRIMARY KEY, -- relative to the home
    agent TEXT NOT NULL,
    base TEXT NOT NULL,
    text TEXT NOT NULL
);
