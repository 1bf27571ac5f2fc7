"""Tasks, waits and steering, from the keyboard to a real engine and back."""

import json
import time
from contextlib import closing
from pathlib import Path

import msgspec
import pytest

from tests.support import fake_claude
from tests.support.database import store_chat
from tests.support.driving import (
    burst,
    click_on,
    draft,
    open_app,
    say,
    screenshot,
    see,
    see_no,
    wait_for,
    write,
)
from tests.support.engine import running_engine
from tests.support.job_scene import open_tab, stopped_clock
from tests.support.jobs import add_job
from tests.support.model_server import Reply, call
from tests.support.provider_server import ProviderServer
from wildgecu_tui.protocol.events import Activity, Approval
from wildgecu_tui.store import agents, inbox, messages, runs, usage
from wildgecu_tui.store.messages import Call, Message
from wildgecu_tui.store.runs import TASK, Run
from wildgecu_tui.store.usage import Charge
from wildgecu_tui.store.values import ReportHead, Usage
from wildgecu_tui.tui.widgets import approval_box


@pytest.fixture(autouse=True)
def coder(home, db, monkeypatch):
    monkeypatch.setattr(approval_box, "QUIET_SECONDS", 0.01)
    agents.create_agent(db, home, "coder", "You write code.", "lab/big")


async def answer(pilot, *keys):
    await see(pilot, "enter answers")
    await pilot.press("enter", *keys, "enter")


async def test_a_task_is_handed_out_corrected_answered_and_summed_up(home, engine, server, db):
    gate = server.gate()
    hand_out = call("delegate_to_agent", agent_name="coder", prompt="Audit it", background=True)
    server.script(hand_out, "Handed out.", "In sum: fine.", model="small")
    looking = Reply("I am looking at all of it.", [call("list_dir")], hold=gate, hold_after=2)
    asking = call("ask_user", question="Which release?", options=["1.0", "2.0"])
    server.script(looking, asking, lambda it: f"Audited. {it.results[-1]}", model="big")
    async with open_app(home) as pilot:
        await say(pilot, "Have it audited")
        await see(
            pilot, "◐ coder  “Audit it”", "task 1 · working", "1 task out", "coder for main", "Handed out."
        )
        await click_on(pilot, "coder  “Audit it”")  # the sidebar can show "◐ coder" too
        await see(pilot, "1 at work", "▌ Audit it", "I am looking")
        await pilot.press("m")
        await see(pilot, "Message to task 1")
        await say(pilot, "Only the changelog")
        assert (await see(pilot, "reads it at its next step")).index("reads it") < 600
        gate.set()
        await see(pilot, "▌ Only the changelog", "asks: Which release?", "! ask_user", "Tasks !1")
        await pilot.press("enter", "escape", "f2")
        await see(pilot, "coder waits for you in task 1", "task 1 · waits for you")
        await pilot.press("f7")
        await answer(pilot, "2")
        await see(pilot, "✓ ask_user", "Audited. The user says: 2.0", "Nobody is at work")
        await pilot.press("f2")
        shown = await see(pilot, "task 1 · done", "Audited. The user says: 2.0", "In sum: fine.")
        assert "Not from the user" not in shown
        await wait_for(pilot, lambda: not inbox.unread(db))
    async with open_app(home, offline=True) as pilot:
        await see(pilot, "task 1 · done", "Audited. The user says: 2.0", "In sum: fine.")
        await pilot.press("up")
        assert draft(pilot) == "Have it audited"


async def test_a_new_task_starts_from_the_folder_of_an_open_chat(home):
    (project := Path.home() / "shop").mkdir()
    async with open_tab(home, "Tasks", work_dir=str(project)) as pilot:
        pilot.app.select_agent("coder")
        await click_on(pilot, "New task")
        await see(pilot, "Agent    coder", "Folder   ~/shop")


