"""The prompt's keys, completion, and the commands that need no engine."""

from contextlib import nullcontext

import pytest

from tests.support.database import store_chat
from tests.support.driving import click_on, draft, open_app, say, screen_text, see, see_no, wait_for, write
from wildgecu_tui.home.skill_files import add_skill
from wildgecu_tui.store.messages import Message
from wildgecu_tui.store.values import ReportHead
from wildgecu_tui.text import best_matches
from wildgecu_tui.tui.chat.files import candidates


def queued(pilot):
    return list(pilot.app.tab.pane.conversation.queue)


async def test_a_paste_and_ctrl_j_add_lines_and_only_enter_sends(home):
    async with open_app(home, size=(80, 24), offline=True) as pilot:
        await write(pilot, "one\rtwo\x1b[31m\r\n" + "more\n" * 30)
        await pilot.press("ctrl+j", "x")
        assert queued(pilot) == []
        await see(pilot, "│ x", "Quit")
        await pilot.press("enter")
        assert (queued(pilot), draft(pilot)) == (["one\ntwo\n" + "more\n" * 30 + "\nx"], "")


async def test_up_recalls_stored_prompts_and_down_comes_back_to_the_draft(home, db):
    store_chat(db, "main", "first", "a", "second\nline", "b")
    async with open_app(home, offline=True) as pilot:
        await write(pilot, "unsent")
        seen = []
        for key in ("up", "up", "up", "down", "down"):
            await pilot.press(key)
            seen.append(draft(pilot))
        assert seen == ["second\nline", "first", "first", "second\nline", "unsent"]


async def test_a_slash_completes_commands_and_skills(home):
    add_skill(home, "release-notes", "Write [bold]the notes", "Steps.")
    async with open_app(home, offline=True) as pilot:
        await pilot.press(*"/rln")
        await see(pilot, "/release-notes [TEXT]", "Write [bold]the notes")
        await pilot.press("enter")
        assert (draft(pilot), queued(pilot)) == ("/release-notes ", [])
        await pilot.press("ctrl+c", *"/stat")
        await see(pilot, "/status")
        await pilot.press("escape")
        await see_no(pilot, "/status")
        await pilot.press("u", "enter")
        assert queued(pilot) == ["/status"]


async def test_ctrl_g_edits_the_draft_and_a_failing_editor_loses_nothing(home, monkeypatch):
    async with open_app(home, offline=True) as pilot:
        pilot.app.suspend = nullcontext
        await write(pilot, "rough")
        monkeypatch.setenv("EDITOR", "echo ' and ready' >>")
        await pilot.press("ctrl+g")
        assert draft(pilot) == "rough and ready"
        monkeypatch.setenv("EDITOR", "false")
        await pilot.press("ctrl+g")
        await see(pilot, "ended with status 1")
        assert draft(pilot) == "rough and ready"


async def test_copy_and_export_give_the_reply_and_overwrite_nothing(home, db, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    store_chat(db, "main", "question", "**answer**")
    async with open_app(home, offline=True) as pilot:
        await say(pilot, "/copy")
        await wait_for(pilot, lambda: pilot.app.clipboard == "**answer**")
        await say(pilot, "/export out.md")
        await see(pilot, "Saved this session")
        assert "**answer**" in (tmp_path / "out.md").read_text()
        await say(pilot, "/export out.md")
        await see(pilot, "already")
        assert draft(pilot) == "/export out.md"


async def test_open_suggests_the_nearest_agent_for_an_unknown_one(home):
    home.create_agent("coder", "You code.")
    async with open_app(home, offline=True) as pilot:
        await say(pilot, "/open codre")
        await see(pilot, "Did you mean 'coder'?")
        await pilot.press("ctrl+c")
        await say(pilot, "/open cod")
        await see(pilot, "Message coder")


async def test_history_lists_sessions_and_searches_those_of_every_agent(home, db):
    home.create_agent("coder", "You code.")
    store_chat(db, "coder", "About the build", "The zeppelin target is broken")
    store_chat(db, "main", "An older chat", "Older reply")
    store_chat(db, "main", "The latest chat", "Latest reply")
    store_chat(db, "main", "A job's prompt", "Its output", kind="run")
    async with open_app(home, offline=True) as pilot:
        await see(pilot, "Latest reply")
        await pilot.press("ctrl+r")
        assert "job's" not in await see(pilot, "An older chat", "just now")
        await click_on(pilot, "An older chat")
        await see(pilot, "Older reply")
        await pilot.press("ctrl+r")
        await see(pilot, "Sessions of main")
        await say(pilot, '"zeppel')
        await see(pilot, "Message coder", "The zeppelin target is broken")


async def test_history_never_shows_the_header_that_a_report_has_for_the_model(home, db):
    header = '[Not from the user: task 1 ("Audit the changelog") by scout ended with the status success.]'
    report = Message(
        "user", f"{header}\n\nTwo entries are missing.", report=ReportHead(1, "task 1", "success")
    )
    store_chat(db, "main", "Hand it out", "Done", report)
    store_chat(db, "main", report)
    store_chat(db, "main", "The latest chat")
    async with open_app(home, offline=True) as pilot:
        await pilot.press("ctrl+r")
        assert "Not from" not in await see(pilot, "Hand it out", "Two entries are missing.")
        await write(pilot, "changelog")
        shown = await wait_for(
            pilot, lambda: (text := screen_text(pilot.app)).count("Two entries") == 2 and text
        )
        assert "Not from" not in shown and "status success" not in shown


@pytest.mark.parametrize("installed", [False, True])
async def test_claude_is_offered_only_where_it_is_installed(home, tmp_path, monkeypatch, installed):
    (tmp_path / "claude").touch(0o755 if installed else 0o644)
    monkeypatch.setenv("PATH", str(tmp_path))
    async with open_app(home, offline=True) as pilot:
        await write(pilot, "/model ")
        assert ("claude" in await see(pilot, "▌lab/small")) == installed
        await pilot.press("ctrl+c")
        await see(pilot, "Message main")
        await say(pilot, "/model")
        assert ("claude" in await see(pilot, "in use")) == installed


def test_file_completion_honours_ignore_files_and_follows_no_link_in_circles(tmp_path):
    for name in ("a.py", "a.log", "build/b.py", "src/c.py", "src/skip.py", ".git/HEAD"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / ".gitignore").write_text("*.log\nbuild/\n")
    (tmp_path / "src/.ignore").write_text("skip.py\n")
    (tmp_path / "src/up").symlink_to(tmp_path)
    assert candidates(tmp_path, "") == ["a.py", "src/.ignore", "src/c.py", ".gitignore"]
    assert candidates(tmp_path / "src", "../") == ["../a.log", "../a.py", "../build/", "../src/"]
    assert candidates(tmp_path / "missing", "x") == []


def test_fuzzy_matches_put_the_closest_first_and_take_any_character():
    paths = ["docs/a-place.md", "src/mapping.py", "src/app.py", "src/zoo.py"]
    assert best_matches("APp", paths) == ["src/app.py", "src/mapping.py"]
    assert best_matches("^]\\[", ["a^b]c\\d[", "other"]) == ["a^b]c\\d["]
