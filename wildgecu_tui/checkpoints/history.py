"""A session's checkpoints: which turn a diff, an undo or a redo is about."""

import math
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress

from wildgecu_tui.access.spawn import uninterrupted
from wildgecu_tui.checkpoints.diff import by_path, diff_of, worth_naming
from wildgecu_tui.checkpoints.folder import Folder
from wildgecu_tui.checkpoints.folders import Folders
from wildgecu_tui.checkpoints.restore import Restoration
from wildgecu_tui.errors import UserError
from wildgecu_tui.home.home import Home
from wildgecu_tui.protocol.checkpoints import NOTHING_CHANGED, Diff, GetDiff, Reverted, Undo, spelled
from wildgecu_tui.store import checkpoints as stored
from wildgecu_tui.store.checkpoints import Change, Checkpoint
from wildgecu_tui.text import did_you_mean

_NAME_IT = "Name a file, or . for all, to undo it all the same."


class CheckpointHistory:
    def __init__(self, folders: Folders, agent: Home, session_id: str, until: float = 0) -> None:
        self.session_id = session_id
        self._folders, self._db, self._agent, self._until = folders, folders.db, agent, until or math.inf

    async def diff(self, request: GetDiff) -> Diff:
        turns = await self._turns()
        if not turns:
            return Diff()
        chosen = list(turns) if request.whole else [_turn_at(turns, request.message_id)]
        checkpoints = [checkpoint for turn in chosen for checkpoint in turns[turn]]
        diff = await diff_of(self._folders, checkpoints, undone_too=not request.whole)
        diff.turns, diff.message_id = list(turns), 0 if request.whole else chosen[0]
        diff.can_redo = any(change.undone for change in self._changes(turns))
        return diff

    async def undo(self, request: Undo) -> Reverted:
        if not (turns := await self._turns()):
            raise UserError(f"There is nothing to undo. {NOTHING_CHANGED}")
        every = [checkpoint for checkpoints in turns.values() for checkpoint in checkpoints]
        number = stored.last_undo(self._db, self.session_id) + 1
        pending = [change for change in self._changes(turns) if not change.undone]
        if request.path:
            pending = _under(pending, request.path, every[-1].folder)
        chosen = (
            [turns[_turn_at(turns, request.message_id)]] if request.message_id else [*turns.values()][::-1]
        )
        for checkpoints in [every] if request.whole else chosen:
            ids = {checkpoint.id for checkpoint in checkpoints}
            own = [change for change in pending if change.checkpoint_id in ids]
            # A turn whose undo got stuck before is skipped while it stays stuck, unless the user picks it.
            picked = bool(request.path or request.whole or request.message_id)
            doubts = {} if request.path else {it.path: f"{it.doubt} {_NAME_IT}" for it in own if it.doubt}
            if reverted := await self._revert(checkpoints, own, number, doubts, picked, request.dry_run):
                return reverted
        raise UserError("There is nothing left to undo.")

    async def redo(self) -> Reverted:
        turns = await self._turns()
        checkpoints, changes = [it for turn in turns.values() for it in turn], self._changes(turns)
        for number in sorted({change.undone for change in changes} - {0}, reverse=True):
            own = [change for change in changes if change.undone == number]
            ids = {change.checkpoint_id for change in own}
            if reverted := await self._revert([it for it in checkpoints if it.id in ids], own, 0, {}):
                reverted.uncovered = {}
                return reverted
        raise UserError("There is nothing to redo.")

    async def _turns(self) -> dict[int, list[Checkpoint]]:
        """The checkpoints by their prompt's id. A turn that was paused and taken up again has several."""
        for checkpoint in stored.left_open(self._db):
            if checkpoint.session_id == self.session_id:  # what its last call changed is not recorded yet
                async with (folder := self._folders.get(checkpoint.folder)).lock:
                    await self._look(folder)
        turns: dict[int, list[Checkpoint]] = {}
        every = stored.of_session(self._db, self.session_id)
        checkpoints = [checkpoint for checkpoint in every if checkpoint.created_at <= self._until]
        for checkpoint in checkpoints:
            if checkpoint.folder == checkpoints[-1].folder:  # a linked workspace can lead elsewhere by now
                turns.setdefault(checkpoint.message_id, []).append(checkpoint)
        return turns

    def _changes(self, turns: dict[int, list[Checkpoint]]) -> list[Change]:
        ids = {checkpoint.id for checkpoints in turns.values() for checkpoint in checkpoints}
        return [change for change in stored.changes(self._db, self.session_id) if change.checkpoint_id in ids]

    async def _revert(
        self,
        checkpoints: Sequence[Checkpoint],
        changes: list[Change],
        number: int,
        doubts: dict[bytes, str],
        picked: bool = False,
        dry_run: bool = False,
    ) -> Reverted | None:
        """Undo the changes and mark them with `number`, or redo them if it is 0.

        Returns None if there are none, or if they were stuck before and still are.
        """
        if not changes:
            return None
        groups, folder = by_path(changes), self._folders.get(checkpoints[-1].folder)
        if not os.path.isdir(folder.path):  # noqa: PTH112
            raise UserError(f"The working folder {spelled(folder.path)} does not exist any more.")
        restoration = Restoration(folder.path, folder.git, left=dict(doubts))
        async with folder.lock:
            await restoration.plan({p: it for p, it in groups.items() if p not in doubts}, forward=not number)
            if not (picked or restoration.changes_anything) and all(change.stuck for change in changes):
                return None
            if not dry_run:
                await self._carry_out(folder, restoration)
                for change in changes:
                    change.stuck = change.path in restoration.left
                    change.undone = change.undone if change.stuck else number
                stored.mark(self._db, changes)
        names, last = worth_naming(groups), checkpoints[-1]
        one_turn = checkpoints[0].message_id == last.message_id
        return Reverted(
            last.title if one_turn else "",
            _names(names, restoration.wanted),
            _names(names, restoration.merged & restoration.wanted.keys()),
            {names[path]: why for path, why in restoration.left.items() if path in names},
            {path: why for checkpoint in checkpoints for path, why in checkpoint.uncovered.items()},
            last.message_id if one_turn else 0,
        )

    async def _carry_out(self, folder: Folder, restoration: Restoration) -> None:
        """Restore the files, with a look before and after if a call is under way in the folder.

        Otherwise that call would be recorded as having made these changes.
        """
        if folder.watches:
            await self._look(folder)
        await restoration.carry_out()
        if folder.watches:
            await self._look(folder, frozenset(restoration.wanted))

    async def _look(self, folder: Folder, ours: frozenset[bytes] = frozenset()) -> None:
        with suppress(UserError, OSError):  # what was recorded before can still be undone
            await uninterrupted(folder.look(self._agent, ours))


