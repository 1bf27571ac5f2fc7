"""The errors that users are meant to read."""

import errno

# These messages are looked up by SQLite's result code, so that a command which never opens the database need
# not import sqlite3.
_DAMAGED = (
    "state.db is damaged. Run `wildgecu stop`, then restore a backup, "
    "or move the file away to start with an empty history."
)
_DATABASE_TROUBLES = {
    5: "Another process has kept state.db locked for ten seconds. Try again when it has finished.",
    8: "state.db cannot be written. Make the home folder writable.",
    10: "state.db cannot be read or written. Check the disk, and that it has room.",
    11: _DAMAGED,
    13: "The disk is full, so that was not saved. Free some space, then try again.",
    14: "state.db cannot be opened. Check that the home folder is writable.",
    26: _DAMAGED,
}


class UserError(Exception):
    """An expected failure. Its message is a line or two: what went wrong, then the next step."""


def is_expected(error: BaseException) -> bool:
    """Whether the cause lies with the user's files or machine, so that a traceback would not help."""
    return isinstance(error, UserError | OSError) or _database_trouble(error) is not None


def is_passing(error: BaseException) -> bool:
    """Whether a write failed on a locked state.db or a full disk, so that it may succeed later."""
    cause = error.__cause__ if isinstance(error, UserError) and error.__cause__ else error
    if isinstance(cause, OSError):
        return cause.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    return getattr(cause, "sqlite_errorcode", 0) & 0xFF in (5, 10, 13)


def explain(error: BaseException) -> str:
    """A line for the user about any error, expected or not."""
    if isinstance(error, UserError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return _database_trouble(error) or f"{type(error).__name__}: {error}"


def _database_trouble(error: BaseException) -> str | None:
    return _DATABASE_TROUBLES.get(getattr(error, "sqlite_errorcode", 0) & 0xFF)
