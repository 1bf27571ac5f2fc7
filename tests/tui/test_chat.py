"""Turns, from the keyboard to a real engine and back."""

import asyncio

import pytest

from tests.support.driving import click_on, draft, open_app, say, screen_text, see, see_no, wait_for, write
from tests.support.engine import running_engine
from tests.support.model_server import Reply, call
from wildgecu_tui.protocol import launch
from wildgecu_tui.store import sessions


def held(server, text="The first half, and then the second."):
    gate = server.gate()
    server.script(Reply(text, hold=gate, hold_after=2))
    return gate


async def half_a_turn(pilot, prompt):
    await say(pilot, prompt)
    await see(pilot, "The first half,")


@pytest.fixture
def no_spawning(monkeypatch):
    """The app waits for the test's own engine, and starts none."""

    async def connect(home, **_):
        while not (client := await launch.find(home)):
            await asyncio.sleep(0.02)
        return client

    monkeypatch.setattr(launch, "connect", connect)


async def test_a_reply_streams_in_and_is_there_when_the_app_opens_again(home, engine):
    async with open_app(home) as pilot:
        await see(pilot, "Message main")
        await say(pilot, "hello")
        await see(pilot, "▌ hello", "You said: hello")
    async with open_app(home, offline=True) as pilot:
        await see(pilot, "▌ hello", "You said: hello")


async def test_a_prompt_sent_before_the_engine_is_up_waits_for_it(home, no_spawning):
    async with open_app(home) as pilot:
        await say(pilot, "early")
        await see(pilot, "queued  early", "Starting the engine")
        with running_engine(home):
            await see(pilot, "You said: early")


async def test_switching_agents_in_the_middle_of_a_reply_shows_it_once_and_whole(home, server, engine):
    home.create_agent("coder", "You code.")
    gate = held(server)
    async with open_app(home) as pilot:
        await half_a_turn(pilot, "go")
        await write(pilot, "a draft for main")
        await click_on(pilot, "coder")
        await see(pilot, "Message coder", "working ·")
        await say(pilot, "and you?")
        await see(pilot, "You said: and you?")
        gate.set()
        assert "second" not in await see(pilot, "●1")
        await pilot.press("ctrl+up")
        text = await see(pilot, "The first half, and then the second.", "a draft for main")
        assert text.count("The first half") == 1
        await see_no(pilot, "●1")


async def test_an_app_opened_in_the_middle_of_a_turn_misses_and_repeats_nothing(home, server, engine):
    server.script(Reply("Let me look.", calls=[call("list_dir")]))
    gate = held(server)
    async with open_app(home) as pilot:
        await half_a_turn(pilot, "go on then")
    async with open_app(home) as pilot:
        await see(pilot, "The first half,", "Working")
        gate.set()
        text = await see(pilot, "and then the second.")
        assert [text.count(part) for part in ("go on then", "Let me look.", "list_dir", "first half")] == [
            1
        ] * 4


async def test_steering_that_comes_too_late_gets_a_turn_of_its_own(home, server, engine):
    gate = held(server)
    async with open_app(home) as pilot:
        await half_a_turn(pilot, "one")
        await say(pilot, "two")
        await see(pilot, "steering  two")
        assert len(server.requests) == 1
        gate.set()
        assert "steering" not in await see(pilot, "You said: two")


async def test_escape_stops_the_turn_and_gives_the_queue_back_to_the_draft(home, server, engine):
    held(server)
    async with open_app(home) as pilot:
        await half_a_turn(pilot, "one")
        await say(pilot, "two")
        await write(pilot, "three")
        await pilot.press("escape")
        await see_no(pilot, "Working")
        assert draft(pilot) == "two\n\nthree"
        await pilot.press("escape")
        assert pilot.app.is_running
        assert len(server.requests) == 1


async def test_ctrl_c_clears_the_draft_then_stops_the_turn_then_says_how_to_quit(home, server, engine):
    held(server)
    async with open_app(home) as pilot:
        await half_a_turn(pilot, "one")
        await write(pilot, "unsent")
        await pilot.press("ctrl+c")
        assert draft(pilot) == ""
        assert "Working" in screen_text(pilot.app)
        await pilot.press("ctrl+c")
        await see_no(pilot, "Working")
        await pilot.press("ctrl+c")
        await see(pilot, "Press Ctrl+Q to quit.")


async def test_an_error_stays_in_the_transcript_and_enter_retries(home, server, engine):
    server.script(Reply("No such key", status=401))
    async with open_app(home) as pilot:
        await say(pilot, "hello")
        await see(pilot, "✗", "No such key", "enter Retry")
        await pilot.press("enter")
        assert "Retry" not in await see(pilot, "No such key", "You said: hello")


async def test_a_turn_that_reaches_the_step_cap_offers_to_go_on(home, configure, server):
    configure(max_steps=1)
    server.script(call("list_dir"), "All done.")
    with running_engine(home):
        async with open_app(home) as pilot:
            await say(pilot, "work")
            await click_on(pilot, "enter Go on")
            await see(pilot, "All done.")