async def test_a_new_task_is_allowed_checked_undone_and_continued(home, engine, server, tmp_path):
    (project := tmp_path / "project").mkdir()
    server.script(call("write_file", path="a.txt", content="fresh\n"), "Written.")
    async with open_tab(home, "Tasks", offline=False, size=(80, 24)) as pilot:
        await click_on(pilot, "New task")
        await see(pilot, "What is to be done?")
        await write(pilot, "Write\nit down")
        await pilot.press("escape")
        await click_on(pilot, "Keep editing")
        await see_no(pilot, "Discard")
        await pilot.press("tab", "tab")
        await say(pilot, f"{project}/no")
        await see(pilot, "The workdir,")
        await pilot.press("backspace", "backspace")
        burst(pilot, "tab", "tab", *"test")
        await say(pilot, " -f a.txt")
        await see(pilot, "main asks to use write_file", "waits: a.txt", "Write it down")
        await pilot.press("enter")
        await see(pilot, "fresh", "esc goes back")
        await click_on(pilot, "Allow once")
        await see(pilot, "checked · 1 file", "✓ Done · checked")
        assert "/undo" not in await see(pilot, "Changed 1 file +1  d Diff  u Undo")
        await pilot.press("d")
        await see(pilot, "Changes of task 1", "fresh")
        await pilot.press("escape")
        await click_on(pilot, "u Undo")
        await wait_for(pilot, lambda: pilot.app.screen is not pilot.app.tab)
        await pilot.press("y")
        await wait_for(pilot, lambda: not (project / "a.txt").exists())
        await pilot.press("c")
        await see(pilot, "Message main", "Written.", "/diff  /undo")


async def test_a_running_job_is_listed_and_stopped_and_a_waiting_one_is_answered_in_the_inbox(
    home, engine, server
):
    add_job(home, "slow")
    add_job(home, "patient", approvals="wait", deliver="chat")
    server.script(
        call("ask_user", question="When?"), Reply("On and on it goes.", hold=server.gate(), hold_after=2)
    )
    server.script(lambda it: it.results[-1])
    async with open_tab(home, "Jobs", offline=False) as pilot:
        await see(pilot, "Runs of patient")
        await pilot.press("r")
        await see(pilot, "Waits for you", "  When?", "main waits for you in patient. F7 answers.")
        await pilot.press("down", "r", "f7")
        await see(pilot, "2 slow")
        await pilot.press("down")
        await see(pilot, "On and on")
        await pilot.press("x")
        await see(pilot, "Stop slow")
        await pilot.press("y")
        await see(pilot, "interrupted", "It was stopped.")
        await pilot.press("f5")
        await see(pilot, "Needs you", "main has a question", "When?")
        await answer(pilot, *"noon")
        await see(pilot, "✓ Done")
        await pilot.press("f2")
        await see(pilot, "◷ patient  The user says: noon")


async def test_enter_steers_and_queue_waits(home, engine, server):
    gate = server.gate()
    server.script(Reply("Let me look at it.", [call("list_dir")], hold=gate, hold_after=2))
    async with open_app(home) as pilot:
        await say(pilot, "one")
        await see(pilot, "Let me", "enter steers the running turn")
        await say(pilot, "/queue three")
        await say(pilot, "two")
        await see(pilot, "steering  two", "queued  three")
        await pilot.app.engine.refresh_status()
        gate.set()
        assert "↳" not in await see(pilot, "▌ two", "You said: two", "You said: three", "/ for commands")
    assert [request.prompt for request in server.requests] == ["one", "two", "three"]


async def test_the_chat_says_when_an_external_agent_cannot_be_steered(home, configure, tmp_path):
    with closing(ProviderServer()) as provider:
        entry = {"provider": "claude-cli", "bin": fake_claude.install(tmp_path), "base_url": provider.url}
        configure(agents=[{"name": "claude", **entry}], default_model="claude")
        gate = provider.gate()
        provider.script(Reply("The first.", hold=gate), "The second.")
        with running_engine(home):
            async with open_app(home) as pilot:
                await say(pilot, "one")
                await wait_for(pilot, lambda: provider.requests)
                await say(pilot, "two")
                await see(pilot, "cannot be steered", "queued  two", "enter queues it")
                gate.set()
                await see(pilot, "The first.", "▌ two", "The second.")


