"""Which git branch a folder is on."""

from contextlib import suppress
from pathlib import Path

_MOST_CHARS = 4096


def branch_of(folder: Path) -> str:
    """The branch, the start of a detached commit's id, or nothing.

    It reads git's files and does not run git, which would run whatever the folder's own git config names.
    """
    with suppress(OSError, ValueError):
        for git in (parent / ".git" for parent in (folder, *folder.parents)):
            if git.exists():
                store = git if git.is_dir() else git.parent / _first_line(git).removeprefix("gitdir: ")
                head = _first_line(store / "HEAD")
                name = head.removeprefix("ref: refs/heads/")
                # A repository that keeps its refs in a reftable has this placeholder in HEAD.
                return "" if name == ".invalid" else head[:7] if name == head else name
    return ""


def _first_line(path: Path) -> str:
    if not path.is_file():  # opening a pipe would wait for a writer
        return ""
    with path.open(errors="replace") as file:
        return file.readline(_MOST_CHARS).strip()
