"""What surrounds the chat: tabs, the sidebar, themes, dialogs and quitting."""

import asyncio
import re
from pathlib import Path

import pytest
from textual.widgets import Input, Static

from tests.support.database import store_chat
from tests.support.driving import click_on, fill, open_app, say, screenshot, see, see_no, wait_for, write
from tests.support.engine import running_engine
from wildgecu_tui.errors import UserError
from wildgecu_tui.protocol import launch, slash
from wildgecu_tui.protocol.events import Changed
from wildgecu_tui.tui import registry
from wildgecu_tui.tui.screens.base import TabScreen
from wildgecu_tui.tui.screens.help import CHAT_KEYS


class Notes(TabScreen):
    WATCHES = ("memory",)

    def compose_body(self):
        yield Static(id="notes")

    def reload(self):
        home = self.app.home
        self.query_one("#notes").update(f"Notes of {home.name}: {home.memory_file.exists()}")


@pytest.fixture
def notes_tab(monkeypatch):
    """A tab of our own beside the chat."""
    known, load = {"notes": Notes, "badge": lambda home, db: f"#{len(home.name)}"}, registry.load
    monkeypatch.setattr(registry, "load", lambda target: known.get(target) or load(target))
    monkeypatch.setattr(
        registry, "TABS", [registry.TABS[0], registry.Tab("Notes", "f6", "notes", "memory", "badge")]
    )


def colored_text(svg):
    colors = dict(re.findall(r"\.(\S+) { fill: (#\w+)", svg))
    words = re.findall(r'<text class="(\S+)"[^>]*>([^<]*)', svg.replace("&#160;", " "))
    return [(colors.get(style), text.strip()) for style, text in words if text.strip()]


def add_job(home):
    home.crons.mkdir(exist_ok=True)
    (home.crons / "news.md").write_text("---\ncron: '@every 90m'\n---\nNews, please.\n")


async def test_a_registered_tab_has_its_key_command_and_badge_and_follows_the_agent(home, notes_tab):
    coder = home.create_agent("coder", "You code.")
    async with open_app(home, offline=True) as pilot:
        await write(pilot, "a draft")
        await pilot.press("f6")
        await see(pilot, "Notes #4", "Notes of main")
        await click_on(pilot, "coder")
        await see(pilot, "Notes #5", "Notes of coder: False")
        coder.memory_file.touch()
        pilot.app.announce(Changed("memory", "coder"))
        await see(pilot, "Notes of coder: True")
        await click_on(pilot, "Chat")
        await see(pilot, "Message coder")
        await say(pilot, "/memory")
        await see(pilot, "Notes of coder")
        await pilot.press("ctrl+up", "f2")
        await see(pilot, "a draft")
        await pilot.press("!")
        await see(pilot, "a draft!")


async def test_with_no_model_first_run_can_be_skipped_and_the_chat_says_what_to_write(empty_home):
    async with open_app(empty_home, size=(80, 24), offline=True) as pilot:
        await see(pilot, "Welcome to WildGecu")
        await pilot.press("escape")
        await see(pilot, "No model is set up yet", "default_model:")
        pilot.app.action_do("switch_theme")
        await wait_for(pilot, lambda: pilot.app.theme == "light")
        await pilot.press("ctrl+s")
        await see(pilot, "Welcome to WildGecu")
    assert not empty_home.config_file.exists()


async def test_a_broken_config_is_named_whole_and_the_app_still_opens(home):
    home.config_file.write_text("default_model: [oops\n")
    async with open_app(home, size=(80, 24), offline=True) as pilot:
        shown = await see(pilot, "not valid YAML", "Message main")
    assert "".join(str(home.config_file).split()) in "".join(shown.split())


async def test_an_engine_that_cannot_start_says_why_and_escape_gives_the_prompt_back(home, monkeypatch):
    async def connect(*_, **__):
        raise UserError("The engine could not start. The disk is full.")

    monkeypatch.setattr(launch, "connect", connect)
    async with open_app(home) as pilot:
        await say(pilot, "hello")
        await see(pilot, "The disk is full.", "no engine", "queued  hello")
        await pilot.press("escape")
        await see(pilot, "│ hello")


async def test_the_theme_is_remembered_by_one_added_line(home):
    before = home.config_file.read_text()
    async with open_app(home, offline=True) as pilot:
        await pilot.press("ctrl+p")
        await see(pilot, "Light theme", "/sessions")
        await say(pilot, "theme")
        await wait_for(pilot, lambda: pilot.app.screen.styles.background.brightness > 0.9)
    assert home.config_file.read_text() == before + "theme: light\n"
    async with open_app(home, offline=True) as pilot:
        assert pilot.app.screen.styles.background.brightness > 0.9


async def test_a_switched_theme_looks_as_it_does_from_the_start_on_hidden_tabs_too(home, db, notes_tab):
    async def pictures(pilot):
        await pilot.press("f6")
        await see(pilot, "Notes of main")
        notes = await screenshot(pilot)
        await pilot.press("f2")
        await see(pilot, "return 1")
        return notes, await screenshot(pilot)

    store_chat(db, "main", "hello", "**Hi**\n\n```python\nreturn 1\n```")
    async with open_app(home, offline=True) as pilot:
        await pictures(pilot)
        pilot.app.action_do("switch_theme")
        await wait_for(pilot, lambda: pilot.app.screen.styles.background.brightness > 0.9)
        switched = await pictures(pilot)
    async with open_app(home, offline=True) as pilot:
        fresh = await pictures(pilot)
    assert list(map(colored_text, switched)) == list(map(colored_text, fresh))


