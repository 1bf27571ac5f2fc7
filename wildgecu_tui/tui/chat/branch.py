"""The git branch in the prompt's foot, and the `*` that marks uncommitted changes.

A repository's config can name programs that `git status` would run, such as a file monitor or a filter.
Nothing here lets git run them, since the repository may be a stranger's, or one that a model made.
"""

import asyncio
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

_LOOK_SECONDS = 2
_GIT_SECONDS = 3
# The next comparison waits this many times as long as the last one took, so a huge repository costs little.
_REST_FACTOR = 100
_MOST_CHARS = 4096
# The user's PATH is not searched, since a confined command may be able to write to its folders.
_PATH = f"{os.defpath}:/usr/local/bin:/run/current-system/sw/bin"
# These settings decide what counts as a change, and none of them names a program.
_HARMLESS_SETTINGS = (
    r"^(core\.(autocrlf|eol|excludesfile|filemode|ignorecase|precomposeunicode|symlinks|trustctime|checkstat)"
    r"|status\.showuntrackedfiles)$"
)
_SHA256_CONFIG = "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n"


async def follow_branch(folder: Path, is_shown: Callable[[], bool], show: Callable[[str], None]) -> None:
    """Keep calling `show` with a label such as `main*`, until cancelled. The name does not wait for git."""
    star, due = "", 0.0
    while True:
        if is_shown():
            name = await asyncio.to_thread(branch_of, folder)
            show(name and name + star)
            if name and (began := time.monotonic()) >= due:
                star = "*" if await asyncio.to_thread(is_dirty, folder) else ""
                due = began + (time.monotonic() - began) * _REST_FACTOR
                show(name + star)
        await asyncio.sleep(_LOOK_SECONDS)


def branch_of(folder: Path) -> str:
    """The branch, the start of a detached commit's id, or nothing. It is read from git's files."""
    with suppress(OSError, ValueError):
        for git in (parent / ".git" for parent in (folder, *folder.parents)):
            if git.exists():
                store = git if git.is_dir() else git.parent / _first_line(git).removeprefix("gitdir: ")
                head = _first_line(store / "HEAD")
                name = head.removeprefix("ref: refs/heads/")
                # A repository that keeps its refs in a reftable has this placeholder in HEAD.
                return "" if name == ".invalid" else head[:7] if name == head else name
    return ""


def is_dirty(folder: Path) -> bool:
    """Whether any file is changed, staged or untracked. It is False if git cannot say so in time.

    `git status` runs in an empty stand-in for `.git`, which borrows the index and the objects but no config.
    """
    with suppress(OSError, ValueError, subprocess.SubprocessError), tempfile.TemporaryDirectory() as empty:
        stand_in, borrowed = Path(empty), ("index", "objects", "info/exclude")
        asked = [word for name in borrowed for word in ("--git-path", name)]
        found = _git(folder, "rev-parse", "--show-toplevel", *asked, "--revs-only", "HEAD")
        top, *paths, commit = found.split("\n", len(borrowed) + 1)
        (stand_in / "refs").mkdir()
        (stand_in / "info").mkdir()
        for name, path in zip(borrowed, paths, strict=True):
            (stand_in / name).symlink_to(folder / path)
        (stand_in / "HEAD").write_text(commit or "ref: refs/heads/unborn")
        (stand_in / "config").write_text(_SHA256_CONFIG if len(commit.strip()) == 64 else "")
        settings = _git(folder, "config", "--null", "--get-regexp", _HARMLESS_SETTINGS).split("\0")[:-1]
        options = [word for setting in settings for word in ("-c", setting.replace("\n", "=", 1))]
        # Looking into a submodule would run git there, with the submodule's own config.
        status = ("status", "--porcelain", "--no-renames", "--ignore-submodules=dirty")
        apart = {"GIT_DIR": empty, "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        return bool(_git(Path(top), *options, *status, GIT_WORK_TREE=top, **apart))
    return False


def _git(folder: Path, *arguments: str, **variables: str) -> str:
    """What git prints. It may fetch nothing, and takes no lock that the user's own git could trip over."""
    env = {name: os.environ[name] for name in ("HOME", "XDG_CONFIG_HOME") if name in os.environ}
    env |= {"PATH": _PATH, "GIT_ALLOW_PROTOCOL": "", "GIT_OPTIONAL_LOCKS": "0", **variables}
    ended = subprocess.run(
        ["git", *arguments],
        cwd=folder,
        env=env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=_GIT_SECONDS,
        check=False,
    )
    return os.fsdecode(ended.stdout)


def _first_line(path: Path) -> str:
    if not path.is_file():  # Opening a named pipe would wait for a writer.
        return ""
    with path.open(errors="replace") as file:
        return file.readline(_MOST_CHARS).strip()
