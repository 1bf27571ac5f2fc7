from unittest.mock import AsyncMock

from textual.events import Paste

from tests.support.driving import SMALL, burst, click_on, fill, screenshot, see, see_no, wait_for, write
from tests.support.job_scene import ZONE, open_tab, saved, set_scene, stopped_clock
from tests.support.jobs import add_job
from tests.support.model_server import Reply, call
from wildgecu_tui.access import sandbox
from wildgecu_tui.home.job_file import JobSettings
from wildgecu_tui.home.jobs import job_files
from wildgecu_tui.store import inbox, runs


async def edit(pilot, name):
    await see(pilot, f"Runs of {name}")
    await pilot.press("enter")
    await see(pilot, f"Edit {name}", "Next runs")


async def test_keys_that_arrive_in_one_burst_take_effect_in_order(home):
    async with open_tab(home, "Jobs") as pilot:
        await click_on(pilot, "New job")
        await see(pilot, "Next runs")
        files = ["right", "tab", *"~/drop/*x", "backspace", "enter"]
        burst(pilot, *files, *"Sum up", "tab", *"sums", "shift+tab")
        pilot.app.post_message(Paste(" each file"))
        burst(pilot, "ctrl+s")
        await see(pilot, "Runs of sums")
    job = saved(home, "sums")
    assert (job.settings.watch, job.prompt) == ("~/drop/*", "Sum up each file")


async def test_a_click_on_a_label_explains_its_field(home):
    async with open_tab(home, "Jobs") as pilot:
        await click_on(pilot, "New job")
        await click_on(pilot, "More:")
        await click_on(pilot, "Approval")
        await wait_for(pilot, lambda: getattr(pilot.app.focused, "value", "") == "deny")
        await click_on(pilot, "Cancel")
        await see_no(pilot, "New job for main")


async def test_what_a_test_run_changed_can_be_seen_and_undone(home, engine, server):
    server.script(call("write_file", path="notes.md", content="fresh\n"), "Written.")
    async with open_tab(home, "Jobs", offline=False) as pilot:
        await click_on(pilot, "New job")
        await see(pilot, "Next runs")
        await fill(pilot, "Prompt", "Take notes")
        await click_on(pilot, "Test run")
        assert "/diff" not in await see(pilot, "✓ Done", "Changed 1 file +1  d Diff  z Undo")
        await click_on(pilot, "Changed 1 file")
        await see(pilot, "Changes of take-notes", "1 + fresh")
        await pilot.press("escape")
        await click_on(pilot, "z Undo")
        await wait_for(pilot, lambda: pilot.app.screen.query("#yes"))
        await pilot.press("y")
        await wait_for(pilot, lambda: not list(home.root.glob("workspace/notes.md")))


async def test_weekdays_at_nine_takes_three_keys_and_a_prompt(home, configure):
    configure(timezone=ZONE)
    async with open_tab(home, "Jobs", size=SMALL) as pilot:
        await see(pilot, "main has no jobs yet")
        await pilot.press("n")
        await see(pilot, "Daily at 09:00")
        await pilot.press("ctrl+s")
        assert "$" not in await see(pilot, "Say what the agent should do")
        await click_on(pilot, "Weekly")
        await see(pilot, "Weekdays at 09:00", "0 9 * * 1-5", "22 runs a month")
        await pilot.press("enter")
        await write(pilot, "Summarise the café news")
        await pilot.press("ctrl+s")
        await see(pilot, "1 job of main", "No runs yet")

    job = saved(home, "summarise-cafe")
    assert job.settings == JobSettings("summarise-cafe", "0 9 * * 1-5", ZONE)
    assert job.prompt == "Summarise the café news"


async def test_the_controls_and_the_expression_follow_each_other(home):
    add_job(home, "report", "0  9 13 * fri")
    async with open_tab(home, "Jobs", size=SMALL) as pilot:
        await edit(pilot, "report")
        await see(pilot, "[Cron]", "0  9 13 * fri")
        await pilot.press("left")
        await see(pilot, "[Once]", "1 run in all")
        await pilot.press("right")
        await see(pilot, "[Cron]", "0  9 13 * fri")

        await fill(pilot, "Cron", "30 17 * * sat")
        await see(pilot, "[Weekly]", "[Sa]", "Saturdays at 17:30", "30 17 * * sat")
        await click_on(pilot, "Su ")
        await see(pilot, "30 17 * * 0,6", "Weekends at 17:30")

        await fill(pilot, "At", "25")
        await see(pilot, "✗ Write a time such as")
        await fill(pilot, "Cron", "0 61 * * *")
        assert "Write a time" not in await see(pilot, "'61' is not a valid hour")
        await fill(pilot, "Cron", "@at 2020-01-01T09:00")
        await see(pilot, "[Once]", "in the past")


