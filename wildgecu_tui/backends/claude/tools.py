"""The CLI's own tools, in the terms of ours."""

import json
import os
from pathlib import Path

from wildgecu_tui.backends.base import Json
from wildgecu_tui.backends.external.lending import LENDER

LENT_PREFIX = f"mcp__{LENDER}__"
ASK_USER = "AskUserQuestion"

# For each of the CLI's tools: our tool that does the same, and the argument that rules are matched against.
COUNTERPARTS = {
    "Bash": ("bash", "command"),
    "Read": ("read_file", "file_path"),
    "Write": ("write_file", "file_path"),
    "Edit": ("edit_file", "file_path"),
    "NotebookEdit": ("edit_file", "notebook_path"),
    "Glob": ("find_files", "path"),
    "Grep": ("grep", "path"),
    "WebFetch": ("fetch_url", "url"),
    "WebSearch": ("web_search", "query"),
}


def as_ours(name: str, arguments: Json, folder: Path) -> tuple[str, str]:
    """Our name for the tool, and the call's subject. A relative path starts at `folder`."""
    if name not in COUNTERPARTS:
        return name, json.dumps(arguments, ensure_ascii=False)
    tool, key = COUNTERPARTS[name]
    subject = str(arguments.get(key) or "")
    if key.endswith("path"):
        subject = str(folder / os.path.expanduser(subject))  # noqa: PTH111
    return tool, subject
