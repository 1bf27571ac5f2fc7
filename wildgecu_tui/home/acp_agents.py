"""The ACP agents that we know by name: how to start each, make it ask, and count its usage."""

import json
import os
import re
import shutil
from collections.abc import Mapping
from pathlib import PurePath
from typing import Literal, NamedTuple

from wildgecu_tui.home.config import Access


class KnownAgent(NamedTuple):
    name: str  # what its `agents` entry is called by default
    title: str
    command: str
    package: str
    sign_in: str  # the command that signs the user in
    args: tuple[str, ...] = ()
    mode: str = ""  # the session mode in which it asks before it acts
    # Variables that make it ask before it acts, or wait for a lent tool. The entry's own `env` overrides
    # them.
    env: Mapping[str, str] = {}
    withheld: tuple[str, ...] = ()  # variables that it gets only from the entry
    unasked: str = "reads files"  # what it does without asking all the same
    # The folders that it must write even in plan mode. An agent with none listed is refused in plan mode.
    state: tuple[str, ...] = ()
    counts: Literal["turn", "last call", "session"] = "turn"  # what its reported token counts cover
    reports_cost: bool = False
    installer: str = "npm install -g"
    # The variable that takes Codex's config as JSON, which is the only way to set an MCP server's timeout.
    config_variable: str = ""


_OPENCODE_ASKS = ("bash", "edit", "read", "grep", "glob", "list", "webfetch", "websearch", "codesearch")
KNOWN_AGENTS = (
    KnownAgent(
        "codex",
        "Codex",
        "codex-acp",
        "@agentclientprotocol/codex-acp",
        "codex login",
        env={"INITIAL_AGENT_MODE": "read-only"},
        unasked="reads files, searches the web and runs commands that change nothing",
        state=("$CODEX_HOME", "~/.codex"),
        config_variable="CODEX_CONFIG",
    ),
    KnownAgent(
        "gemini-cli",
        "Gemini CLI",
        "gemini",
        "@google/gemini-cli",
        "gemini",
        args=("--acp",),
        mode="default",
        unasked="reads files, searches the web and does what its own settings allow",
        state=("$GEMINI_CLI_HOME", "~/.gemini"),
    ),
    KnownAgent(
        "opencode",
        "opencode",
        "opencode",
        "opencode-ai",
        "opencode auth login",
        args=("acp",),
        env={"OPENCODE_PERMISSION": json.dumps(dict.fromkeys(_OPENCODE_ASKS, "ask"))},
        unasked="uses the MCP servers and plugins of its own config",
        state=(
            *(f"$XDG_{kind}_HOME/opencode" for kind in ("DATA", "STATE", "CACHE", "CONFIG")),
            *(f"~/{place}/opencode" for place in (".local/share", ".local/state", ".cache", ".config")),
        ),
        counts="last call",
        reports_cost=True,
    ),
    KnownAgent(
        "claude-acp",
        "Claude Agent",
        "claude-agent-acp",
        "@agentclientprotocol/claude-agent-acp",
        "claude",
        mode="default",
        env={"MCP_TOOL_TIMEOUT": "604800000"},
        withheld=("ANTHROPIC_API_KEY", "CLAUDECODE"),
        unasked="reads files and does what its own settings allow",
        state=("$CLAUDE_CONFIG_DIR", "~/.claude"),
        reports_cost=True,
    ),
    KnownAgent(
        "vibe",
        "Mistral Vibe",
        "vibe-acp",
        "mistral-vibe",
        "vibe --setup",
        mode="default",
        unasked="reads files and does what its own settings allow",
        counts="session",
        reports_cost=True,
        installer="uv tool install",
    ),
    KnownAgent(
        "hermes",
        "Hermes",
        "hermes-acp",
        "'hermes-agent[acp]'",
        "hermes setup",
        mode="default",
        unasked="reads files and runs the commands that it takes for safe",
        installer="uv tool install",
    ),
)


def installed(environ: Mapping[str, str]) -> list[KnownAgent]:
    return [it for it in KNOWN_AGENTS if shutil.which(it.command, path=environ.get("PATH", os.defpath))]


def known_agent(access: Access) -> KnownAgent | None:
    """The known agent that an entry starts, by its program, or by the package that `npx` is given."""
    program = PurePath(access.command).name
    packages = {re.sub(r"(?<=.)@[^/]*$", "", argument) for argument in access.args}
    return next((it for it in KNOWN_AGENTS if it.command == program or it.package in packages), None)