async def test_a_refused_prompt_goes_back_to_the_draft(home, engine):
    async with open_app(home) as pilot:
        await say(pilot, "/statsu with care")
        await see(pilot, "There is no command /statsu")
        await wait_for(pilot, lambda: draft(pilot) == "/statsu with care")


async def test_when_the_engine_dies_the_app_says_so_keeps_the_draft_and_goes_on(home, server, no_spawning):
    held(server)
    async with open_app(home) as pilot:
        with running_engine(home):
            await half_a_turn(pilot, "one")
            await write(pilot, "two")
        await see(pilot, "The engine stopped")
        with running_engine(home):
            await pilot.press("enter")
            assert (await see(pilot, "You said: two")).count("▌ one") == 1


async def test_delegated_calls_nest_under_their_call_and_fold_when_it_ends(home, server, engine):
    home.create_agent("planner", "You plan.")
    server.script(call("delegate_to_agent", agent_name="planner", prompt="Is Friday free?"), call("list_dir"))
    gate = held(server, "Friday is free all day long.")
    server.script("Go ahead.")
    async with open_app(home) as pilot:
        await say(pilot, "plan")
        await see(pilot, "planner  “Is Friday free?”", "│ ✓ list_dir")
        gate.set()
        assert "list_dir" not in await see(pilot, "▸ planner", "1 call", "Go ahead.")
        await click_on(pilot, "▸ planner")
        await see(pilot, "│ ✓ list_dir", "Friday is free all day long.")


async def test_todos_sit_above_the_prompt_and_fold_after_the_turn(home, server, engine):
    todos = [{"content": "Read", "status": "completed"}, {"content": "Mend", "status": "in_progress"}]
    server.script(call("update_todos", todos=todos))
    gate = held(server)
    async with open_app(home) as pilot:
        await say(pilot, "work")
        await see(pilot, "1 of 2 done", "✓ Read", "▸ Mend")
        gate.set()
        assert "✓ Read" not in await see(pilot, "Todos · 1 of 2 done · next: Mend")


async def test_the_status_line_follows_the_model_the_pin_and_the_budget(home, configure, server):
    prices = {"input_price": 8000, "output_price": 10000}
    configure(escalation_agent="lab/big", budget={"daily_usd": 1}, model_info={"lab/small": prices})
    with running_engine(home):
        async with open_app(home) as pilot:
            await see(pilot, "lab/small ↑ lab/big · today $0.00 of $1 · jobs run in the daemon")
            await say(pilot, "hello")
            await see(pilot, "! today $0.90 of $1")
            await say(pilot, "/escalate")
            await see(pilot, "pinned to lab/big, /auto lifts it")


async def test_the_model_picker_lists_what_each_provider_has(configure, server, engine, closed_port):
    server.models = ["small", "gpt-4o", "text-embedding-3-small"]
    lab, down = ({"type": "openai", "base_url": url} for url in (server.url, f"http://{closed_port}"))
    providers = {"lab": lab, "down": down, "local": {"type": "embedded"}}
    configure(providers=providers, fallback_models=["local//srv/models/tiny.gguf"])
    async with open_app(engine.engine.home) as pilot:
        await say(pilot, "/model")
        text = await see(pilot, "lab/gpt-4o", "$2.5 / $10  128k", "tiny.gguf", "free  16k, small", "down: ")
        assert "embedding" not in text and "/srv" not in text
        await say(pilot, "4o")
        await see(pilot, "This session now uses lab/gpt-4o")


async def test_the_model_picker_sets_the_model_of_this_session(home, server, engine):
    async with open_app(home) as pilot:
        await say(pilot, "/model")
        await see(pilot, "Model for this session", "in use")
        await say(pilot, "lab/big")
        await see(pilot, "▌ /model lab/big", "This session now uses lab/big")
        await say(pilot, "hello")
        await see(pilot, "You said: hello")
    assert server.requests[-1]["model"] == "big"


async def test_code_mode_attaches_a_completed_file_and_open_leads_back(home, db, server, engine, tmp_path):
    (tmp_path / "repo/src").mkdir(parents=True)
    (tmp_path / "repo/src/my notes.txt").write_text("MARKER")
    async with open_app(home) as pilot:
        await say(pilot, f"/code {tmp_path / 'repo'}")
        await see(pilot, "Works on the code in")
        await write(pilot, "read @notes")
        await see(pilot, "src/my notes.txt")
        await pilot.press("tab")
        assert draft(pilot) == 'read @"src/my notes.txt" '
        await pilot.press("enter")
        await see(pilot, "+ src/my notes.txt", "You said")
        assert "MARKER" in server.requests[0].text
        assert sessions.latest(db, "main", str((tmp_path / "repo").resolve()))
        await say(pilot, "/open main")
        await see(pilot, "Ask anything")


async def test_the_notice_of_a_wait_goes_once_the_answer_comes(home, engine, server):
    gate = server.gate()
    server.script(Reply("Overloaded.", status=503), Reply("Here it is.", hold=gate))
    async with open_app(home) as pilot:
        await say(pilot, "Hello")
        await see(pilot, "Trying again")
        gate.set()
        assert "Trying again" not in await see(pilot, "Here it is.")
