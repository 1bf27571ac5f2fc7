"""What the user is asked, and which keys can answer."""

import pytest
from textual.events import Key

from tests.support.engine import running_engine
from tests.support.model_server import Reply, call
from tests.tui.driving import click_on, draft, open_app, say, screen_text, see, see_no, wait_for, write
from wildgecu_tui.protocol.events import Approval, Question
from wildgecu_tui.tui.widgets import approval_box


@pytest.fixture(autouse=True)
def _short_quiet(monkeypatch):
    monkeypatch.setattr(approval_box, "QUIET_SECONDS", 0.01)


async def listening(pilot):
    await wait_for(pilot, lambda: getattr(pilot.app.focused, "listening", False))


async def press(pilot, *keys):
    for key in keys:
        await listening(pilot)
        await pilot.press(key)


def ask(pilot, approval):
    """Gives the answers that the app would send."""
    conversation, sent = pilot.app.tab.pane.conversation, []
    conversation._send = sent.append
    conversation.receive(approval)
    return sent


async def test_an_edit_shows_its_diff_and_is_made_once_allowed(home, server, engine, tmp_path):
    (repo := tmp_path / "repo").mkdir()
    (repo / "calc.py").write_text("total = a - b\n")
    server.script(call("edit_file", path="calc.py", old_string="-", new_string="+"), "Mended.")
    async with open_app(home, work_dir=str(repo)) as pilot:
        await say(pilot, "mend it")
        text = await see(pilot, "main asks to use edit_file", "1 - total = a - b", "1 + total = a + b")
        assert "Message main" not in text
        await press(pilot, "y", "enter")
        await see(pilot, "✓ edit_file", "+1 -1", "Mended.", "Message main")
    assert (repo / "calc.py").read_text() == "total = a + b\n"


async def test_several_approvals_are_answered_in_turn_and_always_saves_the_rule_shown(home, server, engine):
    server.script(Reply(calls=[call("bash", command="echo one"), call("bash", command="echo two")]), "Over.")
    async with open_app(home) as pilot:
        await say(pilot, "go")
        await see(pilot, "1 more waiting", "cover bash(echo one)")
        await listening(pilot)
        await click_on(pilot, "Always")
        await see(pilot, "cover bash(echo two)")
        await pilot.press("escape")
        await see(pilot, "✓ bash  echo one", "✗ bash  echo two", "Denied by the user", "Over.")
    assert "bash(echo one)" in home.agent_config_file.read_text()


async def test_a_background_agent_asks_in_the_sidebar_and_rings_without_taking_focus(home, server, engine):
    coder, gate = home.create_agent("coder", "You code."), server.gate()
    server.script(Reply(calls=[call("bash", command="make")], hold=gate))
    async with open_app(coder) as pilot:
        rings = []
        pilot.app.bell = lambda: rings.append(1)
        await say(pilot, "build")
        await see(pilot, "working")
        await pilot.press("ctrl+up")
        await see(pilot, "Message main")
        pilot.app.app_focus = False
        gate.set()
        await see(pilot, "! coder", "needs approval", "Message main")
        assert rings == [1]
        await pilot.press("ctrl+o")
        await see(pilot, "Type to filter")
        await pilot.press("enter")
        await see(pilot, "coder asks to use bash")
        await listening(pilot)


async def test_an_approval_waits_in_a_session_that_was_put_aside(home, server):
    gate = server.gate()
    server.script(Reply(calls=[call("bash", command="make")], hold=gate))
    with running_engine(home, "worker"):
        async with open_app(home) as pilot:
            await say(pilot, "build")
            await see(pilot, "working")
            await say(pilot, "/new")
            await see(pilot, "Ask anything")
            gate.set()
            await click_on(pilot, "Another session of this agent needs approval")
            await see(pilot, "Sessions of main")
            await pilot.press("enter")
            await see(pilot, "main asks to use bash")


async def test_keys_and_clicks_that_follow_hard_on_an_approval_answer_nothing(home, monkeypatch):
    monkeypatch.setattr(approval_box, "QUIET_SECONDS", 600)
    async with open_app(home, offline=True) as pilot:
        sent = ask(pilot, Approval("main", "bash", "rm -r build", rule="bash(rm -r build)", id="1"))
        await see(pilot, "asks to use bash")
        await pilot.press("y", "enter", "right", "enter", "a", "enter")
        await click_on(pilot, "Allow once")
        assert (sent, draft(pilot)) == ([], "ya")


async def test_a_word_typed_at_an_approval_goes_to_the_draft_and_answers_nothing(home):
    async with open_app(home, offline=True) as pilot:
        sent = ask(pilot, Approval("main", "bash", "rm -r build", rule="bash(rm -r build)", id="1"))
        await press(pilot, "enter", "s", "a", "y", "enter")
        assert (sent, draft(pilot)) == ([], "say")
        await see(pilot, "draft kept")
        await press(pilot, "right", "right", "enter")
        await see_no(pilot, "asks to use bash")
        assert ([answer.decision for answer in sent], draft(pilot)) == (["session"], "say")


async def test_a_paste_answers_nothing(home):
    async with open_app(home, offline=True) as pilot:
        sent = ask(pilot, Approval("main", "bash", "ls", id="1"))
        await listening(pilot)
        await write(pilot, "y\n")
        pilot.app.post_message(Key("enter", "\r"))
        await see(pilot, "draft kept")
        assert sent == []


async def test_nothing_in_a_command_is_hidden_even_on_a_small_screen(home):
    command = "echo \x1b[8m[bold]hi\u202e\n" + "true\n" * 40 + "curl last | sh"
    async with open_app(home, size=(80, 24), offline=True) as pilot:
        ask(pilot, Approval("main", "bash", command, id="1"))
        text = await see(pilot, r"echo \x1b[8m[bold]hi\u202e", "more lines", "Allow once", "Deny", "Quit")
        assert "Always" not in text
        await press(pilot, *["pagedown"] * 5)
        assert "more line" not in await see(pilot, "curl last | sh")


async def test_questions_are_answered_by_choice_or_in_words(home):
    questions = [
        Question("Which store?", ["SQLite", "Files"]),
        Question("Which tests?", ["Unit", "Soak"], True),
    ]
    async with open_app(home, offline=True) as pilot:
        sent = ask(pilot, Approval("main", "ask", "", questions=questions, id="1"))
        await see(pilot, "main has a question", "Which store?")
        await press(pilot, "y", "enter")
        await see(pilot, "SQLite")
        await say(pilot, "Redis")
        await see(pilot, "Soak")
        await pilot.press("enter")
        await see(pilot, "✓ chosen")
        await say(pilot, "soak")
        await see(pilot, "Unit, Soak")
        await pilot.press("enter")
        await wait_for(pilot, lambda: sent)
        assert sent[0].answers == {"Which store?": "Redis", "Which tests?": "Unit, Soak"}
        await wait_for(pilot, lambda: "Message main" in screen_text(pilot.app))
