import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.database import store_chat
from tests.support.driving import draft, open_app, say, see, write
from tests.support.engine import running_engine
from tests.support.jobs import CONFIG, add_job, finished
from tests.support.model_server import Reply, call
from wildgecu_tui.engine import handlers
from wildgecu_tui.home.files import write_text
from wildgecu_tui.home.jobs import load_jobs
from wildgecu_tui.store import memory, messages, runs, sessions, usage
from wildgecu_tui.store.db import tables_with
from wildgecu_tui.store.messages import Message
from wildgecu_tui.store.runs import Run
from wildgecu_tui.store.usage import Charge
from wildgecu_tui.store.values import Usage


@pytest.fixture
def scout(home):
    return home.create_agent("scout", "I am scout.")


def rows_of(db, agent):
    counts = {
        table: db.execute(f"SELECT count(*) FROM {table} WHERE agent = ?", (agent,)).fetchone()[0]
        for table in tables_with(db, "agent")
    }
    return {table: count for table, count in counts.items() if count}


def test_history_spending_and_references_follow_a_rename(scout, home, configure, cli, db):
    configure(escalation_agent="Scout")
    other = home.create_agent("scout-2", "Another.")
    rules = (
        f"deny: ['delegate_to_agent(scout)', 'delegate_to_agent(scout-2)', 'read_file({scout.workspace}/*)']"
    )
    write_text(other.agent_config_file, f"escalation_agent: scout  # the best\npermissions:\n  {rules}\n")
    add_job(scout, "fetch", webhook="env(HOOK)")
    add_job(other, "digest", after="scout/fetch", workdir=str(other.workspace))
    said = Message("assistant", "Hello.", agent="scout")
    chat = store_chat(db, "scout", "hi", said, kind="code", work_dir=str(scout.workspace / "é"))
    memory.append(db, scout, "likes tea")
    runs.claim(db, Run("scout", "fetch", "manual", 1, status="success"))
    runs.claim(
        db, task := Run("scout-2", runs.TASK, "task", 1, status="success", delegators=["main", "scout"])
    )
    for payers in (("scout",), ("scout", "scout-2"), ("scout-2",)):
        usage.record(db, Charge(payers), "lab/small", Usage(1, 1, 1))
    before, untouched = rows_of(db, "scout"), rows_of(db, "scout-2")
    store_chat(db, "ranger", "left by an agent whose folder was deleted by hand")

    told = cli("agent", "rename", "SCOUT", "ranger").stderr
    ranger = home.agent("ranger")
    assert f"{ranger.soul_file} still mentions scout" in told and "/hooks/ranger/fetch" in told
    assert (rows_of(db, "ranger"), rows_of(db, "scout"), rows_of(db, "scout-2")) == (before, {}, untouched)
    assert usage.spent_since(db, 0, "ranger")[0].cost_usd == 2
    assert runs.get(db, task.id).delegators == ["main", "ranger"]
    assert sessions.get(db, chat.id).work_dir == str(ranger.workspace / "é")
    assert messages.after(db, chat.id)[-1].agent == "ranger"
    assert "escalation_agent: ranger" in home.config_file.read_text()
    rules = rules.replace("(scout)", "(ranger)").replace("/scout/", "/ranger/")
    assert other.agent_config_file.read_text().split() == (
        f"escalation_agent: ranger # the best permissions: {rules}".split()
    )
    (digest,) = load_jobs(other, CONFIG)
    assert (digest.settings.after, digest.settings.workdir, digest.error) == (
        "ranger/fetch",
        str(other.workspace),
        "",
    )
    assert cli("agent", "rename", "ranger", "Ranger").exit_code == 0
    assert rows_of(db, "Ranger") == before


def test_a_bad_rename_changes_nothing(scout, home, configure, cli):
    configure(escalation_agent="scout")
    home.create_agent("other", "Another.")
    for old, new, reason in (
        ("main", "boss", "cannot be renamed"),
        ("scout", "OTHER", "already exists"),
        ("scout", "../up", "cannot name an agent"),
        ("scout", "none", "reserved"),
        ("scout", "claude", "would mean the model"),
        ("scuot", "x", "Did you mean"),
    ):
        assert reason in cli("agent", "rename", old, new).stderr
    assert sorted(path.name for path in scout.folder.parent.iterdir()) == ["other", "scout"]


def test_the_next_engine_finishes_a_rename_that_was_killed(scout, home, cli, db):
    store_chat(db, "scout", "hi", kind="run")
    write_text(scout.renaming_note, "scout ranger")
    scout.folder.rename(scout.folder.with_name("ranger"))
    assert "has not finished" in cli("agent", "add", "scout", "--soul", "New.").stderr
    with running_engine(home):
        assert (rows_of(db, "ranger"), rows_of(db, "scout")) == ({"sessions": 1}, {})
    assert not scout.renaming_note.exists()


def test_a_running_engine_goes_on_under_the_new_name(scout, home, server, chat, cli, db, monkeypatch):
    go_on = threading.Event()
    server.script(Reply("", [call("write_file", path="a.txt", content="new")]), Reply("Done.", hold=go_on))
    talk = chat(agent="scout")
    talk.tell("write it")
    talk.read_until("tool_result")
    with monkeypatch.context() as patch:
        patch.setattr(handlers, "_QUIET_SECONDS", 0)
        assert "scout is at work" in cli("agent", "rename", "scout", "ranger").stderr
    go_on.set()
    talk.finish()
    add_job(scout, "tick", "@every 1s")
    finished(db, 1)

    assert cli("agent", "rename", "scout", "ranger").exit_code == 0
    assert talk.say("again").text == "You said: again"
    assert cli("session", "undo", talk.session_id, "--yes").exit_code == 0
    assert not (home.agent("ranger").workspace / "a.txt").exists()
    ticks = finished(db, len(runs.history(db)) + 1)
    assert {run.agent for run in ticks} == {"ranger"} and len({run.scheduled_for for run in ticks}) == len(
        ticks
    )
    assert not scout.folder.exists() and not rows_of(db, "scout")
    assert [row["agent"] for row in json.loads(cli("cron", "ls", "--all", "--json").stdout)] == ["ranger"]


async def test_the_app_renames_and_copies_and_keeps_the_chat_open(scout, engine):
    async with open_app(scout) as pilot:
        await say(pilot, "hello")
        await see(pilot, "You said: hello")
        await write(pilot, "half a thought")
        await pilot.press("f4", "r")
        await see(pilot, "Rename scout")
        await pilot.press(*"main", "enter")
        await see(pilot, "is reserved")
        await pilot.press("ctrl+u", *"ranger", "enter")
        await see(pilot, "Soul of ranger", "Renamed scout to ranger")
        await pilot.press("f2")
        await see(pilot, "You said: hello")
        assert draft(pilot) == "half a thought"
        await pilot.press("ctrl+p", *"Copy ranger", "enter")
        await see(pilot, "The copy gets its soul")
        await pilot.press(*"twin", "enter")
        await see(pilot, "Copied ranger to twin")
        assert pilot.app.home.soul_file.read_text() == "I am scout.\n" and pilot.app.home.name == "twin"


def test_of_two_names_that_differ_in_case_one_is_taken(home):
    def add(name):
        with home.drafting(name):
            together.wait()

    together = threading.Barrier(2)
    with ThreadPoolExecutor() as pool:
        failures = [each.exception() for each in [pool.submit(add, name) for name in ("q1", "Q1")]]
    assert sum("already exists" in str(failure) for failure in failures) == 1 and len(home.agents()) == 2