def _turn_at(turns: Iterable[int], message_id: int) -> int:
    if earlier := [turn for turn in turns if turn <= message_id or not message_id]:
        return earlier[-1]
    raise UserError("That turn's checkpoint has been cleared.")


def _under(changes: list[Change], typed: str, root: bytes) -> list[Change]:
    """The changes to that file or in that folder, with those to the folders above that came or went."""
    base = spelled(root)
    spellings = (typed, os.path.expanduser(typed.strip("'\"").removeprefix("@")))  # noqa: PTH111
    for name in (os.path.relpath(os.path.join(base, it), base) + "/" for it in spellings):  # noqa: PTH118
        if found := {it.id for it in changes if name == "./" or f"{spelled(it.path)}/".startswith(name)}:
            turns = {it.checkpoint_id for it in changes if it.id in found}
            above = (it for it in changes if it.is_folder and name.startswith(f"{spelled(it.path)}/"))
            found |= {it.id for it in above if it.checkpoint_id in turns}
            return [change for change in changes if change.id in found]
    hint = did_you_mean(typed, (spelled(change.path) for change in changes))
    raise UserError(f"This session has no change to {typed} left to undo.{hint}")


def _names(names: dict[bytes, str], paths: Iterable[bytes]) -> list[str]:
    return sorted(names[path] for path in paths if path in names)
