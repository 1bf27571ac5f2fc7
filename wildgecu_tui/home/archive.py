"""The archives that backups and exported agents travel in: a gzipped tar of plain files and folders.

The manifest is the last member, so an archive that was cut short has none.
"""

import gzip
import io
import os
import shutil
import stat
import tarfile
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path
from typing import IO, Literal, NamedTuple, cast

import msgspec
from msgspec import Struct

from wildgecu_tui._version import __version__
from wildgecu_tui.home.files import FileError
from wildgecu_tui.text import binary_size, one_line

ArchiveKind = Literal["backup", "agent"]
_Members = Iterator[tuple[str, tarfile.TarInfo, IO[bytes] | None]]  # each with its path and content

MANIFEST = "wildgecu-archive.json"
_FORMAT = 1
_MAX_MANIFEST_BYTES = 32 * 2**20
_MAX_DEPTH = 200
_CHUNK = 64 * 1024  # also the most that one header may take
# An archive may unpack to this much, or to this many times its own size.
_FREE_BYTES, _MAX_RATIO = 64 * 2**20, 100
# What the libraries raise on bytes that they cannot make sense of.
_DAMAGE = (
    tarfile.TarError,
    gzip.BadGzipFile,
    zlib.error,
    EOFError,
    ValueError,
    ArithmeticError,
    LookupError,
    RecursionError,
)
_HINTS = {
    "backup": "this is a backup of a home. Use `wildgecu restore`.",
    "agent": "this is an exported agent. Use `wildgecu agent import`.",
}


class ArchiveLimits(NamedTuple):
    size: int  # in bytes, unpacked
    entries: int


LIMITS = {"backup": ArchiveLimits(256 * 2**30, 2_000_000), "agent": ArchiveLimits(2**29, 120_000)}


class Manifest(Struct):
    kind: ArchiveKind
    source: str  # the home's path, or the agent's name
    links: list[tuple[str, str]] = []  # each with its target, as `urllib.parse.quote` spells them
    version: str = __version__
    format: int = _FORMAT


class Packer:
    def __init__(self, tar: tarfile.TarFile) -> None:
        self._tar = tar
        self.entries = 0

    def add(self, name: str, content: bytes | IO[bytes] | None, like: os.stat_result | None = None) -> None:
        """Add a file, or a folder if `content` is None.

        The mode, the time and an open file's size are taken from `like`.
        """
        member = tarfile.TarInfo(name)
        member.mode = stat.S_IMODE(like.st_mode) if like else 0o600
        nanoseconds = like.st_mtime_ns if like else time.time_ns()
        # The time keeps its nanoseconds, or a job's `watch` would take a restored file for a changed one.
        member.pax_headers = {"mtime": f"{Decimal(nanoseconds).scaleb(-9):f}"}
        if content is None:
            member.type = tarfile.DIRTYPE
        elif isinstance(content, bytes):
            member.size, content = len(content), io.BytesIO(content)
        elif like:
            member.size = like.st_size
        self._tar.addfile(member, content)
        self.entries += 1


def pack(file: Path, manifest: Manifest, fill: Callable[[Packer], object]) -> None:
    """Write the archive whole or not at all, for its owner alone. It replaces only one of its own kind."""
    target, label = Path(os.path.realpath(file)), f"wildgecu-{manifest.kind}.tar"
    if target.exists() and not _may_replace(target, label):
        raise FileError(file, "something else has this name already. Choose another.")
    partial = target.with_name(f".packing-{os.urandom(6).hex()}")
    try:
        # An archive that compresses so well that `unpack` would refuse it is written again, uncompressed.
        for level in (3, 0):
            partial.touch(mode=0o600)
            with partial.open("wb") as raw:
                with (
                    gzip.GzipFile(label, "wb", level, raw) as zipped,
                    tarfile.TarFile(None, "w", zipped) as tar,
                ):
                    fill(packer := Packer(tar))
                    packer.add(MANIFEST, msgspec.json.encode(manifest))
                raw.flush()
                os.fsync(raw.fileno())
            if tar.offset > LIMITS[manifest.kind].size or packer.entries > LIMITS[manifest.kind].entries:
                raise _too_large(file, manifest.kind)
            if tar.offset + _CHUNK <= _most_from(partial.stat().st_size):
                break
        partial.replace(target)
    except OSError as error:
        raise FileError(file, f"cannot be written ({error.strerror or error}).") from error
    finally:
        partial.unlink(missing_ok=True)


