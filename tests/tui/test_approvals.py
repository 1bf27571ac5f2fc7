"""What the user is asked, and which keys can answer."""

import re
from pathlib import Path
from types import SimpleNamespace

import pytest
from textual.events import Key

from tests.support.driving import click_on, draft, open_app, say, screen_text, see, see_no, wait_for, write
from tests.support.engine import running_engine
from tests.support.model_server import Reply, call
from wildgecu_tui.home.diff import diff
from wildgecu_tui.protocol.events import Approval, ApprovalClosed, Question, ToolCall, ToolOutput, WiderRule
from wildgecu_tui.tui.chat.timeline import Timeline
from wildgecu_tui.tui.drawing import step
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
        assert re.search(r"! edit_file  calc.py +waits for you", text)
        await press(pilot, "y", "enter")
        await see(pilot, "✓ edit_file", "+1 −1", "Mended.", "Message main")
    assert (repo / "calc.py").read_text() == "total = a + b\n"


async def test_the_key_bar_drops_the_keys_that_an_approval_takes(home, server, engine):
    write_notes = call("write_file", path="notes", content="x")
    server.script(Reply(calls=[write_notes], hold=(gate := server.gate())))
    async with open_app(home, work_dir=str(Path.home())) as pilot:
        await say(pilot, "go")
        await see(pilot, "esc Stop", "⇧tab Mode")
        gate.set()
        await see(pilot, "esc denies · ask mode")
        await see_no(pilot, "esc Stop")
        await see_no(pilot, "⇧tab Mode")


def test_the_clock_of_a_step_stands_still_while_it_asks(monkeypatch):
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr(step, "time", clock)
    timeline = Timeline()
    for clock.now, event in (
        (0, ToolCall("bash", '{"command": "uv lock"}', "main", "c")),
        (3, Approval("main", "network", "pypi.org", id="q", call="c")),
        (50, ApprovalClosed("q")),
        (55, ToolOutput("c", "Resolving", confined=True)),
    ):
        timeline.apply(event)
    assert timeline.blocks[0].lines(60)[-2].content.plain.endswith("confined · 8s")


async def test_the_home_folder_is_shortened_in_an_edit_and_never_in_a_command(home):
    path = f"{Path.home()}/shop/cart.py"
    async with open_app(home, offline=True, size=(200, 36)) as pilot:
        ask(pilot, Approval("main", "edit_file", path, rule=f"edit_file({path})", id="1"))
        assert path not in await see(pilot, "│ ~/shop/cart.py", "s and a: edit_file(~/shop/cart.py)")
        await pilot.press("escape")
        ask(pilot, Approval("main", "bash", f"{path} in {path}", id="2"))
        await see(pilot, f"{path} in {path}")


async def test_a_rule_that_is_longer_than_the_line_shows_to_its_end(home):
    url = "https://docs.example.org/releases/2026/october/what-is-new-and-gone"
    async with open_app(home, offline=True, size=(80, 24)) as pilot:
        ask(pilot, Approval("main", "fetch_url", url, rule=f"fetch_url({url})"))
        await see(pilot, "Rule for s and a:", "new-and-go", "ne)")


async def test_several_approvals_are_answered_in_turn_and_always_saves_the_rule_shown(
    home, server, engine, tmp_path
):
    files = [tmp_path.resolve() / name for name in ("one", "two")]
    for file in files:
        file.write_text("outside the working folder")
    server.script(Reply(calls=[call("read_file", path=str(file)) for file in files]), "Over.")
    async with open_app(home, size=(200, 36)) as pilot:
        await say(pilot, "go")
        text = await see(pilot, "1 more waiting", "s and a: read_file(")
        first, second = files if f"s and a: read_file({files[0]})" in text else reversed(files)
        await listening(pilot)
        await click_on(pilot, "Always")
        await see(pilot, f"s and a: read_file({second})")
        await pilot.press("escape")
        await see(pilot, f"✓ read_file  {first}", f"✗ read_file  {second}", "Denied by the user", "Over.")
    assert f"read_file({first})" in home.agent_config_file.read_text()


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


async def test_an_accent_hides_nothing_and_invisible_characters_are_spelled_out(home):
    command = "echo cafe\u0301 a\u200bb\u00a0\u3164\U000e0041 " + "x" * 100 + "; touch HIDDEN"
    async with open_app(home, size=(80, 24), offline=True) as pilot:
        ask(pilot, Approval("main", "bash", command, id="1"))
        await see(pilot, "cafe\u0301", r"a\u200bb\xa0\u3164\U000e0041", "HIDDEN")


async def test_a_diff_that_was_cut_can_only_be_denied(home):
    cut = diff("big", "", ("x" * 999 + "\n") * 1100)
    async with open_app(home, offline=True) as pilot:
        sent = ask(pilot, Approval("main", "write_file", "big", diff=cut, rule="write_file(big)", id="1"))
        text = await see(pilot, "too large to show whole")
        assert "Allow once" not in text and "Always" not in text
        await press(pilot, "right", "enter")
        await wait_for(pilot, lambda: sent)
        assert sent[0].decision == "no"


async def test_a_wider_rule_is_shown_before_it_is_kept_and_not_carried_to_the_next_approval(home):
    wider = [WiderRule("every git commit", "bash(git commit *)"), WiderRule("all of git", "bash(git *)")]
    async with open_app(home, size=(80, 24), offline=True) as pilot:
        for number, keys in enumerate([("w", "enter", "enter"), ()]):
            sent = ask(
                pilot, Approval("coder", "bash", "git commit", rule="exact", id=str(number), wider=wider)
            )
            await see(pilot, "coder asks to use bash", "s and a: exact")
            await press(pilot, *keys)
            await see(pilot, "s and a: bash(git *) · all of git" if keys else "s and a: exact")
            await press(pilot, "a", "enter")
            await see_no(pilot, "coder asks")
            assert [(it.decision, it.rule) for it in sent] == [("always", "bash(git *)" if keys else "")]


async def test_a_no_can_carry_a_reason_and_esc_at_that_question_answers_nothing(home):
    async with open_app(home, offline=True) as pilot:
        sent = ask(pilot, Approval("main", "network", "pypi.org", id="1"))
        await see(pilot, "main asks to let a command reach this host", "pypi.org")
        await press(pilot, "r", "enter")
        await see(pilot, "is told why")
        await pilot.press("escape")
        await press(pilot, "r", "enter")
        await see(pilot, "is told why")
        await say(pilot, "Use the mirror.")
        await wait_for(pilot, lambda: sent)
        assert [(it.decision, it.reason) for it in sent] == [("no", "Use the mirror.")]