async def test_ask_user_in_chat_takes_typed_words(home, engine, server):
    server.script(call("ask_user", question="Which?", options=["red", "blue"]), lambda it: it.results[0])
    async with open_app(home) as pilot:
        await say(pilot, "Choose")
        await see(pilot, "1 red", "2 blue", "type an answer")
        await pilot.press(*"none")
        await see(pilot, "› none")
        await pilot.press("enter")
        await see(pilot, "The user says: none")
        assert draft(pilot) == ""


def set_scene(home, db):
    """Three tasks as main's chat and the Tasks tab find them. Gives the activity of the one that runs."""
    home.create_agent("researcher", "You look things up.")
    chat = store_chat(db, "main", "Have the changelog audited, and find out why CI is slow.")

    def task(agent, title, cost, *steps, by="main", **fields):
        session = store_chat(db, agent, Message("user", title, agent=by), *steps, kind="run")
        run = Run(agent, TASK, "task", time.time() - 140, session_id=session.id, title=title, **fields)
        run.delegators = [by] if by else []
        runs.claim(db, run)
        usage.record(db, Charge((agent,), session_id=session.id, job=TASK), "lab/big", Usage(900, 90, cost))
        if by:
            given = json.dumps({"agent_name": agent, "prompt": title, "background": True})
            messages.append(db, chat.id, Message("assistant", calls=[Call("c", "delegate_to_agent", given)]))
            messages.append(db, chat.id, Message("tool", f"Started task {run.id}.", call_id="c"))
        return run

    def calling(words, name, **arguments):
        return Message("assistant", words, calls=[Call("c", name, json.dumps(arguments))])

    slow = task("researcher", "Why is CI slow?", 0.02, calling("", "web_search", query="slow CI cache"))
    done = {"status": "success", "checked": True, "finished_at": time.time()}
    audit = task("coder", "Audit the changelog", 0.03, **done)
    asked = msgspec.to_builtins(Approval("coder", "network", "pypi.org", rule="network(pypi.org)", id="q"))
    locking = calling("I will lock it afresh.", "bash", command="uv lock")
    task("coder", "Bump the lock file", 0.01, locking, by="", status="waiting", question=asked, unread=True)
    head = ReportHead(audit.id, audit.name, "success", audit.title, 0.03, True, "2 files +14 −3")
    for message in (
        Message("assistant", "Both are under way."),
        Message("user", "…\n\nTwo entries were missing, and are there now.", agent="coder", report=head),
        Message(
            "user", "…\n\nLeave in ten minutes.", agent="main", report=ReportHead(9, "dentist", "success")
        ),
    ):
        messages.append(db, chat.id, message)
    return Activity("researcher", "working", run_id=slow.id, works_for="main", session_id=slow.session_id)


@pytest.mark.parametrize("size", [(120, 36), (80, 24)], ids=["wide", "narrow"])
async def test_the_look_of_a_team_at_work(home, db, picture, monkeypatch, size):
    for drawer in ("widgets.sidebar", "screens.tasks.table"):
        monkeypatch.setattr(f"wildgecu_tui.tui.{drawer}.spinner", lambda: "◐")
    with stopped_clock():
        activity = set_scene(home, db)
        async with open_app(home, offline=True, size=size) as pilot:
            pilot.app.team.note(activity)
            await see(pilot, "task 1 · working 2m", "coder waits for you in task 3", "Tasks !1")
            assert await screenshot(pilot) == picture
            await pilot.press("f5")
            await see(pilot, "task 3  coder  Bump the")
            await pilot.press("f7")
            await see(pilot, "waits: pypi.org", "web_search · 2m", "! bash", "enter answers", "Cost")
            await see(pilot, "Audit the changelog  ")
            assert await screenshot(pilot) == picture
