"""`mcp add`: a server from a command, an address, or the entry in its README."""

import os
import re
import sys
from collections.abc import Sequence
from itertools import compress
from pathlib import Path
from typing import Any

import click
import msgspec

from wildgecu_tui.cli.base import CliCommand, GlobalOptions, has_terminal, pass_given
from wildgecu_tui.cli.link import Link
from wildgecu_tui.cli.mcp.sign_in import sign_in
from wildgecu_tui.cli.output import complain, say, warn
from wildgecu_tui.errors import UserError
from wildgecu_tui.home import env, mcp_catalog
from wildgecu_tui.home.config import describe_agent, edit_agent_config, section
from wildgecu_tui.home.files import MAX_BYTES, read_text
from wildgecu_tui.home.mcp_catalog import ServerRecord
from wildgecu_tui.home.mcp_entries import LAUNCHERS, NewServer, read_servers, save_server
from wildgecu_tui.home.mcp_server import McpServer, expanded
from wildgecu_tui.home.yaml_read import decode
from wildgecu_tui.protocol.mcp import CheckServer

_ADDRESS = re.compile(r"\w+://\S+")
_PASTED = re.compile(r'[\s\ufeff]*[{"“`]|.*\n')
_CONFIG_FILE = re.compile(r".*\.(json[c5]?|ya?ml|toml|md|txt)|/dev/(stdin|fd/\d+)", re.IGNORECASE)


