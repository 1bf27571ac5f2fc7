"""`from wildgecu_tui import Client`, against a real engine."""

import asyncio
import re
import subprocess
import sys
from contextlib import aclosing
from pathlib import Path

import pytest

from tests.support.model_server import Reply, call
from tests.support.waiting import PATIENCE, until
from wildgecu_tui import Client
from wildgecu_tui.api import TurnFailed
from wildgecu_tui.errors import UserError
from wildgecu_tui.protocol.events import Chunk, Done, ToolCall
from wildgecu_tui.store import messages


def test_importing_the_package_loads_nothing_of_the_client():
    probe = "import sys, wildgecu_tui; print([m for m in ('asyncio', 'msgspec') if m in sys.modules])"
    assert subprocess.check_output([sys.executable, "-c", probe], text=True) == "[]\n"


def test_the_first_example_of_the_manual_starts_an_engine_and_runs(home):
    page = (Path(__file__).parent.parent / "docs" / "python.md").read_text()
    example = re.findall("```python\n(.*?)```", page, re.DOTALL)[0]
    printed = subprocess.check_output([sys.executable, "-c", example], text=True, timeout=PATIENCE)
    assert printed == "You said: Name three Italian lakes.\nYou said: Which is the deepest?\n"


async def test_a_named_agent_answers_and_its_session_goes_on(engine, home, server):
    home.create_agent("poet", "You rhyme.")
    async with Client(home.root) as client:
        first = await client.ask("/help", agent="poet")
        second = await client.ask("Again", session=first.session_id)
    assert (first.content, first.usage.input_tokens) == ("You said: /help", 100)
    assert second.session_id == first.session_id
    assert "You rhyme." in server.requests[1].system and "You said: /help" in server.requests[1].text


async def test_turns_side_by_side_each_get_their_own_reply(engine):
    replies = await asyncio.gather(*(Client().ask(str(number)) for number in range(4)))
    assert [reply.content for reply in replies] == [f"You said: {number}" for number in range(4)]


@pytest.mark.parametrize("verdict", [True, False, None])
async def test_a_stream_asks_the_callback_and_is_refused_without_one(engine, server, tmp_path, verdict):
    async def approve(approval):
        assert "+hello" in approval.diff
        return verdict

    server.script(call("write_file", path="a.txt", content="hello"), "That is all.")
    options = {} if verdict is None else {"approve": approve}
    events = [event async for event in Client().stream("Write", folder=tmp_path, **options)]
    assert [event.name for event in events if isinstance(event, ToolCall)] == ["write_file"]
    assert "".join(event.content for event in events if isinstance(event, Chunk)) == "That is all."
    assert isinstance(events[-1], Done) and events[-1].status == ("success" if verdict else "blocked")
    assert (tmp_path / "a.txt").exists() == bool(verdict)


async def test_leaving_a_stream_stops_its_turn(engine, server, db):
    server.script(Reply("The start, and more", hold=server.gate(), hold_after=1))
    async with aclosing(Client().stream("Go")) as events:
        async for event in events:
            if isinstance(event, Chunk):
                break
    await until(lambda: any(message.topic == "stop" for message in messages.after(db, event.session_id)))


async def test_a_task_is_started_waited_for_and_stopped(engine, server, tmp_path):
    client, asked = Client(), []
    server.script(call("write_file", path="a.txt", content="hello"), "Written.")
    task = await client.start_task("Write", folder=tmp_path, allow=["write_file"], check="test -f a.txt")
    task = await client.wait(task)
    assert (task.status, "Written." in task.output) == ("success", True)

    server.script(call("bash", command="rm a.txt"))
    task = await client.start_task("Remove", folder=tmp_path)
    waiting = asyncio.create_task(client.wait(task.id, asked.append))
    await until(lambda: asked)
    await client.stop(task)
    assert (asked[0].subject, (await waiting).status) == ("rm a.txt", "interrupted")
    with pytest.raises(UserError, match="99"):
        await client.wait(99)


async def test_failures_are_raised_with_their_cause(engine, server):
    server.script(Reply("No such model", status=404))
    with pytest.raises(TurnFailed, match="No such model") as failure:
        await Client().ask("Hello")
    assert failure.value.ending.session_id
    with pytest.raises(UserError, match="nobody"):
        await Client().ask("Hello", agent="nobody")
    with pytest.raises(UserError, match="keeps its agent"):
        await Client().ask("Hello", agent="main", session=failure.value.ending.session_id)
    with pytest.raises(TypeError, match="agnet"):
        await Client().ask("Hello", agnet="main")
