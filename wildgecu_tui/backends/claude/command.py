"""The command line and the environment that the CLI is started with."""

import json
import os
from collections.abc import Mapping
from pathlib import Path

from wildgecu_tui.backends.base import Host, ModelRequest
from wildgecu_tui.backends.claude.deny import deny_rules
from wildgecu_tui.backends.claude.tools import ASK_USER, COUNTERPARTS
from wildgecu_tui.backends.external.lending import LENDER, server_command
from wildgecu_tui.backends.external.program import LENT_CALL_SECONDS
from wildgecu_tui.home.env import needed
from wildgecu_tui.home.models import Model
from wildgecu_tui.text import encodable

# Every value is joined with `=`, since some flags swallow all the arguments after them.
_HEADLESS = (
    "-p",
    "--verbose",
    "--input-format=stream-json",
    "--output-format=stream-json",
    "--include-partial-messages",
    "--permission-prompt-tool=stdio",
    "--setting-sources=user",  # else the hooks of the working folder run unasked
    "--system-prompt-snapshot=off",  # else a changed soul or memory is ignored on resume
)
_ENVIRONMENT = {
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",  # The CLI keeps its memory by folder, so agents would share it.
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",  # Background tasks would die when the turn ends.
    "CLAUDE_CODE_MCP_TOOL_IDLE_TIMEOUT": "0",  # else a lent tool that says nothing for 30 minutes is cut off
    "MCP_TOOL_TIMEOUT": str(LENT_CALL_SECONDS * 1000),
}
_NOT_INHERITED = (
    # Shells that Claude Code starts have this set, and with it the CLI takes itself for a nested copy.
    "CLAUDECODE",
    # The CLI would bill this key instead of using its login, so only a key in the config is passed on.
    "ANTHROPIC_API_KEY",
)


def environment(model: Model, env: Mapping[str, str]) -> dict[str, str]:
    own = {"ANTHROPIC_BASE_URL": model.access.base_url, "ANTHROPIC_API_KEY": model.access.api_key}
    inherited = {name: value for name, value in env.items() if name not in _NOT_INHERITED}
    return inherited | _ENVIRONMENT | {name: needed(value) for name, value in own.items() if value}


def arguments(model: Model, request: ModelRequest, folder: Path, token: str) -> list[str]:
    """The CLI's flags. Values that are long or private are written to files in `folder`."""
    system = _write(folder / "system.md", encodable(request.system))
    flags = [*_HEADLESS, f"--max-turns={request.config.max_steps}"]
    if model.name:
        flags.append(f"--model={model.name}")
    # The CLI counts list prices, which a subscription does not pay.
    if request.max_cost_usd is not None and (model.info.input_price, model.info.output_price) != (0, 0):
        flags.append(f"--max-budget-usd={max(request.max_cost_usd, 1e-6):.6f}")
    if request.host is None:
        return [
            *flags,
            "--tools=",
            "--strict-mcp-config",
            "--no-session-persistence",
            f"--system-prompt-file={system}",
        ]
    flags += [f"--append-system-prompt-file={system}", *_tool_flags(model, request, request.host, folder)]
    if any(not spec.basic for spec in request.tools):
        server = server_command(folder, token) | {"alwaysLoad": True}  # the first call waits for the tools
        flags.append(
            f"--mcp-config={_write(folder / 'mcp.json', json.dumps({'mcpServers': {LENDER: server}}))}"
        )
    return flags


def named_tools(model: Model) -> set[str]:
    """The tools that `allowed_tools` speaks of, with or without a pattern."""
    return {rule.partition("(")[0].strip() for rule in model.access.allowed_tools}


def _tool_flags(model: Model, request: ModelRequest, host: Host, folder: Path) -> list[str]:
    access, offered = model.access, {spec.name for spec in request.tools if spec.basic}
    # The CLI gets only the counterparts of our tools. Its others, such as schedules and subagents, would work
    # outside our control.
    tools = {theirs for theirs, (ours, _) in COUNTERPARTS.items() if ours in offered} | {ASK_USER}
    extra = named_tools(model) - COUNTERPARTS.keys()
    settings = {"permissions": {"deny": deny_rules(request.home, host.workdir, host.deny_rules)}}
    return [
        "--dangerously-skip-permissions"
        if access.dangerously_skip_permissions
        else "--permission-mode=default",
        f"--tools={','.join(sorted(tools | extra))}",
        f"--settings={_write(folder / 'settings.json', json.dumps(settings))}",
        *([] if any(name.startswith("mcp__") for name in extra) else ["--strict-mcp-config"]),
        *(f"--allowedTools={needed(rule)}" for rule in (f"mcp__{LENDER}", *access.allowed_tools)),
        *(f"--add-dir={os.path.expanduser(needed(path))}" for path in access.add_dirs),  # noqa: PTH111
    ]


def _write(path: Path, text: str) -> Path:
    path.write_text(text, encoding="utf-8")
    return path
