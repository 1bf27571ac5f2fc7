"""The path by which a home's socket is bound and reached."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from wildgecu_tui.home.home import Home

_MAX_PATH_BYTES = 100  # sun_path holds 104 on macOS and 108 on Linux


@contextmanager
def socket_address(home: Home) -> Iterator[str]:
    """The socket always lies in the home. A path that is too long is reached through a passing link."""
    if len(bytes(home.socket_file)) <= _MAX_PATH_BYTES:
        yield str(home.socket_file)
        return
    import tempfile

    with tempfile.TemporaryDirectory(dir="/tmp") as folder:  # $TMPDIR can be long too
        link = Path(folder, "home")
        link.symlink_to(home.root)
        yield str(link / home.socket_file.name)
