from tests.support.driving import click_on, screenshot, see, see_no, wait_for
from tests.support.engine import running_engine
from tests.support.job_scene import ZONE, add_run, open_tab, saved, set_scene, stopped_clock
from tests.support.jobs import add_job
from wildgecu_tui.protocol.events import Changed
from wildgecu_tui.tui.screens.jobs import table

HOSTILE = "[/ [bold]x \x1b[31m"


async def test_a_job_is_paused_resumed_and_deleted_after_a_question(home):
    add_job(home, "first")
    path = add_job(home, "second")
    async with open_tab(home, "Jobs") as pilot:
        await click_on(pilot, "second")
        await see(pilot, "Runs of second")
        await pilot.press("space")
        await see(pilot, "paused", "Resume")
        assert saved(home, "second").settings.suspended
        await pilot.press("space")
        await see_no(pilot, "paused")

        await pilot.press("d")
        await see(pilot, "Delete job?")
        await pilot.press("enter")
        await see_no(pilot, "Delete job?")
        assert path.exists()
        await pilot.press("d")
        await see(pilot, "Delete job?")
        await pilot.press("y")
        await see(pilot, "1 job of main", "Runs of first")
        assert not path.exists()


async def test_a_job_runs_now_and_the_app_can_hand_its_jobs_to_the_daemon(home, server):
    add_job(home, "report")
    server.script("All is **well**.")
    with running_engine(home, "worker") as engine:
        attached = engine.inside(lambda it: it.status().mode)
        async with open_tab(home, "Jobs", offline=False) as pilot:
            await see(pilot, "Jobs run only while this app is open")
            await pilot.press("r")
            await see(pilot, "✓ Done", "All is well.", "Inbox ●1")
            await click_on(pilot, "Keep them running")
            await see(pilot, "Jobs run in the daemon")
            await pilot.press("c")
            await see(pilot, "Message main", "All is well.")
        assert (attached, engine.inside(lambda it: it.status().mode)) == ("worker", "daemon")


async def test_broken_files_are_rows_and_outside_text_stays_text(home, db):
    add_job(home, "a-run")
    add_run(db, "main", "a-run", "error", reason=f"*reason* {HOSTILE}", output=f"output {HOSTILE}")
    add_job(home, "b-cron", "[/ [bold]x")
    (home.crons / "c[bold]x.md").write_text("---\n: [\n---\n")
    async with open_tab(home, "Jobs") as pilot:
        shown = await see(
            pilot, "*reason* [/ [bold]x", "output [/ [bold]x", "c[bold]x", "'[/ [bold]x' is not"
        )
        assert "\x1b" not in shown
        await pilot.press("end")
        await see(pilot, "Runs of c[bold]x", "Open the file")
        await pilot.press("up", "enter")
        await see(pilot, "Edit b-cron", "✗ '[/ [bold]x' is not a schedule")


async def test_a_short_screen_swaps_the_runs_for_the_week_of_all_agents(home, configure, db):
    configure(timezone=ZONE)
    async with open_tab(set_scene(home, db), "Jobs", size=(80, 24)) as pilot:
        await click_on(pilot, "Week ahead")
        await see(pilot, "● briefing  ■ papers  ─ watch-releases")
        await pilot.press("t")
        shown = await see(pilot, "9 jobs of all agents", "● main  ■ coder  ▲ planner  ◆ researcher")
        assert all(day in shown for day in ("Today", " 21 ")) and "Runs of" not in shown


async def test_a_change_reads_only_its_agents_jobs_and_one_made_meanwhile_is_found(home, monkeypatch):
    other, read = home.create_agent("other", "Soul."), []
    job_rows = table.job_rows
    monkeypatch.setattr(table, "job_rows", lambda db, of, config: read.extend(of) or job_rows(db, of, config))
    add_job(home, "first")
    async with open_tab(home, "Jobs") as pilot:
        await pilot.press("t")
        await see(pilot, "1 job of all agents")
        read.clear()
        add_job(other, "second")
        pilot.app.announce(Changed("jobs", "other"))
        await see(pilot, "2 jobs of all agents")
        assert read == [other]

        await pilot.press("f2")
        await wait_for(pilot, lambda: pilot.app.current_mode == "Chat")
        add_job(home, "third")
        await pilot.press("f3")
        await see(pilot, "3 jobs of all agents")


async def test_the_look_of_the_jobs_tab(home, configure, db, picture):
    configure(timezone=ZONE)
    with stopped_clock():
        async with open_tab(set_scene(home, db), "Jobs") as pilot:
            await see(pilot, "Three things today", "Inbox ●4", "Jobs 5", "Today")
            assert await screenshot(pilot) == picture
