-- What keeps listings quick after years of use.

DROP INDEX unread_runs;
CREATE INDEX unread_runs ON runs (id, agent) WHERE unread;
CREATE INDEX unread_failures ON runs (agent, job, id)
    WHERE unread AND status IN ('blocked', 'error', 'timeout', 'interrupted');
CREATE INDEX unread_others ON runs (agent, id)
    WHERE unread AND status NOT IN ('blocked', 'error', 'timeout', 'interrupted');
CREATE INDEX read_reports ON runs (id)
    WHERE NOT unread AND status IN ('success', 'blocked', 'error', 'timeout', 'interrupted');
CREATE INDEX job_runs_by_agent ON runs (agent, id) WHERE source NOT IN ('draft', 'task');
DROP INDEX tasks;
CREATE INDEX tasks ON runs (id, agent) WHERE source = 'task';
CREATE INDEX sessions_by_kind ON sessions (kind, updated_at);
CREATE INDEX usage_by_turn ON usage (turn, role) WHERE purpose = 'turn';

-- What each call adds to the totals. A turn and a run are counted at their first call.
CREATE VIEW usage_calls AS SELECT
    id, at, agent, payers, job, model, role,
    1 AS calls, input_tokens, output_tokens, cached_tokens,
    coalesce(cost_usd, 0.0) AS known_cost_usd,
    cost_usd IS NULL AS unpriced_calls,
    iif(purpose = 'turn', NOT EXISTS (
        SELECT 1 FROM usage WHERE purpose = 'turn' AND turn = u.turn AND id < u.id
    ), 0) AS turns,
    iif(purpose = 'turn' AND role = 'escalation', NOT EXISTS (
        SELECT 1 FROM usage WHERE purpose = 'turn' AND turn = u.turn AND role = 'escalation' AND id < u.id
    ), 0) AS escalated_turns,
    iif(job != '' AND session_id != '', NOT EXISTS (
        SELECT 1 FROM usage WHERE session_id = u.session_id AND id < u.id
    ), 0) AS runs
FROM usage u;

-- The same, added up by day. The triggers below keep it true.
CREATE TABLE usage_days (
    at INTEGER NOT NULL, -- midnight, in the zone of whoever wrote the call
    agent TEXT NOT NULL,
    payers TEXT NOT NULL,
    job TEXT NOT NULL,
    model TEXT NOT NULL,
    role TEXT NOT NULL,
    calls INTEGER NOT NULL,
    input_tokens INTEGER NOT NULL,
    output_tokens INTEGER NOT NULL,
    cached_tokens INTEGER NOT NULL,
    known_cost_usd REAL NOT NULL,
    unpriced_calls INTEGER NOT NULL,
    turns INTEGER NOT NULL,
    escalated_turns INTEGER NOT NULL,
    runs INTEGER NOT NULL,
    PRIMARY KEY (at, agent, payers, job, model, role)
) WITHOUT ROWID;

-- SQLite has no procedures, so inserting here stands for one: it adds a call to its day, or takes it off.
CREATE VIEW usage_counter (call, sign) AS SELECT NULL, NULL WHERE 0;
CREATE TRIGGER count_call INSTEAD OF INSERT ON usage_counter BEGIN
    INSERT INTO usage_days SELECT
        coalesce(strftime('%s', at, 'unixepoch', 'localtime', 'start of day', 'utc'), at),
        agent, payers, job, model, role,
        new.sign, new.sign * input_tokens, new.sign * output_tokens, new.sign * cached_tokens,
        new.sign * known_cost_usd, new.sign * unpriced_calls,
        new.sign * turns, new.sign * escalated_turns, new.sign * runs
    FROM usage_calls WHERE id = new.call
    ON CONFLICT (at, agent, payers, job, model, role) DO UPDATE SET
        calls = calls + excluded.calls,
        input_tokens = input_tokens + excluded.input_tokens,
        output_tokens = output_tokens + excluded.output_tokens,
        cached_tokens = cached_tokens + excluded.cached_tokens,
        known_cost_usd = known_cost_usd + excluded.known_cost_usd,
        unpriced_calls = unpriced_calls + excluded.unpriced_calls,
        turns = turns + excluded.turns,
        escalated_turns = escalated_turns + excluded.escalated_turns,
        runs = runs + excluded.runs;
END;

CREATE TRIGGER count_new_call AFTER INSERT ON usage BEGIN
    INSERT INTO usage_counter VALUES (new.id, 1);
END;
CREATE TRIGGER uncount_changing_call BEFORE UPDATE ON usage BEGIN
    INSERT INTO usage_counter VALUES (old.id, -1);
END;
CREATE TRIGGER count_changed_call AFTER UPDATE ON usage BEGIN
    INSERT INTO usage_counter VALUES (new.id, 1);
END;
CREATE TRIGGER uncount_deleted_call BEFORE DELETE ON usage BEGIN
    INSERT INTO usage_counter VALUES (old.id, -1);
END;
CREATE TRIGGER drop_empty_total AFTER UPDATE OF calls ON usage_days WHEN new.calls = 0 BEGIN
    DELETE FROM usage_days WHERE (at, agent, payers, job, model, role)
        = (new.at, new.agent, new.payers, new.job, new.model, new.role);
END;

INSERT INTO usage_counter SELECT id, 1 FROM usage;
