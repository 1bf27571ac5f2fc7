import asyncio
import os
import re
import signal
from contextlib import suppress

import pytest

from tests.support import mcp_server
from wildgecu_tui.home.config import McpServer
from wildgecu_tui.tools import mcp_connection
from wildgecu_tui.tools.mcp.servers import McpServers


class Servers(McpServers):
    def __init__(self, turn):
        super().__init__()
        self.turn, self.notices = turn, []

    async def begin_turn(self, **configured):
        self.turn.config.mcp_servers = configured or self.turn.config.mcp_servers
        self.turn.tools = await self.tools(self.turn.config, self.turn.env, self.notices.append)
        return [tool.spec.name for tool in self.turn.tools]

    def words(self):
        return dict(self.status(self.turn.config))


@pytest.fixture
async def servers(turn, monkeypatch):
    monkeypatch.setattr(mcp_connection, "FIRST_WAIT_SECONDS", 120)
    turn.permissions.yes = True
    servers = Servers(turn)
    yield servers
    await servers.close()


def sample(**settings):
    return McpServer(mcp_server.COMMAND, mcp_server.ARGS, **settings)


def shell(script, *args, **settings):
    return McpServer("sh", ["-c", script, *args], **settings)


def is_running(pid):
    with suppress(ProcessLookupError):
        return bool(os.getpgid(pid))
    return False


async def test_a_server_starts_once_and_its_tools_go_through_permissions_and_bounds(turn, servers, capfd):
    turn.config.mcp_servers = {"notes": sample(env={"NOTES_KEY": "k"})}
    assert servers.words() == {"notes": "starts when first needed"}
    names, again = await asyncio.gather(servers.begin_turn(), servers.begin_turn())
    assert names == again and all(re.fullmatch(r"[\w-]{1,64}", name) for name in names)
    assert servers.words() == {"notes": "ready, 8 tools"}
    pid = int(await turn.text("mcp__notes__pid"))

    assert await turn.text(next(name for name in names if "read_variable" in name), name="NOTES_KEY") == "k"
    assert "characters cut" in await turn.text("mcp__notes__repeat", text="ab", times=100_000)
    assert await turn.text("mcp__notes__picture") == "[Left out: image content.]"
    assert "no such note" in await turn.failure("mcp__notes__refuse")

    turn.config.mcp_servers["notes"].timeout_seconds = 1
    assert "did not answer in 1 s" in await turn.failure("mcp__notes__hang")
    turn.config.mcp_servers["notes"].timeout_seconds = 120
    await servers.begin_turn()
    assert int(await turn.text("mcp__notes__pid")) == pid

    turn.permissions.yes = False
    turn.answer("session")
    assert [await turn.text("mcp__notes__add", a=1, b=b) for b in (2, 3)] == ["3", "4"]
    assert [(each.subject, each.rule) for each in turn.asked] == [('{"a": 1, "b": 2}', "mcp__notes__add")]

    await servers.close()
    assert not is_running(pid)
    assert "was stopped" in await turn.failure("mcp__notes__add", a=1, b=1)
    assert (servers.notices, capfd.readouterr().err) == ([], "")


async def test_a_server_that_dies_is_reported_once_and_started_again_later(turn, servers, monkeypatch):
    monkeypatch.setattr(mcp_connection, "RETRY_AFTER_SECONDS", 0)
    await servers.begin_turn(notes=sample())
    assert "stopped: out of cheese" in await turn.failure("mcp__notes__die")
    while not await servers.begin_turn():
        await asyncio.sleep(0.01)
    assert len(servers.notices) == 1

    os.kill(int(await turn.text("mcp__notes__pid")), signal.SIGKILL)
    assert await servers.begin_turn() == []
    assert len(servers.notices) == 2 and servers.words()["notes"].startswith("stopped")


async def test_each_server_that_cannot_start_is_reported_once_with_its_cause(turn, servers):
    broken = {
        "missing": McpServer("no-such-program"),
        "unset": shell("true", env={"KEY": "env(NOTES_KEY)"}),
        "empty": McpServer(),
        "exits": shell('echo "bad key $KEY" >&2; exit 1', env={"KEY": "sk-0123456789"}),
        "hangs": shell("echo not json; cat >/dev/null", timeout_seconds=1),
    }
    for _ in range(2):
        assert await servers.begin_turn(**broken) == []
    causes = [
        "no-such-program",
        "NOTES_KEY is not set",
        "`command` or `url`",
        "bad key …",
        "did not start in 1 s",
    ]
    for name, cause, notice in zip(broken, causes, servers.notices, strict=True):
        assert name in notice and cause in notice and cause in servers.words()[name]


async def test_a_slow_start_holds_up_one_turn_and_a_changed_config_ends_the_server(
    turn, servers, monkeypatch
):
    monkeypatch.setattr(mcp_connection, "FIRST_WAIT_SECONDS", 0.1)
    pipe = turn.workdir / "pipe"
    os.mkfifo(pipe)
    for _ in range(2):
        assert await servers.begin_turn(slow=shell('cat >"$0"; true', str(pipe))) == []
    assert servers.notices == ["The MCP server slow is still starting. Its tools are left out for now."]
    with await asyncio.to_thread(pipe.open) as until_it_ends:
        await servers.begin_turn(slow=McpServer())
        assert "jsonrpc" in await asyncio.to_thread(until_it_ends.read)


async def test_a_server_is_reached_over_http_with_its_headers(turn, servers):
    process = await asyncio.create_subprocess_exec(mcp_server.COMMAND, *mcp_server.ARGS, "--http", stdout=-1)
    try:
        url = (await process.stdout.readline()).decode().strip()
        allowed = McpServer(url=url, headers={"Authorization": mcp_server.TOKEN})
        twins = {"a.b": allowed, "a_b": allowed, "c" * 70: allowed}
        names = await servers.begin_turn(docs=allowed, keyless=McpServer(url=url), **twins)
        assert len(set(names)) == 32 and max(map(len, names)) == 64
        assert await turn.text("mcp__docs__add", a=2, b=2) == "4"
        (notice,) = servers.notices
        assert "keyless could not start" in notice and "401" in notice
    finally:
        process.kill()
        await process.wait()
    assert "docs stopped" in await turn.failure("mcp__docs__add", a=2, b=2)