class Archive:
    """An archive that has been read to its end, and found sound. Only `unpack` writes anything."""

    def __init__(self, file: Path, kind: ArchiveKind) -> None:
        self.file, self._kind = file, kind
        self.names: dict[str, bool] = {}  # whether each is a folder
        self.size = 0
        if not file.is_file():
            raise FileError(file, "this is not a file." if file.exists() else "there is no such file.")
        manifest = b""
        with self._members() as members:
            for name, member, content in members:
                if name in self.names or (name == MANIFEST and manifest):
                    raise self.refusal(f"it holds {one_line(name)} twice")
                if name == MANIFEST and content:
                    manifest = content.read(_MAX_MANIFEST_BYTES)
                else:
                    self.names[name], self.size = member.isdir(), self.size + member.size
        self.manifest = self._decode(manifest)
        for name in self.names:
            if not all(self.names.get(str(parent), True) for parent in Path(name).parents):
                raise self.refusal(f"{one_line(name)} lies inside a file")

    def refusal(self, reason: str) -> FileError:
        return FileError(self.file, f"this archive is refused, since {reason}. Nothing was written.")

    def checked_path(self, name: str) -> str:
        """The name in its plain spelling, if it stays inside the folder that it is unpacked in."""
        parts = [part for part in name.split("/") if part not in ("", ".")]
        if name.startswith("/") or ".." in name.replace("\\", "/").split("/") or "\0" in name:
            raise self.refusal(f"it names a path outside its folder ({one_line(name)})")
        if len(parts) > _MAX_DEPTH or any(len(os.fsencode(part)) > 255 for part in parts):
            raise self.refusal(f"a path in it is too long ({one_line(name)})")
        return "/".join(parts)

    def unpack(self, folder: Path) -> None:
        """Unpack into `folder`, which must be new, so that it holds no link that could lead elsewhere."""
        if self.size > (free := shutil.disk_usage(folder).free):
            sizes = f"{binary_size(self.size)}, and the disk has {binary_size(free)} free"
            raise self.refusal(f"it is too large: it unpacks to {sizes}")
        with self._members() as members:
            for name, member, content in members:
                if name == MANIFEST:
                    continue
                if name not in self.names:
                    raise self.refusal("it changed while it was being read")
                (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
                if content is None:
                    path.mkdir(exist_ok=True)
                    path.chmod(member.mode & 0o755 | 0o700)
                    continue
                with path.open("xb") as file:
                    shutil.copyfileobj(content, file, _CHUNK)
                path.chmod(member.mode & 0o775 | 0o400)
                os.utime(path, ns=(time.time_ns(), _nanoseconds(member)))

    @contextmanager
    def _members(self) -> Iterator[_Members]:
        with self.file.open("rb") as raw:
            zipped = raw.peek(2)[:2] == b"\x1f\x8b"  # a browser may have unzipped it
            most = min(LIMITS[self._kind].size, _most_from(os.fstat(raw.fileno()).st_size))
            too_large = _too_large(self.file, self._kind)
            stream = _BoundedStream(gzip.GzipFile(fileobj=raw) if zipped else raw, most, too_large)
            try:
                yield self._each(stream, most)
                while stream.read(_CHUNK):  # gzip compares its checksum only at the end
                    pass
            except _DAMAGE as error:
                raise self.refusal("it is damaged, or WildGecu did not make it") from error

    def _each(self, stream: "_BoundedStream", most: int) -> _Members:
        tar = tarfile.TarFile(None, "r", cast(IO[bytes], stream))
        for count, member in enumerate(tar):
            name = self.checked_path(member.name)
            if count >= LIMITS[self._kind].entries or not 0 <= member.size <= most - member.offset_data:
                raise _too_large(self.file, self._kind)
            if member.issparse() or not (member.isdir() or (member.isreg() and name)):
                raise self.refusal(
                    f"{one_line(name)} is a link or a device, and could lead outside its folder"
                )
            _nanoseconds(member)  # This raises for an invalid time now, before anything is written.
            stream.in_header = False
            if name:
                yield name, member, tar.extractfile(member)
            stream.in_header = True

    def _decode(self, text: bytes) -> Manifest:
        try:
            manifest = msgspec.json.decode(text, type=Manifest)
        except (ValueError, RecursionError) as error:
            raise self.refusal("it is damaged, or WildGecu did not make it") from error
        if manifest.format > _FORMAT:
            raise self.refusal("a newer WildGecu made it. Upgrade to open it")
        if manifest.kind != self._kind:
            raise FileError(self.file, _HINTS[manifest.kind])
        return manifest


class _BoundedStream:
    """Limits how much `tarfile` reads, and stops it from seeking back.

    It trusts the sizes in a header, so a crafted one could make it read any amount, or loop for ever.
    """

    def __init__(self, stream: io.BufferedIOBase, most: int, too_large: FileError) -> None:
        self._stream, self._most, self._too_large = stream, most, too_large
        self.in_header = True

    def tell(self) -> int:
        return self._stream.tell()

    def seekable(self) -> bool:
        return True

    def seek(self, position: int) -> int:
        if position < self.tell():
            raise tarfile.ReadError("a member begins before the last one ends")
        return self._stream.seek(position)

    def read(self, size: int) -> bytes:
        if size < 0 or (self.in_header and size > _CHUNK):
            raise tarfile.ReadError("a header is too long")
        if self.tell() > self._most:
            raise self._too_large
        return self._stream.read(size)


def _nanoseconds(member: tarfile.TarInfo) -> int:
    seconds = Decimal(member.pax_headers.get("mtime", member.mtime))
    return int(min(max(seconds, Decimal(0)), Decimal(2**33)).scaleb(9))


def _most_from(packed_bytes: int) -> int:
    return max(_FREE_BYTES, packed_bytes * _MAX_RATIO)


def _may_replace(file: Path, label: str) -> bool:
    """Whether the file is an archive with this label, or is empty, as `mktemp` leaves it.

    The label is the file name that gzip stores after its first ten bytes.
    """
    if not file.is_file():
        return False
    with file.open("rb") as opened:
        start = opened.read(10 + len(label))
    return not start or start[10:] == label.encode()


def _too_large(file: Path, kind: ArchiveKind) -> FileError:
    size, entries = LIMITS[kind]
    return FileError(
        file,
        f"this archive is too large. It may hold {entries:,} files and {binary_size(size)}, "
        f"and unpack to {_MAX_RATIO} times its own size. Nothing was written.",
    )
