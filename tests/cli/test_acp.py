"""`wildgecu acp`, driven by the SDK's own client and, where `.ci/run` has installed it, by acpx."""

import asyncio
import json
import os
import shlex
import socket
import subprocess
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import acp
import pytest
from acp import RequestError, schema
from hypothesis import given
from hypothesis import strategies as st

from tests.support.engine import running_engine
from tests.support.model_server import Reply, call
from tests.support.real import ACPX, NPM_PROGRAMS
from tests.support.waiting import PATIENCE, until
from wildgecu_tui.cli.acp.server import Server
from wildgecu_tui.cli.acp.updates import Updates
from wildgecu_tui.home.diff import diff
from wildgecu_tui.protocol.events import ToolCall, ToolResult
from wildgecu_tui.protocol.requests import CreateSession
from wildgecu_tui.store import sessions


class Editor:
    def __init__(self):
        self.updates, self.asked, self.choice = [], [], "Allow once"

    async def session_update(self, session_id, update, **_):
        self.updates.append(update)

    async def request_permission(self, session_id, tool_call, options, **_):
        self.asked.append(tool_call)
        await until(lambda: self.choice)
        picked = next(option for option in options if option.name.startswith(self.choice))
        return schema.RequestPermissionResponse(outcome=schema.AllowedOutcome(option_id=picked.option_id))

    def of(self, kind):
        return [update for update in self.updates if update.session_update == kind]

    def text(self, kind="agent_message_chunk"):
        return "".join(update.content.text for update in self.of(kind))

    async def start(self, folder):
        created = await self.agent.new_session(cwd=str(folder))
        self.id = created.session_id
        return created

    async def say(self, *blocks):
        blocks = [schema.TextContentBlock(text=it) if isinstance(it, str) else it for it in blocks]
        return (await self.agent.prompt(session_id=self.id, prompt=blocks)).stop_reason


@asynccontextmanager
async def editing(home):
    ours, theirs = [await asyncio.open_connection(sock=end) for end in socket.socketpair()]
    server, editor = Server(home, CreateSession(agent=home.name, mode="code")), Editor()
    serving = asyncio.create_task(acp.run_agent(server, ours[1], ours[0]))
    editor.agent = acp.connect_to_agent(editor, theirs[1], theirs[0])
    await editor.agent.initialize(protocol_version=1)
    try:
        yield editor
    finally:
        await editor.agent.close()
        theirs[1].close()
        await serving
        await server.close()
        ours[1].close()


@pytest.fixture
def project(tmp_path):
    (tmp_path / "project").mkdir()
    (tmp_path / "project" / "a.txt").write_text("one\ntwo\n")
    return tmp_path / "project"


@pytest.fixture
async def editor(engine, home, project):
    async with editing(home) as editor:
        await editor.start(project)
        yield editor


async def test_a_turn_streams_thoughts_a_plan_and_an_approved_edit(editor, server, project):
    todos = call("update_todos", todos=[{"content": "Edit it", "status": "in_progress"}])
    edit = call("edit_file", path="a.txt", old_string="two", new_string="2")
    server.script(
        Reply(reasoning="Let me see.", calls=[todos, call("read_file", path="a.txt")]), edit, "Done."
    )
    assert await editor.say("Edit a.txt") == "end_turn"
    assert (editor.text("agent_thought_chunk"), editor.text()) == ("Let me see.", "Done.")
    assert [(step.content, step.status) for step in editor.of("plan")[0].entries] == [
        ("Edit it", "in_progress")
    ]
    started, ended, (asked,) = editor.of("tool_call")[-1], editor.of("tool_call_update")[-1], editor.asked
    assert (started.title, started.kind, ended.status) == ("edit_file a.txt", "edit", "completed")
    assert started.tool_call_id == asked.tool_call_id == ended.tool_call_id
    for change in (asked.content[0], ended.content[0]):
        assert (change.path, change.old_text, change.new_text) == (
            str(project / "a.txt"),
            "one\ntwo\n",
            "one\n2\n",
        )
    assert (project / "a.txt").read_text() == "one\n2\n"
    assert not editor.of("user_message_chunk")


@pytest.mark.parametrize(("choice", "questions", "ran"), [("Deny", 2, ""), ("Allow for this", 1, "x\nx\n")])
async def test_a_no_runs_nothing_and_a_lasting_yes_asks_once(editor, server, project, choice, questions, ran):
    editor.choice = choice
    (project / "log").touch()
    server.script(call("bash", command="echo x >> log"), call("bash", command="echo x >> log"), "Well.")
    await editor.say("Go")
    assert (len(editor.asked), (project / "log").read_text()) == (questions, ran)


async def test_modes_are_set_from_either_side(editor, server, project):
    await editor.agent.set_session_mode(session_id=editor.id, mode_id="auto")
    server.script(call("write_file", path="b.txt", content="b"), "Written.")
    await editor.say("Write")
    assert (project / "b.txt").exists() and not editor.asked and editor.text() == "Written."
    await editor.say("/mode plan")
    await until(lambda: [it.current_mode_id for it in editor.of("current_mode_update")] == ["auto", "plan"])
    with pytest.raises(RequestError, match="no mode 'yolo'"):
        await editor.agent.set_session_mode(session_id=editor.id, mode_id="yolo")


