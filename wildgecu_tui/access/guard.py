"""Keeps file tools out of the home folder, whichever path or link leads there."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from wildgecu_tui.access.repository import links_in
from wildgecu_tui.errors import UserError
from wildgecu_tui.home.home import Home
from wildgecu_tui.home.skills import added_folders

Zone = Literal["outside", "workspace", "skills", "closed"]
# A file is known by its device and inode, which hard links and other spellings share.
# One that does not exist yet is known by its resolved path.
_Identity = tuple[int, int] | str


@dataclass(frozen=True)
class Guard:
    zones: dict[_Identity, Zone]
    places: dict[str, Zone] = field(
        default_factory=dict
    )  # the same by path, for the sandbox; closed ones first

    @classmethod
    def survey(cls, owner: Home, speaker: Home) -> "Guard":
        """The home as it is now, with `owner`'s workspace open, and the skills that `speaker` can load."""
        private = list(_private(owner))
        closed = cls({_identity(path): "closed" for path in private})
        opened: dict[Path, Zone] = {}
        for agent in {Home(owner.root), speaker}:
            for link in (agent.skills, *links_in(agent.skills)):
                if not closed._leads_back(link, agent):
                    opened[link] = "skills"
        for folder in added_folders(speaker):
            opened[folder] = "skills"
        if not closed._leads_back(owner.workspace, owner):
            opened[owner.workspace] = "workspace"
        # The open folders come last and so win, since one linked skill can belong to several agents.
        skills = [path for agent in owner.agents() for path in (agent.skills, *links_in(agent.skills))]
        zones = closed.zones | {_identity(path): opened.get(path, "closed") for path in (*skills, *opened)}
        shut = [path for path in (*private, *skills) if path not in opened and os.path.islink(path)]  # noqa: PTH114
        places: dict[str, Zone] = dict.fromkeys(map(str, (owner.root, *shut)), "closed")
        return cls(zones, places | {str(path): zone for path, zone in opened.items()})

    def zone(self, path: Path) -> Zone:
        """The zone of a resolved path: that of the nearest folder that has one."""
        found = (self.zones.get(_identity(each)) for each in (path, *path.parents))
        return next(filter(None, found), "outside")

    def closes(self, status: os.stat_result) -> bool:
        """For a walk that began in an open folder and follows no links: whether to leave this out."""
        return self.zones.get((status.st_dev, status.st_ino)) == "closed"

    def _leads_back(self, path: Path, agent: Home) -> bool:
        """Whether this is a link into the private part of the home, which opens nothing."""
        target = Path(os.path.realpath(path))
        unlinked = Path(os.path.realpath(agent.folder)) / path.relative_to(agent.folder)
        return target != unlinked and self.zone(target) == "closed"


def _private(home: Home) -> Iterator[str | Path]:
    """All in the home that could also be reached from outside it. A linked workspace is the user's own."""
    for agent in home.agents():
        yield agent.folder
        yield from (
            entry.path for entry in _entries(agent.folder) if entry.name not in ("workspace", "skills")
        )
        yield from links_in(agent.crons)


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        return list(os.scandir(folder))
    except OSError:
        return []


def _identity(path: str | Path) -> _Identity:
    try:
        status = os.stat(path)  # noqa: PTH116
    except OSError:
        return os.path.realpath(path)
    return status.st_dev, status.st_ino


def without_links(folder: Path, path_text: str) -> Path:
    """The absolute path that a tool's argument leads to, which is what the guard must be asked about."""
    if "\0" in path_text:
        raise UserError("A path cannot hold a NUL character.")
    path = Path(os.path.realpath(folder / os.path.expanduser(path_text)))  # noqa: PTH111
    # `realpath` gives up at a loop, and leaves the links after it.
    if any(os.path.islink(each) for each in (path, *path.parents)):  # noqa: PTH114
        raise UserError(f"{path_text} goes through a loop of links.")
    return path
