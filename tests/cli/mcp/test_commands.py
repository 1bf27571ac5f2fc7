import base64
import json
import stat
import subprocess
import sys
from contextlib import contextmanager

import httpx
import pytest
import yaml

from tests.support.model_server import call
from tests.support.waiting import PATIENCE


def saved(home):
    return yaml.safe_load(home.config_file.read_text()).get("mcp_servers", {})


@pytest.mark.parametrize(
    ("line", "name", "entry"),
    [
        ("gh docker run -e A=b x", "gh", {"command": "docker", "args": ["run", "-e", "A=b", "x"]}),
        ("npx -y @a/server-notes@2", "notes", {"command": "npx", "args": ["-y", "@a/server-notes@2"]}),
        ("-e A=b -- notes-mcp run", "notes", {"command": "notes-mcp", "args": ["run"], "env": {"A": "b"}}),
        ("docker -- uvx x", "docker", {"command": "uvx", "args": ["x"]}),
        ("-t sse https://mcp.linear.test/x", "linear", {"url": "https://mcp.linear.test/x", "type": "sse"}),
        ("a http://a.test -H K:hush", "a", {"url": "http://a.test", "headers": {"K": "env(MCP_A_K)"}}),
        ('a {"command":"x","disabled":true}', "a", {"command": "x", "disabled": True}),
    ],
)
def test_a_server_is_given_as_people_type_it(home, cli, line, name, entry):
    result = cli("mcp", "add", "--no-check", *line.split())
    assert (result.exit_code, saved(home)) == (0, {name: entry}), result.output


def test_servers_are_listed_where_a_number_in_the_config_comes_from_a_variable(home, cli):
    home.env_file.write_text("N=30\nHOST=hidden.test")
    home.config_file.write_text(
        "max_steps: env(N)\nmcp_servers: {a: {serverUrl: 'http://env(HOST)', timeout_seconds: env(N)}}"
    )
    assert [row["server"] for row in json.loads(cli("mcp", "ls", "--json").stdout)] == ["http://env(HOST)"]


def test_an_agent_with_a_list_of_its_own_gets_a_server_only_if_it_is_named(home, cli):
    home.agent_config_file.write_text("mcp: []")
    assert "main has its own list" in cli("mcp", "add", "--no-check", "a", "x").stderr
    cli("mcp", "add", "--no-check", "--agent", "main", "b", "x")
    assert yaml.safe_load(home.agent_config_file.read_text()) == {"mcp": ["b"]}
    assert "`mcp` names b" in cli("mcp", "rm", "b").stderr


def test_a_pasted_entry_is_tried_listed_and_removed_with_its_key(home, engine, cli, remote):
    remote.guarded, remote.access = True, {"hush"}

    def readme(key):
        entry = {"type": "http", "url": remote.url, "headers": {"Authorization": f"Bearer {key}"}}
        return json.dumps({"mcpServers": {"far": entry}}, indent=2)

    refused = cli("mcp", "add", input=readme("wrong"))
    assert (refused.exit_code, saved(home), home.env_file.exists()) == (1, {}, False)
    assert "401" in refused.stderr
    assert "set MCP_FAR_AUTHORIZATION in" in cli("mcp", "add", input=readme("<YOUR_TOKEN>")).stderr
    assert "MCP_FAR_AUTHORIZATION is not set" in cli("mcp", "ls", "--check").stderr
    assert "--force" in cli("mcp", "add", input=readme("hush")).stderr

    assert "Added far: 1 tool." in cli("mcp", "add", "--force", input=readme("hush")).stderr
    assert "hush" in home.env_file.read_text() and "hush" not in home.config_file.read_text()
    assert json.loads(cli("mcp", "ls", "--json").stdout) == [
        {"name": "far", "server": remote.url, "agents": ["main"], "state": "1 tool", "tools": ["echo"]}
    ]
    assert "Did you mean 'far'" in cli("mcp", "rm", "farr").stderr
    assert cli("mcp", "rm", "far").exit_code == 0
    assert (saved(home), home.env_file.read_text()) == ({}, "")


@contextmanager
def signing_in():
    """Gives the command's input, and the address to which the server sends the browser back."""
    line = [sys.executable, "-m", "wildgecu_tui", "mcp", "login", "far"]
    with subprocess.Popen(line, stdin=-1, stdout=-1, stderr=-1, text=True) as process:
        try:
            address = process.stdout.readline().strip()
            assert address, process.stderr.read()
            yield process.stdin, httpx.get(address).headers["location"]
            assert process.wait(PATIENCE) == 0, process.stderr.read()
            assert "Signed in to far: 1 tool." in process.stderr.read()
        finally:
            process.kill()


def test_a_sign_in_is_refreshed_runs_out_and_is_made_again_over_ssh(home, cli, chat, server, remote):
    def echo():
        server.script(call("mcp__far__echo", n=1))
        return chat(yes=True).say("go").notices or server.requests[-1].results[0]

    remote.guarded = True
    assert "Run `wildgecu mcp login far`" in cli("mcp", "add", "far", remote.url).stderr
    with signing_in() as (_, back):
        assert "close this tab" in httpx.get(back).text
    assert echo() == '{"n": 1}'
    assert not any(stat.S_IMODE(path.stat().st_mode) & 0o77 for path in (home.mcp, *home.mcp.iterdir()))

    remote.access.clear()
    assert echo() == '{"n": 1}' and remote.grants[-1]["grant_type"] == "refresh_token"
    remote.access, remote.refresh = set(), set()
    assert "Run `wildgecu mcp login far`" in echo()

    with signing_in() as (keyboard, back):
        print(f"what?\n{back}", file=keyboard, flush=True)
    assert echo() == '{"n": 1}'
    cli("mcp", "rm", "far")
    assert not any(b"refresh" in path.read_bytes() for path in home.mcp.iterdir())


def test_a_server_that_registers_nobody_takes_a_client_of_the_users_own(home, engine, cli, remote):
    remote.guarded, remote.registers = True, False
    cli("mcp", "add", "far", remote.url)
    assert "under `oauth`" in cli("mcp", "login", "far").stderr
    entry = {"url": remote.url, "oauth": {"clientId": "mine", "clientSecret": "hush"}}
    cli("mcp", "add", "--force", "far", json.dumps(entry))
    with signing_in() as (_, back):
        httpx.get(back)
    assert remote.grants[0]["authorization"] == f"Basic {base64.b64encode(b'mine:hush').decode()}"
    assert saved(home)["far"]["oauth"]["issuer"] == remote.origin