async def test_slash_commands_are_listed_and_answered(editor):
    (listed,) = await until(lambda: editor.of("available_commands_update"))
    names = {command.name for command in listed.available_commands}
    assert {"model", "usage"} <= names and not names & {"new", "quit"}
    assert await editor.say("/model lab/big") == "end_turn"
    assert "lab/big" in editor.text()
    for prompt, cause in (("/nonsense", "no command /nonsense"), ("/new", "new thread"), (" ", "empty")):
        with pytest.raises(RequestError, match=cause):
            await editor.say(prompt)


async def test_cancelling_stops_a_turn_that_waits_for_an_approval(editor, server, project):
    editor.choice = None
    server.script(call("bash", command="touch made"))
    turn = asyncio.create_task(editor.say("Go"))
    await until(lambda: editor.asked)
    await editor.agent.cancel(session_id=editor.id)
    assert await turn == "cancelled"
    assert editor.of("tool_call_update")[-1].status == "failed" and not (project / "made").exists()
    assert await editor.say("Hello") == "end_turn"


async def test_a_session_is_listed_loaded_and_shared_with_other_clients(editor, home, project, server, chat):
    server.script(call("read_file", path="a.txt"), "Two lines.")
    await editor.say("Read it")
    async with editing(home) as later:
        (listed,) = (await later.agent.list_sessions(cwd=str(project))).sessions
        assert (listed.session_id, listed.title) == (editor.id, "Read it")
        await later.agent.load_session(cwd=str(project), session_id=editor.id)
        await until(lambda: later.text() == "Two lines.")
        assert later.text("user_message_chunk") == "Read it" and len(later.of("tool_call_update")) == 1
        await asyncio.to_thread(chat(editor.id).say, "From the app")
        await until(lambda: later.text().endswith("You said: From the app"))
        with pytest.raises(RequestError, match="no session 'gone'"):
            await later.agent.load_session(cwd=str(project), session_id="gone")


async def test_mentions_reach_the_model_and_its_failure_reaches_the_editor(editor, server):
    unsaved = schema.TextResourceContents(uri="file:///src/my%20notes.md", text="unsaved words")
    link = schema.ResourceContentBlock(name="b", uri="file:///src/b.py")
    server.script(Reply("No such model", status=404))
    with pytest.raises(RequestError, match="No such model"):
        await editor.say("Compare ", link, " with", schema.EmbeddedResourceContentBlock(resource=unsaved))
    assert (
        'Compare /src/b.py with\n<file name="/src/my notes.md">\nunsaved words' in server.requests[0].prompt
    )
    assert editor.text() == ""


async def test_a_thread_goes_on_after_the_engine_is_restarted(home, project, server):
    async with editing(home) as editor:
        with running_engine(home):
            await editor.start(project)
            await editor.say("One")
        await asyncio.sleep(0.05)
        with running_engine(home):
            assert await editor.say("Two") == "end_turn"
    assert "You said: One" in server.requests[-1].text


_TEXT = st.text("a-+@ \\\n", max_size=7).filter(lambda text: text.count("\n") < 3)


@given(_TEXT, _TEXT, st.sampled_from(['{"path": "f"}', '{"path": "f", "x": "\\ud800"}']))
def test_a_short_diff_gives_back_both_texts(before, after, arguments):
    updates = Updates(Path("/src"))
    (started,) = updates.of(ToolCall("edit_file", arguments, "main", "1"))
    (ended,) = updates.of(ToolResult("1", "", diff=diff("f", before, after)))
    assert started.model_dump_json()
    pairs = [(change.old_text or "", change.new_text) for change in ended.content]
    assert pairs == ([] if before == after else [(before, after)])


@pytest.mark.real
def test_acpx_holds_a_conversation(engine, home, server, project, db):
    home.create_agent("poet", "You rhyme.")
    ours = shlex.join([sys.executable, "-m", "wildgecu_tui", "acp", "--agent", "poet"])
    env = os.environ | {"PATH": f"{NPM_PROGRAMS}:{os.environ['PATH']}"}

    def acpx(*arguments):
        # acpx keeps the agent for this long, and a prompt must not arrive just as it is being ended.
        line = [ACPX, "--agent", ours, "--format", "json", "--ttl", str(PATIENCE), *arguments]
        ran = subprocess.run(line, cwd=project, env=env, capture_output=True, text=True, timeout=PATIENCE)
        print(ran.stdout, ran.stderr)  # pytest shows these if the test fails
        lines = [json.loads(line) for line in ran.stdout.splitlines()]
        updates = [line.get("params", {}).get("update", {}) for line in lines]
        return "".join(
            u["content"]["text"] for u in updates if u.get("sessionUpdate") == "agent_message_chunk"
        )

    acpx("sessions", "new")
    try:
        server.script(call("write_file", path="poem.txt", content="A line"), "Written.")
        assert acpx("--approve-all", "prompt", "Write a poem") == "Written."
        server.script(call("bash", command="rm poem.txt"), "I may not.")
        assert acpx("--deny-all", "prompt", "Remove it").endswith("I may not.")
    finally:
        acpx("sessions", "close")
    assert (project / "poem.txt").read_text() == "A line"
    assert "You rhyme." in server.requests[-1].system and "Write a poem" in server.requests[-1].text
    assert [(it.title, it.work_dir) for it in sessions.recent(db, "poet")] == [("Write a poem", str(project))]
