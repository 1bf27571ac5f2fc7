"""Running commands and background processes in the chat."""

from tests.support.database import store_chat
from tests.support.driving import open_app, say, see, see_no, wait_for, write
from tests.support.model_server import Reply, call
from tests.support.sandbox import need_sandbox
from wildgecu_tui.access import sandbox
from wildgecu_tui.store.messages import Call, Message


async def test_a_command_shows_its_last_lines_and_a_process_stays_in_view(engine, home, configure, server):
    configure(permissions={"allow": ["bash"]})
    counts = r"seq 101 120; printf '10%%\r[b]99%%'; until test -e go; do sleep 0.02; done"
    calls = [call("bash", command="sleep 600", background=True), call("bash", command=counts)]
    server.script(Reply(calls=calls), "All done.")
    async with open_app(home) as pilot:
        await say(pilot, "Go")
        assert "│ 116" not in await see(pilot, "│ 117", "│ [b]99%", "● process 1  sleep 600")
        (home.workspace / "go").touch()
        assert "│ 117" not in await see(pilot, "All done.", "● process 1")
        await say(pilot, "/processes stop 1")
        await see(pilot, "Process 1 was stopped.")
        await see_no(pilot, "● process 1")


async def test_what_the_sandbox_stopped_shows_even_if_the_command_succeeded(home, db):
    stop = "The sandbox refused a connection to a.test."
    asked = Message("assistant", calls=[Call("1", "bash", '{"command": "make"}')])
    store_chat(db, "main", "Go", asked, Message("tool", f"built\n[{stop}]", call_id="1", confined=True))
    async with open_app(home, offline=True) as pilot:
        assert "built" not in await see(pilot, f"│ {stop}")


async def test_a_command_typed_during_a_turn_waits_for_it_and_is_no_prompt(engine, home, server):
    gate = server.gate()
    server.script(Reply("Slow.", hold=gate))
    async with open_app(home) as pilot:
        await say(pilot, "Go")
        await wait_for(pilot, lambda: server.requests)
        await say(pilot, "!echo $((6 * 7))")
        await see(pilot, "queued")
        gate.set()
        await see(pilot, "Slow.", "│ 42")
        await see_no(pilot, "Working")
    assert len(server.requests) == 1


async def test_the_users_own_command_shows_its_output_and_is_kept(engine, home, server):
    async with open_app(home) as pilot:
        await write(pilot, "!echo $((6 * 7))")
        await see(pilot, "Your own command")
        await pilot.press("enter")
        await see(pilot, "✓ shell", "│ 42")
        session_id = pilot.app.tab.pane.conversation.session_id
    async with open_app(home, session_id=session_id) as pilot:
        await see(pilot, "!echo $((6 * 7))", "│ 42")
    assert not server.requests


async def test_a_command_is_marked_as_confined_before_it_prints_anything(engine, home, configure, server):
    need_sandbox(await sandbox.problem())
    configure(permissions={"mode": "auto"})
    server.script(call("bash", command="sleep 600"))
    async with open_app(home) as pilot:
        await say(pilot, "Go")
        await see(pilot, "sleep 600", "confined · ", "Working")
        await pilot.press("escape")
        await see_no(pilot, "Working")
