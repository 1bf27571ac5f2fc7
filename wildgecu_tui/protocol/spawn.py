"""Starting an engine process. It imports little, so that `chat -p` can call it before anything else."""

import os
import subprocess
import sys

from wildgecu_tui.errors import UserError
from wildgecu_tui.home.home import Home
from wildgecu_tui.text import encodable

ALREADY_RUNNING = 3  # the exit code of an engine that found the lock taken


def spawn_engine(home: Home, *, daemon: bool = False) -> subprocess.Popen[bytes]:
    """Start an engine that outlives this process. Its stderr, until it is up, says why it failed."""
    home.create()
    return subprocess.Popen(
        # -P: a module in the home, where agents write, must not shadow one of ours.
        [sys.executable, "-P", "-m", "wildgecu_tui.engine", str(home.root), "daemon" if daemon else "worker"],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        cwd=home.root,
        start_new_session=True,
    )


def spawn_early(home: Home) -> subprocess.Popen[bytes] | None:
    """If no engine seems to be up, start one on another core while the caller loads the rest of itself.

    Give the result to `launch.connect`, which reports whatever went wrong here.
    """
    try:
        return None if home.socket_file.exists() else spawn_engine(home)
    except (UserError, OSError):
        return None


def client_environment() -> dict[str, str]:
    """This process's environment, less what JSON cannot carry."""
    return {name: value for name, value in os.environ.items() if encodable(name + value) == name + value}
