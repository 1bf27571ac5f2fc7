"""Keeps file tools out of the home folder, whichever path or link leads there."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from wildgecu_tui.home.home import Home

Zone = Literal["outside", "workspace", "skills", "closed"]
# A file is known by its device and inode, which hard links and other spellings share.
# One that does not exist yet is known by its resolved path.
_Identity = tuple[int, int] | str


@dataclass(frozen=True)
class Guard:
    zones: dict[_Identity, Zone]

    @classmethod
    def survey(cls, owner: Home, speaker: Home) -> "Guard":
        """The home as it is now, with `owner`'s workspace open, and the skills that `speaker` can load."""
        closed = cls({_identity(path): "closed" for path in _private(owner)})
        zones = dict(closed.zones)
        for agent in {Home(owner.root), speaker}:
            for link in (agent.skills, *_links(agent.skills)):
                if not closed._leads_back(link, agent):
                    zones[_identity(link)] = "skills"
        if not closed._leads_back(owner.workspace, owner):
            zones[_identity(owner.workspace)] = "workspace"
        # The other agents' skills come last, since one linked skill can belong to several agents.
        for path in (path for agent in owner.agents() for path in (agent.skills, *_links(agent.skills))):
            zones.setdefault(_identity(path), "closed")
        return cls(zones)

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
        yield from _links(agent.crons)


def _links(folder: Path) -> list[Path]:
    return [Path(entry.path) for entry in _entries(folder) if entry.is_symlink()]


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
