"""The daemon as a service of systemd or launchd."""

import hashlib
import os
import platform
import plistlib
import re
import shlex
import subprocess
import sys
from pathlib import Path

from wildgecu_tui.errors import UserError
from wildgecu_tui.home.home import Home
from wildgecu_tui.text import one_line

_STOP_SECONDS = 30  # Running work gets ten seconds, and then has to be wound down.
_RESTART_SECONDS = 10
# The variables that the service gets. No others are copied, since its file is no place for keys.
# XDG_CACHE_HOME says where downloaded models are.
_VARIABLES = ("PATH", "LANG", "XDG_CACHE_HOME")
_ALTERNATIVE = "`wildgecu start` runs the daemon until you log out or reboot."


class Systemd:
    advice = "To keep it running after you log out, run `loginctl enable-linger`."

    def __init__(self, home: Home) -> None:
        self._home = home
        self.name = f"wildgecu-{_fingerprint(home)}.service"
        config = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
        self.file = config / "systemd" / "user" / self.name
        self.inspection = f"journalctl --user -u {self.name}"

    def text(self) -> str:
        command = _command(self._home)
        if re.search(r"[\"'\\$*?\[\x00-\x1f]", command[0]):  # systemd takes no such program name
            command = ["/bin/sh", "-c", 'exec "$0" "$@"', *command]
        lines = [
            "[Unit]",
            f"Description=WildGecu daemon for {_quoted(str(self._home.root))}",
            "",
            "[Service]",
            f"ExecStart={' '.join(_quoted(word).replace('$', '$$') for word in command)}",
            *(f"Environment={_quoted(f'{name}={value}')}" for name, value in _environment().items()),
            "# `wildgecu stop` ends it with status 0, so it stays stopped.",
            "Restart=on-failure",
            f"RestartSec={_RESTART_SECONDS}",
            "# Only the engine gets SIGTERM, so the commands that it runs have time to finish.",
            "KillMode=mixed",
            f"TimeoutStopSec={_STOP_SECONDS}",
            "# When one of its commands is killed for using too much memory, the daemon stays.",
            "OOMPolicy=continue",
            "",
            "[Install]",
            "WantedBy=default.target",
        ]
        return "\n".join(lines) + "\n"

    def check(self) -> None:
        if trouble := _attempt("systemctl", "--user", "show-environment"):
            raise UserError(
                f"There is no systemd user session here ({trouble}).\n{_ALTERNATIVE} "
                "Any other supervisor can run `wildgecu start --foreground`."
            )

    def start(self) -> None:
        _run("systemctl", "--user", "daemon-reload")
        _run("systemctl", "--user", "enable", self.name)
        self.restart()

    def restart(self) -> None:
        """Restart the service, or start it if it is not running."""
        _run("systemctl", "--user", "restart", self.name)

    def remove(self) -> None:
        _run("systemctl", "--user", "disable", "--now", self.name)
        self.file.unlink(missing_ok=True)
        _run("systemctl", "--user", "daemon-reload")


class Launchd:
    advice = "It runs while you are logged in."

    def __init__(self, home: Home) -> None:
        self._home = home
        self.name = f"wildgecu.{_fingerprint(home)}"
        self.file = Path.home() / "Library" / "LaunchAgents" / f"{self.name}.plist"
        self._domain = f"gui/{os.getuid()}"
        self._target = f"{self._domain}/{self.name}"
        self.inspection = f"launchctl print {self._target}"

    def text(self) -> str:
        agent = {
            "Label": self.name,
            "ProgramArguments": _command(self._home),
            "EnvironmentVariables": _environment(),
            "RunAtLoad": True,
            "KeepAlive": {"SuccessfulExit": False},  # so it stays stopped after `wildgecu stop`
            "ThrottleInterval": _RESTART_SECONDS,
            "ExitTimeOut": _STOP_SECONDS,
        }
        return plistlib.dumps(agent, sort_keys=False).decode()

    def check(self) -> None:
        if trouble := _attempt("launchctl", "print", self._domain):
            raise UserError(
                f"launchd has no desktop session for you ({trouble}).\n"
                f"Log in at the Mac itself and try again. {_ALTERNATIVE}"
            )

    def start(self) -> None:
        _attempt("launchctl", "bootout", self._target)  # fails unless an earlier version is loaded
        _run("launchctl", "enable", self._target)
        _run("launchctl", "bootstrap", self._domain, str(self.file))

    def restart(self) -> None:
        """Restart the service, or start it if it is not running or not loaded."""
        if _attempt("launchctl", "kickstart", "-k", self._target):
            self.start()

    def remove(self) -> None:
        _attempt("launchctl", "bootout", self._target)
        self.file.unlink(missing_ok=True)


def service_manager(home: Home) -> Systemd | Launchd:
    return Launchd(home) if platform.system() == "Darwin" else Systemd(home)


def _fingerprint(home: Home) -> str:
    return hashlib.sha256(bytes(home.root)).hexdigest()[:8]


def _command(home: Home) -> list[str]:
    return [sys.executable, "-P", "-m", "wildgecu_tui", "--home", str(home.root), "start", "--foreground"]


def _environment() -> dict[str, str]:
    return {name: os.environ[name] for name in _VARIABLES if os.environ.get(name)}


def _quoted(word: str) -> str:
    """One word of a unit file."""
    if re.fullmatch(r"[\w/.:=+-]+", word, re.ASCII):
        return word
    escaped = word.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%")
    return '"' + re.sub(r"[\x00-\x1f\x7f]", lambda match: f"\\x{ord(match[0]):02x}", escaped) + '"'


def _run(*command: str) -> None:
    if trouble := _attempt(*command):
        raise UserError(f"`{shlex.join(command)}` failed ({trouble}). Put that right, and try again.")


def _attempt(*command: str) -> str:
    """Run a command, and return what went wrong, or nothing if it succeeded."""
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, errors="replace")
    except FileNotFoundError:
        return f"{command[0]} is not installed"
    if done.returncode:
        return one_line(done.stderr, 200).rstrip(".") or f"exit code {done.returncode}"
    return ""
