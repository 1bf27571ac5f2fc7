"""Reading and atomically writing the files that people edit."""

import io
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from wildgecu_tui.errors import UserError

MAX_BYTES = 1024 * 1024


class FileError(UserError):
    """A file cannot be read, understood or written."""

    def __init__(self, path: Path, problem: str, line: int | None = None) -> None:
        super().__init__(f"{path}, line {line}: {problem}" if line else f"{path}: {problem}")
        self.path = path
        self.problem = problem
        self.line = line


def read_text(
    path: Path, *, limit: int = MAX_BYTES, newline: str | None = None, pipe_ok: bool = False
) -> str:
    """The file's text without a BOM and with plain line ends. A missing file is empty.

    A pipe can keep its reader waiting for ever, so it is read only where a user has just named it.
    """
    try:
        if not pipe_ok and not stat.S_ISREG(path.stat().st_mode):
            raise FileError(path, "this is not a regular file. Move it away.")
        with path.open("rb") as file:
            data = file.read(limit + 1)
        if len(data) > limit:
            raise _too_large(path, limit)
        return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig", newline=newline).read()
    except FileNotFoundError:
        return ""
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise FileError(path, "this is not UTF-8 text. Save the file as UTF-8.", line) from error
    except OSError as error:
        raise FileError(path, f"cannot be read ({error.strerror}).") from error


def write_text(path: Path, text: str, *, mode: int | None = None) -> None:
    """Write a file that `read_text` can read back."""
    data = text.encode(errors="replace")
    if len(data) > MAX_BYTES:
        raise _too_large(path, MAX_BYTES)
    write_bytes(path, data, mode=mode)


def write_bytes(path: Path, data: bytes, *, mode: int | None = None) -> None:
    """Replace the file whole or not at all. A symlink stays one, and the mode stays unless given."""
    target = Path(os.path.realpath(path))
    partial = target.with_name(f".{os.urandom(6).hex()}.tmp")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        if mode is None and target.exists():
            mode = stat.S_IMODE(target.stat().st_mode)
        descriptor = os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666 if mode is None else mode)
        try:
            with os.fdopen(descriptor, "wb") as file:
                if mode is not None:
                    os.fchmod(descriptor, mode)  # the umask has narrowed it
                file.write(data)
                file.flush()
                os.fsync(descriptor)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise FileError(path, f"cannot be written ({error.strerror}). It is unchanged.") from error


@contextmanager
def taking_turns(folder: Path) -> Iterator[None]:
    """Let one process at a time look for a free name in the folder and take it."""
    import fcntl

    folder.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # some network disks lock no folders
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _too_large(path: Path, limit: int) -> FileError:
    return FileError(path, f"this is over the limit of {limit // 2**20} MiB. Make it smaller.")


def anchor_links(source: Path, copy: Path) -> None:
    """In the copy of a folder, make each relative link that leaves the folder absolute, so it still works."""
    for link in [path for path in copy.rglob("*") if path.is_symlink()]:
        target = Path(os.path.realpath(source / link.relative_to(copy)))
        if not link.readlink().is_absolute() and not target.is_relative_to(os.path.realpath(source)):
            link.unlink()
            link.symlink_to(target)
