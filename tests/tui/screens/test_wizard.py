import pytest

from tests.support.driving import burst, click_on, open_app, screenshot, see, see_no, wait_for, write
from tests.support.model_server import Reply
from tests.support.setup import DRAFT, MIB, SOUL, files_with
from wildgecu_tui.home.config import load_agent_config, load_config
from wildgecu_tui.home.jobs import job_files

pytestmark = pytest.mark.usefixtures("sandbox_problem")

SMALL = (80, 24)


@pytest.fixture(autouse=True)
def _short_paths(tmp_path, monkeypatch, _isolated):
    monkeypatch.setenv("HOME", str(tmp_path.resolve()))


async def enter(pilot, text, *then):
    await write(pilot, text)
    await pilot.press("enter")
    return await see(pilot, *then)


async def press(pilot, keys, *then):
    await pilot.press(*keys.split())
    return await see(pilot, *then)


async def begin_interview(pilot, name="scout"):
    await press(pilot, "ctrl+n", "called?")
    await enter(pilot, name, "run on?")
    await pilot.press("enter")


async def test_first_run_leads_from_a_key_to_the_interview_and_a_chat(new_home, server, picture):
    server.api_key = "secret-one"
    server.script("OK", "Hello! What am I for?", DRAFT)
    async with open_app(new_home, size=SMALL) as pilot:
        await see(pilot, "Embedded model")
        assert await screenshot(pilot) == picture(name="provider")
        await press(pilot, "end up enter", "Address")
        assert await screenshot(pilot) == picture(name="access")
        await enter(pilot, server.url)
        await enter(pilot, "wrong-key", "small")
        assert await screenshot(pilot) == picture(name="models")
        await press(pilot, "enter", "the key was refused")
        assert await screenshot(pilot) == picture(name="refused")
        assert not new_home.config_file.exists()

        await press(pilot, "escape", "Which model?")
        await press(pilot, "escape", server.url)
        await pilot.press("down", "ctrl+u")
        await enter(pilot, "secret-one", "small")
        await enter(pilot, "sm", "server/small answers", "any language")
        await enter(pilot, "Battery rules", "The soul of main")
        await press(pilot, "ctrl+s", "main is ready")
        await press(pilot, "enter", "Message main")
        await enter(pilot, "hi", "You said: hi")
    assert SOUL in server.requests[-1].system
    assert files_with(new_home, "secret-one") == [".env"]
    assert files_with(new_home, "wrong-key") == []


async def test_first_run_can_be_skipped_and_a_form_makes_an_agent_with_no_model(empty_home, picture):
    async with open_app(empty_home, size=SMALL, offline=True) as pilot:
        await see(pilot, "Welcome to WildGecu")
        await press(pilot, "escape", "No model is set up yet")
        await press(pilot, "ctrl+n", "called?")
        await enter(pilot, "coder", "Later")
        await press(pilot, "down enter", "careful software engineer")
        assert await screenshot(pilot) == picture(name="templates")
        await press(pilot, "end enter", "coder asks")
        await press(pilot, "enter enter enter enter", "Say what the agent is for")
        assert await screenshot(pilot) == picture(name="form")
        await write(pilot, "Fix [bold] bugs[/")
        burst(pilot, "tab", *"Curt", "enter", "enter", "enter")
        await see(pilot, "The soul of coder")
        await press(pilot, "ctrl+s", "coder is ready")
        await press(pilot, "escape", "No model is set up yet")
        assert pilot.app.home.name == "coder"
    assert load_agent_config(empty_home.agent("coder")).description == "Fix [bold] bugs[/"
    assert "## Manner\n\nCurt" in empty_home.agent("coder").soul_file.read_text()
    assert not empty_home.config_file.exists()


async def test_a_download_says_its_size_shows_progress_and_can_be_stopped(new_home, hub, picture):
    hub.pause_at = MIB
    async with open_app(new_home, size=SMALL) as pilot:
        await see(pilot, "Embedded model")
        await press(pilot, "enter", "Qwen3")
        await press(pilot, "enter", "Download 4 MB")
        assert await screenshot(pilot) == picture(name="download")
        assert hub.starts == []
        await press(pilot, "enter", "1 MB of 4 MB", "25%")
        await press(pilot, "escape", "Which model?")
        await press(pilot, "enter", "Download 3 MB")
        await press(pilot, "enter", "Cannot load the model")
    assert hub.starts == [0, MIB]
    assert not new_home.config_file.exists()


async def test_the_wizard_makes_an_agent_and_its_first_job(home, engine, server, configure, picture):
    configure(models={"smart": "lab/big"})
    server.script("Hello, I am **scout**. What am I for?", "Should I be brief?", DRAFT, model="big")
    async with open_app(home, size=SMALL) as pilot:
        await press(pilot, "ctrl+n", "called?")
        await enter(pilot, "Main", "reserved")
        await pilot.press("ctrl+u")
        await write(pilot, "scout")
        await see(pilot, "scout is free")
        assert await screenshot(pilot) == picture(name="name")
        await press(pilot, "enter", "the default")
        assert await screenshot(pilot) == picture(name="model")
        await press(pilot, "down enter", "any language")
        await write(pilot, "Battery rules")
        await click_on(pilot, " Send ")
        await see(pilot, "1 answer so far", "Should I be brief?")
        await pilot.hover()
        assert await screenshot(pilot) == picture(name="interview")
        assert "Save" not in await press(pilot, "ctrl+s", "The soul of scout", "^s Create")
        assert await screenshot(pilot) == picture(name="review")

        await write(pilot, "Edited. ")
        await press(pilot, "escape", "Say what to change")
        await press(pilot, "ctrl+s", "Edited.")
        assert not (home.root / "agents").exists()
        await press(pilot, "ctrl+s", "scout is ready")
        assert await screenshot(pilot) == picture(name="done")
        await press(pilot, "left enter", "New job for scout")
        await press(pilot, "ctrl+s", "Message scout")
    agent = home.agent("scout")
    assert agent.soul_file.read_text() == f"Edited. {SOUL}\n"
    assert agent.agent_config_file.read_text() == "model: smart\ndescription: Follows battery rules\n"
    assert "Look for new battery rules." in job_files(agent)[0].read_text()


