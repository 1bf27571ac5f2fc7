"""The stores of all working folders, and the bounds on them."""

import asyncio
import os
import shutil
import time
from contextlib import suppress
from pathlib import Path
from weakref import WeakValueDictionary

from wildgecu_tui.checkpoints import listing
from wildgecu_tui.checkpoints.folder import Folder, Watch
from wildgecu_tui.home.home import Home
from wildgecu_tui.store import checkpoints as stored
from wildgecu_tui.store.db import Database

KEPT_DAYS = 30
MAX_BYTES = 2 * 2**30
_MOST_PACKS = 200


class Folders:
    def __init__(self, home: Home, db: Database) -> None:
        self.db = db
        self.in_use: set[int] = set()  # the checkpoints of running turns
        self.too_large: dict[str, str] = {}  # by session: why its folder is not walked again
        self.grown = asyncio.Event()  # a turn has added to a store since the bounds were checked
        self.reverting = asyncio.Lock()  # Without this lock, two undos at once would choose the same turn.
        self._home = home
        self._folders: WeakValueDictionary[bytes, Folder] = WeakValueDictionary()

    def get(self, path: bytes) -> Folder:
        return self._folders.setdefault(path, Folder(self._home, self.db, path))

    def introduce(self, watch: Watch) -> None:
        """Link a call with those under way in overlapping folders, which can change the same files."""
        own = watch.checkpoint.folder + b"/"
        for path, folder in self._folders.items():
            if (theirs := path + b"/") != own and (own.startswith(theirs) or theirs.startswith(own)):
                for other in folder.watches:
                    other.neighbours.append(watch)
                    watch.neighbours.append(other)

    async def clear(self, before: float, *, dry_run: bool = False) -> int:
        """Forget the checkpoints from before that time, and free the room of all that are gone."""
        old = self._older_than(before)
        if not dry_run:
            stored.delete(self.db, old)
            await self._sweep(thorough=True)
        return len(old)

    async def keep_in_bounds(self) -> None:
        stored.delete(self.db, self._older_than(time.time() - KEPT_DAYS * 86400))
        await self._sweep(thorough=False)
        oldest: list[int] = []  # the first round frees what is already forgotten, which may be enough
        while await asyncio.to_thread(_size, self._home.checkpoints) > MAX_BYTES:
            stored.delete(self.db, oldest)
            await self._sweep(thorough=True)
            if not (others := self._older_than(time.time())[:-1]):
                return
            oldest = others[: len(others) // 2 + 1]

    def _older_than(self, moment: float) -> list[int]:
        return [each for each in stored.older_than(self.db, moment) if each not in self.in_use]

    async def _sweep(self, *, thorough: bool) -> None:
        """Delete the stores that no checkpoint needs, and compact the others."""
        stores = await asyncio.to_thread(lambda: list(self._home.checkpoints.glob("*")))
        folders = [self.get(path) for path in stored.folders(self.db)]
        needed = {folder.git.folder for folder in self._folders.values()}
        # They are renamed before anything else runs, since a turn could begin in one of them.
        unneeded = [it.rename(it.with_suffix(f".{os.urandom(4).hex()}")) for it in stores if it not in needed]
        for store in unneeded:
            await asyncio.to_thread(shutil.rmtree, store, ignore_errors=True)
        for folder in folders:
            if len(await asyncio.to_thread(folder.git.packs)) > (0 if thorough else _MOST_PACKS):
                async with folder.lock:
                    known = await asyncio.to_thread(listing.load, folder.listing_file)
                    blobs = await asyncio.to_thread(listing.blobs_in, known)
                    await folder.git.keep_only((blobs | stored.blobs(self.db, folder.path)) - {""})


def _size(folder: Path) -> int:
    size = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):  # Git is writing a checkpoint, and has renamed its draft.
                size += os.lstat(f"{parent}/{name}").st_size
    return size
