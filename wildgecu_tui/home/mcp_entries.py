"""MCP servers as READMEs and other programs write them, made into entries of ours and saved."""

import re
import shlex
import textwrap
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import msgspec
import yaml

from wildgecu_tui.errors import UserError
from wildgecu_tui.home import env, mcp_catalog
from wildgecu_tui.home.config import Config, edit_config, section
from wildgecu_tui.home.files import FileError, read_text
from wildgecu_tui.home.home import Home
from wildgecu_tui.home.mcp_secrets import SecretSorter
from wildgecu_tui.home.mcp_server import McpServer, variable_of, with_references
from wildgecu_tui.home.yaml_read import decode
from wildgecu_tui.text import did_you_mean, one_line, printable

_WRAPPERS = ("mcpServers", "mcp_servers", "mcp", "servers", "mcp.servers", "context_servers")
_ADDRESSES = ("command", "url", *(key for key, ours in McpServer.ALIASES.items() if ours == "url"))
_FENCED = re.compile(r"^[ \t]*```.*\n((?s:.*?))^[ \t]*```", re.MULTILINE)
LAUNCHERS = re.compile(r"npx|bunx|pnpm|dlx|uvx?|pipx|run|node|deno|python[\d.]*|docker|podman")
_FILLER = re.compile(r"mcp|server|modelcontextprotocol|latest|www|api|index|main|dist|build|js|py")


class NewServer(msgspec.Struct):
    name: str
    server: McpServer  # with `env(NAME)` in the place of each secret
    secrets: dict[str, str]  # for `.env`
    notes: list[str]  # what the entry said that has no meaning here

    @property
    def unfilled(self) -> list[str]:
        """The variables that it refers to and brings no value for."""
        names = env.REFERENCE.findall(msgspec.json.encode(self.server).decode())
        return [name for name in dict.fromkeys(names) if name not in self.secrets]


def read_servers(
    given: str | Mapping[str, Any],
    name: str = "",
    known: Mapping[str, str] | None = None,
    extras: Mapping[str, Any] | None = None,
) -> list[NewServer]:
    """The servers in one entry, a mapping of entries or a whole config, as data or as JSON, YAML or TOML.

    `name` names a lone server. No secret takes the name of another value among the `known` variables.
    `extras` are keys to add to each entry.
    """
    entries = list(_entries(_parse(given) if isinstance(given, str) else given))
    if not entries:
        raise UserError('There is no server in this. An entry has a "command" or a "url".')
    if name and len(entries) > 1:
        if not (chosen := [pair for pair in entries if pair[0] == name]):
            names = ", ".join(own for own, _ in entries)
            raise UserError(f"This holds several servers: {names}. Name one of them, or none to add all.")
        entries = chosen
    taken, servers = dict(known or {}), []
    for own_name, entry in entries:
        for key, extra in (extras or {}).items():
            if extra:
                both = isinstance(own := entry.get(key), dict) and isinstance(extra, dict)
                entry = {**entry, key: own | extra if both else extra}
        servers.append(_convert(name or own_name, entry, taken))
        taken |= servers[-1].secrets
    return servers


def save_server(home: Home, new: NewServer) -> None:
    """Save a server's secrets to `.env`, and its entry to the config, replacing any of the same name."""
    for variable, value in new.secrets.items():
        env.save_secret(home, variable, value)
    entry = msgspec.to_builtins(new.server)
    edit_config(home, lambda data: section(data, "mcp_servers", {}).update({new.name: entry}))


def find_server(config: Config, name: str) -> McpServer:
    if name not in config.mcp_servers:
        hint = did_you_mean(name, config.mcp_servers)
        raise UserError(f"There is no MCP server named '{name}'.{hint} `wildgecu mcp ls` shows them all.")
    return config.mcp_servers[name]


def remove_server(home: Home, name: str) -> None:
    """Remove a server, and the keys that were saved for it unless a config still refers to them."""

    def remove(data: Any) -> None:
        del data["mcp_servers"][name]
        if not data["mcp_servers"]:
            del data["mcp_servers"]

    before = set(env.REFERENCE.findall(read_text(home.config_file)))
    edit_config(home, remove)
    files = (home.config_file, *(agent.agent_config_file for agent in home.agents()))
    left = "\n".join(map(read_text, files))
    for variable in before & set(env.read_dotenv(home)):
        if variable.startswith("MCP_") and not re.search(rf"\b{variable}\b", left):
            env.save_secret(home, variable, None)
    mcp_catalog.record(home, {name: None})


