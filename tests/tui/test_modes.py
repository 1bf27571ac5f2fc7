"""The mode in the chat: shown, changed, kept, and left with one key after a plan."""

from unittest.mock import AsyncMock

import pytest

from tests.support.driving import open_app, say, see, see_no, wait_for
from tests.support.model_server import Reply, call
from wildgecu_tui.access import sandbox


@pytest.fixture(autouse=True)
def probe(monkeypatch):
    monkeypatch.setattr(sandbox, "problem", probe := AsyncMock(return_value=""))
    return probe


@pytest.fixture
def shop(tmp_path, monkeypatch, _isolated):
    monkeypatch.setenv("HOME", str(tmp_path.resolve()))
    (folder := tmp_path.resolve() / "shop").joinpath(".git").mkdir(parents=True)
    (folder / ".git/HEAD").write_text("ref: refs/heads/fix/cart\n")
    return folder


async def test_one_key_carries_out_a_plan_in_auto(home, engine, server, shop):
    server.script("I would write notes.", call("write_file", path="notes", content="x"), "Written.")
    async with open_app(home, work_dir=str(shop), mode="plan") as pilot:
        await see(pilot, "plan · ~/shop · fix/cart")
        await say(pilot, "think")
        await see(pilot, "enter Carry out the plan in auto")
        await pilot.press("enter")
        assert "the plan in" not in await see(pilot, "Written.", "auto · ~/shop")
    assert (shop / "notes").exists()


async def test_with_no_sandbox_the_chat_says_why_and_a_plan_goes_on_in_ask(home, engine, probe):
    probe.return_value = "Install bubblewrap."
    async with open_app(home, mode="plan") as pilot:
        await say(pilot, "think")
        await see(pilot, "Install bubblewrap.", "Carry out the plan in ask")
        await pilot.press("enter")
        await see(pilot, "You said: Carry out the plan.", "ask · workspace")
        await see_no(pilot, "Install bubblewrap.")


async def test_a_change_reaches_the_running_turn(home, engine, server, shop):
    write = call("write_file", path="notes", content="x")
    server.script(Reply(calls=[write], hold=(gate := server.gate())), "Written.")
    async with open_app(home, work_dir=str(shop)) as pilot:
        await say(pilot, "go")
        await wait_for(pilot, lambda: server.requests)
        await pilot.press("shift+tab", "shift+tab")
        await wait_for(pilot, lambda: pilot.app.tab.pane.conversation.state.permission_mode == "auto")
        gate.set()
        assert "/mode" not in await see(pilot, "Written.", "auto · ~/shop")
    assert (shop / "notes").exists()


async def test_the_chosen_mode_outlives_new(home, engine):
    async with open_app(home) as pilot:
        await say(pilot, "/mode fast")
        await see(pilot, "There is no mode 'fast'")
        await pilot.press("ctrl+c")
        await say(pilot, "/mode Plan")
        await say(pilot, "/new")
        await say(pilot, "think")
        await see(pilot, "Carry out the plan", "plan · workspace")


def test_a_run_has_the_mode_of_its_job(home, engine, server, cli, shop):
    flags = ("--schedule", "@yearly", "--prompt", "Write.", "--workdir", shop, "--mode", "auto")
    assert cli("cron", "add", "notes", *flags).exit_code == 0
    server.script(call("write_file", path="notes", content="x"), "Written.")
    assert cli("cron", "test", "notes").exit_code == 0
    assert (shop / "notes").exists()


def test_one_turn_in_plan_says_how_to_go_on(home, engine, cli):
    assert "--mode auto -p" in cli("chat", "-p", "think", "--mode", "plan").stderr
    assert "plan" not in cli("chat", "-p", "think").stderr