async def test_every_further_setting_is_checked_and_saved(home, tmp_path):
    add_job(home, "other")
    path = add_job(home, "digest", allow=["bash(echo a\necho b)"])
    path.write_text(path.read_text().replace("---\n", "---\n# mine\n", 1))
    async with open_tab(home, "Jobs", size=(120, 50)) as pilot:
        await edit(pilot, "digest")
        await click_on(pilot, "More:")
        await see(pilot, "echo a⏎echo b")
        for label, text in {"Name": "Other", "Timeout": "soon", "Folder": "/no/such", "Keep": "0"}.items():
            await fill(pilot, label, text)
        await pilot.press("ctrl+s")
        await see(pilot, "already has a job", "not a duration", "no folder", "from 1 up")

        good = {"Name": "brief", "Timeout": "90s", "Only if": "true", "Folder": str(tmp_path), "Keep": "5"}
        for label, text in good.items():
            await fill(pilot, label, text)
        for chip in ("Skip", "Yes", "Leave it out", "Never", "the agent's own"):
            await click_on(pilot, chip)
        await see(pilot, "An alias, or provider/model")
        await write(pilot, "lab/big")
        await pilot.press("enter")
        await see(pilot, "lab/big ▾")
        await pilot.press("ctrl+s")
        await see(pilot, "Runs of brief")

    job = saved(home, "brief")
    assert "# mine" in job.text and not path.exists()
    assert job.settings == JobSettings(
        name="brief",
        cron="@yearly",
        timeout="90s",
        model="lab/big",
        missed="skip",
        condition="true",
        workdir=str(tmp_path),
        allow=["bash(echo a\necho b)"],
        escalate=True,
        memory=False,
        notify="never",
        keep=5,
    )


async def test_neither_the_users_edits_nor_the_files_are_lost_without_a_question(home):
    path = add_job(home, "report", prompt="Old \x1b[31mtext.")
    before = path.read_text()
    async with open_tab(home, "Jobs") as pilot:
        await edit(pilot, "report")
        await pilot.press("ctrl+s")
        await see_no(pilot, "Edit report")
        assert path.read_text() == before

        await edit(pilot, "report")
        await fill(pilot, "Prompt", "Mine.")
        await pilot.press("escape")
        await see(pilot, "Discard changes?")
        await pilot.press("enter")
        await see_no(pilot, "Discard changes?")
        add_job(home, "report", prompt="Theirs.")
        await pilot.press("ctrl+s")
        await see(pilot, "Changed on disk")
        assert saved(home, "report").prompt == "Theirs."
        await pilot.press("y")
        await see_no(pilot, "Edit report")

    assert saved(home, "report").prompt == "Mine."


async def test_a_test_run_streams_saves_nothing_and_offers_the_rule_that_it_lacked(home, engine, server, db):
    hold = server.gate()
    server.script(call("bash", command="git log"), Reply("I could not. The end.", hold=hold, hold_after=2))
    async with open_tab(home, "Jobs", offline=False) as pilot:
        await see(pilot, "no jobs yet")
        await pilot.press("n")
        await see(pilot, "Next runs")
        await fill(pilot, "Prompt", "Read history")
        await pilot.press("ctrl+t")
        assert "The end" not in await see(pilot, "I could not", "Running")
        hold.set()
        await see(pilot, "The end.", "Blocked", "+ bash(git log)")
        assert not job_files(home) and not inbox.unread(db)

        await pilot.press("a")
        await see(pilot, "▾ More")
        server.script(Reply("Slowly, slowly.", hold=server.gate(), hold_after=1))
        await pilot.press("ctrl+t")
        await see(pilot, "Slowly,")
        await pilot.press("escape")
        await wait_for(pilot, lambda: not runs.unfinished(db))
        await pilot.press("ctrl+s")
        await see(pilot, "1 job of main")

    assert saved(home, "read-history").settings.allow == ["bash(git log)"]


async def test_the_look_of_the_editor(home, configure, db, picture):
    configure(timezone=ZONE)
    with stopped_clock():
        async with open_tab(set_scene(home, db), "Jobs", size=SMALL) as pilot:
            await edit(pilot, "briefing")
            await see(pilot, "~$0.61 a month")
            assert await screenshot(pilot) == picture


async def test_the_mode_is_chosen_under_more_which_says_if_there_is_no_sandbox(home, engine, monkeypatch):
    monkeypatch.setattr(sandbox, "problem", AsyncMock(return_value="Install bubblewrap."))
    add_job(home, "tidy")
    async with open_tab(home, "Jobs", offline=False) as pilot:
        await edit(pilot, "tidy")
        await click_on(pilot, "More:")
        await click_on(pilot, " Auto ")
        await see(pilot, "! Install bubblewrap.")
        await pilot.press("ctrl+s")
        await see_no(pilot, "Edit tidy")
    assert "mode: auto\n" in job_files(home)[0].read_text()
