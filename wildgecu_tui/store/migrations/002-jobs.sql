-- How far each job has got. What a job is stays in its file.
CREATE TABLE job_progress (
    agent TEXT NOT NULL,
    job TEXT NOT NULL,
    schedule TEXT NOT NULL, -- empty while suspended; when it changes, the job starts afresh
    modified REAL NOT NULL,
    since REAL NOT NULL,
    handled REAL NOT NULL,
    failures INTEGER NOT NULL,
    retry_at REAL NOT NULL,
    PRIMARY KEY (agent, job)
) WITHOUT ROWID;

CREATE TABLE runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    agent TEXT NOT NULL,
    job TEXT NOT NULL,
    source TEXT NOT NULL,
    scheduled_for REAL, -- NULL when it was run by hand
    started_at REAL NOT NULL,
    finished_at REAL,
    status TEXT NOT NULL,
    unread INTEGER NOT NULL,
    session_id TEXT NOT NULL,
    reason TEXT NOT NULL,
    denied TEXT NOT NULL,
    result_file TEXT NOT NULL,
    delivery_error TEXT NOT NULL,
    output TEXT NOT NULL,
    UNIQUE (agent, job, scheduled_for) -- the claim
);
CREATE INDEX runs_by_job ON runs (agent, job, id);
CREATE INDEX runs_by_session ON runs (session_id);
CREATE INDEX unread_runs ON runs (agent, job, status) WHERE unread;
CREATE INDEX running_runs ON runs (id) WHERE status = 'running';
