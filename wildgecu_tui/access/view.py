"""What a confined command sees of the machine's files."""

import os
from dataclasses import dataclass, field
from typing import Literal

Access = Literal["hidden", "read", "write"]
_ORDER = ("hidden", "read", "write")
_MAX_LINKS = 40
AnyPath = str | os.PathLike[str]


@dataclass
class View:
    """The files that a command sees. The nearest entry of `paths` decides, and all else is hidden.

    Paths are resolved, and kept as strings, since pathlib would add milliseconds to every command.
    """

    paths: dict[str, Access] = field(default_factory=dict)
    links: dict[str, str] = field(default_factory=dict)  # met on the way to an entry, with their targets
    copies: dict[str, bytes] = field(default_factory=dict)  # files that are shown with other content
    fixed: set[str] = field(default_factory=set)  # cannot be moved or deleted, even if writable
    _targets: dict[str, str] = field(default_factory=dict)  # most paths begin with the same few folders

    def access(self, path: str) -> Access:
        while path not in self.paths:
            if path == "/":
                return "hidden"
            path = parent(path)
        return self.paths[path]

    def real(self, path: AnyPath) -> str:
        return resolve(path, self._targets)[0]

    def show(self, path: AnyPath, access: Access = "read") -> str | None:
        """Give at least this access to a path that exists. Returns the resolved path."""
        real, links = resolve(path, self._targets)
        # A link in a writable folder may be a command's own, made to have something else shown.
        if not os.path.lexists(real) or any(self.access(link) == "write" for link in links):
            return None
        self.links |= links
        if _ORDER.index(self.access(real)) < _ORDER.index(access):
            self.paths[real] = access
        return real

    def limit(self, path: AnyPath, access: Access) -> None:
        """Give at most this access to a path and all in it."""
        real = self.real(path)
        for each in [real, *(each for each in self.paths if inside(each, real))]:
            if _ORDER.index(self.access(each)) > _ORDER.index(access) and os.path.lexists(each):
                self.paths[each] = access
        if access == "hidden":
            self.copies = {each: data for each, data in self.copies.items() if not inside(each, real)}

    def fix(self, path: str) -> None:
        """Keep a path where it is. Moving a folder above it would take it out of the next command's rules."""
        while path != "/":
            if self.access(parent(path)) == "write" and os.path.lexists(path):
                self.fixed.add(path)
            path = parent(path)

    def writable(self) -> list[str]:
        return [path for path, access in self.paths.items() if access == "write"]

    def entries(self) -> list[tuple[str, Access]]:
        """Each place where the access changes or that is fixed, with a folder before what is in it."""
        changes = {
            path for path in self.paths if path == "/" or self.paths[path] != self.access(parent(path))
        }
        for path in changes:
            self.fix(path)
        return [(path, self.access(path)) for path in sorted({*changes, *self.fixed, *self.copies})]


def resolve(path: AnyPath, targets: dict[str, str] | None = None) -> tuple[str, dict[str, str]]:
    """The real path of an absolute one, and each link on the way with its target.

    `targets` keeps what each place was found to lead to, so that the disk is asked once.
    """
    real, followed, links, targets = "", 0, {}, {} if targets is None else targets
    pending = os.fspath(path).split("/")[::-1]
    while pending:
        part = pending.pop()
        if part == "..":
            real = real.rpartition("/")[0]
        elif part not in ("", "."):
            if (place := f"{real}/{part}") not in targets:
                try:
                    targets[place] = os.readlink(place)  # noqa: PTH115
                except OSError:
                    targets[place] = ""
            if (target := targets[place]) and followed < _MAX_LINKS:
                links[place], followed = target, followed + 1
                pending += target.split("/")[::-1]
                real = "" if target.startswith("/") else real
            else:
                real = place
    return real or "/", links


def parent(path: str) -> str:
    return path.rpartition("/")[0] or "/"


def inside(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")
