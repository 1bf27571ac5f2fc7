import os

import yaml

from tests.support.driving import open_app, screen_text, see, see_no, write
from tests.support.fake_acp import FakeAgent
from wildgecu_tui.home.env import read_dotenv

KEY = "sk-never-on-screen"


async def answer(pilot, *steps):
    """Each step is what the screen asks, and what is typed."""
    for question, text in steps:
        await see(pilot, question)
        await write(pilot, text)
        assert KEY not in screen_text(pilot.app) or text.startswith("/")
        await pilot.press("enter")


def backends(home):
    return yaml.safe_load(home.config_file.read_text()).get("agents")


async def test_the_wizard_adds_a_server_that_then_answers_and_hides_its_key(home, server, engine):
    server.api_key = KEY
    async with open_app(home) as pilot:
        await answer(
            pilot,
            ("Message main", "/agent add"),
            ("Add a backend", ""),
            ("The server's address", server.url.removeprefix("http://")),
            ("2 of 4", "big"),
            ("3 of 4", KEY),
            ("4 of 4", "none"),
        )
        await see(pilot, "The name 'none' is taken")
        await pilot.press("ctrl+u")
        await answer(
            pilot,
            ("4 of 4", "qwen"),
            ("Added qwen", "/agent switch"),
            ("Which role of main?", ""),
            ("Primary of main", "qwen"),
            ("Saved for main", "Hello"),
        )
        await see(pilot, "You said: Hello")

    entry = {"name": "qwen", "url": server.url, "model": "big", "api_key": "env(WILDGECU_QWEN_API_KEY)"}
    assert backends(home) == [entry] and server.requests[0]["model"] == "big"
    files = (path for path in home.root.rglob("*") if path.is_file())
    assert [path.name for path in files if KEY.encode() in path.read_bytes()] == [".env"]


async def test_only_what_is_missing_is_asked_and_esc_goes_back_a_step(home, engine):
    async with open_app(home) as pilot:
        await answer(
            pilot,
            ("Message main", "/agent add name=sonnet provider=bedrock"),
            ("Amazon Bedrock · 1 of 3", "a model/with space"),
            ("2 of 3", "eu-west-1"),
            ("3 of 3", "AKIAEXAMPLE"),
            ("4 of 5", KEY),
        )
        await see(pilot, "5 of 5")
        await pilot.press("escape")
        await answer(
            pilot, ("4 of 5", ""), ("5 of 5", ""), ("Added sonnet", "/agent add provider=claude-cli")
        )
        await answer(pilot, ("Claude Code CLI · 1 of 3", ""), ("2 of 3", "opus"), ("3 of 3", "cli"))
        await answer(pilot, ("Added cli", "/agent add url=http://127.0.0.1:1"))
        await see(pilot, "1 of 3")
        await pilot.press("escape")
        await see_no(pilot, "1 of 3")

    sonnet, cli = backends(home)
    assert (sonnet["model"], sonnet["aws_region"]) == ("a model/with space", "eu-west-1")
    assert read_dotenv(home) == {
        "WILDGECU_SONNET_AWS_KEY_ID": "AKIAEXAMPLE",
        "WILDGECU_SONNET_AWS_SECRET": KEY,
    }
    assert cli == {"name": "cli", "provider": "claude-cli", "model": "opus"}


async def test_a_key_typed_inline_is_not_recalled_and_an_agent_as_primary_opens_its_chat(
    home, server, engine
):
    home.create_agent("scout", "You scout.")
    async with open_app(home) as pilot:
        await answer(
            pilot,
            ("Message main", "/agent switch scout as escalation"),
            ("Saved for main", f"/agent add name=qwen url={server.url} api_key={KEY}"),
        )
        await see(pilot, "Added qwen")
        await pilot.press("up")
        assert KEY not in await see(pilot, "│ /agent switch scout as escalation")
        await pilot.press("ctrl+c")
        await answer(pilot, ("Message main", "/agent switch Scout"), ("Switch Scout in as", "primary"))
        await see(pilot, "Message scout")
    assert home.agent_config_file.read_text() == "escalation_agent: scout\n"


async def test_an_acp_agent_on_the_path_is_offered_first(home, engine, tmp_path, monkeypatch):
    agent = FakeAgent(tmp_path / "bin", "gemini")
    monkeypatch.setenv("PATH", f"{agent.folder}:{os.environ['PATH']}")
    async with open_app(home) as pilot:
        await answer(
            pilot,
            ("Message main", "/agent add"),
            ("found: gemini", ""),
            ("Gemini CLI · 1 of 1", ""),
            ("Added gemini-cli", "/agent switch gemini-cli as primary"),
            ("Saved for main", "Hello"),
        )
        await see(pilot, "OK.")
    assert backends(home) == [
        {"name": "gemini-cli", "provider": "acp", "command": "gemini", "args": ["--acp"]}
    ]