async def test_a_failing_model_back_and_cancel_lose_no_answer(home, engine, server):
    failure = Reply("No [bold]way[/", status=400)
    server.script("What am I for?", failure, failure, failure)
    async with open_app(home, size=SMALL) as pilot:
        await begin_interview(pilot)
        await see(pilot, "any language")
        await enter(pilot, "Battery rules", "No [bold]way[/", "Enter tries again")
        await pilot.press("enter")
        await wait_for(pilot, lambda: len(server.requests) == 3)
        await write(pilot, "half typed")
        await click_on(pilot, "Cancel")
        await see_no(pilot, "Interview")
        assert not (home.root / "agents").exists()

        await press(pilot, "ctrl+n", "earlier answers are kept")
        await press(pilot, "enter", "run on?")
        await press(pilot, "enter", "Battery rules", "half typed", "Enter tries again")
        await press(pilot, "ctrl+u ctrl+s", "made from your answers")
        home.create_agent("scout", "Taken meanwhile")
        await press(pilot, "ctrl+s", "already exists", "Battery rules")
    assert home.agent("scout").soul_file.read_text() == "Taken meanwhile\n"


async def test_starting_over_asks_first_and_then_forgets_the_answers(home, engine, server):
    server.script("What am I for?", "And then?", "Once more?")
    async with open_app(home, size=SMALL) as pilot:
        pilot.app.action_do("interview")
        await see(pilot, "any language")
        await enter(pilot, "Battery rules", "1 answer so far")
        await click_on(pilot, "Start over")
        await see(pilot, "Discard 1 answer?")
        assert "Battery rules" not in await press(pilot, "y", "Once more?")
    assert "Battery rules" not in server.requests[-1].text


async def test_an_answer_may_cut_a_slow_question_short(home, engine, server):
    server.script(Reply("What am I for? Take your time", hold=server.gate(), hold_after=2), "And then?")
    async with open_app(home, size=SMALL) as pilot:
        await begin_interview(pilot)
        await see(pilot, "What am I for?")
        await enter(pilot, "Battery rules", "And then?")
    assert [it["content"] for it in server.requests[1]["messages"][2:]] == [
        "What am I for? T",
        "Battery rules",
    ]


async def test_a_provider_that_is_set_up_in_the_wizard_leaves_the_default_alone(home, engine, ollama):
    async with open_app(home, size=SMALL) as pilot:
        await press(pilot, "ctrl+n", "called?")
        await enter(pilot, "scout", "Another provider")
        await press(pilot, "down enter", "running, with 2 models")
        await press(pilot, "down enter", "big")
        await press(pilot, "enter", "ollama/big answers", "any language")
        for label in ("Templates  ", "planner", " Create "):
            await click_on(pilot, label)
        await see(pilot, "scout is ready")
    assert load_agent_config(home.agent("scout")).model == "ollama/big"
    assert load_config(home).default_model == "lab/small"


async def test_a_model_in_a_file_is_offered_by_the_name_of_the_file(home, configure):
    configure(providers={"local": {"type": "embedded"}}, default_model="local//srv/models/tiny.gguf")
    async with open_app(home, offline=True, size=SMALL) as pilot:
        await press(pilot, "ctrl+n", "called?")
        await enter(pilot, "scout", "   tiny.gguf  ")


async def test_interviewing_again_asks_before_it_replaces_the_soul(home, engine, server):
    agent = home.create_agent("scout", "OLD-SOUL")
    server.script("What should change?", DRAFT)
    async with open_app(agent, size=SMALL) as pilot:
        pilot.app.action_do("interview")
        await see(pilot, "any language")
        await enter(pilot, "Everything", "The soul of scout")
        await press(pilot, "ctrl+s", "Replace the soul of scout?")
        await pilot.press("n")
        await see_no(pilot, "Replace the soul")
        assert agent.soul_file.read_text() == "OLD-SOUL\n"
        await press(pilot, "ctrl+s", "Replace the soul of scout?")
        await press(pilot, "y", "scout is ready")
    assert "OLD-SOUL" in server.requests[0].system
    assert agent.soul_file.read_text() == SOUL + "\n"
    assert (agent.folder / "SOUL.md.bak").read_text() == "OLD-SOUL\n"


async def test_the_last_page_offers_auto_where_the_sandbox_works(home, engine, sandbox_problem, picture):
    sandbox_problem.return_value = ""
    async with open_app(home, size=SMALL) as pilot:
        await begin_interview(pilot, "coder")
        await see(pilot, "any language")
        await press(pilot, "ctrl+t", "careful software engineer")
        await press(pilot, "enter", "The soul of coder")
        await press(pilot, "ctrl+s", "How freely may it work?")
        await press(pilot, "up up right", "confined commands")
        assert await screenshot(pilot) == picture
        await press(pilot, "escape", "Message coder")
    assert load_agent_config(home.agent("coder")).permissions.mode == "auto"