async def test_the_palette_runs_a_command_and_keeps_the_draft(home):
    async with open_app(home, offline=True) as pilot:
        await write(pilot, "a draft")
        await pilot.press("ctrl+p")
        await see(pilot, "Type to filter")
        await say(pilot, "help")
        await see(pilot, "Everywhere", "Ctrl+G", "/model [MODEL]")
        await pilot.press("escape")
        await see_no(pilot, "Everywhere")
        await see(pilot, "a draft")


async def test_agents_come_and_go_as_their_folders_do(home, engine):
    async with open_app(home) as pilot:
        await see(pilot, "jobs run in the daemon")
        add_job(coder := home.create_agent("coder", "You code."))
        await see(pilot, "coder", "next job in 1h")
        await click_on(pilot, "coder")
        await see(pilot, "Message coder")
        coder.delete_folder()
        assert "coder" not in await see(pilot, "Message main")


async def test_the_sidebar_scrolls_to_one_of_a_hundred_agents_and_folds_when_narrow(home):
    for number in range(100):
        (home.root / "agents" / f"agent-{number:02}").mkdir(parents=True)
    async with open_app(home, offline=True) as pilot:
        await pilot.press("ctrl+o")
        await see(pilot, "Type to filter")
        await say(pilot, "t-77")
        await see(pilot, "▌○ agent-77", "Message agent-77")
        await pilot.resize_terminal(80, 24)
        assert "agent-76" not in await see(pilot, "agent-77 ▾")


@pytest.mark.parametrize(("key", "mode"), [("y", "daemon"), ("n", "worker"), ("ctrl+q", "worker")])
async def test_quitting_offers_to_keep_the_jobs_running(home, key, mode):
    add_job(home)
    with running_engine(home, "worker") as engine:
        async with open_app(home) as pilot:
            await see(pilot, "jobs run while this is open")
            await pilot.press("ctrl+q")
            await see(pilot, "1 scheduled job will not run")
            await pilot.press(key)
            await wait_for(pilot, lambda: pilot.app.return_code == 0)
            assert engine.engine.status().mode == mode


async def begin_a_job(pilot):
    await pilot.press("f3")
    await see(pilot, "n New")
    await pilot.press("n")
    await see(pilot, "Next runs")
    await fill(pilot, "Prompt", "Water the ferns")
    await see(pilot, "water-ferns")


async def queue_a_message(pilot):
    await write(pilot, "Water the ferns")
    await see(pilot, "Water the ferns")
    await pilot.press("enter")
    await see(pilot, "queued  Water the ferns")


@pytest.mark.parametrize(
    ("begin", "loss"),
    [
        (begin_a_job, "Your changes to this job are not saved."),
        (queue_a_message, "A queued message to main has not been sent."),
    ],
)
async def test_quitting_asks_before_it_loses_what_was_typed(home, monkeypatch, begin, loss):
    # The pilot takes low CPU use to mean that a key has been handled. On a busy machine it waits for nothing.
    monkeypatch.setattr("textual.app.wait_for_idle", lambda *_: asyncio.sleep(0))
    async with open_app(home, offline=True) as pilot:
        await begin(pilot)
        await pilot.press("ctrl+q")
        await see(pilot, loss)
        await wait_for(pilot, lambda: pilot.app.focused)
        await pilot.press("enter")
        await see_no(pilot, loss)
        await see(pilot, "Water the ferns")
        await pilot.press("ctrl+q")
        await see(pilot, loss)
        await pilot.press("y")
        await wait_for(pilot, lambda: pilot.app.return_code == 0)


async def test_an_agent_is_renamed_and_copied_with_the_mouse(home, engine):
    home.create_agent("scout", "You look ahead.")
    async with open_app(home.agent("scout")) as pilot:
        await click_on(pilot, "^p Commands")
        await click_on(pilot, "Rename scout")
        await see(pilot, "It keeps its history")
        await write(pilot, "find er")
        await click_on(pilot, " Rename  ")
        await see(pilot, "cannot name an agent")
        await wait_for(pilot, lambda: isinstance(pilot.app.focused, Input))
        await write(pilot, "finder")
        await see_no(pilot, "cannot name an agent")
        await click_on(pilot, " Rename  ")
        await see(pilot, "Renamed scout to finder", "Message finder")

        await click_on(pilot, "^p Commands")
        await click_on(pilot, "Copy finder")
        await click_on(pilot, " Copy  ")
        await see(pilot, "Type a name first")
        await wait_for(pilot, lambda: isinstance(pilot.app.focused, Input))
        await say(pilot, "twin")
        await see(pilot, "Message twin")
    assert [agent.name for agent in home.agents()] == ["main", "finder", "twin"]


async def test_a_click_beside_a_list_closes_it_and_a_click_in_help_presses_the_key(home):
    async with open_app(home, offline=True, size=(80, 24)) as pilot:
        await click_on(pilot, "ask ·")
        await click_on(pilot, "Mode for this session")
        await see(pilot, "Mode for this session")
        await pilot.click(offset=(5, 18))
        await see_no(pilot, "Mode for this session")

        await click_on(pilot, "today $")
        await wait_for(pilot, lambda: pilot.app.current_mode == "Usage")
        await click_on(pilot, "Jobs")
        await see(pilot, "n New")
        await click_on(pilot, "f1 Help")
        await click_on(pilot, "n                New")
        await see(pilot, "New job for main")


def test_the_manual_has_every_key_and_command():
    manual = (Path(__file__).parents[2] / "docs/keys.md").read_text(encoding="utf-8")
    assert [command.name for command in slash.BUILT_IN if f"`/{command.name}" not in manual] == []
    assert [key for keys, _ in CHAT_KEYS for key in keys.split() if key not in manual] == []
