"""Handing text to the user's own editor."""

import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from textual.app import App, SuspendNotSupported

from wildgecu_tui.errors import UserError
from wildgecu_tui.home.files import read_text
from wildgecu_tui.protocol.requests import MAX_LINE_BYTES


def edit_file(app: App[Any], path: Path) -> None:
    """Give the terminal to `$VISUAL` or `$EDITOR` until it exits."""
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    try:
        with app.suspend():
            # The editor is started through the shell, as in git, since the variable may hold arguments.
            code = subprocess.run(["sh", "-c", f'{editor} "$1"', "sh", path], check=False).returncode
    except SuspendNotSupported as error:
        raise UserError("This terminal cannot be handed to an editor.") from error
    if code:
        raise UserError(f"The editor '{editor}' ended with status {code}. Set $EDITOR to the one you use.")


def edit_text(app: App[Any], text: str, name: str = "draft.md") -> str:
    """Let the user edit the text in a temporary file called `name`, and give what they saved."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, name)
        path.write_text(text, encoding="utf-8", errors="replace")
        edit_file(app, path)
        return read_text(path, limit=MAX_LINE_BYTES)
