"""Moves the keys from before the unified `agents` list to where they now belong."""

import os
import stat
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from ruamel.yaml.comments import CommentedMap

from wildgecu_tui.home.files import FileError, read_text, write_bytes, write_text
from wildgecu_tui.home.yaml_edit import edited

_CLAUDE_KEYS = {
    "claude_bin": "bin",
    "dangerously_skip_permissions": "dangerously_skip_permissions",
    "allowed_tools": "allowed_tools",
    "add_dirs": "add_dirs",
}


def move_old_keys(path: Path, check: Callable[[str], object]) -> str:
    """The migrated text. If it passes `check`, it is written back beside a backup, where that can be done."""
    original = read_text(path, newline="")
    text = _with_comments(original, edited(original, lambda data: _move_keys(data, path), path))
    check(text)
    mode = stat.S_IMODE(path.stat().st_mode)
    if mode & stat.S_IWUSR and os.access(path, os.W_OK):
        with suppress(FileError):  # a read-only folder is migrated in memory too
            write_bytes(path.with_name(path.name + ".bak"), path.read_bytes(), mode=mode)
            write_text(path, text)
    return text.replace("\r\n", "\n")


def _move_keys(data: Any, path: Path) -> None:
    for key in ("local_agents", "agents"):
        entries = data.get(key) or []
        if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
            raise FileError(path, f"'{key}' must be a list of entries.", data.lc.key(key)[0] + 1)

    if data.get("agents") and "local_agents" in data:
        for entry in data.pop("local_agents") or []:
            _merge_entry(data["agents"], entry)
    _rename(data, "local_agents", "agents")
    _rename(data, "local_agent", "agent")

    claude = {new: data.pop(old) for old, new in _CLAUDE_KEYS.items() if old in data}
    if claude:
        entry = CommentedMap(name="claude", provider="claude-cli", **claude)
        data["agents"] = data.get("agents") or []
        _merge_entry(data["agents"], entry)


def _merge_entry(entries: Any, old: Any) -> None:
    new = next((entry for entry in entries if entry.get("name") == old.get("name")), None)
    if new is None:
        entries.append(old)
        return
    # An entry that is called claude but is an API must not turn into the CLI.
    if old.get("provider") == "claude-cli" and new.get("url"):
        del old["provider"]
    for key, value in old.items():
        new.setdefault(key, value)


def _rename(data: Any, old: str, new: str) -> None:
    if old not in data:
        return
    position, comment = list(data).index(old), data.ca.items.pop(old, None)
    value = data.pop(old)
    if not data.get(new):
        data.pop(new, None)
        data.insert(position, new, value)
        if comment:
            data.ca.items[new] = comment


def _with_comments(original: str, text: str) -> str:
    """The migrated text, with the comments appended that ruamel dropped along with their keys."""
    comments = (line[line.index("#") :].rstrip() for line in original.splitlines() if "#" in line)
    newline = "\r\n" if "\r\n" in text else "\n"
    return text + "".join(comment + newline for comment in comments if comment not in text)