def _parse(text: str) -> object:
    import json5

    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\u00a0", " ")
    text = re.sub(r"(?m)^[ \t]+", lambda indent: indent[0].expandtabs(4), printable(text))
    text = textwrap.dedent(fenced[1] if (fenced := _FENCED.search(text)) else text).strip()
    if '"' not in text:  # a word processor or a chat has curled the quotes
        text = re.sub("[“”]", '"', text)
    text = re.sub(r"(?m)^[ \t]*(\.\.\.|…),?[ \t]*$", "", text)
    try:
        if text.startswith(("{", '"', "//", "/*")):
            with suppress(ValueError):  # READMEs often show only the lines that go between the braces
                return json5.loads(f"{{{text}\n}}")
            return json5.loads(text.removesuffix(","))
        return tomllib.loads(text) if re.search(r"(?m)^\[mcp", text) else yaml.load(text, yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise UserError(f"The entry is neither JSON nor YAML: {error.problem}, on line {line}.") from error
    except (ValueError, yaml.YAMLError, RecursionError) as error:
        cause = one_line(str(error).replace("<string>:", "line "), 120)
        raise UserError(f"The entry cannot be read: {cause}. Paste all of it, with its braces.") from error


def _entries(data: object) -> Iterator[tuple[str, Mapping[str, Any]]]:
    if isinstance(data, list):
        for item in filter(_is_entry, data):
            yield from _entries(item)
    elif not isinstance(data, Mapping):
        return
    elif wrapped := [data[key] for key in _WRAPPERS if key in data and not _is_entry(data[key])]:
        for inner in wrapped:
            yield from _entries(inner)
    elif _is_entry(data):
        yield str(data.get("name") or ""), data
    elif any(map(_is_entry, data.values())):
        yield from ((str(name), entry) for name, entry in data.items() if isinstance(entry, Mapping))


def _is_entry(data: object) -> bool:
    return isinstance(data, Mapping) and any(isinstance(data.get(key), str | list) for key in _ADDRESSES)


def _convert(name: str, entry: Mapping[str, Any], known: Mapping[str, str]) -> NewServer:
    label, notes = one_line(name) or "The server", []
    ours = {*McpServer.__struct_fields__, *McpServer.ALIASES}
    values = _respelled(entry)
    if foreign := [str(key) for key, value in values.items() if key not in ours and value]:
        notes.append(f"{label}: left out {', '.join(foreign)}, which cannot be used here.")
    try:
        text = yaml.safe_dump({key: value for key, value in values.items() if key in ours}, sort_keys=False)
        server = decode(text, McpServer, Path())
    except FileError as error:
        raise UserError(f"{label}: {error.problem}") from error
    except yaml.YAMLError as error:
        raise UserError(f"{label} holds something other than text, numbers and lists.") from error
    server.command, server.url = server.command.strip(), server.url.strip()
    if bool(server.command) == bool(server.url):
        raise UserError(f"{label} needs either a command or a url.")
    if server.url and not re.match(r"https?://|env\(|\$\{", server.url, re.IGNORECASE):
        raise UserError(f"{label}: its url must start with http:// or https://.")
    if " " in server.command and not server.args and not server.command.startswith(("/", "~")):
        with suppress(ValueError):
            server.command, *server.args = shlex.split(server.command)
    server.type = "sse" if server.type.strip().lower() == "sse" else ""
    server.disabled, server.enabled = not server.is_on, True
    name = re.sub(r"[^\w.-]+", "-", name).strip("-") or _guess_name(server)
    sorter = SecretSorter(name, known)
    return NewServer(name, sorter.sort(with_references(server, _our_reference)), sorter.secrets, notes)


def _respelled(entry: Mapping[str, Any]) -> dict[str, Any]:
    """The entry with the settings converted that other programs give in another shape or unit."""
    values = {key: value for key, value in entry.items() if key not in ("name", "description")}
    if isinstance(words := values.get("command"), list) and words:
        values |= {"command": words[0], "args": words[1:]}
    if variable := values.pop("bearer_token_env_var", None):
        values.setdefault("headers", {"Authorization": f"Bearer env({variable})"})
    if not isinstance(values.get("oauth"), Mapping):
        values.pop("oauth", None)
    if str(values.get("auth")).lower() == "oauth":  # a server says by itself that it wants a sign-in
        del values["auth"]
    for key in ("timeout", "tool_timeout_sec"):
        with suppress(KeyError, TypeError, ValueError, OverflowError):
            number = float(values[key])  # some programs count seconds and others milliseconds
            values.setdefault("timeout_seconds", max(1, round(number / 1000 if number >= 5000 else number)))
            del values[key]
    return values


def _our_reference(reference: re.Match[str]) -> str:
    if reference[1] == "workspaceFolder":
        return str(Path.cwd())
    return f"env({variable_of(reference)})" if reference[2] is None else reference[0]


def _guess_name(server: McpServer) -> str:
    """A name for a server that has none.

    It is `github` for `npx -y @modelcontextprotocol/server-github`, and `linear` for
    `https://mcp.linear.app`.
    """
    if server.url:
        with suppress(ValueError):
            labels = (urlsplit(server.url).hostname or "").split(".")[:-1]
            return next((x for x in reversed(labels) if x.isalpha() and not _FILLER.fullmatch(x)), "server")
    for word in (Path(server.command).name, *server.args):
        if not word.startswith("-") and "=" not in word and not (word.isupper() or LAUNCHERS.fullmatch(word)):
            for part in reversed(re.sub(r"(?<=.)[@:][^/]*$", "", word).split("/")):
                if words := [x for x in re.findall(r"[a-z0-9]+", part.lower()) if not _FILLER.fullmatch(x)]:
                    return "-".join(words)
    return "server"
