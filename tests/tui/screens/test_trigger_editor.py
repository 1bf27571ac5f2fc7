"""Triggers and recipes in the cron editor, and what the jobs that are made there then do."""

from tests.support.driving import SMALL, click_on, fill, see, see_no, write
from tests.support.engine import running_engine
from tests.support.job_scene import open_tab, saved
from tests.support.jobs import add_job, finished
from tests.support.model_server import call
from wildgecu_tui.engine.triggers import watch
from wildgecu_tui.home.env import read_dotenv
from wildgecu_tui.home.recipes import RECIPES


async def new_job(pilot, when, name):
    await pilot.press("n")
    await click_on(pilot, f" {when} ")
    await fill(pilot, "Prompt", f"Do the {name}.")
    await fill(pilot, "Name", name)


async def test_a_dropped_file_sets_off_two_agents_and_the_check_passes_after_escalation(
    home, configure, server, db, tmp_path, monkeypatch
):
    monkeypatch.setattr(watch, "QUIET_SECONDS", 0.1)
    configure(escalation_agent="lab/big")
    coder = home.create_agent("coder", "You write code.")
    (drop := tmp_path / "drop").mkdir()
    (drop / "older.txt").touch()
    async with open_tab(home, "Jobs", size=SMALL) as pilot:
        await see(pilot, "no jobs yet")
        await new_job(pilot, "File", "intake")
        await pilot.press("ctrl+s")
        await see(pilot, "Say which files")
        await write(pilot, f"{drop}/*.txt")
        await see(pilot, "Matching now: 1 file", "older.txt")
        await pilot.press("ctrl+s")
        await see(pilot, "On files /", "any time")
    async with open_tab(coder, "Jobs", size=(120, 50)) as pilot:
        await see(pilot, "no jobs yet")
        await new_job(pilot, "After a job", "build")
        await click_on(pilot, "choose a job")
        await see(pilot, "main/intake")
        await pilot.press("enter")
        await see(pilot, "The chain", "→ build")
        await click_on(pilot, "More:")
        await see(pilot, "Only if changed")
        await fill(pilot, "Check", "test -f built")
        await click_on(pilot, " Yes ")
        await pilot.press("ctrl+s")
        await see(pilot, "After main/intake")

    server.script(call("read_file", path=f"{drop}/spec.txt"), lambda it: it.results[0], model="small")
    server.script(call("write_file", path="built", content="a shed"), "Built.", model="big")
    with running_engine(home):
        (drop / "spec.txt").write_text("Build a shed.")
        intake, build = finished(db, 2)
    assert (intake.source, intake.status, build.source, build.agent) == ("watch", "success", "after", "coder")
    assert (build.output, build.checked) == ("Built.", True)
    assert "Build a shed." in server.requests[2].prompt
    assert [request["model"] for request in server.requests[2:]] == ["small"] * 3 + ["big"] * 2


async def test_a_webhook_gets_a_secret_and_a_line_to_try_it(home):
    async with open_tab(home, "Jobs", size=SMALL) as pilot:
        await see(pilot, "no jobs yet")
        await new_job(pilot, "Webhook", "deploy")
        await see(pilot, "http://127.0.0.1:8377/hooks/main/deploy", "WEBHOOK_DEPLOY")
        await click_on(pilot, "Copy")
        assert "$(wildgecu cron secret deploy)" in pilot.app.clipboard
        await pilot.press("ctrl+s")
        await see(pilot, "On a webhook", "Runs of deploy")
        await pilot.press("enter")
        await click_on(pilot, "Copy it")
        assert pilot.app.clipboard == read_dotenv(home)["WEBHOOK_DEPLOY"]
        await click_on(pilot, " By hand ")
        await pilot.press("ctrl+s")
        await see_no(pilot, "Edit deploy")
    assert (saved(home, "deploy").settings.cron, saved(home, "deploy").settings.webhook) == ("@manual", "")


async def test_a_job_keeps_all_its_triggers_and_cannot_be_led_in_a_circle(home):
    path = add_job(home, "a", "0 9 * * *", watch="~/drop/*", max_usd=0.25)
    add_job(home, "b", "@manual", after="a")
    add_job(home, "c", "@at 2020-01-01T09:00")
    before = path.read_text()
    async with open_tab(home, "Jobs") as pilot:
        await see(pilot, "Daily at 09:00, or on files ~/drop/*", "2 jobs of main")
        await pilot.press("f")
        await see(pilot, "3 jobs of main", "Hide 1 finished")
        await pilot.press("enter")
        await see(pilot, "Also on: File")
        await click_on(pilot, " After a job ")
        await click_on(pilot, "choose a job")
        await see(pilot, "Run after")
        await pilot.press("enter")
        await see(pilot, "set each other off")
        await click_on(pilot, " Schedule ")
        await pilot.press("ctrl+s")
        await see_no(pilot, "Edit a")
    assert path.read_text() == before


async def test_a_recipe_fills_the_form_and_asks_for_what_is_the_users_own(home, tmp_path):
    async with open_tab(home, "Jobs", size=SMALL) as pilot:
        await see(pilot, "From a recipe")
        await pilot.press("p")
        await see(pilot, *(recipe.title for recipe in RECIPES.values()))
        await pilot.press("enter")
        await see(pilot, "Weekdays at 08:00", "morning briefing")
        await pilot.press("ctrl+r")
        await click_on(pilot, "Fix the tests")
        await see(pilot, "There is no folder")
        await fill(pilot, "Folder", str(tmp_path))
        await pilot.press("ctrl+s")
        await see(pilot, "Runs of fix-tests")
    settings = saved(home, "fix-tests").settings
    assert (settings.workdir, settings.check, settings.escalate) == (str(tmp_path), "make test", True)
    assert (settings.cron, settings.mode, settings.deliver) == ("30 2 * * *", "auto", "inbox")
