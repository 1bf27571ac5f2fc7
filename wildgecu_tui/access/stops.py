"""Says what the sandbox stopped, and which key would allow it. The kernel tells only the command."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from wildgecu_tui.access.view import View, inside, resolve
from wildgecu_tui.imports import lazy_pattern

_WRITING = lazy_pattern(
    r"read-only file system|EROFS|resource busy|operation not permitted|could not write config", re.IGNORECASE
)
_READING = lazy_pattern(r"no such file|ENOENT|permission denied|not found|does not exist", re.IGNORECASE)
_NO_NETWORK = lazy_pattern(
    r"network is unreachable|ENETUNREACH|failure in name resolution|EAI_AGAIN|could not resolve host",
    re.IGNORECASE,
)
_PATH = lazy_pattern(r"""['"‘`]([^'"‘’`]+)['"’`]|([^\s'"‘’`:(),]*/[^\s'"‘’`:(),]+)|: ([^\s:]+)(?=: )""")
_BACKGROUND = lazy_pattern(r"(?<![&>|])&[ \t]*(\n|$)")
_OUTSIDE = "outside_sandbox=true"
_MAX_LINES = 40
_MAX_NOTES = 3


def explain_stops(
    command: str, output: str, view: View, workdir: Path, reasons: dict[str, str], *, read_only: bool
) -> list[str]:
    """`reasons` says of some paths why they are closed, where no key would open them."""
    notes = []
    lines = [line[:1000] for line in output.splitlines() if _WRITING.search(line) or _READING.search(line)]
    for line in lines[-_MAX_LINES:]:
        found = list(_about_paths(line, view, workdir, reasons, read_only))
        if not found and "read-only file system" in line.lower():
            found = [_kept_from_writing("outside the working folder", read_only)]
        notes += found[-1:]
    notes = list(dict.fromkeys(notes))[:_MAX_NOTES]
    if _NO_NETWORK.search(output):
        notes.append(f"The sandbox has no network but its HTTP proxy. For another protocol, use {_OUTSIDE}.")
    if _BACKGROUND.search(command):
        notes.append(
            "In the sandbox, what `&` starts ends with the command. To keep it, use background=true."
        )
    return notes


def _about_paths(
    line: str, view: View, workdir: Path, reasons: dict[str, str], read_only: bool
) -> Iterator[str]:
    writing = _WRITING.search(line)
    for path in _paths(line, workdir):
        access = view.access(path)
        nearest = max((folder for folder in reasons if inside(path, folder)), key=len, default="")
        reason = reasons.get(nearest, "")
        if access == "hidden" and not inside(path, "/proc") and not inside(path, "/dev"):
            if reason:
                yield f"The sandbox hides {path}: {reason}."
            elif writing or (not os.path.lexists(path) and "creat" in line):
                yield _kept_from_writing(f"to {path}", read_only)
            elif os.path.lexists(path):
                yield f"The sandbox hides {path}. To show it, add it to permissions.readable."
        elif writing and access == "read":
            yield (
                f"The sandbox keeps {path} as it is: {reason}."
                if reason
                else _kept_from_writing(f"to {path}", read_only)
            )
        elif writing and path in view.fixed:
            yield f"The sandbox keeps {path} in its place. To move it, use {_OUTSIDE}."


def _kept_from_writing(where: str, read_only: bool) -> str:
    if read_only:
        return "The sandbox is read-only in plan mode. Only $TMPDIR can be written."
    return f"The sandbox stopped a write {where}. To allow it, add its folder to permissions.writable."


def _paths(line: str, workdir: Path) -> Iterable[str]:
    """The paths in an error message, less its first word, which is the program that printed it."""
    names = (match[match.lastindex or 0] for match in _PATH.finditer(line) if match.start())
    return (resolve(workdir / name)[0] for name in names if not name.startswith("//"))
