import asyncio
import json
import os
import re
import signal
import threading
from contextlib import suppress

import pytest
from mcp import types

from tests.support import mcp_server
from wildgecu_tui.home.config import Config, McpServer
from wildgecu_tui.tools.mcp import connection
from wildgecu_tui.tools.mcp.content import as_result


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
    monkeypatch.setattr(connection, "RETRY_AFTER_SECONDS", 0)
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
    monkeypatch.setattr(connection, "FIRST_WAIT_SECONDS", 0.1)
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


async def test_a_lost_session_is_begun_anew_but_a_call_that_may_have_acted_is_not_repeated(
    turn, servers, remote
):
    await servers.begin_turn(far=McpServer(url=remote.url))
    remote.sessions.clear()
    assert await turn.text("mcp__far__echo", n=1) == '{"n": 1}'
    remote.sessions.clear()
    assert await servers.begin_turn() == ["mcp__far__echo"]
    assert (remote.starts, remote.calls, servers.notices) == (3, ["echo"], [])

    answer, remote.answer = remote.answer, lambda *_: None
    assert "far stopped" in await turn.failure("mcp__far__echo")
    assert remote.calls == ["echo"] * 2
    remote.answer = answer
    assert await turn.text("mcp__far__echo") == "{}"


async def test_a_call_outlasts_another_clients_environment_and_a_changed_entry(turn, servers, remote):
    def entry(key):
        return Config(mcp_servers={"far": McpServer(url=remote.url, headers={"Key": key})})

    def slowly(*_):
        asked.set()
        go_on.wait()
        return {"content": [], "structuredContent": {"done": True}}

    asked, go_on, remote.answer = threading.Event(), threading.Event(), slowly
    turn.config = entry("mine")
    await servers.begin_turn()
    calling = asyncio.create_task(turn.text("mcp__far__echo"))
    await asyncio.to_thread(asked.wait)
    await servers.tools(entry("theirs"), {"KEY": "theirs"}, servers.notices.append)
    assert servers.words() == {"far": "ready, 1 tool"}
    await servers.tools(entry("edited"), turn.env, servers.notices.append)
    assert servers.words() == {"far": "starts when first needed"}
    go_on.set()
    assert await calling == '{"done": true}'


@pytest.mark.parametrize(
    ("text", "data", "added"),
    [
        ("Found 2 rows.", {"rows": [7, 8]}, True),
        ("Ready in 1 or 2 days", {"min": 1, "max": 2}, True),
        ('{\n "a": "é\\n"}', {"a": "é\n"}, False),
        ("a\nb", {"result": ["a", "b"]}, False),
    ],
)
def test_structured_data_is_added_only_where_the_text_lacks_it(text, data, added):
    assert as_result([types.TextContent(text=text)], data).text == text + f"\n{json.dumps(data)}" * added


# It knows one handshake, and any other either ends it or is refused.
ONE_ERA = """
import json, sys
new = sys.argv[1] == "new"
kept = {"resultType": "complete", "ttlMs": 0, "cacheScope": "public"}
hello = {"capabilities": {"tools": {}}, "serverInfo": {"name": "x", "version": "1"}}
answers = {"tools/list": {"tools": [{"name": "a", "inputSchema": {}}], **kept}}
if new:
    answers["server/discover"] = {"supportedVersions": ["2026-07-28"], **hello, **kept}
else:
    answers["initialize"] = {"protocolVersion": "2024-11-05", **hello}
for asked in map(json.loads, sys.stdin):
    if "id" in asked:
        known = not new or asked["method"] in answers
        said = {"result": answers[asked["method"]]} if known else {"error": {"code": -32601, "message": "no"}}
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], **said}), flush=True)
"""


async def test_the_oldest_and_the_newest_servers_both_start(servers):
    eras = {era: McpServer(mcp_server.COMMAND, ["-c", ONE_ERA, era]) for era in ("old", "new")}
    assert await servers.begin_turn(**eras) == ["mcp__old__a", "mcp__new__a"], servers.notices
