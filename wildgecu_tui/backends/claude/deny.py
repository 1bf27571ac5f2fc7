"""The home guard and our deny rules, written as the CLI's own.

`gate` judges each call by what it names. These rules also hold in what a call only passes over, such as
a search of a folder that holds the home.
"""

import os
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from wildgecu_tui.backends.claude.tools import COUNTERPARTS
from wildgecu_tui.errors import UserError
from wildgecu_tui.home import rules
from wildgecu_tui.home.home import Home

# The CLI consults only Read and Edit rules for paths, and applies them to its other file tools.
_PATH_RULES = {"read_file": "Read", "grep": "Read", "write_file": "Edit", "edit_file": "Edit"}
_SPECIAL = re.compile(r"[*?[\]\\]")


def deny_rules(home: Home, workdir: Path, ours: list[str]) -> list[str]:
    found = [*_guard(home, workdir), *(rule for text in ours for rule in _translate(text))]
    return list(dict.fromkeys(found))


def _guard(home: Home, workdir: Path) -> Iterator[str]:
    """The rules that guard the home. They name each closed entry, since a deny rule takes no exceptions."""
    agents = home.agents()
    # A delegate works in its caller's workspace.
    owner = next((agent for agent in agents if workdir.is_relative_to(agent.workspace)), home)
    skills = {Home(home.root).skills, home.skills}
    for path in _all_but(home.root, {owner.workspace, *skills}):
        spellings = {path, Path(os.path.realpath(path))}
        for closed in (each for each in spellings if not workdir.is_relative_to(each)):
            yield from _for_tree("Read", _literal(closed))
            yield from _for_tree("Edit", _literal(closed))
    for folder in skills:
        yield from _for_tree("Edit", _literal(folder))


def _all_but(folder: Path, kept: set[Path]) -> Iterator[Path]:
    for entry in folder.iterdir() if folder.is_dir() else ():
        if entry in kept:
            continue
        if any(path.is_relative_to(entry) for path in kept):
            yield from _all_but(entry, kept)
        else:
            yield entry


def _translate(text: str) -> Iterator[str]:
    try:
        rule = rules.parse(text)
    except UserError:
        return  # `Gate` refuses every call that a broken rule may have meant.
    for theirs, (tool, _) in COUNTERPARTS.items():
        if not fnmatchcase(tool, rule.tool):
            continue
        if not rule.glob:
            yield theirs
        elif tool == "bash":
            yield _rule("Bash", rule.glob)
        elif tool in _PATH_RULES:
            yield from _for_tree(_PATH_RULES[tool], _pattern(rule.glob))


def _pattern(glob: str) -> str:
    """One of our globs as a .gitignore pattern.

    Our `*` crosses folders, and a relative path of ours matches in any folder.
    """
    glob = os.path.expanduser(glob.strip()).removeprefix("./").rstrip("/")  # noqa: PTH111
    return re.sub(r"/\*+", "/**/*", glob if glob.startswith("/") else f"/**/{glob}")


def _literal(path: Path) -> str:
    return _SPECIAL.sub(r"\\\g<0>", str(path))


def _for_tree(tool: str, pattern: str) -> tuple[str, str]:
    return _rule(tool, f"/{pattern}"), _rule(tool, f"/{pattern}/**")  # two slashes start an absolute path


def _rule(tool: str, pattern: str) -> str:
    escaped = re.sub(r"[\\()]", r"\\\g<0>", pattern)
    return f"{tool}({escaped})"
