"""What `.gitignore` and the other ignore files leave out of a search."""

import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from wildgecu_tui.home.files import FileError, read_text

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec
    from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

IGNORE_FILES = (".gitignore", ".ignore")
VERSION_FOLDERS = (".git", ".hg", ".svn", ".jj")
# Each ignore file's patterns with its folder, slash included. The nearest comes first.
Ignores = list[tuple[str, "GitIgnoreSpec"]]


def ignores_of(folder: Path) -> Ignores:
    lines: list[str] = []
    for name in (".git/info/exclude", *IGNORE_FILES):
        with suppress(FileError):
            lines += read_text(folder / name).splitlines()
    if not lines:
        return []
    from pathspec import GitIgnoreSpec  # it is slow to load, and most turns search nothing

    patterns: list[GitIgnoreSpecPattern] = []
    for line in lines:
        with suppress(ValueError, re.error):  # git, too, passes over a pattern that makes no sense
            patterns += GitIgnoreSpec.from_lines([line]).patterns
    return [(with_slash(folder), GitIgnoreSpec(patterns))] if patterns else []


def ignores_above(folder: Path, is_closed: Callable[[Path], bool]) -> Ignores:
    """The ignore patterns of the folders above, in the same repository.

    If they ignore `folder` itself, none apply, so that it can still be searched by name.
    """
    ignores: Ignores = []
    below = folder
    while not (below / ".git").exists():
        if below == below.parent or is_closed(below.parent):
            return []
        below = below.parent
        ignores += ignores_of(below)
    return [] if is_ignored(with_slash(folder), ignores) else ignores


def is_ignored(path: str, ignores: Ignores) -> bool:
    """`path` is absolute, and ends in a slash if it is a folder."""
    verdicts = (spec.check_file(path[len(folder) :]).include for folder, spec in ignores)
    return next((verdict for verdict in verdicts if verdict is not None), False)


def with_slash(folder: Path) -> str:
    return str(folder).rstrip("/") + "/"
