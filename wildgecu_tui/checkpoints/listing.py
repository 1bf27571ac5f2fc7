"""What a working folder holds, and what is different since it was last looked at.

Git's own index would not do: it knows neither modes nor empty folders, stops at a repository inside the
folder, and cannot tell a new file from one that is no longer ignored. All here blocks, and runs in a thread.
"""

import os
import stat
import time
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Raw, Struct

from wildgecu_tui.access.guard import Guard
from wildgecu_tui.checkpoints.git import blob_name
from wildgecu_tui.errors import UserError
from wildgecu_tui.home.files import write_bytes
from wildgecu_tui.home.ignores import (
    IGNORE_FILES,
    VERSION_FOLDERS,
    Ignores,
    ignores_above,
    ignores_of,
    is_ignored,
    with_slash,
)
from wildgecu_tui.store.checkpoints import ABSENT, FileVersion

MAX_FILES = 50_000
MAX_BYTES = 2**30
MAX_FILE_BYTES = 10 * 2**20
_BATCH_BYTES = 8 * 2**20
# File times can be this coarse, so a file that changed more recently could change again and keep its times.
# It is read again at the next look.
_SETTLED_NS = 2 * 10**9
IGNORED = "ignored"
_GUARDED = "WildGecu's home"


class TooLarge(UserError):
    pass


class ListedFile(Struct, array_like=True):
    stamp: int  # changes when the file may have; 0 makes the next look read it again
    mode: int = 0
    size: int = 0
    blob: str = ""
    skipped: str = ""  # why it is not recorded

    @property
    def version(self) -> FileVersion:
        return FileVersion(self.mode, self.blob, self.size)


class Directory(Struct, array_like=True):
    """One folder of a listing. While its stamp is unchanged, its entries are not even decoded."""

    stamp: int
    rules: int  # changes when an ignore file that applies here may have
    files: int
    size: int
    folders: list[bytes]
    entries: Raw


Entries = dict[bytes, ListedFile]
Listing = dict[bytes, Directory]  # by path from the working folder, with a slash at its end
_ENTRIES = msgspec.msgpack.Decoder(Entries)


class PathChange(NamedTuple):
    path: bytes
    before: FileVersion = ABSENT
    after: FileVersion = ABSENT
    skipped: str = ""  # why the contents are not recorded, if they are not


def load(file: Path) -> Listing:
    with suppress(FileNotFoundError, msgspec.DecodeError):
        return msgspec.msgpack.decode(file.read_bytes(), type=Listing)
    return {}


def blobs_in(listing: Listing) -> set[str]:
    return {entry.blob for known in listing.values() for entry in _ENTRIES.decode(known.entries).values()}


def why_skipped(listing: Listing, path: bytes) -> str:
    """Why that file, or a folder above it, is not recorded."""
    parent, name = _split(path + b"/")
    entries = _entries(listing, parent)
    if entries is None:
        return why_skipped(listing, parent[:-1]) if parent else ""
    return entries[name].skipped if name in entries else ""


