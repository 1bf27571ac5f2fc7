import json
import os
import time

from tests.support.database import store_chat
from tests.support.files import names_in
from tests.support.model_server import Reply, call
from wildgecu_tui.engine.runs import results
from wildgecu_tui.home.files import write_text
from wildgecu_tui.store import memory, messages, runs, sessions, usage
from wildgecu_tui.store.messages import Message
from wildgecu_tui.store.runs import Run
from wildgecu_tui.store.usage import Charge
from wildgecu_tui.store.values import Usage


def ago(days):
    return time.time() - days * 86400


def add_run(db, home, days, status="success", **fields):
    session = store_chat(db, home.name, Message("user", "aardvark", created_at=ago(days)), kind="run")
    run = Run(home.name, "news", "manual", ago(days), None, ago(days), status, True, session.id, **fields)
    run.result_file = results.write(home, run, None)
    runs.claim(db, run)
    usage.record(db, Charge((home.name,), session_id=session.id, job="news"), "m", Usage(1, 1, 1))
    return run


def test_old_runs_go_with_their_sessions_and_files_and_all_else_stays(home, cli, db):
    scout = home.create_agent("scout", "I scout.")
    old, others = add_run(db, home, 100), add_run(db, scout, 100)
    recent, waiting, continued = (
        add_run(db, home, 5),
        add_run(db, home, 101, "waiting"),
        add_run(db, home, 102),
    )
    counted = add_run(db, home, 103, caller_session=waiting.session_id)
    messages.append(db, continued.session_id, Message("user", "and what came of that?"))
    chat = store_chat(db, "main", Message("user", "an old chat", created_at=ago(200)))
    for name in ("go-20200101-000000.md", "my notes.md"):
        write_text(home.cron_results / name, "old")
        os.utime(home.cron_results / name, (ago(300),) * 2)

    would = cli("prune", "--older-than", "90d", "--dry-run").stdout
    assert would == "Would delete 2 runs (2 unread), 2 sessions, 3 result files and 0 checkpoints.\n"
    assert len(runs.history(db)) == 6 and len(names_in(home.cron_results)) == 7
    assert json.loads(cli("prune", "--older-than", "90", "--agent", "scout", "--json").stdout)["runs"] == 1
    assert "Deleted 1 run (1 unread), 1 session, 2 result files" in cli("prune", "--older-than", "90d").stdout

    kept = [recent, waiting, continued, counted]
    assert {run.id for run in runs.history(db)} == {run.id for run in kept}
    assert set(names_in(home.cron_results)) == {"my notes.md", *(run.result_file for run in kept)}
    found = cli("session", "search", "aardvark", "--json").stdout
    assert recent.session_id in found and old.session_id not in found
    assert not sessions.find(db, others.session_id) and sessions.find(db, chat.id)
    assert usage.spent_since(db, 0)[0].cost_usd == 6
    assert "1 session" in cli("prune", "--older-than", "90d", "--chats").stdout
    assert not sessions.find(db, chat.id)


def test_an_age_that_is_not_one_deletes_nothing(home, cli, db):
    add_run(db, home, 100)
    for age in ("", "-1d", "soon", "1e9d", "²"):
        assert "is not a duration" in cli("prune", "--older-than", age).stderr, age
    assert cli("prune").exit_code == 2 and runs.history(db)


def test_old_memory_versions_go_only_when_asked(home, cli, db):
    for fact in ("one", "two", "three", "four"):
        memory.append(db, home, fact)
    db.execute("UPDATE memory_versions SET at = ? WHERE number < 4", (ago(100),))
    cli("prune", "--older-than", "90d")
    assert "2 memory versions" in cli("prune", "--older-than", "90d", "--memory-versions").stdout
    assert [version.number for version in memory.versions(db, home)] == [4, 3]
    assert "no memory version 1" in cli("memory", "restore", "1").stderr
    memory.undo(db, home)
    assert "nothing to undo" in cli("memory", "undo").stderr
    assert "three" in home.memory_file.read_text()


def test_checkpoints_are_cleared_beside_a_running_engine(home, server, chat, cli):
    server.script(Reply("", [call("write_file", path="a.txt", content="new")]), "Done.")
    talk = chat()
    talk.say("write it")
    assert "0 checkpoints" in cli("prune", "--older-than", "1d").stdout and names_in(home.checkpoints)
    assert "1 checkpoint." in cli("prune", "--older-than", "0s").stdout
    assert not names_in(home.checkpoints) and (home.workspace / "a.txt").exists()
    assert talk.say("again").text == "You said: again"
