"""Undoes and redoes changes in the working folder, and keeps what was changed there since."""

import asyncio
import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from wildgecu_tui.checkpoints.diff import joined
from wildgecu_tui.checkpoints.git import Git, blob_name
from wildgecu_tui.checkpoints.listing import MAX_FILE_BYTES, read_content
from wildgecu_tui.errors import UserError
from wildgecu_tui.home.files import FileError, write_bytes
from wildgecu_tui.store.checkpoints import ABSENT, Change, FileVersion

CONFLICT = "Later changes conflict."
_BATCH_BYTES = 16 * 2**20


@dataclass
class Restoration:
    """First `plan` it, which changes nothing, and then `carry_out` the plan."""

    root: bytes
    git: Git
    wanted: dict[bytes, FileVersion] = field(default_factory=dict)  # what each path is to become
    merged: set[bytes] = field(default_factory=set)
    left: dict[bytes, str] = field(default_factory=dict)  # the paths that stay as they are, and why
    _found: dict[bytes, FileVersion] = field(default_factory=dict)
    _contents: dict[str, bytes] = field(default_factory=dict)  # of the blobs that git does not have

    @property
    def changes_anything(self) -> bool:
        return any(self._found[path] != version for path, version in self.wanted.items())

    async def plan(self, groups: dict[bytes, list[Change]], *, forward: bool) -> None:
        self._found = await asyncio.to_thread(lambda: {path: self._at(path) for path in groups})
        for path, changes in groups.items():
            steps = [(step.before, step.after) for step in joined(changes)]
            version: FileVersion | None = self._found[path]
            for start, end in steps if forward else [step[::-1] for step in reversed(steps)]:
                version = version and await self._moved(path, version, start, end)
            if version:
                self.wanted[path] = version
            else:
                self.left[path] = CONFLICT
        await asyncio.to_thread(self._leave_what_is_in_the_way)

    async def carry_out(self) -> None:
        todo = [path for path, version in self.wanted.items() if version != self._found[path]]
        await self.git.check({self.wanted[path].blob for path in todo} - {"", *self._contents})
        await asyncio.to_thread(self._clear, todo)
        for batch in self._batches(todo):
            blobs = list({self.wanted[path].blob for path in batch} - {"", *self._contents})
            contents = dict(zip(blobs, await self.git.read(blobs), strict=True)) | self._contents
            await asyncio.to_thread(self._write, batch, contents)
        await asyncio.to_thread(self._set_folder_modes, todo)

    async def _moved(
        self, path: bytes, now: FileVersion, start: FileVersion, end: FileVersion
    ) -> FileVersion | None:
        """What `now` becomes by the change from `start` to `end`. None is a conflict."""
        if now in (start, end):
            return end
        if now.is_folder and start.is_folder and not end.is_folder:
            return end
        if not stat.S_IFMT(now.mode) == stat.S_IFMT(start.mode) == stat.S_IFMT(end.mode):
            return None
        mode = end.mode if now.mode == start.mode else now.mode
        if now.blob in (start.blob, end.blob):
            return end._replace(mode=mode)
        if start.blob != end.blob:
            if not stat.S_ISREG(mode) or now.size > MAX_FILE_BYTES:
                return None
            base, theirs = await self.git.read([start.blob, end.blob])
            ours = self._contents.get(now.blob) or await asyncio.to_thread(self._read, path)
            if (content := await self.git.merge(base, ours, theirs)) is None:
                return None
            now = FileVersion(mode, blob_name(content), len(content))
            self._contents[now.blob] = content
        elif now.blob not in self._contents:
            self._contents[now.blob] = await asyncio.to_thread(self._read, path)
        self.merged.add(path)
        return now._replace(mode=mode)

    def _leave_what_is_in_the_way(self) -> None:
        """Drop from the plan each folder that would not be empty, and each path under a link or a file."""
        for path in reversed(list(self.wanted)):
            if self._found[path].is_folder and not self.wanted[path].is_folder:
                inside = os.listdir(self._full(path))  # noqa: PTH208
                if any(self.wanted.get(path + b"/" + name) != ABSENT for name in inside):
                    self._leave(path, "The folder holds other files now.")
        for path in list(self.wanted):
            parents = (self.wanted.get(parent) or self._at(parent) for parent in _parents(path))
            if self.wanted[path] != ABSENT and any(it != ABSENT and not it.is_folder for it in parents):
                self._leave(path, "Its folder is a link or a file now.")

    def _clear(self, paths: list[bytes]) -> None:
        """Remove what is to go, or to become another kind of thing, from the inside out."""
        for path in paths:
            with self._trying(path):
                if self._at(path) != (found := self._found[path]):
                    self._leave(path, CONFLICT)
                elif found.is_folder:  # A folder is made writable, so that its entries can be changed.
                    os.chmod(self._full(path), stat.S_IMODE(found.mode) | stat.S_IRWXU)  # noqa: PTH101
        for path in [path for path in reversed(paths) if path in self.wanted]:
            found, wanted = self._found[path], self.wanted[path]
            stays = stat.S_IFMT(found.mode) == stat.S_IFMT(wanted.mode) and not stat.S_ISLNK(found.mode)
            if found != ABSENT and not stays:
                with self._trying(path):
                    (os.rmdir if found.is_folder else os.unlink)(self._full(path))

    def _write(self, paths: list[bytes], contents: dict[str, bytes]) -> None:
        for path in paths:
            version, file = self.wanted.get(path, ABSENT), Path(os.fsdecode(self._full(path)))
            with self._trying(path):
                if version != ABSENT and self._is_behind_link(path):
                    raise UserError("Its folder is a link now.")
                if version.is_folder:
                    file.mkdir(parents=True, exist_ok=True)
                elif stat.S_ISLNK(version.mode):
                    file.parent.mkdir(parents=True, exist_ok=True)
                    file.symlink_to(os.fsdecode(contents[version.blob]))
                elif version != ABSENT:
                    write_bytes(file, contents[version.blob], mode=stat.S_IMODE(version.mode))

    def _set_folder_modes(self, paths: list[bytes]) -> None:
        """Set the folders' modes last, since a read-only folder takes no files."""
        for path in reversed(paths):
            if (version := self.wanted.get(path, ABSENT)).is_folder:
                with self._trying(path):
                    os.chmod(self._full(path), stat.S_IMODE(version.mode))  # noqa: PTH101

    @contextmanager
    def _trying(self, path: bytes) -> Iterator[None]:
        """On an error, leave this path as it is and note why, so that the others are still restored."""
        try:
            yield
        except FileError as error:
            self._leave(path, f"It {error.problem}")
        except (UserError, OSError) as error:
            self._leave(path, f"{error.strerror}." if isinstance(error, OSError) else str(error))

    def _batches(self, paths: Sequence[bytes]) -> Iterator[list[bytes]]:
        batch, size = [], 0
        for path in [path for path in paths if path in self.wanted]:
            batch.append(path)
            if (size := size + self.wanted[path].size) > _BATCH_BYTES:
                yield batch
                batch, size = [], 0
        yield batch

    def _leave(self, path: bytes, why: str) -> None:
        del self.wanted[path]
        self.left[path] = why

    def _at(self, path: bytes) -> FileVersion:
        try:
            status = os.lstat(self._full(path))
        except OSError:  # such as where a folder above has become a file, or a loop of links
            return ABSENT
        if self._is_behind_link(path):
            return ABSENT
        if stat.S_ISDIR(status.st_mode):
            return FileVersion(status.st_mode)
        try:
            return FileVersion(status.st_mode, blob_name(self._read(path)), status.st_size)
        except OSError:
            # An unreadable file gets a version that matches no recorded one, and is too large to merge.
            return FileVersion(status.st_mode, "unreadable", MAX_FILE_BYTES + 1)

    def _is_behind_link(self, path: bytes) -> bool:
        return any(os.path.islink(self._full(parent)) for parent in _parents(path))  # noqa: PTH114

    def _read(self, path: bytes) -> bytes:
        return read_content(self._full(path), os.lstat(self._full(path)))

    def _full(self, path: bytes) -> bytes:
        return self.root + b"/" + path


def _parents(path: bytes) -> Iterator[bytes]:
    while path := path.rpartition(b"/")[0]:
        yield path
