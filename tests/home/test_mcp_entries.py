import json

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wildgecu_tui.errors import UserError
from wildgecu_tui.home.config import load_config
from wildgecu_tui.home.files import write_text
from wildgecu_tui.home.mcp_entries import read_servers, save_server

ENTRY = '{"type": "stdio", "command": "npx", "args": ["-y", "gh"], "env": {"GH_TOKEN": "hush", "PORT": 80}}'
YAML = "mcp_servers:\n  gh:\n    command: npx\n    args: [-y, gh]\n    env: {GH_TOKEN: hush, PORT: 80}\n"


@pytest.mark.parametrize(
    "text",
    [
        ENTRY,
        f'{{"mcpServers": {{"gh": {ENTRY}}}}}',
        f'"gh": {ENTRY},',
        f'\ufeffAdd:\r\n```json\r\n{{\r\n//\r\n"mcp": {{"servers": {{"gh": {ENTRY},}}}}\r\n}}\r\n```\r\n',
        f'{{"mcpServers": {{\n  ...\n"gh": {ENTRY}}}}}'.replace('"', "”"),
        '{"mcp": {"gh": {"command": ["npx", "-y", "gh"], "environment": {"GH_TOKEN": "hush", "PORT": 80}}}}',
        YAML,
        YAML.replace("  ", "\t"),
        '[mcp_servers.gh]\ncommand = "npx -y gh"\nenv = {GH_TOKEN = "hush", PORT = "80"}',
    ],
)
def test_an_entry_means_the_same_however_a_readme_shows_it(text):
    (new,) = read_servers(text)
    assert (new.name, new.secrets, new.notes) == ("gh", {"MCP_GH_TOKEN": "hush"}, [])
    assert msgspec.to_builtins(new.server) == {
        "command": "npx",
        "args": ["-y", "gh"],
        "env": {"GH_TOKEN": "env(MCP_GH_TOKEN)", "PORT": "80"},
    }


def test_keys_go_to_the_env_file_from_wherever_they_stand_and_come_back(empty_home):
    entries = {
        "db": {"command": "db", "args": ["postgres://me:hush1@db/x", "--api-key", "hush2", "--token=hush3"]},
        "web": {
            "serverUrl": "https://example.com/s/hush4aaaaaaaaaaaaaaaaaaaa/mcp?apiKey=hush5&v=2",
            "headers": {"Authorization": "Bearer hush6"},
        },
    }
    for new in read_servers(entries, known={"MCP_DB_TOKEN": "another"}):
        assert "MCP_DB_TOKEN" not in new.secrets
        save_server(empty_home, new)
    assert "hush" not in empty_home.config_file.read_text()
    db, web = load_config(empty_home, {}).mcp_servers.values()
    assert db.args == entries["db"]["args"]
    assert (web.url, web.headers) == tuple(entries["web"].values())


def test_placeholders_and_references_are_left_to_fill_and_foreign_keys_are_named():
    variables = {"A_KEY": "<YOUR_KEY>", "B": "${B}", "C": "${input:c-pat}", "D": "${D:-4}"}
    entry = {"command": "x", "env": variables, "enabled": False, "timeout": 60000, "autoApprove": ["rm"]}
    (new,) = read_servers(entry, "my server")
    assert (new.name, new.secrets, new.unfilled) == ("my-server", {}, ["MCP_MY_SERVER_A_KEY", "B", "C_PAT"])
    assert (new.server.disabled, new.server.timeout_seconds) == (True, 60)
    assert "autoApprove" in new.notes[0]


def test_an_entry_pasted_into_the_config_means_what_it_meant(empty_home):
    entries = {
        "a": {
            "type": "stdio",
            "command": "x",
            "args": ["${KEY}", "${OWN}", "${UNSET:-4}", "${UNSET}"],
            "env": {"OWN": "$KEY"},
            "disabled": True,
        },
        "b": {"serverUrl": "https://example.com", "headers": {"K": "Bearer ${env:KEY}"}},
    }
    write_text(empty_home.config_file, f"mcp_servers: {json.dumps(entries)}")
    warnings = []
    a, b = load_config(empty_home, {"KEY": "k"}, warnings.append).mcp_servers.values()
    assert (a.args, a.env, a.is_on) == (["k", "${OWN}", "4", "env(UNSET)"], {"OWN": "k"}, False)
    assert (b.url, b.headers, warnings) == ("https://example.com", {"K": "Bearer k"}, [])


def test_a_broken_entry_in_the_config_is_named_and_costs_nothing_else(empty_home):
    write_text(empty_home.config_file, "mcp_servers:\n  a: {command: x, env: [A]}\n  b: {command: y}")
    warnings = []
    assert list(load_config(empty_home, {}, warnings.append).mcp_servers) == ["b"]
    assert "line 2: 'env' must hold" in warnings[0] and "'a' is left out" in warnings[0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"mcpServers": {"a": {"command": "x"}', "line 1"),
        ('{"mcpServers": {}}', "no server"),
        ('{"command": "x", "env": ["A"]}', "'env' must hold"),
        ('{"url": "example.com"}', "http://"),
        ('{"a": {"command": "x"}, "b": {"args": []}}', "b needs either"),
    ],
)
def test_what_is_no_entry_is_refused_with_its_cause(text, cause):
    with pytest.raises(UserError, match=cause):
        read_servers(text)


KEYS = st.sampled_from(["command", "args", "env", "url", "headers", "mcpServers", "timeout", "oauth", "a"])
LEAVES = st.none() | st.floats() | st.text(max_size=8) | st.just("http://[x")


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.recursive(LEAVES, lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner), max_leaves=8))
def test_any_json_gives_servers_or_a_message(data):
    try:
        assert all(new.name for new in read_servers(json.dumps(data)))
    except UserError as error:
        assert str(error)
