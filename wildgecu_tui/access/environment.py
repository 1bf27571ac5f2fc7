"""Which variables a child process is given."""

import os
import re
import shutil
from collections.abc import Mapping
from functools import lru_cache

from wildgecu_tui.home.env import read_dotenv
from wildgecu_tui.home.home import Home

# Nobody is there to close an editor or a pager, or to type a password.
UNATTENDED = {"GIT_EDITOR": "true", "GIT_TERMINAL_PROMPT": "0", "PAGER": "cat", "TERM": "dumb"}
_NEVER_SECRET = ("HOME", "PATH", "USER", "LOGNAME", "SHELL", "LANG", "LC_ALL", "TMPDIR", "TZ")
# A key can have any name, so the sandbox is given only the names that builds are known to read.
_FOR_BUILDS = re.compile(
    r"PWD|CI|NO_COLOR|LANGUAGE|EMAIL|VIRTUAL_ENV|JAVA_HOME|SDKROOT|DEVELOPER_DIR|XDG_(CONFIG|DATA)_HOME"
    r"|CC|CXX|(C|CXX|CPP|LD|MAKE)FLAGS|(C|LIBRARY_|LD_LIBRARY_|PKG_CONFIG_)PATH|GO(ROOT|FLAGS|PROXY|TOOLCHAIN)"
    r"|(LC_|PYTHON|PYENV_|PIP_|UV_|CONDA_|NODE_|NPM_CONFIG_|NVM_|COREPACK_|VOLTA_|CARGO_|RUST|ASDF_|MISE_).*"
    r"|GIT_(AUTHOR|COMMITTER)_.*|.*(SSL_CERT_(FILE|DIR)|_CA_BUNDLE|_CAINFO)",
    re.IGNORECASE,
)
_KEY_NAME = re.compile(r"token|secret|passw|credential|auth(?!or(?!iz))|key|header|cookie", re.IGNORECASE)
_LOGIN_IN_URL = re.compile(r"(?<=://)[^/\s]*@")


def child_environment(home: Home, environ: Mapping[str, str] | None = None) -> dict[str, str]:
    """The user's environment (by default, the engine's own), without the values of `.env`."""
    secrets = read_dotenv(home)
    telling = {value for value in secrets.values() if len(value) >= 8}
    environ = os.environ if environ is None else environ
    hidden = {name for name, value in environ.items() if secrets.get(name) == value or value in telling}
    return {name: value for name, value in environ.items() if name not in hidden or name in _NEVER_SECRET}


def confined_environment(env: Mapping[str, str]) -> dict[str, str]:
    """The part of a child's environment that a confined command gets."""
    return {name: _LOGIN_IN_URL.sub("", value) for name, value in env.items() if _is_passed_on(name)}


@lru_cache(maxsize=1024)
def _is_passed_on(name: str) -> bool:
    if name in _NEVER_SECRET or name in UNATTENDED:
        return True
    return bool(_FOR_BUILDS.fullmatch(name)) and not _KEY_NAME.search(name)


def without_keys(settings: str) -> str:
    """The text of a settings file, without the lines that set a key and the logins in its addresses."""
    kept = []
    for line in _LOGIN_IN_URL.sub("", settings).splitlines(keepends=True):
        name, is_set, _ = line.partition("=")
        if not (is_set and _KEY_NAME.search(name)):
            kept.append(line)
    return "".join(kept)


def system_program(name: str) -> str | None:
    """Find a program to run outside the sandbox.

    PATH is not trusted, as commands may write to its folders.
    """
    return shutil.which(name, path="/usr/bin:/bin:/usr/local/bin:/run/current-system/sw/bin")
