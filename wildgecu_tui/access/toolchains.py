"""What the user's programs need in a sandbox: their files, their settings, and caches of their own."""

import hashlib
import os
import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from wildgecu_tui.access.environment import without_keys
from wildgecu_tui.access.repository import GitSettings, entries, links_in, real
from wildgecu_tui.access.view import View, inside, resolve

# Shims and virtual environments lead into these, which a look at PATH does not show.
_VERSION_FOLDERS = (
    *(".pyenv", ".rustup", ".nvm", ".volta", ".asdf", ".rbenv", ".sdkman/candidates", ".tool-versions"),
    *(f".local/share/{name}" for name in ("uv/python", "uv/tools", "mise", "fnm")),
)
_NAMING_A_PATH = (
    *("PYENV_ROOT", "RUSTUP_HOME", "NVM_DIR", "UV_PYTHON_INSTALL_DIR", "JAVA_HOME", "GOROOT"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"),
)
_BESIDE_BIN = ("lib", "lib64", "libexec", "include", "share", "ssl", "pyvenv.cfg")
_SETTINGS = (
    ".npmrc",
    ".pip/pip.conf",
    ".config/pip/pip.conf",
    ".config/uv/uv.toml",
    ".config/mise/config.toml",
)
_CACHES = {
    "XDG_CACHE_HOME": "",
    "XDG_STATE_HOME": "state",
    "UV_CACHE_DIR": "uv",
    "PIP_CACHE_DIR": "pip",
    "npm_config_cache": "npm",
    "YARN_CACHE_FOLDER": "yarn",
    "GOPATH": "go",
    "GOCACHE": "go-build",
    "GRADLE_USER_HOME": "gradle",
}
# The keys for signing are hidden, and whatever git leaves running would be ended with the command.
_GIT = {"commit.gpgSign": "false", "tag.gpgSign": "false", "gc.autoDetach": "false"}
_UNUSED_SECONDS = 30 * 86400


def show_programs(view: View, env: Mapping[str, str], system: tuple[str, ...]) -> None:
    """Show the programs on PATH, and what they need. `system` are the folders that are shown anyway."""
    user = str(Path.home())
    needed = [f"{user}/{name}" for name in _VERSION_FOLDERS] + [env.get(name, "") for name in _NAMING_A_PATH]
    for folder in dict.fromkeys(env.get("PATH", "").split(os.pathsep)):
        if folder.startswith("/") and view.access(view.real(folder)) != "write":
            with suppress(OSError):
                needed += _needs(folder, os.stat(folder).st_mtime_ns, user, system)  # noqa: PTH116
    for path in dict.fromkeys(needed):
        if path.startswith("/") and os.path.lexists(path) and not inside(user, view.real(path)):
            view.show(path)


@lru_cache(maxsize=256)
def _needs(folder: str, _changed: int, user: str, system: tuple[str, ...]) -> list[str]:
    """A folder on PATH, the programs that it links to, and the libraries that lie beside them."""

    def is_program(path: Path) -> bool:
        return os.access(path, os.X_OK) and path.is_file()

    def is_elsewhere(path: Path) -> bool:
        target = resolve(path)[0]
        return inside(target, user) or not any(inside(target, each) for each in system)

    if not any(map(is_program, entries(Path(folder)))):
        return []
    linked = [each for each in links_in(Path(folder)) if is_program(each) and is_elsewhere(each)]
    folders = {real(Path(folder)), *(real(each).parent for each in linked)}
    bins = [each for each in folders if each.name in ("bin", "sbin") and is_elsewhere(each)]
    beside = [path for each in bins for path in _beside(each, Path(user))]
    return [str(path) for path in (folder, *bins, *beside, *linked)]


def _beside(folder: Path, user: Path) -> Iterator[Path]:
    for name in _BESIDE_BIN:
        path = folder.with_name(name)
        personal = folder.parent == real(user) or path == real(user) / ".local/share"
        if path.exists() and not path.is_symlink() and not personal:
            yield path


def show_settings(view: View, env: Mapping[str, str], git: GitSettings) -> None:
    """Show the user's settings, such as a mirror or an author's name, but not the keys among them."""
    user = Path.home()
    named = [
        value
        for pairs in git.values()
        for key, value in pairs
        if key in ("core.excludesfile", "core.hookspath")
    ]
    for name in ("~/.config/git/ignore", "~/.config/git/attributes", *named):
        if name.startswith(("/", "~/")):
            view.show(name if name.startswith("/") else f"{user}{name[1:]}")
    for file in (*map(str, git), str(_cargo_settings(env)), *(f"{user}/{name}" for name in _SETTINGS)):
        if os.path.isfile(file) and view.access(view.real(file)) == "hidden":  # noqa: PTH113
            with suppress(OSError):
                text = os.fsdecode(Path(file).read_bytes())
                if (shown := view.show(file)) and (kept := without_keys(text)) != text:
                    view.copies[shown] = os.fsencode(kept)


def private_root() -> Path:
    return real(Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "wildgecu/sandbox")


def private_folder(*owner: object) -> Path:
    """Where one agent's commands in one working folder keep temporary files and caches.

    Nothing outside the sandbox uses these, and no other project does, since a command could poison them.
    """
    folder = private_root() / hashlib.sha256(repr(owner).encode()).hexdigest()[:16]
    if not folder.exists():
        for old in entries(folder.parent):
            with suppress(OSError):
                if time.time() - old.stat().st_mtime > _UNUSED_SECONDS:
                    shutil.rmtree(old)
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    os.utime(folder)
    return folder


def give_caches(view: View, env: Mapping[str, str], private: Path) -> dict[str, str]:
    """Makes the private folders writable, and returns the environment that sends programs there."""
    for name in ("tmp", "cache", "cargo"):
        (private / name).mkdir(exist_ok=True)
        view.paths[f"{private}/{name}"] = "write"
    with suppress(FileExistsError):
        (private / "cargo/config.toml").symlink_to(_cargo_settings(env))
    own = {name: f"{private}/cache/{folder}".rstrip("/") for name, folder in _CACHES.items()}
    own |= {"TMPDIR": f"{private}/tmp", "CARGO_HOME": f"{private}/cargo", "UV_LINK_MODE": "copy"}
    own["GIT_CONFIG_COUNT"] = str(len(_GIT))
    for number, (key, value) in enumerate(_GIT.items()):
        own |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return {name: value for name, value in env.items() if name.lower() not in own} | own


def _cargo_settings(env: Mapping[str, str]) -> Path:
    return Path(env.get("CARGO_HOME") or Path.home() / ".cargo", "config.toml").absolute()
