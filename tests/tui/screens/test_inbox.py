import asyncio

import pytest

from tests.support.driving import click_on, screen_text, screenshot, see, see_no, wait_for
from tests.support.job_scene import ZONE, add_run, open_tab, saved, set_scene, stopped_clock
from tests.support.jobs import add_job
from tests.support.model_server import call
from wildgecu_tui.protocol.events import Changed
from wildgecu_tui.store import inbox, job_events
from wildgecu_tui.store.job_events import JobEvent
from wildgecu_tui.store.runs import update
from wildgecu_tui.tui.screens import inbox as inbox_screen


@pytest.fixture(autouse=True)
def _looking_reads_nothing(monkeypatch):
    monkeypatch.setattr(inbox_screen, "READ_AFTER_SECONDS", 600)


def in_order(text, *parts):
    places = [text.index(part) for part in parts]
    return places == sorted(places)


async def test_failures_come_first_and_what_is_read_keeps_its_place_until_the_next_visit(home, db):
    add_run(db, "main", "backup", "error", unread=True, reason="Disk [/ [bold]full\x1b[31m.", ago=900)
    add_run(db, "main", "digest", unread=True, output="Good news.", delivery_error="ntfy answered 401.")
    async with open_tab(home, "Inbox", size=(80, 24)) as pilot:
        shown = await see(pilot, "Inbox ●2", "✗ Disk [/ [bold]full.", "not delivered")
        assert in_order(shown, "Needs you", "backup", "New", "digest")
        await pilot.press("enter", "escape")
        assert in_order(await see(pilot, "Inbox ●1", "1 unread", "digest"), "Needs you", "backup", "digest")

        await pilot.press("f2", "f5")
        await see_no(pilot, "Needs you")
        assert in_order(await see(pilot, "ntfy answered 401."), "digest", "Read", "backup")
        await pilot.press("m")
        await see(pilot, "All read", "backup")
        assert not inbox.unread(db)
        await pilot.press("u")
        await see(pilot, "1 unread", "Inbox ●1")


async def test_a_result_is_read_by_stopping_at_it_but_not_by_arriving(home, db, monkeypatch):
    monkeypatch.setattr(inbox_screen, "READ_AFTER_SECONDS", 0.01)
    async with open_tab(home, "Inbox") as pilot:
        await see(pilot, "Nothing here yet")
        add_run(db, "main", "first", unread=True, output="One.")
        add_run(db, "main", "second", unread=True, output="Two.")
        pilot.app.announce(Changed("runs", "main"))
        await see(pilot, "2 unread", "second · main")
        await click_on(pilot, "first")
        await see(pilot, "1 unread", "first · main")

    assert [item.run.job for item in inbox.unread(db)] == ["second"]


async def test_old_results_are_reached_by_going_down(home, db):
    for number in range(130):
        add_run(db, "main", "digest", output=f"Report {number}.", ago=9000 - number)
    async with open_tab(home, "Inbox") as pilot:
        await see(pilot, "Report 129.")
        await pilot.press("end")
        await wait_for(pilot, lambda: len(pilot.app.screen.query_one("ItemList").rows) == 130)
        await pilot.press("end")
        await see(pilot, "Report 0.")


async def test_a_result_says_that_its_run_changed_files(home, engine, server, cli):
    add_job(home, "notes")
    server.script(call("write_file", path="notes.md", content="fresh\n"), "Written.")
    await asyncio.to_thread(cli, "cron", "run", "notes")
    async with open_tab(home, "Inbox", offline=False, size=(80, 24)) as pilot:
        await see(pilot, "± Changed 1 file  d Diff  z Undo")
        await pilot.press("f3")
        await click_on(pilot, "v Diff")
        await see(pilot, "Changes of notes", "1 + fresh")


async def test_a_blocked_call_is_allowed_for_its_job_and_the_run_goes_on_in_chat(home, engine, server, cli):
    coder = home.create_agent("coder", "Soul.")
    add_job(coder, "greet")
    server.script(
        call("bash", command="echo hi"), "I may not.", call("bash", command="echo hi"), "It said hi."
    )
    assert (
        "blocked"
        in (await asyncio.to_thread(cli, "cron", "test", "greet", "--agent", "coder")).output.lower()
    )
    async with open_tab(home, "Inbox", offline=False) as pilot:
        await click_on(pilot, "Allow for this job and run again")
        await see(pilot, "exactly this", "+ bash(echo hi)")
        assert saved(coder, "greet").settings.allow == []
        await pilot.press("y")
        await see(pilot, "✓ Done", "It said hi.")
        assert saved(coder, "greet").settings.allow == ["bash(echo hi)"]

        server.script("Once more.")
        await pilot.press("r")
        await wait_for(pilot, lambda: screen_text(pilot.app).count("Once more.") == 2)
        await pilot.press("c")
        await see(pilot, "Message coder", "Once more.")


async def test_the_files_that_set_a_run_off_are_named_here_and_on_the_jobs_tab(home, db):
    add_job(home, "intake", "@manual", watch="/drop/**")
    for files in ([f"/drop/{n}.pdf" for n in range(11)], ["/drop/[b]one\x1b\n.pdf", "/drop/sub/two.pdf"]):
        run = add_run(db, "main", "intake", output="Summed up.", ago=len(files))
        update(db, run, source="watch")
        job_events.add(db, ("main", "intake"), event := JobEvent("watch", "", files))
        job_events.give(db, event, run.id)
    async with open_tab(home, "Inbox") as pilot:
        await see(pilot, "Set off by [b]one .pdf, sub/two.pdf in /drop")
        await pilot.press("down")
        await see(pilot, "Set off by 0.pdf, 1.pdf", "7.pdf", "3 more")
        await pilot.press("f3")
        await see(pilot, "Runs of intake", "Set off by [b]one .pdf, sub/two.pdf in /drop")


async def test_the_list_follows_the_size_of_the_window(home, db):
    add_run(db, "main", "digest", output="Good news.")

    def beside_its_name():
        return any("digest  main" in line and "Good" in line for line in screen_text(pilot.app).split("\n"))

    async with open_tab(home, "Inbox") as pilot:
        await see(pilot, "Good news.")
        await pilot.resize_terminal(80, 24)
        await wait_for(pilot, beside_its_name)
        await pilot.press("f2")
        await pilot.resize_terminal(160, 48)
        await pilot.press("f5")
        await see(pilot, "▌  Good news.")


async def test_the_look_of_the_inbox(home, configure, db, picture):
    configure(timezone=ZONE)
    with stopped_clock():
        async with open_tab(set_scene(home, db), "Inbox") as pilot:
            await see(pilot, "could not run the tests", "Inbox ●4", "Jobs 5")
            assert await screenshot(pilot) == picture