def read_content(path: bytes, status: os.stat_result) -> bytes:
    """A file's bytes or a link's target. A link that has since been put in the way is not followed."""
    if stat.S_ISLNK(status.st_mode):
        return os.readlink(path)  # noqa: PTH115
    with os.fdopen(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
        if not os.path.samestat(os.fstat(file.fileno()), status):
            raise FileNotFoundError
        return file.read(MAX_FILE_BYTES + 1)


class Survey:
    """One look at the folder, which is walked on construction.

    Store all of `new_contents`, then call `differences` and `save`.
    """

    def __init__(self, folder: Path, file: Path, guard: Guard) -> None:
        self._root, self._file, self._guard = os.fsencode(with_slash(folder)), file, guard
        self._old, self._new = load(file), Listing()
        self._changed: dict[bytes, Entries] = {}
        self._unread: list[tuple[bytes, ListedFile, os.stat_result]] = []
        self._settled = time.time_ns() - _SETTLED_NS
        self._above = ignores_above(folder, lambda above: guard.zone(above) == "closed")
        self._ignores: dict[bytes, Ignores] = {}
        rules = zlib.crc32(ascii([it.pattern for _, spec in self._above for it in spec.patterns]).encode())
        pending, files, size = [(b"", rules)], 0, 0
        while pending:
            path, rules = pending.pop()
            self._new[path] = found = self._visit(path, rules)
            pending += [(path + name + b"/", found.rules) for name in found.folders]
            files, size = files + found.files, size + found.size
            if files > MAX_FILES or size > MAX_BYTES:
                raise TooLarge(
                    f"it holds over {MAX_FILES:,} files or {MAX_BYTES // 2**30} GiB that are not ignored."
                )

    def new_contents(self) -> list[bytes]:
        """The next batch of file contents that the store lacks. An empty one means that none are left."""
        batch, size = [], 0
        while self._unread and size < _BATCH_BYTES:
            path, entry, status = self._unread.pop()
            try:
                content = read_content(self._root + path, status)
            except OSError:
                entry.blob, entry.skipped = "", "unreadable"
                continue
            if (blob := blob_name(content)) != entry.blob:
                batch.append(content)
                entry.blob, size = blob, size + len(content)
        return batch

    def differences(self) -> list[PathChange]:
        """What has changed since the last look that was saved. The first look finds nothing."""
        for path, entries in self._changed.items():
            self._new[path].entries = Raw(msgspec.msgpack.encode(entries))
        return [difference for path in self._differing() for difference in self._differences(path)]

    def save(self) -> None:
        """Make this the look that the next one is compared with. Call it after `differences`."""
        if self._differing():
            write_bytes(self._file, msgspec.msgpack.encode(self._new))

    def _differing(self) -> set[bytes]:
        return {*self._changed, *(self._old.keys() - self._new.keys())}

    def _visit(self, path: bytes, rules: int) -> Directory:
        found = _statuses(self._root + path)
        stamps = tuple(map(_stamp, found.values()))
        for name in IGNORE_FILES:
            if name in found:
                rules = hash((rules, _stamp(found[name])))
        if ".git" in found:
            rules = hash((rules, self._stamp_at(path + b".git/info/exclude")))
        names = zlib.crc32(os.fsencode("/".join(found)))  # Python's own hash of text differs in each process
        stamp, known = hash((rules, names, stamps)), self._old.get(path)
        if known and known.stamp == stamp:
            return known
        old = _ENTRIES.decode(known.entries) if known else {}
        entries = self._changed[path] = {}
        for spelled, status in found.items():
            entry = old.get(name_bytes := os.fsencode(spelled))
            if not (entry and known and entry.stamp == _stamp(status) and known.rules == rules):
                entry = self._entry(path, spelled, status, entry)
            if entry:
                entries[name_bytes] = entry
        kept = {name: entry for name, entry in entries.items() if not entry.skipped}
        folders = [name for name, entry in kept.items() if stat.S_ISDIR(entry.mode)]
        settled = all(status.st_ctime_ns < self._settled for status in found.values())
        size = sum(entry.size for entry in kept.values())
        return Directory(stamp if settled else 0, rules, len(kept), size, folders, Raw())

    def _entry(
        self, folder: bytes, name: str, status: os.stat_result, old: ListedFile | None
    ) -> ListedFile | None:
        path, mode, stamp = folder + os.fsencode(name), status.st_mode, _stamp(status)
        is_folder = stat.S_ISDIR(mode)
        if not (is_folder or stat.S_ISREG(mode) or stat.S_ISLNK(mode)):
            return None
        if self._guard.closes(status):
            return ListedFile(0, mode, skipped=_GUARDED)
        # Even `git status` writes in .git, so only a move of HEAD counts as a change.
        if name in VERSION_FOLDERS:
            return ListedFile(self._stamp_at(path + b"/logs/HEAD"), mode, skipped="commits and branches")
        if is_ignored(os.fsdecode(self._root + path) + "/" * is_folder, self._ignores_in(folder)):
            return ListedFile(stamp, mode, skipped=IGNORED)
        if is_folder and (name == "__pycache__" or os.path.lexists(self._root + path + b"/CACHEDIR.TAG")):
            return ListedFile(stamp, mode, skipped=IGNORED)  # or a mere test run would show as a change
        if is_folder:
            readable = os.access(self._root + path, os.R_OK | os.X_OK)
            return ListedFile(stamp, mode, skipped="" if readable else "unreadable")
        if status.st_size > MAX_FILE_BYTES:
            return ListedFile(stamp, mode, skipped=f"over {MAX_FILE_BYTES // 2**20} MiB")
        if old and old.stamp == stamp and not old.skipped:
            return old
        entry = ListedFile(stamp if status.st_ctime_ns < self._settled else 0, mode, status.st_size)
        entry.blob = old.blob if old else ""
        self._unread.append((path, entry, status))
        return entry

    def _ignores_in(self, path: bytes) -> Ignores:
        if path not in self._ignores:
            above = self._ignores_in(_split(path)[0]) if path else self._above
            self._ignores[path] = ignores_of(Path(os.fsdecode(self._root + path))) + above
        return self._ignores[path]

    def _stamp_at(self, path: bytes) -> int:
        try:
            return _stamp(os.lstat(self._root + path))
        except OSError:
            return 0

    def _differences(self, path: bytes) -> Iterator[PathChange]:
        old, new = _entries(self._old, path), _entries(self._new, path)
        if old is None or new is None:
            return
        for name in old.keys() | new.keys():
            before, after = old.get(name, ListedFile(0)), new.get(name, ListedFile(0))
            if skipped := after.skipped or before.skipped:
                both_stamped = before.stamp and after.stamp and before.stamp != after.stamp
                if skipped != _GUARDED and (both_stamped or before.mode != after.mode):
                    yield PathChange(path + name, before.version, after.version, skipped)
            elif (before.mode, before.blob) != (after.mode, after.blob):
                yield PathChange(path + name, before.version, after.version)


def _entries(listing: Listing, path: bytes) -> Entries | None:
    """A folder's entries: empty if it does not exist, and None if it was not looked into."""
    if path in listing:
        return _ENTRIES.decode(listing[path].entries)
    parent, name = _split(path)
    above = _entries(listing, parent) if path else None
    skipped = above is None or (name in above and above[name].skipped and stat.S_ISDIR(above[name].mode))
    return None if skipped else {}


def _split(folder: bytes) -> tuple[bytes, bytes]:
    parent, slash, name = folder[:-1].rpartition(b"/")
    return parent + slash, name


def _statuses(folder: bytes) -> dict[str, os.stat_result]:
    """The status of each entry of a folder. What a running command deletes meanwhile is left out."""
    found = {}
    with suppress(FileNotFoundError, NotADirectoryError):
        descriptor = os.open(folder[:-1] or b"/", os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        try:
            for name in os.listdir(descriptor):  # noqa: PTH208
                try:
                    found[name] = os.lstat(name, dir_fd=descriptor)
                except FileNotFoundError:
                    continue
        finally:
            os.close(descriptor)
    return found


def _stamp(status: os.stat_result) -> int:
    return hash((status.st_ino, status.st_mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
