import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

from tests.support.files import SAMPLES
from tests.support.model_server import Reply, call
from tests.support.waiting import PATIENCE
from wildgecu_tui.home.files import write_text

HOSTILE = "[/ [bold \x1b[31mred\x1b]0;title\x07"


def test_one_turn_puts_the_reply_on_stdout_and_the_work_on_stderr(engine, cli, server):
    server.script(Reply("Let me see.", [call("list_dir")]), f"Found {HOSTILE}")
    result = cli("chat", "-p", "look")
    assert result.exit_code == 0
    assert result.stdout.startswith("Let me see.\nFound [/ [bold ") and "\x1b" not in result.stdout
    assert "list_dir" in result.stderr


def test_a_reply_that_the_locale_cannot_write_is_still_printed(engine, wildgecu, server, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    server.script("Nardò")
    assert wildgecu("chat", "-p", "hi").stdout == "Nard?\n"


def test_one_turn_as_json_with_global_options_on_either_side(engine, cli, home):
    home.create_agent("other", "soul")
    answer = json.loads(
        cli("--agent", "other", "chat", "-p", "-", "--json", "--model", "lab/big", input="/piped").stdout
    )
    assert answer.pop("session_id")
    assert answer == {
        "agent": "other",
        "role": "primary",
        "model": "lab/big",
        "status": "success",
        "text": "You said: /piped",
        "denied": [],
        "usage": {"input_tokens": 100, "output_tokens": 10, "cost_usd": 0},
    }


def test_continue_takes_the_latest_chat_or_the_code_session_of_this_folder(
    engine, cli, tmp_path, monkeypatch
):
    def session_of(*arguments):
        return json.loads(cli(*arguments, "-p", "hi", "--json").stdout)["session_id"]

    monkeypatch.chdir(tmp_path)
    older, chat, code = session_of("chat"), session_of("chat"), session_of("code", "--continue")
    assert (session_of("chat", "--continue"), session_of("code", "--continue")) == (chat, code)
    assert session_of("chat", "--session", older) == older
    monkeypatch.chdir(SAMPLES)
    assert session_of("code", "--continue") not in (older, chat, code)


@pytest.mark.parametrize(
    ("flags", "code"),
    [((), 1), (("--allow", "bash(echo *)"), 0), (("--yes",), 0), (("--allow", "bash(ls)"), 1)],
)
def test_a_denied_call_exits_1(engine, cli, server, flags, code):
    server.script(call("bash", command="echo hi"), "ok")
    result = cli("chat", "-p", "go", *flags)
    assert (result.exit_code, "Denied: bash(echo hi)" in result.stderr) == (code, bool(code))


def test_a_deny_rule_beats_yes_in_a_chained_command(engine, cli, server, configure):
    configure(permissions={"deny": ["bash(git push*)"]})
    server.script(call("bash", command="cd repo && git push"), "ok")
    assert json.loads(cli("chat", "-p", "go", "--yes", "--json").stdout)["denied"] == [
        "bash(cd repo && git push)"
    ]


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (("chat", "-p", "hi", "--agent", "mian"), 1, "Did you mean 'main'"),
        (("chat", "-p", "hi", "--model", "nope"), 1, "no model named 'nope'"),
        (("chat", "-p", "hi", "--session", "nope"), 1, "no session"),
        (("chat", "-p", "hi", "--escalate"), 1, "/agent switch"),
        (("chat", "-p", " "), 2, "empty"),
        (("chat", "-p", "hi", "--escalate", "--primary"), 2, "not both"),
        (("chat", "--json"), 2, "--json needs -p"),
        ((), 2, "chat -p"),
        (("agent", "add", "../x", "--soul", "s"), 1, "cannot name an agent"),
        (("agent", "add", "x"), 2, "--soul"),
        (("agent", "remove", "main", "--yes"), 1, "cannot be removed"),
        (("skill", "add", "x"), 2, "--description"),
        (("session", "import", SAMPLES / "legacy" / "wildgecu.yaml"), 1, "not a session file"),
    ],
)
def test_bad_input_gets_one_clear_message(engine, cli, arguments, code, message):
    result = cli(*arguments)
    assert (result.exit_code, result.stdout) == (code, "")
    assert message in result.stderr and "Traceback" not in result.stderr


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--model", "nope"), "no model named"),
        (("--agent", "nope"), "no agent named"),
        (("--session", "nope"), "no session"),
        (("--allow", "bash("), "not a rule"),
    ],
)
def test_an_early_refusal_is_the_same_json_object(engine, cli, flags, message):
    answered = json.loads(cli("chat", "-p", "hi", "--json").stdout)
    result = cli("chat", "-p", "hi", "--json", *flags)
    refused = json.loads(result.stdout)
    assert (result.exit_code, refused["status"], list(refused)) == (1, "refused", [*answered, "error"])
    assert message in refused["error"] and message in result.stderr


