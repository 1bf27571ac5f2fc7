from contextlib import closing

import pytest
from prompt_toolkit.application import create_app_session
from prompt_toolkit.input import create_pipe_input

from tests.support import fake_claude
from tests.support.model_server import Reply
from tests.support.provider_server import ProviderServer
from tests.support.setup import DRAFT, SOUL, files_with
from wildgecu_tui.home.config import load_agent_config, load_config
from wildgecu_tui.store import sessions

pytestmark = pytest.mark.usefixtures("sandbox_problem")

ENTER, UP, DOWN, CTRL_C = "\r", "\x1b[A", "\x1b[B", "\x03"


@pytest.fixture
def typing(cli, monkeypatch):
    """Runs a command on a terminal where those keys are pressed."""

    def run(arguments, *keys):
        monkeypatch.setattr("wildgecu_tui.cli.base.has_terminal", lambda: True)
        with create_pipe_input() as keyboard, create_app_session(keyboard):
            keyboard.send_text("".join(keys))
            keyboard.close()
            return cli(*arguments.split())

    return run


def test_init_leads_from_nothing_to_a_model_and_a_soul(new_home, ollama, typing):
    ollama.script("OK", "What am I for?", DRAFT)
    result = typing("init", ENTER, DOWN, ENTER, "Battery rules", ENTER, ENTER)
    assert result.exit_code == 0, result.stderr
    assert load_config(new_home).default_model == "ollama/small"
    assert new_home.soul_file.read_text() == SOUL + "\n"
    assert load_agent_config(new_home).description == "Follows battery rules"
    assert new_home.crons.is_dir()
    assert "main: What am I for?" in result.stderr
    assert "new_soul" not in result.output
    assert result.stdout == ""


def test_init_can_be_skipped(new_home, typing):
    assert typing("init", UP, ENTER).exit_code == 0
    assert not new_home.config_file.exists()


def test_init_takes_all_from_flags_and_can_be_run_again(new_home, server, cli):
    server.api_key = "secret-one"
    flags = ("init", "--base-url", server.url, "--model", "big", "--api-key", "-", "--template", "assistant")
    for _ in range(2):
        result = cli(*flags, input="secret-one\n")
        assert result.exit_code == 0, result.stderr
    assert list(load_config(new_home).providers) == ["server"]
    assert files_with(new_home, "secret-one") == [".env"]
    assert cli("chat", "-p", "hi", "--no-memory").stdout == "You said: hi\n"
    assert "everyday assistant" in server.requests[-1].system


def test_a_wrong_key_saves_nothing(new_home, server, cli):
    server.api_key = "right"
    result = cli("init", "--base-url", server.url, "--model", "big", "--api-key", "wrong-key", "--soul", "Hi")
    assert result.exit_code == 1
    assert "the key was refused" in result.stderr
    assert "wildgecu.yaml" not in result.stderr
    assert not any(path.exists() for path in (new_home.config_file, new_home.env_file, new_home.soul_file))
    assert files_with(new_home, "wrong-key") == []


@pytest.mark.parametrize(
    ("arguments", "flag"),
    [
        ("init", "--provider"),
        ("init --model big", "--provider"),
        ("init --provider ollama --model big", "--no-interview"),
        ("init --provider ollama --no-interview", "--model"),
        ("init --model groq/big --no-interview", "--api-key"),
        ("agent add scout", "--template"),
        ("agent add scout --soul a --template coder", "only one"),
        ("agent interview", "--soul"),
    ],
)
def test_with_no_terminal_a_missing_answer_names_its_flag(new_home, ollama, cli, arguments, flag):
    result = cli(*arguments.split())
    assert (result.exit_code, flag in result.stderr) == (2, True), result.stderr
    assert not new_home.config_file.exists()
    assert not ollama.requests


def test_a_download_says_its_size_and_needs_a_yes(new_home, hub, cli):
    result = cli("init", "--provider", "embedded", "--no-interview")
    assert result.exit_code == 2
    assert "4 MB" in result.stderr
    assert "--yes" in result.stderr
    assert hub.starts == []


def test_a_broken_config_is_named_and_left_alone(new_home, server, cli):
    new_home.config_file.write_text("providers: [\n")
    result = cli("init", "--base-url", server.url, "--model", "big", "--no-interview")
    assert (result.exit_code, "wildgecu.yaml, line" in result.stderr) == (1, True)
    assert new_home.config_file.read_text() == "providers: [\n"


