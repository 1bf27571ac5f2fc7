"""The tools that can be moved in from, and where they keep their files."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from wildgecu_tui.errors import UserError
from wildgecu_tui.importing import claude, hermes, openclaw
from wildgecu_tui.importing.foreign import ForeignHome


class OtherTool(NamedTuple):
    name: str
    title: str
    variable: str  # the environment variable that can name another folder than the usual one
    signs: tuple[str, ...]  # a folder of the tool's has at least one of these
    reader: Callable[[ForeignHome], None]

    @property
    def usual_folder(self) -> Path:
        return Path(os.environ.get(self.variable) or f"~/.{self.name}").expanduser()

    def is_in(self, folder: Path) -> bool:
        return any(os.path.lexists(folder / sign) for sign in self.signs)

    def read(self, folder: Path | None = None) -> ForeignHome:
        folder = Path(os.path.abspath(folder or self.usual_folder))  # noqa: PTH100
        if not self.is_in(folder):
            cause = (
                f"it has none of {', '.join(self.signs)}" if folder.is_dir() else "there is no such folder"
            )
            raise UserError(f"{self.title} is not in {folder}: {cause}. Give its folder after `{self.name}`.")
        self.reader(found := ForeignHome(folder))
        return found


OTHER_TOOLS = {
    tool.name: tool
    for tool in (
        OtherTool(
            "openclaw", "OpenClaw", "OPENCLAW_STATE_DIR", ("openclaw.json", "workspace"), openclaw.read
        ),
        OtherTool(
            "hermes",
            "Hermes",
            "HERMES_HOME",
            ("config.yaml", "SOUL.md", "memories", "profiles", "cron"),
            hermes.read,
        ),
        OtherTool(
            "claude",
            "Claude Code",
            "CLAUDE_CONFIG_DIR",
            ("CLAUDE.md", "agents", "skills", "settings.json", "projects", ".claude.json", ".mcp.json"),
            claude.read,
        ),
    )
}