def test_a_closed_stdout_is_no_failure(engine, wildgecu):
    result = wildgecu("chat", "-p", "hi", preexec_fn=lambda: os.close(1))
    assert (result.returncode, result.stderr) == (0, "")


def test_output_that_cannot_be_written_is_one_line_of_error(home, wildgecu):
    result = wildgecu("agent", "list", preexec_fn=lambda: os.dup2(os.open(os.devnull, os.O_RDONLY), 1))
    assert (result.returncode, result.stderr) == (1, "Error: Bad file descriptor.\n")


def test_a_command_leaves_all_that_it_wrote_in_state_db_itself(home, wildgecu):
    assert wildgecu("session", "import", SAMPLES / "legacy" / "session.json").returncode == 0
    assert [path.name for path in home.root.glob("state.db*")] == ["state.db"]


def test_ctrl_c_ends_the_mcp_server_while_its_stdin_is_open(home):
    line = [sys.executable, "-m", "wildgecu_tui", "mcp"]
    with subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        process.stdin.write(b'{"jsonrpc": "2.0", "id": 1, "method": "ping"}\n')
        assert process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert process.wait(PATIENCE) == 130


@pytest.mark.parametrize("has_history", [False, True])
def test_a_read_only_home_is_listed_and_left_as_it_is(go_home, cli, monkeypatch, has_history):
    file = SAMPLES / "legacy" / "session.json"
    if has_history:
        cli("session", "import", file)
    before = sorted(go_home.root.iterdir())
    monkeypatch.setattr(os, "access", lambda _path, mode: mode != os.W_OK)  # no mode would stop root
    for listing in ("cron ls", "cron runs", "inbox", "usage", "memory show", "memory log"):
        assert cli(*listing.split()).exit_code == 0, listing
    assert len(json.loads(cli("session", "ls", "--json").stdout)) == has_history
    assert (
        cli("inbox", "clear").stderr == "Error: state.db cannot be written. Make the home folder writable.\n"
    )
    assert sorted(go_home.root.iterdir()) == before


def test_a_wrong_key_and_a_server_that_is_down_keep_the_prompt(engine, cli, server, configure, closed_port):
    server.api_key = "another"
    assert "key" in cli("chat", "-p", "first words").stderr
    configure(agents=[{"name": "down", "url": f"http://{closed_port}"}], agent="down")
    result = cli("chat", "-p", "second words", "--continue")
    assert (result.exit_code, "127.0.0.1" in result.stderr) == (1, True)
    assert len(json.loads(cli("session", "search", "words", "--json").stdout)) == 2


def test_agents_are_listed_shown_and_removed_with_no_engine(go_home, cli):
    assert cli("agent", "add", "coder", "--soul", "I code.", "--model", "offline").exit_code == 0
    rows = json.loads(cli("agent", "ls", "--json").stdout)
    assert [(row["name"], row["model"], row["soul"], row["jobs"]) for row in rows] == [
        ("main", "fast", True, 2),
        ("coder", "offline", True, 0),
        ("researcher", "ollama/qwen3:4b", True, 1),
    ]
    assert "I code." in cli("agent", "show", "coder").stdout
    assert (cli("agent", "rm", "coder").exit_code, cli("agent", "rm", "coder", "--yes").exit_code) == (2, 0)
    assert (go_home.find_agent("coder"), go_home.log_file.exists()) == (None, False)


