"""What each server offered when it last ran, and which of that an agent has.

Lists, completion and the Identity tab read this, so that none of them has to start a server.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from fnmatch import fnmatchcase

import msgspec
from msgspec import Struct

from wildgecu_tui.home.config import Config, describe_agent, load_config
from wildgecu_tui.home.files import FileError, read_text, write_text
from wildgecu_tui.home.home import Home
from wildgecu_tui.text import did_you_mean, plural

_FILE = "catalog.json"


class ServerPrompt(Struct):
    name: str
    description: str
    arguments: dict[str, bool]  # whether each is required

    @property
    def usage(self) -> str:
        return " ".join(n.upper() if needed else f"[{n.upper()}]" for n, needed in self.arguments.items())


class ServerRecord(Struct):
    tools: dict[str, str] = {}  # with a line about each
    prompts: list[ServerPrompt] = []
    resources: int = 0
    problem: str = ""
    needs_sign_in: bool = False

    @property
    def summary(self) -> str:
        more = {"prompt": len(self.prompts), "resource": self.resources}
        counts = [plural(len(self.tools), "tool"), *(plural(n, noun) for noun, n in more.items() if n)]
        return self.problem or ", ".join(counts)


def load(home: Home) -> dict[str, ServerRecord]:
    with suppress(FileError, msgspec.DecodeError):
        return msgspec.json.decode(read_text(home.mcp / _FILE), type=dict[str, ServerRecord])
    return {}


def record(home: Home, changes: Mapping[str, ServerRecord | None]) -> None:
    """Save these servers' records, where None removes one. It is a cache, so a failed write is ignored."""
    before = load(home)
    after = {name: found for name, found in {**before, **changes}.items() if found is not None}
    if after != before:
        with suppress(FileError, OSError):
            home.mcp.mkdir(mode=0o700, exist_ok=True)
            write_text(home.mcp / _FILE, msgspec.json.encode(after).decode(), mode=0o600)


def chosen_tools(choice: list[str] | None, server: str) -> list[str]:
    """The globs of the tools that an agent's `mcp` gives it of this server. Empty if it lacks the server."""
    if choice is None:
        return ["*"]
    globs = []
    for item in choice:
        if fnmatchcase(server.lower(), (item := item.strip().removeprefix("mcp__")).lower()):
            globs.append("*")
        elif part := re.fullmatch(rf"{re.escape(server)}(?:[/:.]|__)(.+)", item, re.IGNORECASE):
            globs.append(part[1])
    return globs


def unknown_choices(choice: list[str] | None, servers: Iterable[str]) -> Iterator[str]:
    names = list(servers)
    for item in choice or ():
        if item.lower() not in ("none", "false", "*") and not any(
            chosen_tools([item], name) for name in names
        ):
            yield f"`mcp` names {item}, which is not in mcp_servers.{did_you_mean(item, names)}"


def servers_of(config: Config, choice: list[str] | None) -> list[str]:
    return [
        name for name, server in config.mcp_servers.items() if server.is_on and chosen_tools(choice, name)
    ]


def prompts_of(home: Home) -> dict[str, tuple[str, ServerPrompt]]:
    """The agent's prompts by their slash commands, each with its server."""
    records = load(home)
    if not any(found.prompts for found in records.values()):
        return {}
    try:
        names = servers_of(load_config(home), describe_agent(home).mcp)
    except FileError:
        return {}
    return {
        command_name(name, prompt.name): (name, prompt)
        for name in names
        for prompt in records.get(name, ServerRecord()).prompts
    }


def command_name(server: str, prompt: str) -> str:
    return ":".join(re.sub(r"[^\w.-]+", "-", part) for part in (server, prompt))
