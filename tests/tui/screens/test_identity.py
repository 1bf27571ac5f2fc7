import re
import time
from datetime import datetime

import pytest

from tests.support.curating import diligent
from tests.support.driving import click_on, open_app, screenshot, see, see_no, wait_for, write
from tests.support.waiting import until
from wildgecu_tui.home.config import Rules, load_agent_config
from wildgecu_tui.store import memory

CONFIG = """\
# Keep this comment.
description:   Finds and checks sources   # and this one
budget:
  daily_usd: 1
permissions: {deny: ["bash(git push*)"]}
"""
SOUL = """\
# Researcher

You find out what is true, and say **how sure** you are.

- Lead with the answer, then the evidence.
- Name every source, with its date.
"""


@pytest.fixture
def scout(home):
    agent = home.create_agent("researcher", SOUL)
    agent.agent_config_file.write_text(CONFIG)
    return agent


async def show_tab(pilot, text):
    await pilot.press("f4")
    await see(pilot, text)


async def answer(pilot, question, text):
    await see(pilot, question)
    await write(pilot, text)
    await pilot.press("enter")


async def test_help_lists_the_key_that_copies_and_an_empty_pane_is_written_by_mouse(scout):
    async with open_app(scout, offline=True, size=(160, 48)) as pilot:
        await show_tab(pilot, "Hand-overs")
        await pilot.press("f1")
        assert re.search(r" c {5,}Copy", await see(pilot, "Everywhere", "Rename"))
        await pilot.press("escape")
        assert (await see(pilot, "Write it")).count("e Write it") == 1  # the key edits only the focused pane
        await click_on(pilot, "Write it")
        await see(pilot, "Memory of researcher")


async def test_two_agents_learn_a_fact_each_and_one_is_undone(home, server, engine):
    facts = {"cook": "I am allergic to walnuts", "coach": "I run on Tuesdays"}
    agents = {name: home.create_agent(name, f"You are the {name}.") for name in facts}
    home.user_file.write_text("The user is Ada.")
    server.curate = diligent

    async def system_prompt(pilot, name):
        pilot.app.open_chat(name)
        asked = len(server.requests)
        await answer(pilot, f"Message {name}", f"/new Question {asked}")
        await see(pilot, f"You said: Question {asked}")
        return server.requests[asked].system

    async with open_app(home) as pilot:
        for name, fact in facts.items():
            pilot.app.open_chat(name)
            await answer(pilot, f"Message {name}", f"Fact: {fact}")
            await answer(pilot, f"You said: Fact: {fact}", "/new")
            await see(pilot, f"Memory updated: {fact}")
        for name in ("main", *facts):
            prompt = await system_prompt(pilot, name)
            assert [who for who, fact in facts.items() if fact in prompt] == [name][: name != "main"]
            assert "The user is Ada." in prompt

        await answer(pilot, "Message coach", "/memory")
        await see(pilot, "Soul of coach", facts["coach"])
        await pilot.press("u")
        await see(pilot, "Undone")
        assert facts["coach"] not in await system_prompt(pilot, "coach")
    assert facts["cook"] in agents["cook"].memory_file.read_text()


@pytest.mark.parametrize(
    ("size", "theme"), [((120, 36), "dark"), ((80, 24), "light")], ids=["wide", "narrow"]
)
async def test_the_tab_and_a_version_look_right(scout, configure, db, picture, monkeypatch, size, theme):
    def on(day):
        monkeypatch.setattr(time, "time", datetime(2026, 12, day, 9, 30).timestamp)

    configure(theme=theme)
    scout.user_file.write_text("Ada, a backend developer in Bologna.")
    on(20)
    memory.save(db, scout, "## About Ada\n\n- Maintains three Python libraries.\n", "curation", base="")
    on(22)
    _, text = memory.append(db, scout, "Reads the briefing on a phone.")
    on(23)
    memory.save(db, scout, text.replace("three", "four"), "edit", base=text)
    on(25)
    async with open_app(scout, size=size, offline=True) as pilot:
        await show_tab(pilot, "Maintains four Python libraries.")
        assert await screenshot(pilot) == picture
        await pilot.press("v")
        await see(pilot, "Version 3")
        assert await screenshot(pilot) == picture