def test_a_broken_file_is_named_and_hides_no_agent(go_home, cli):
    write_text(go_home.agent("researcher").agent_config_file, "model: [")
    result = cli("agent", "list")
    assert (result.exit_code, "researcher" in result.stdout, "config.yaml, line" in result.stderr) == (
        0,
        True,
        True,
    )


def test_sessions_are_imported_found_exported_and_removed(home, cli):
    file = SAMPLES / "legacy" / "session.json"
    session_id = cli("session", "import", file).stdout.strip()
    assert "slow import" in cli("session", "list").stdout
    assert (
        session_id
        in cli("session", "search", '"commits" AND (', "--all").stdout
        + cli("session", "search", "commits").stdout
    )
    assert json.loads(cli("session", "export", session_id[:8], "--json").stdout) == json.loads(
        file.read_text()
    )
    assert "Why does it take an hour?" in cli("session", "export", session_id).stdout
    assert cli("session", "remove", session_id).exit_code == 0
    assert json.loads(cli("session", "ls", "--json").stdout) == []


def test_skills_are_added_listed_as_text_and_removed(home, cli):
    assert cli("skill", "add", "notes.v2", "--description", HOSTILE, "--content", "Body").exit_code == 0
    assert cli("skill", "ls").stdout.splitlines()[1].split(None, 2) == ["notes.v2", "main", "[/ [bold red"]
    assert cli("skill", "rm", "notes.v2").exit_code == 0
    assert json.loads(cli("skill", "ls", "--json").stdout) == []


def test_start_warns_of_a_key_that_only_the_shell_holds(engine, cli, configure, monkeypatch):
    configure(notify_urls=["env(ONLY_HERE)"])
    monkeypatch.setenv("ONLY_HERE", "secret")
    warning = cli("start").stderr
    assert "ONLY_HERE is set in this shell only" in warning and "secret" not in warning


@pytest.mark.parametrize(
    ("command", "needless"),
    [
        ("agent list", "asyncio"),
        ("cron ls", "asyncio hashlib subprocess"),
        ("task ls", "asyncio hashlib subprocess yaml cronsim"),
        ("inbox", "asyncio hashlib subprocess yaml cronsim"),
        ("chat -p hi", "yaml cronsim _ssl sqlite3"),
    ],
)
def test_headless_commands_load_no_heavy_library(engine, command, needless):
    arguments = [sys.executable, "-X", "importtime", "-m", "wildgecu_tui", *command.split()]
    result = subprocess.run(arguments, capture_output=True, text=True, stdin=subprocess.DEVNULL, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert not loaded & {"textual", "litellm", "openai", "rich", "ruamel.yaml", "httpx", "questionary"}
    assert not loaded & set(needless.split())


def test_commands_with_the_same_prompt_in_one_session_each_get_their_own_reply(chat, wildgecu, server):
    numbers = count(1)
    server.respond = lambda _: f"reply {next(numbers)}"
    session_id = chat().session_id
    with ThreadPoolExecutor(3) as pool:
        results = pool.map(lambda _: wildgecu("chat", "-p", "same", "--session", session_id), range(3))
    assert sorted(result.stdout for result in results) == ["reply 1\n", "reply 2\n", "reply 3\n"]


def test_a_session_can_be_imported_from_a_pipe(home, wildgecu):
    text = (SAMPLES / "legacy" / "session.json").read_text()
    assert wildgecu("session", "import", "/dev/stdin", input=text).stdout.strip() == json.loads(text)["id"]


def test_a_run_says_what_was_amiss_and_offers_only_what_can_be_allowed(engine, cli, server):
    cli("cron", "add", "job", "--schedule", "@yearly", "--prompt", "go")
    calls = [call("read_file", path="../.env"), call("bash", command="date")]
    server.script(Reply(calls=calls), Reply("Half a rep", finish_reason="length"))
    run = json.loads(cli("cron", "test", "job", "--json").stdout)
    assert (run["status"], run["denied"], "cut short" in run["reason"]) == ("blocked", ["bash(date)"], True)
