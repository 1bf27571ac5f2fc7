"""The files that `@` can name. Finding them reads the disk, so callers use a thread."""

import os
import threading
import time
from collections import deque
from functools import lru_cache
from itertools import islice
from pathlib import Path

from wildgecu_tui.home.ignores import VERSION_FOLDERS, Ignores, ignores_of, is_ignored
from wildgecu_tui.text import printable

_MOST_FILES = 20_000
_MOST_SECONDS = 1.5
_FRESH_SECONDS = 20
# Each key press asks for the files again. With this lock it waits for the first walk, and starts no other.
_walking = threading.Lock()


def candidates(folder: Path, query: str) -> list[str]:
    """The folder's files or, for a path that leaves it, what lies where that path points."""
    if query.startswith(("/", "~/", "../")):
        parent = query[: query.rindex("/") + 1]
        entries = _entries(str(folder / Path(parent).expanduser()))
        hidden = not query.removeprefix(parent).startswith(".")
        return [parent + _named(entry) for entry in entries if not (hidden and entry.name.startswith("."))]
    with _walking:
        return _walk(folder, time.monotonic() // _FRESH_SECONDS)


@lru_cache(maxsize=1)
def _walk(folder: Path, _period: float) -> list[str]:
    """List the files breadth first, so that the limits on time and number leave out the deepest ones."""
    files: list[str] = []
    pending: deque[tuple[str, Ignores]] = deque([("", [])])
    deadline = time.monotonic() + _MOST_SECONDS
    while pending and len(files) < _MOST_FILES and time.monotonic() < deadline:
        inside, ignores = pending.popleft()
        ignores = ignores_of(folder / inside) + ignores
        for entry in _entries(str(folder / inside)):
            name = _named(entry)
            if entry.name in VERSION_FOLDERS or is_ignored(entry.path + name[len(entry.name) :], ignores):
                continue
            if not name.endswith("/"):
                files.append(inside + name)
            elif not entry.is_symlink():
                pending.append((inside + name, ignores))
    return sorted(files, key=lambda path: path.startswith("."))


def _entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            typable = [entry for entry in islice(entries, _MOST_FILES) if printable(entry.name) == entry.name]
    except (OSError, ValueError):
        return []
    return sorted(typable, key=lambda entry: entry.name)


def _named(entry: os.DirEntry[str]) -> str:
    try:
        return entry.name + "/" * entry.is_dir()
    except OSError:  # A symbolic link may lead in a circle.
        return entry.name