async def test_a_version_is_restored_from_its_diff_and_outside_text_stays_text(scout, db):
    memory.append(db, scout, "[/bold] \x1b[31mone")
    memory.append(db, scout, "two")
    async with open_app(scout, offline=True) as pilot:
        await show_tab(pilot, "remember [/bold] one")
        await pilot.press("v", "down")
        await see(pilot, "Version 1")
        await pilot.press("enter", "tab")
        await see(pilot, "Restored version 1", "Soul of researcher")
    assert scout.memory_file.read_text() == "- [/bold] \x1b[31mone\n"


async def test_an_edit_outlives_the_app_and_is_merged_with_a_change_on_disk(scout, db):
    memory.append(db, scout, "one")
    async with open_app(scout, offline=True) as pilot:
        await show_tab(pilot, "Memory · 6 characters")
        await pilot.press("e")
        await see(pilot, "Memory of researcher")
        await write(pilot, "- typed\n")
        await see(pilot, "- typed")
    _, on_disk = memory.append(db, scout, "meanwhile")

    async with open_app(scout, offline=True) as pilot:
        await show_tab(pilot, "unsaved edit")
        await pilot.press("e")
        await see(pilot, "- typed", "not saved last time")
        await pilot.press("ctrl+s")
        await see(pilot, "changed while you were editing", "The change on disk: meanwhile")
        assert scout.memory_file.read_text() == on_disk
        await pilot.press("enter")
        await see(pilot, "Both changes are in")
        await pilot.press("ctrl+s")
        await see(pilot, "edit     typed")
        await see_no(pilot, "unsaved edit")
    assert scout.memory_file.read_text() == "- typed\n- one\n- meanwhile\n"


async def test_closing_an_edit_asks_and_the_shared_file_is_edited_like_the_soul(scout):
    async with open_app(scout, offline=True) as pilot:
        await pilot.press("f4")
        await click_on(pilot, "You find out")
        await pilot.press("e")
        await see(pilot, "Open in $EDITOR")
        await write(pilot, "Oops")
        await pilot.press("escape")
        await answer(pilot, "This edit is not saved", "Throw")
        await see_no(pilot, "Oops")
        await pilot.press("tab", "e")
        await see(pilot, "Open in $EDITOR")
        await write(pilot, "Ada")
        await pilot.press("escape")
        await answer(pilot, "This edit is not saved", "Save")
        await see_no(pilot, "What all agents should know")
        await wait_for(pilot, scout.user_file.exists)
    assert (scout.soul_file.read_text(), scout.user_file.read_text()) == (SOUL, "Ada\n")


async def test_an_edit_that_cannot_be_stored_stays_on_screen(scout):
    async with open_app(scout, offline=True) as pilot:
        await show_tab(pilot, "Nothing yet")
        await pilot.press("e")
        await see(pilot, "Open in $EDITOR")
        pilot.app.db.execute("PRAGMA query_only = ON")
        await write(pilot, "- typed")
        await pilot.press("ctrl+s")
        await see(pilot, "- typed", "state.db cannot be written")
        pilot.app.db.execute("PRAGMA query_only = OFF")
        await pilot.press("ctrl+s")
        await see(pilot, "edit     typed")
    assert scout.memory_file.read_text() == "- typed\n"


