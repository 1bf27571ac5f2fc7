ALTER TABLE runs ADD COLUMN title TEXT NOT NULL DEFAULT '';
ALTER TABLE runs ADD COLUMN delegators TEXT NOT NULL DEFAULT '[]';
ALTER TABLE runs ADD COLUMN caller_session TEXT NOT NULL DEFAULT '';
ALTER TABLE runs ADD COLUMN question TEXT NOT NULL DEFAULT '{}';
ALTER TABLE runs ADD COLUMN asked_at REAL;
ALTER TABLE runs ADD COLUMN checked INTEGER; -- NULL when no check has run
DROP INDEX running_runs;
CREATE INDEX open_runs ON runs (agent, job) WHERE status IN ('running', 'waiting');
CREATE INDEX tasks ON runs (id) WHERE source = 'task';
CREATE INDEX runs_by_caller ON runs (caller_session, id) WHERE caller_session != '';

-- All that another engine needs in order to take an unfinished run up.
CREATE TABLE run_states (
    run_id INTEGER PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
    state TEXT NOT NULL
);

-- Messages on their way into a session. A row goes in the transaction that stores its message.
CREATE TABLE mail (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    session_id TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    wakes INTEGER NOT NULL,
    message TEXT NOT NULL
);
CREATE INDEX mail_by_session ON mail (session_id);
