"""The session client never takes another's turn for its own."""

from contextlib import asynccontextmanager

import pytest

from tests.support.model_server import Reply, call
from tests.support.waiting import until
from wildgecu_tui.agent.turn_options import TurnOptions
from wildgecu_tui.protocol import launch
from wildgecu_tui.protocol.client import EngineGone
from wildgecu_tui.protocol.events import Approval, Chunk, Done, Error
from wildgecu_tui.protocol.requests import AnswerApproval, CreateSession, ResumeSession
from wildgecu_tui.protocol.session import SessionClient
from wildgecu_tui.store.messages import Message


@asynccontextmanager
async def joined(home, session_id=None):
    request = ResumeSession(session_id=session_id) if session_id else CreateSession(approvals=True)
    async with await launch.connect(home) as client, SessionClient.join(client, request) as session:
        yield session


async def text_of(turn):
    return "".join([event.content async for event in turn if isinstance(event, Chunk)])


async def test_each_message_gets_its_own_answer_among_the_turns_of_others(home, engine, server):
    server.script(Reply("Theirs.", hold=(gate := server.gate())))
    async with joined(home) as other, joined(home, other.session_id) as session:
        theirs = other.prompt("same words")
        await until(lambda: session.busy)
        engine.inside(
            lambda it: it.sessions.find(session.session_id).start(Message("user", "woken"), TurnOptions())
        )
        first, wrong, todos, second = map(session.prompt, ["same words", "/nothing", "/todos", "more"])
        assert (await wrong.result()).status == "refused"
        assert (await todos.result()).content == "There are no todos."
        gate.set()
        texts = [await text_of(turn) for turn in (theirs, first, second)]
        assert texts == ["Theirs.", "You said: same words", "You said: more"]
        assert session.turns == []


async def test_stopping_leaves_the_turns_of_others_alone(home, engine, server):
    server.script(Reply("Theirs.", hold=(gate := server.gate())))
    async with joined(home) as other, joined(home, other.session_id) as session:
        theirs = other.prompt("first")
        await until(lambda: session.busy)
        assert not session.stop()
        stopped, kept = session.prompt("never mind"), session.prompt("this one")
        assert session.stop(stopped)
        assert (await stopped.result()).status == "refused"
        gate.set()
        assert [(await turn.result()).status for turn in (theirs, kept)] == ["success", "success"]


async def test_an_approval_is_answered_and_is_seen_to_close(home, engine, server):
    server.script(call("bash", command="echo hi"), "Ran.")
    async with joined(home) as session:
        async for event in (turn := session.prompt("go")):
            if isinstance(event, Approval):
                session.answer(AnswerApproval(event.session_id, event.id, "once"))
                await turn.closed(event)
        assert (turn.ending.status, turn.ending.content) == ("success", "Ran.")


async def test_new_ends_the_running_turn_and_moves_to_the_new_session(home, engine, server):
    server.script(Reply("never finished", hold=server.gate()))
    async with joined(home) as session:
        old, left = session.session_id, session.prompt("think")
        await until(lambda: server.requests and session.running)
        assert (await session.prompt("/new").result()).session_id == session.session_id != old
        assert (await left.result()).status == "interrupted"
        assert await text_of(session.prompt("hi")) == "You said: hi"


async def test_a_turn_that_loses_its_engine_raises():
    session = SessionClient(lambda request: None)
    turn = session.prompt("hi")
    session.lose_engine()
    with pytest.raises(EngineGone):
        await turn.result()


async def test_an_older_engine_answers_commands_without_their_tags():
    session = SessionClient(lambda request: None)
    turns = [session.prompt("/todos"), session.prompt("/nothing")]
    assert [session.receive(Done("None.", "command")), session.receive(Error("No.", "refused"))] == turns
