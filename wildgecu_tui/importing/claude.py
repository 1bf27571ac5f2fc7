"""Reading Claude Code's folder: `CLAUDE.md` is one agent, and each file in `agents/` is another."""

import re
from pathlib import Path
from typing import Any

from msgspec import Struct

from wildgecu_tui.home import front_matter
from wildgecu_tui.home.skills import parse_skill
from wildgecu_tui.importing.foreign import ForeignAgent, ForeignHome

_TOOL_LIMITS = re.compile(r"^(tools|disallowedTools|permissionMode)[ \t]*:", re.MULTILINE)
_MODEL = re.compile(r"^model[ \t]*:[ \t]*['\"]?([\w.-]+)", re.MULTILINE)


class _Servers(Struct, rename="camel"):
    mcp_servers: dict[str, Any] = {}


class _State(_Servers):
    projects: dict[str, _Servers] = {}


class _Settings(Struct):
    env: dict[str, Any] = {}
    permissions: Any = None
    hooks: Any = None


def read(found: ForeignHome) -> None:
    folder = found.folder
    settings = found.data(folder / "settings.json", _Settings)
    first = ForeignAgent("claude", found.text(folder / "CLAUDE.md"), servers=_servers(found))
    first.variables = {name: str(value) for name, value in settings.env.items()}
    found.agents, found.shared_skills = [first], [folder / "skills"]
    for path in sorted(folder.glob("agents/**/*.md")):
        with found.attempt(path):
            if text := found.text(path):
                found.agents.append(_agent(found, path, text))
    if settings.permissions or settings.hooks:
        found.left.append("The permissions and hooks of settings.json: rules are written another way here.")
    if commands := [path.stem for path in sorted(folder.glob("commands/**/*.md"))]:
        found.left.append(f"Its commands ({', '.join(commands)}): `wildgecu skill add` makes a skill of one.")


def _agent(found: ForeignHome, path: Path, text: str) -> ForeignAgent:
    """Read an agent's file with the skill parser, since it has the same form and often the same bad YAML."""
    header = front_matter.split(text, path).header
    file = parse_skill(text, path.with_suffix("") / path.name)
    found.leave_model(file.name, (model := _MODEL.search(header)) and model[1])
    if _TOOL_LIMITS.search(header):
        found.left.append(f"The limits on the tools of {file.name}: set its `permissions` here.")
    memories = found.folder / "agent-memory" / Path(file.name).name
    return ForeignAgent(
        file.name,
        file.body,
        file.description,
        found.text(memories / "MEMORY.md"),
        notes=sorted(note for note in memories.glob("*.md") if note.name != "MEMORY.md"),
    )


def _servers(found: ForeignHome) -> dict[str, Any]:
    """The MCP servers, whose files lie beside the folder, or in it when CLAUDE_CONFIG_DIR names it."""
    servers: dict[str, Any] = {}
    for place in (found.folder.parent, found.folder):
        state = found.data(place / ".claude.json", _State)
        servers |= found.data(place / ".mcp.json", _Servers).mcp_servers | state.mcp_servers
        for project, its in state.projects.items():
            if its.mcp_servers:
                names = ", ".join(its.mcp_servers)
                found.left.append(f"The servers of the project {project} ({names}): use `wildgecu mcp add`.")
    return servers
