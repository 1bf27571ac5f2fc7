"""Records what one turn changes, with all that it delegates. A turn that only reads costs nothing."""

import asyncio
import os
import sqlite3
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path

from wildgecu_tui.access.action import Action
from wildgecu_tui.access.spawn import uninterrupted
from wildgecu_tui.checkpoints.diff import diff_of
from wildgecu_tui.checkpoints.folder import Folder, Watch
from wildgecu_tui.checkpoints.folders import Folders
from wildgecu_tui.checkpoints.listing import IGNORED, TooLarge
from wildgecu_tui.errors import UserError, explain
from wildgecu_tui.home.home import Home
from wildgecu_tui.protocol.checkpoints import not_covered, spelled
from wildgecu_tui.protocol.events import Notice
from wildgecu_tui.store import checkpoints as stored
from wildgecu_tui.store.checkpoints import Checkpoint

Record = Callable[[Action], Awaitable[None]]

_TROUBLES = (UserError, OSError, sqlite3.Error)


class Recorder:
    """Enter it for the length of the turn. Leaving it says in one line what the turn changed, if anything."""

    def __init__(
        self, folders: Folders, agent: Home, session_id: str, workdir: Path, note: Callable[[Notice], None]
    ) -> None:
        self._folders, self._db, self._agent = folders, folders.db, agent
        self._session_id, self._workdir, self._note = session_id, workdir, note
        self._folder: Folder | None = None
        self._checkpoint: Checkpoint | None = None
        self._background: list[Watch] = []
        self._given_up = False

    async def __aenter__(self) -> None:
        pass

    async def __aexit__(self, *_: object) -> None:
        """Finish the record. A stop that arrives during this is too late, and is dropped."""
        if self._checkpoint:
            ending = asyncio.create_task(self._finish(self._checkpoint))
            while not ending.done():
                with suppress(asyncio.CancelledError):
                    await asyncio.shield(ending)

    @asynccontextmanager
    async def watching(self, workdir: Path | None = None) -> AsyncIterator[Record]:
        """Wrap a call, or an external agent's whole loop. It yields a function to await before each change.

        `workdir` is where its commands run, since a delegate can be sent to another folder.
        """
        watches: list[Watch] = []
        try:
            yield partial(self._before, watches, workdir or self._workdir)
        finally:
            if watches:
                await uninterrupted(self._close(watches))

    async def _before(self, watches: list[Watch], workdir: Path, action: Action) -> None:
        file = os.fsencode(action.subject) if action.effect == "write" else b""
        if not file and workdir != self._workdir and not workdir.is_relative_to(self._workdir.resolve()):
            file = os.fsencode(workdir)  # it is named as not covered, as a file outside would be
        if self._given_up or any(watch.file in (b"", file) for watch in watches):
            return
        try:
            await self._open(watches, file, background=action.background)
        except _TROUBLES as error:
            self._give_up(error)

    async def _open(self, watches: list[Watch], file: bytes, *, background: bool) -> None:
        if why := self._folders.too_large.get(self._session_id):
            raise TooLarge(why)
        self._folder = folder = self._folder or self._folders.get(
            os.fsencode(os.path.realpath(self._workdir))
        )
        await asyncio.shield(self._look(folder))  # a stop need not wait for a first look, which can be long
        checkpoint = self._checkpoint or self._begin(folder)
        if file and not file.startswith(folder.path + b"/"):
            checkpoint.uncovered[spelled(file)] = "outside the working folder"
        watches.append(self._watch(folder, Watch(checkpoint, file)))
        if background and not self._background:
            self._background.append(self._watch(folder, Watch(checkpoint, background=True)))
        checkpoint.open = True
        stored.save(self._db, checkpoint)

    def _begin(self, folder: Folder) -> Checkpoint:
        checkpoint = Checkpoint(
            self._session_id, folder.path, *stored.last_prompt(self._db, self._session_id)
        )
        stored.create(self._db, checkpoint)
        self._folders.in_use.add(checkpoint.id)
        self._checkpoint = checkpoint
        return checkpoint

    def _watch(self, folder: Folder, watch: Watch) -> Watch:
        folder.watches.append(watch)
        self._folders.introduce(watch)
        return watch

    async def _look(self, folder: Folder) -> None:
        async with folder.lock:
            await folder.look(self._agent)

    async def _close(self, watches: list[Watch]) -> None:
        folder, checkpoint = self._folder, watches[0].checkpoint
        assert folder
        try:
            await self._look(folder)
        except _TROUBLES as error:
            checkpoint.uncovered["the rest of the turn"] = explain(error).rstrip(".")
            self._give_up(error)
        folder.watches = [watch for watch in folder.watches if watch not in watches]
        for watch in watches:
            if watch.file and (why := await asyncio.to_thread(folder.why_uncovered, watch.file)):
                checkpoint.uncovered[spelled(watch.file[len(folder.path) + 1 :])] = why
        checkpoint.open = any(watch.checkpoint is checkpoint for watch in folder.watches)
        with suppress(sqlite3.Error):
            stored.save(self._db, checkpoint)

    async def _finish(self, checkpoint: Checkpoint) -> None:
        if self._background:
            await self._close(self._background)
        with suppress(*_TROUBLES):
            diff = await diff_of(self._folders, [checkpoint], hunks=False)
            if diff.files:
                rest = f", and {len(diff.uncovered):,} not covered" if diff.uncovered else ""
                self._note(Notice(f"Changed {diff.summary}{rest}", "changes"))
            elif all(why == IGNORED and path.endswith("/") for path, why in diff.uncovered.items()):
                checkpoint.uncovered = {}  # such as the caches of a turn that only ran the tests
                stored.save(self._db, checkpoint)
            else:
                self._note(Notice(f"This turn cannot be undone. {not_covered(diff.uncovered)}"))
        self._folders.in_use.discard(checkpoint.id)
        self._folders.grown.set()

    def _give_up(self, error: Exception) -> None:
        """Stop recording, and let the turn go on. A session is told each reason only once."""
        self._given_up = True
        if isinstance(error, TooLarge):
            self._folders.too_large[self._session_id] = str(error)
        said = f"There is no undo in {spelled(os.fsencode(self._workdir))}: {explain(error)}"
        with suppress(sqlite3.Error):
            if not stored.was_told(self._db, self._session_id, said):
                self._note(Notice(said, "warning"))
