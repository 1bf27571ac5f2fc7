"""A job's `watch`: a pattern such as `~/drop/*.pdf`, and the files that match it."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import translate
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from wildgecu_tui.errors import UserError
from wildgecu_tui.home.home import Home
from wildgecu_tui.imports import lazy_pattern
from wildgecu_tui.text import one_line

MAX_ENTRIES = 100_000  # the most files and folders that one scan may visit
_ANY_DEPTH = "**"
_MAX_LENGTH = 1000
_WILDCARD = lazy_pattern(r"[*?[]|\{[^{}]*,[^{}]*\}")
_CHOICES = lazy_pattern(r"\{([^{}]*,[^{}]*)\}")
# What browsers and editors keep beside a file while they write it.
_UNFINISHED = (".part", ".partial", ".crdownload", ".download", ".tmp", ".swp", "~")
_NOT_ENTERED = ("node_modules", "__pycache__")


class FileStamp(NamedTuple):
    version: str  # differs when the file does
    touched: float  # when it was last written or moved: its ctime, which a copy cannot backdate


@dataclass(frozen=True)
class FilePattern:
    folder: Path  # all that comes before the first wildcard
    steps: tuple[str, ...]  # the rest, by folder; none if `folder` is itself what is watched
    home_root: Path

    def matches(self) -> dict[str, FileStamp]:
        """The matching files, by path. It walks folders, so call it in a thread."""
        folder, steps = self.folder, self.steps
        try:
            if not steps and not folder.is_dir():
                folder.parent.stat()
                return {str(folder): _stamp(folder.stat())} if folder.is_file() else {}
            return dict(_Walk(str(self.home_root)).through(str(folder), steps or ("*",)))
        except OSError as error:
            place = folder if steps or folder.parent.is_dir() else folder.parent
            raise UserError(f"The folder {place} cannot be watched: {error.strerror}.") from error


def parse_pattern(text: str, home: Home, workdir: str = "") -> FilePattern:
    """A relative pattern starts in the job's working folder."""
    text = text.strip()
    if not text:
        raise UserError("Say which files to watch, such as ~/drop/*.pdf.")
    if len(text) > _MAX_LENGTH or not (text + workdir).isprintable():
        raise UserError("That is no path. Write one pattern on one line, such as ~/drop/*.pdf.")
    if re.match(r"\$\{?HOME\b", text):
        raise UserError("Write ~ for your home folder. Variables are not filled in here.")
    start = home.workspace / os.path.expanduser(workdir)  # noqa: PTH111
    parts = Path(os.path.expanduser(text)).parts  # noqa: PTH111
    fixed = next((n for n, part in enumerate(parts) if _WILDCARD.search(part)), len(parts))
    folder, steps = Path(os.path.realpath(start.joinpath(*parts[:fixed]))), parts[fixed:]
    if ".." in steps or any(len(_CHOICES.findall(step)) > 1 for step in steps):
        raise UserError(f"'{one_line(text)}' has .. after a wildcard, or two {{a,b}} in one name.")
    if folder.is_relative_to(home.root) and "workspace" not in folder.relative_to(home.root).parts:
        raise UserError("In WildGecu's home, only a workspace can be watched. To follow a job, use `after`.")
    steps = tuple(step for n, step in enumerate(steps) if step != _ANY_DEPTH or steps[n - 1 : n] != (step,))
    return FilePattern(folder, (*steps, "*") if steps[-1:] == (_ANY_DEPTH,) else steps, home.root)


class _Walk:
    def __init__(self, home_root: str) -> None:
        self._home_root, self._passed = home_root, 0

    def through(self, folder: str, steps: tuple[str, ...]) -> Iterator[tuple[str, FileStamp]]:
        with os.scandir(folder) as listing:
            entries = list(listing)
        self._passed += len(entries)
        if self._passed > MAX_ENTRIES:
            raise UserError(f"The pattern leads through more than {MAX_ENTRIES:,} files. Narrow it.")
        deep = steps[0] == _ANY_DEPTH
        step, rest = steps[deep], steps[deep + 1 :]
        for entry in entries:
            # The home is skipped, since every run writes there and would set the job off again.
            if entry.path == self._home_root:
                continue
            # An entry that has just gone, or cannot be read, is skipped.
            with suppress(OSError, RecursionError):
                if deep and _is_entered(entry):
                    yield from self.through(entry.path, steps)
                if not _fits(entry.name, step):
                    continue
                if rest and entry.is_dir():
                    yield from self.through(entry.path, rest)
                elif not rest and entry.is_file():
                    yield entry.path, _stamp(entry.stat())


def _is_entered(entry: os.DirEntry[str]) -> bool:
    return entry.is_dir(follow_symlinks=False) and entry.name[0] != "." and entry.name not in _NOT_ENTERED


def _fits(name: str, step: str) -> bool:
    """Hidden and unfinished files match only a pattern that asks for them."""
    if name.startswith((".", "~$")) and name[0] != step[0]:
        return False
    if name.endswith(_UNFINISHED) and not step.endswith(_UNFINISHED):
        return False
    return name == step or bool(_expression(step).match(name))


@lru_cache(maxsize=256)
def _expression(step: str) -> re.Pattern[str]:
    """The pattern as a regular expression that ignores case, since a scanner writes SCAN.PDF."""
    found = _CHOICES.search(step)
    choices = found[1].split(",") if found else []
    globs = [step.replace(found[0], choice.strip()) for choice in choices] if found else [step]
    return re.compile("|".join(map(translate, globs)), re.IGNORECASE)


def _stamp(status: os.stat_result) -> FileStamp:
    return FileStamp(f"{status.st_size} {status.st_mtime_ns}", status.st_ctime)
