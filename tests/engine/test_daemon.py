import subprocess
import sys
from datetime import UTC, datetime

from tests.support import mcp_server
from tests.support.jobs import add_job
from tests.support.model_server import call
from tests.support.telegram_server import TOKEN
from tests.support.waiting import PATIENCE, wait_until

OWNER, STRANGER = 1001, 666


def test_a_scheduled_mcp_result_reaches_the_owner_and_a_stranger_gets_no_answer(
    home, configure, cli, server, webhook, telegram
):
    home.env_file.write_text(f"BOT={TOKEN}\nHOOK={webhook.url}\n")
    configure(
        mcp_servers={"sums": {"command": mcp_server.COMMAND, "args": mcp_server.ARGS}},
        notify_urls=["env(HOOK)"],
        telegram_token="env(BOT)",
        telegram_base_url=telegram.url,
    )
    assert cli("start").exit_code == 0
    telegram.write(OWNER, "/start")
    [line] = telegram.wait_for(OWNER, "private").styled("code")
    assert cli(*line.split()[1:]).exit_code == 0

    server.script(call("mcp__sums__add", a=20, b=22), lambda request: f"The sum is {request.results[0]}.")
    soon = datetime.fromtimestamp(datetime.now().timestamp() + 2, UTC)
    add_job(home, "sum", f"@at {soon:%Y-%m-%dT%H:%M:%S}", allow=["mcp__sums__add"])
    assert wait_until(lambda: webhook.received)[0]["message"] == "The sum is 42."
    telegram.wait_for(OWNER, "The sum is 42.")

    telegram.write(STRANGER, "What do you know?")
    telegram.write(OWNER, "Hello, main")
    telegram.wait_for(OWNER, "You said: Hello, main")
    assert telegram.chat(STRANGER) == [telegram.wait_for(STRANGER, "wildgecu approve telegram")]
    assert not any("What do you know?" in request.text for request in server.requests)

    assert cli("stop").exit_code == 0
    written = b"".join(
        path.read_bytes() for path in home.root.rglob("*") if path.is_file() and path != home.env_file
    )
    assert TOKEN.encode() not in written
    assert b"s3cret" not in written


def test_with_none_of_it_configured_the_daemon_imports_none_of_it(home, cli, wire, tmp_path):
    add_job(home, "report")
    command = [sys.executable, "-X", "importtime", "-m", "wildgecu_tui", "start", "--foreground"]
    with (tmp_path / "imports").open("w") as imports, subprocess.Popen(command, stderr=imports) as daemon:
        try:
            wait_until(lambda: cli("health").exit_code == 0)
            assert wire().join().say("hello").end["status"] == "success"
            assert cli("cron", "test", "report").exit_code == 0
        finally:
            daemon.terminate()
            daemon.wait(PATIENCE)
    imported = {line.rpartition("|")[2].strip() for line in (tmp_path / "imports").read_text().splitlines()}
    assert "wildgecu_tui.engine.notifier" in imported
    assert not imported & {"telegram", "apprise", "mcp", "markdown_it"}
    assert not imported & {
        "aiohttp",
        "acp",
        "pydantic",
        "rich",
        "h2",
        "pathspec",
        "tree_sitter",
        "ruamel.yaml",
    }
