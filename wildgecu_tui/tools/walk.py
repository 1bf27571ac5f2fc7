"""The work of `find_files` and `grep`, which runs in a child process."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import translate
from pathlib import Path
from typing import Any

from pathspec import GitIgnoreSpec

from wildgecu_tui.access.guard import Guard
from wildgecu_tui.errors import UserError
from wildgecu_tui.home import rules
from wildgecu_tui.home.ignores import (
    IGNORE_FILES,
    VERSION_FOLDERS,
    Ignores,
    ignores_above,
    ignores_of,
    is_ignored,
    with_slash,
)
from wildgecu_tui.text import plural
from wildgecu_tui.tools.child import OutOfTime
from wildgecu_tui.tools.output import page_of_lines

_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")
_LINE_CHARS = 300


def search(offset: int, limit: int, **settings: Any) -> str:
    found = _Search(**settings)
    lines = [page_of_lines(found, offset, limit) or "[No matches.]"]
    if found.out_of_time:
        lines.append("[Cut: the search took too long. Use a narrower path or a simpler pattern.]")
    if found.too_large:
        skipped = plural(found.too_large, "file")
        lines.append(f"[Skipped {skipped} over {found.max_file_bytes:,} bytes. Use bash for those.]")
    return "\n".join(lines)


@dataclass
class _Search:
    """Yields the files under `root` that match `glob`, or with a `regex`, their matching lines."""

    root: Path
    workdir: Path
    guard: Guard
    deny: list[str]
    glob: str
    regex: str | None
    max_file_bytes: int
    too_large: int = 0
    out_of_time: bool = False

    def __post_init__(self) -> None:
        self._wanted = _glob_matcher(self.glob)
        self._denied = rules.denier(self.deny, "find_files" if self.regex is None else "grep")
        try:
            self._pattern = None if self.regex is None else re.compile(self.regex, re.MULTILINE)
        except re.error as error:
            raise UserError(f"The pattern is not a valid regular expression: {error}.") from error

    def __iter__(self) -> Iterator[str]:
        try:
            if self.root.is_dir():
                yield from self._walk()
            elif self.root.is_file():
                yield from self._results(str(self.root))
            else:
                raise UserError(f"{self.root} is neither a folder nor a regular file.")
        except OutOfTime:
            self.out_of_time = True

    def _walk(self) -> Iterator[str]:
        start = len(with_slash(self.root))
        pending = [(str(self.root), ignores_above(self.root, lambda it: self.guard.zone(it) == "closed"))]
        while pending:
            folder, ignores = pending.pop()
            try:
                entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
            except OSError:
                continue
            if any(entry.name in (*IGNORE_FILES, ".git") for entry in entries):
                ignores = ignores_of(Path(folder)) + ignores
            folders = []
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    if entry.name not in VERSION_FOLDERS and self._is_open(entry, "/", ignores):
                        folders.append((entry.path, ignores))
                elif self._wanted(entry.path[start:]) and (
                    self._pattern is None or entry.is_file(follow_symlinks=False)
                ):
                    # Matching the ignore files costs more than the search, so only hits are checked.
                    results = self._results(entry.path)
                    if results and self._is_open(entry, "", ignores):
                        yield from results
            pending += reversed(folders)

    def _is_open(self, entry: os.DirEntry[str], slash: str, ignores: Ignores) -> bool:
        if is_ignored(entry.path + slash, ignores) or self._denied(entry.path):
            return False
        try:
            return not self.guard.closes(entry.stat(follow_symlinks=False))
        except OSError:
            return False

    def _results(self, path: str) -> list[str]:
        if self._pattern is None:
            return [self._shown(path)]
        text = self._text(path)
        if not text or not self._pattern.search(text):
            return []
        name = self._shown(path)
        matches = enumerate(map(self._pattern.search, text.removesuffix("\n").split("\n")), 1)
        return [f"{name}:{number}:{_around(match)}" for number, match in matches if match]

    def _text(self, path: str) -> str:
        with suppress(OSError), open(path, "rb") as file:  # noqa: PTH123
            if b"\0" in file.peek():
                return ""
            if os.fstat(file.fileno()).st_size <= self.max_file_bytes:
                return file.read().decode("utf-8-sig", "replace").replace("\r\n", "\n")
            self.too_large += 1
        return ""

    def _shown(self, path: str) -> str:
        return path.removeprefix(with_slash(self.workdir))


def _glob_matcher(glob: str) -> Callable[[str], object]:
    """A glob with a slash is for the path from the root; one without, for the name at any depth."""
    globs = _without_braces(glob.removeprefix("./") or "*")
    if "/" in glob:
        return GitIgnoreSpec.from_lines(f"/{each}" for each in globs).match_file
    names = re.compile("|".join(map(translate, globs)))
    return lambda path: names.match(path.rpartition("/")[2])


def _without_braces(glob: str) -> list[str]:
    braces = _BRACES.search(glob)
    if not braces:
        return [glob]
    options = (glob[: braces.start()] + option + glob[braces.end() :] for option in braces[1].split(","))
    return [each for option in options for each in _without_braces(option)]


def _around(match: re.Match[str]) -> str:
    line = match.string
    if len(line) <= _LINE_CHARS:
        return line
    start = max(match.start() - _LINE_CHARS // 3, 0)
    end = start + _LINE_CHARS
    return ("…" if start else "") + line[start:end] + ("…" if end < len(line) else "")
