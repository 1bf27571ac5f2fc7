"""The path by which a home's socket is bound and reached."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from wildgecu_tui.home.home import Home

_MAX_PATH_BYTES = 100  # sun_path holds 104 on macOS and 108 on Linux


def socket_address(home: Home) -> AbstractContextManager[str]:
    """The engine's socket always lies in the home."""
    return short_address(home.socket_file)


@contextmanager
def short_address(socket: Path) -> Iterator[str]:
    """A path that is too long for a socket is reached through a passing link."""
    if len(bytes(socket)) <= _MAX_PATH_BYTES:
        yield str(socket)
        return
    import tempfile

    with tempfile.TemporaryDirectory(dir="/tmp") as folder:  # $TMPDIR can be long too
        link = Path(folder, "home")
        link.symlink_to(socket.parent)
        yield str(link / socket.name)
