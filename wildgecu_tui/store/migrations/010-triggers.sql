-- What sets a job off, from before it is acknowledged until its run is pruned.
CREATE TABLE job_events (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    agent TEXT NOT NULL,
    job TEXT NOT NULL,
    source TEXT NOT NULL,
    text TEXT NOT NULL,
    files TEXT NOT NULL,
    outside INTEGER NOT NULL,
    delivery TEXT, -- a hash of the sender's own id for it
    run_id INTEGER REFERENCES runs ON DELETE CASCADE, -- NULL until its run is claimed
    UNIQUE (agent, job, delivery)
);
CREATE INDEX job_events_by_run ON job_events (run_id, agent, job);

-- How far each `watch`, `webhook`, `after` and `if_changed` has got. A changed one gets a new row.
CREATE TABLE job_triggers (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    agent TEXT NOT NULL,
    job TEXT NOT NULL,
    kind TEXT NOT NULL,
    definition TEXT NOT NULL,
    since REAL NOT NULL,
    position INTEGER, -- NULL before the first look; then the last run followed or compared, or 0
    problem TEXT NOT NULL DEFAULT '',
    UNIQUE (agent, job, kind)
);

CREATE TABLE watched_files (
    trigger_id INTEGER NOT NULL REFERENCES job_triggers ON DELETE CASCADE,
    path BLOB NOT NULL,
    version TEXT NOT NULL,
    PRIMARY KEY (trigger_id, path)
) WITHOUT ROWID;

CREATE TABLE compared_outputs (
    trigger_id INTEGER PRIMARY KEY REFERENCES job_triggers ON DELETE CASCADE,
    earlier TEXT,
    latest TEXT NOT NULL
);
