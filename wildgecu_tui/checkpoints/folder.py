"""One working folder's checkpoint store, and which call each change in the folder belongs to.

The folder is looked at before and after each call that can change it. A difference belongs to the calls
that were under way between two looks. With none under way it is the user's, and is not kept.
"""

import asyncio
import os
from dataclasses import dataclass, field
from pathlib import Path

from wildgecu_tui.access.guard import Guard
from wildgecu_tui.checkpoints.git import Git, find_git
from wildgecu_tui.checkpoints.listing import PathChange, Survey, load, why_skipped
from wildgecu_tui.errors import UserError
from wildgecu_tui.home.home import Home
from wildgecu_tui.protocol.checkpoints import spelled
from wildgecu_tui.store import checkpoints as stored
from wildgecu_tui.store.checkpoints import ABSENT, Change, Checkpoint
from wildgecu_tui.store.db import Database, transaction

ANOTHER_RUN = "Another session or run was working here at the same time."
KILLED = "The engine stopped during a call, so this may have changed afterwards."
BETWEEN_CALLS = "It changed between calls, while a background process ran."
_MOST_UNCOVERED = 200


@dataclass(eq=False)
class Watch:
    """A call that is under way."""

    checkpoint: Checkpoint
    file: bytes = b""  # the full path of the one file that it writes; a command can change any
    background: bool = False  # it stands for a process that goes on between the turn's calls
    neighbours: list["Watch"] = field(default_factory=list)  # concurrent calls in folders above or below

    def names(self, path: bytes) -> bool:
        """Whether that is its file, or a folder that it may have made for the file."""
        return (self.file + b"/").startswith(path + b"/")

    def reaches(self, path: bytes) -> bool:
        return self.names(path) if self.file else path.startswith(self.checkpoint.folder + b"/")


class Folder:
    """Hold `lock` around all that reads or changes the store."""

    def __init__(self, home: Home, db: Database, path: bytes) -> None:
        self.path = path
        self.git = Git(home.checkpoints_of(path))
        self.listing_file = self.git.folder / "listing"
        self.lock = asyncio.Lock()
        self.watches: list[Watch] = []
        self._db = db

    async def look(self, agent: Home, ours: frozenset[bytes] = frozenset()) -> None:
        """Record the folder as it is now. The paths in `ours` were just put back, and are no call's work."""
        find_git()
        survey = await asyncio.to_thread(self._survey, agent)
        await self.git.create()
        while contents := await asyncio.to_thread(survey.new_contents):
            await self.git.add(contents)
        differences = await asyncio.to_thread(survey.differences)
        watched = {watch.checkpoint.id: watch.checkpoint for watch in self.watches}
        killed = [it for it in stored.left_open(self._db) if it.folder == self.path and it.id not in watched]
        with transaction(self._db):
            for difference in differences:
                if difference.path not in ours:
                    self._assign(difference, killed)
            for checkpoint in killed:
                checkpoint.open = False
            for checkpoint in (*killed, *watched.values()):
                stored.save(self._db, checkpoint)
        # This comes last, so that after a kill the next look finds the differences again and none is lost.
        await asyncio.to_thread(survey.save)

    def why_uncovered(self, file: bytes) -> str:
        """Why a file in an ignored folder is not recorded: no survey would see that it changed."""
        inside = file.removeprefix(self.path + b"/")
        return why_skipped(load(self.listing_file), inside) if inside != file else ""

    def _survey(self, agent: Home) -> Survey:
        folder = Path(os.fsdecode(self.path))
        # A task that one agent hands to another runs in the first one's workspace.
        owner = next((it for it in agent.agents() if folder.is_relative_to(it.workspace.resolve())), agent)
        guard = Guard.survey(owner, owner)
        if guard.zone(folder) == "closed":
            raise UserError("it belongs to WildGecu's home, which is never recorded.")
        return Survey(folder, self.listing_file, guard)

    def _assign(self, difference: PathChange, killed: list[Checkpoint]) -> None:
        path = os.path.join(self.path, difference.path)  # noqa: PTH118
        owners = (
            [watch for watch in self.watches if watch.names(path)]
            or [watch for watch in self.watches if not watch.file and not watch.background]
            or [watch for watch in self.watches if watch.background]
        )
        for checkpoint in () if owners else killed:
            if not stored.ends_with(self._db, checkpoint.id, difference.path, difference.after):
                self._keep(checkpoint, difference, KILLED)
        for watch in {watch.checkpoint.id: watch for watch in owners}.values():
            others = [*owners, *(it for it in watch.neighbours if not watch.file and it.reaches(path))]
            doubt = ""
            if any(other.checkpoint is not watch.checkpoint for other in others):
                doubt = ANOTHER_RUN
            elif watch.background and not self._made_in_turn(watch.checkpoint, difference):
                doubt = BETWEEN_CALLS
            self._keep(watch.checkpoint, difference, doubt)

    def _made_in_turn(self, checkpoint: Checkpoint, difference: PathChange) -> bool:
        """Whether the turn created the file, as it would a server's log.

        A change to an older file could as well be the user's.
        """
        return difference.before == ABSENT or stored.created(self._db, checkpoint.id, difference.path)

    def _keep(self, checkpoint: Checkpoint, difference: PathChange, doubt: str) -> None:
        path, before, after, skipped = difference
        if not skipped:
            stored.add_change(self._db, Change(checkpoint.id, path, before, after, doubt))
        elif len(checkpoint.uncovered) < _MOST_UNCOVERED:
            name = spelled(path) + "/" * (before.is_folder or after.is_folder)
            checkpoint.uncovered[name] = skipped + ", and deleted" * (after == ABSENT)