class _TakesCommand(CliCommand):
    """The options after a server's command are that command's own, also where `--` is left out."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        options = (p for p in self.params if isinstance(p, click.Option) and not p.is_flag)
        with_value = {flag for option in options for flag in option.opts}
        ours = args[: args.index("--")] if "--" in args else args
        places = [n for n, word in enumerate(ours) if word[:1] != "-" and ["", *ours][n] not in with_value]
        after_name = places[1:] if places and _is_name(args[places[0]], ()) else places
        if "--" in args:
            args = args if places else ["", *args]  # an empty name keeps the command from being taken for one
        elif after_name and _is_command(args[at := after_name[0]]):
            args = [*args[:at], "--", *args[at:]]
        return super().parse_args(ctx, args)


@click.command(cls=_TakesCommand)
@click.argument("words", nargs=-1, metavar="[NAME] [URL | JSON | FILE | -- COMMAND...]")
@click.option(
    "-e", "--env", "variables", multiple=True, metavar="KEY=VALUE", help="A variable for a command."
)
@click.option("-H", "--header", "headers", multiple=True, metavar="'KEY: VALUE'", help="A header for a URL.")
@click.option(
    "-t", "--transport", type=click.Choice(["stdio", "http", "sse"]), help="Default: whichever it speaks."
)
@click.option("--force", is_flag=True, help="Replace a server of the same name.")
@click.option("--no-check", is_flag=True, help="Save it without trying it.")
@pass_given
def add(
    given: GlobalOptions,
    words: tuple[str, ...],
    variables: tuple[str, ...],
    headers: tuple[str, ...],
    transport: str | None,
    force: bool,
    no_check: bool,
) -> None:
    """Add a server, once it has been seen to work. Its keys go to .env.

    With no server on the line, paste or pipe in the entry that its README gives.
    """
    name, *rest = words if words and _is_name(words[0], words[1:]) else ("", *words)
    extras = {"env": _pairs(variables, "--env", "="), "headers": _pairs(headers, "--header", ":=")}
    known = env.variables(given.root)
    servers = read_servers(_entry(rest), name, known, extras | {"type": transport})
    if taken := [new.name for new in servers if new.name in given.config.mcp_servers and not force]:
        raise UserError(f"There is a server named '{taken[0]}' already. Give another name, or --force.")
    with Link(given.root) as link:
        added = [_add(link, new, known, check=not no_check) for new in servers]
    for new in compress(servers, added):
        _give(given, new.name)
    if not all(added):
        sys.exit(1)


def _add(link: Link, new: NewServer, known: dict[str, str], *, check: bool) -> bool:
    name, server = new.name, new.server
    for note in new.notes:
        warn(note)
    _start_here(server)
    unset = [variable for variable in new.unfilled if variable not in known]
    if unset and server.is_on and has_terminal():
        from wildgecu_tui.cli.prompts import ask

        typed = {it: ask(f"{it}:", hint="Enter to set it later", secret=True) for it in unset}
        new.secrets |= {variable: value for variable, value in typed.items() if value}
        unset = [variable for variable in unset if variable not in new.secrets]
    found, filled = None, _filled(server, known | new.secrets)
    if check and server.is_on and not unset:
        say(f"Trying {name}…")
        found = link.call(CheckServer(name, filled), ServerRecord)
        if found.needs_sign_in and server.headers:
            found.problem, found.needs_sign_in = "refused the key in its headers (HTTP 401)", False
        if found.problem and not found.needs_sign_in:
            complain(f"{name} {found.problem}.\nIt was not added. --no-check saves it untried.")
            return False
    save_server(link.home, new)
    mcp_catalog.record(link.home, {name: found})
    state = f": {found.summary}" if found and not found.problem else "" if server.is_on else ", disabled"
    say(f"Added {name}{state}.")
    if new.secrets:
        say(f"Saved in {link.home.env_file}: {', '.join(new.secrets)}.")
    if unset:
        warn(f"{name} cannot start until you set {', '.join(unset)} in {link.home.env_file}.")
    if found and found.needs_sign_in:
        if has_terminal():
            sign_in(link, name, filled)
        else:
            say(f"It needs you to sign in. Run `wildgecu mcp login {name}`.")
    return True


def _give(given: GlobalOptions, name: str) -> None:
    """Add the server to the list of the agent that `--agent` names, and name the agents left without it."""
    for agent in given.root.agents():
        if mcp_catalog.chosen_tools(describe_agent(agent).mcp, name):
            continue
        if given.agent and agent == given.home:
            edit_agent_config(agent, lambda data: section(data, "mcp", []).append(name))
        else:
            say(f"{agent.name} has its own list of servers. To give it {name}, use its Identity tab.")


def _is_name(word: str, after: Sequence[str]) -> bool:
    """Whether the first word is the server's name, and not the start of its command.

    `docker` is the name in `docker uvx docker-mcp`, and the command in `docker run some-image`.
    """
    if LAUNCHERS.fullmatch(word):
        return any(next_one != "run" and LAUNCHERS.fullmatch(next_one) for next_one in after[:1])
    return bool(re.fullmatch(r"(\w[\w.-]*)?", word)) and not _CONFIG_FILE.fullmatch(word)


def _is_command(word: str) -> bool:
    return not (_ADDRESS.fullmatch(word) or _PASTED.match(word) or _CONFIG_FILE.fullmatch(word))


def _entry(words: list[str]) -> str | dict[str, Any]:
    if words in ([], ["-"]):
        return _pasted()
    if _ADDRESS.fullmatch(words[0]):
        if words[1:]:
            raise click.UsageError(f"Put the name before the address, and nothing after it: {words[1]}")
        return {"url": words[0]}
    if _PASTED.match(words[0]):
        return " ".join(words)
    if len(words) == 1 and _CONFIG_FILE.fullmatch(words[0]):
        if not Path(words[0]).exists():
            raise UserError(f"There is no file {words[0]}.")
        return read_text(Path(words[0]), pipe_ok=True)
    return {"command": words[0], "args": words[1:]}


def _pasted() -> str:
    """The entry from stdin. In a terminal, JSON ends at its last brace, so no Ctrl+D is needed."""
    if not sys.stdin.isatty():
        try:
            if text := sys.stdin.read(MAX_BYTES).strip():
                return text
        except UnicodeDecodeError as error:
            raise UserError("The entry is not UTF-8 text. Save it as UTF-8.") from error
        raise click.UsageError("Give a command after `--`, a URL, or the JSON from the server's README.")
    say("Paste the entry from the server's README, then press Enter. Ctrl+D ends one that is not JSON.")
    text = ""
    for line in sys.stdin:
        text += line
        is_json = re.match(r'\s*(```.*\s*)?[{"“/]', text)
        if is_json and 0 < text.count("{") == text.count("}") and text.count("```") % 2 == 0:
            break
    return text


def _pairs(given: tuple[str, ...], flag: str, signs: str) -> dict[str, str]:
    found = [re.fullmatch(rf"([\w-]+)\s*[{signs}]\s*(.*)", pair.strip(), re.DOTALL) for pair in given]
    if not all(found):
        raise click.UsageError(f"Write {flag} as KEY{signs[0]}VALUE.")
    return {match[1]: match[2] for match in found if match}


def _start_here(server: McpServer) -> None:
    """Make a server that uses relative paths start in this folder, since it would otherwise start in `~`."""
    words = (server.command, *server.args) if server.command else ()
    relative = (word for word in words if re.search(r"[./]", word) and not word.startswith("/"))
    if server.cwd and not server.cwd.startswith(("~", "env(")):
        server.cwd = str(Path(server.cwd).absolute())
    elif not server.cwd and any(map(os.path.exists, relative)):
        server.cwd = str(Path.cwd())


def _filled(server: McpServer, known: dict[str, str]) -> McpServer:
    """The entry as it will be read from the config."""
    return expanded(
        decode(
            msgspec.yaml.encode(server).decode(),
            McpServer,
            Path(),
            expand=lambda text: env.expand(text, known),
        ),
        known,
    )