async def test_a_setting_changes_its_own_line_and_no_other(scout):
    async def becomes(pilot, text):
        await wait_for(pilot, lambda: scout.agent_config_file.read_text() == text)

    async with open_app(scout, offline=True) as pilot:
        await pilot.press("f4")
        await click_on(pilot, "$1 a day")
        await answer(pilot, "Budget of researcher", "Dollars a day")
        await answer(pilot, "Leave it empty", "1,500")
        await see(pilot, "no commas")
        await pilot.press("ctrl+u")
        await answer(pilot, "Leave it empty", "$2.50")
        raised = CONFIG.replace("daily_usd: 1", "daily_usd: 2.5")
        await becomes(pilot, raised)

        await click_on(pilot, "lab/small (default)")
        await answer(pilot, "Model of researcher", "lba/big")
        await see(pilot, "Did you mean 'lab'?")
        await pilot.press("enter")
        await answer(pilot, "Model of researcher", "lab/big")
        await becomes(pilot, raised + "model: lab/big\n")
        await pilot.press("enter")
        await answer(pilot, "Model of researcher", "default")
        await becomes(pilot, raised)

        await pilot.press("down", "enter")
        await answer(pilot, "Escalation target of researcher", "main")
        await becomes(pilot, raised + "escalation_agent: main\n")


async def test_a_skill_is_made_and_a_broken_config_is_shown_with_its_line(scout):
    scout.agent_config_file.write_text("model: fast\nbudget: [\n")
    async with open_app(scout, offline=True) as pilot:
        await show_tab(pilot, "config.yaml  ✗ line")
        await click_on(pilot, "Skills  ")
        await answer(pilot, "Skills of researcher", "New")
        await answer(pilot, "also a slash command", "cite")
        await answer(pilot, "When should the agent use it?", "When quoting")
        await see(pilot, "description: When quoting")
        await pilot.press("ctrl+s")
        await see(pilot, "Skills       cite")
    assert (scout.skills / "cite" / "SKILL.md").exists()


async def test_removal_asks_first_and_main_cannot_be_removed(scout, engine, db):
    memory.append(db, scout, "one")
    async with open_app(scout) as pilot:
        await show_tab(pilot, "d Remove")
        await pilot.press("d")
        await see(pilot, "Remove researcher")
        await pilot.press("enter")
        await see_no(pilot, "Remove researcher")
        assert scout.folder.exists()
        await pilot.press("d")
        await see(pilot, "Remove researcher")
        await pilot.press("y")
        await until(lambda: not scout.folder.exists())
        assert "d Remove" not in await see(pilot, "Soul of main", "Removed researcher")
    assert memory.versions(db, scout) == []


async def test_the_mode_rules_and_reach_of_an_agent_are_shown_and_changed(scout):
    async with open_app(scout, offline=True) as pilot:
        await show_tab(pilot, "deny bash(git push*)")
        await click_on(pilot, "ask (default)")
        await answer(pilot, "Mode of researcher", "auto")
        await see(pilot, "Mode         auto")

        await click_on(pilot, "Rules  ")
        await answer(pilot, "Rules of researcher", "New allow")
        await answer(pilot, "need no approval", "bash(git log*")
        assert "git log" not in scout.agent_config_file.read_text()
        await answer(pilot, "need no approval", ")")
        await answer(pilot, "Rules of researcher", "push")
        await see(pilot, "Leave it empty")
        await pilot.press("ctrl+u", "enter")
        await see(pilot, "Rules of researcher")
        await pilot.press("escape")

        await click_on(pilot, "no hosts or folders")
        await answer(pilot, "Sandbox of researcher", "New host")
        await answer(pilot, "without asking", "pypi.org")
        await see(pilot, "Sandbox of researcher")
        await pilot.press("escape")
        await see(pilot, "hosts pypi.org")

        await pilot.press("down", "enter")
        await answer(pilot, "Skill folders of researcher", "New skill")
        await answer(pilot, "loaded too", "~/skills")
        await see(pilot, "Skill folders of researcher")
        await pilot.press("escape", "end", "enter")
        await answer(pilot, "Hand-overs to researcher", "ask")
        await see(pilot, "Skill dirs   ~/skills", "Hand-overs   ask first")
    assert load_agent_config(scout).permissions == Rules(["bash(git log*)"], mode="auto", hosts=["pypi.org"])
    assert scout.agent_config_file.read_text().startswith(CONFIG.partition("permissions")[0])