def test_the_claude_cli_alone_is_enough(new_home, typing, tmp_path):
    with closing(ProviderServer()) as server:
        access = f"bin: '{fake_claude.install(tmp_path)}', base_url: '{server.url}'"
        new_home.config_file.write_text(f"agents: [{{name: claude, provider: claude-cli, {access}}}]\n")
        server.script("OK", "What am I for?", DRAFT)
        result = typing("init", ENTER, DOWN, ENTER, "Battery rules", ENTER, ENTER)
    assert result.exit_code == 0, result.stderr
    config = load_config(new_home)
    assert (config.default_model, [it.model for it in config.agents]) == ("claude", ["sonnet"])
    assert new_home.soul_file.read_text() == SOUL + "\n"
    assert [request.tools for request in server.requests] == [[], [], []]
    assert "Battery rules" in server.requests[-1].text


def test_agent_add_asks_for_the_model_then_interviews(home, engine, server, configure, typing):
    configure(models={"smart": "lab/big"})
    server.script("What am I for?", "And my manner?", DRAFT, model="big")
    result = typing("agent add scout", DOWN, ENTER, "Battery rules", ENTER, ENTER, ENTER)
    assert result.exit_code == 0, result.stderr
    assert home.agent("scout").soul_file.read_text() == SOUL + "\n"
    assert load_agent_config(home.agent("scout")).model == "smart"
    assert "Look for new battery rules." in result.stderr


def test_when_the_model_fails_the_answers_still_make_an_agent(home, engine, server, typing):
    server.script("What am I for?", Reply("No", status=400))
    result = typing("agent add scout", ENTER, "Battery rules", ENTER, DOWN, ENTER, ENTER)
    assert result.exit_code == 0, result.stderr
    assert "Battery rules" in home.agent("scout").soul_file.read_text()


def test_ctrl_c_in_the_interview_makes_no_agent(home, engine, typing):
    assert typing("agent add scout", ENTER, "Battery rules", ENTER, CTRL_C).exit_code == 130
    assert not (home.root / "agents").exists()


def test_with_no_model_a_short_form_makes_the_agent(new_home, typing):
    result = typing("agent add scout", UP, ENTER, UP, ENTER, "Battery rules", ENTER * 3, "Guess", ENTER * 2)
    assert result.exit_code == 0, result.stderr
    soul = new_home.agent("scout").soul_file.read_text()
    assert soul.endswith("## Purpose\n\nBattery rules\n\n## What you never do\n\nGuess\n")


def test_a_template_needs_no_engine_and_the_agent_inherits_no_history(empty_home, db, cli):
    sessions.create(db, sessions.Session("ada"))
    assert cli("agent", "add", "ada", "--template", "Coder").exit_code == 0
    assert "software engineer" in empty_home.agent("ada").soul_file.read_text()
    assert db.execute("SELECT count(*) FROM sessions").fetchone()[0] == 0
    assert not empty_home.log_file.exists()


def test_an_unknown_template_suggests_the_nearest(empty_home, cli):
    result = cli("agent", "add", "ada", "--template", "reseacher")
    assert (result.exit_code, "Did you mean 'researcher'?" in result.stderr) == (1, True)
    assert not empty_home.root.exists()


def test_a_soul_is_replaced_only_when_asked_and_the_old_one_is_kept(home, cli):
    agent = home.create_agent("ada", "Old", "lab/big", "Kept")
    assert "--yes" in cli("agent", "interview", "ada", "--soul", "New").stderr
    assert agent.soul_file.read_text() == "Old\n"
    assert cli("agent", "interview", "ada", "--soul", "New", "--yes").exit_code == 0
    assert (agent.soul_file.read_text(), (agent.folder / "SOUL.md.bak").read_text()) == ("New\n", "Old\n")
    assert agent.agent_config_file.read_text() == "model: lab/big\ndescription: Kept\n"


def test_the_plain_wizard_offers_auto_where_the_sandbox_works(home, engine, server, typing, sandbox_problem):
    sandbox_problem.return_value = ""
    server.script("What am I for?", DRAFT)
    result = typing("agent add scout", ENTER, "Battery rules", ENTER, ENTER, DOWN, ENTER)
    assert result.exit_code == 0, result.stderr
    assert load_agent_config(home.agent("scout")).permissions.mode == "auto"


def test_a_script_gives_the_mode_as_a_flag(home, engine, cli):
    assert cli("agent", "add", "scout", "--template", "coder", "--mode", "plan").exit_code == 0
    assert cli("init", "--model", "lab/small", "--no-interview", "--mode", "auto").exit_code == 0
    assert [load_agent_config(agent).permissions.mode for agent in home.agents()] == ["auto", "plan"]
