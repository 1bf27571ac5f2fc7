"""The sandbox on macOS: `sandbox-exec`, with a profile that is written for each command."""

import socket
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from wildgecu_tui.access.loopback import Loopback
from wildgecu_tui.access.proxy import Proxy
from wildgecu_tui.access.spawn import Launch
from wildgecu_tui.access.view import View

SYSTEM = (
    *("/usr", "/bin", "/sbin", "/opt", "/etc", "/Library", "/Applications", "/nix/store"),
    *("/System/Library", "/System/Cryptexes", "/System/Volumes/Preboot/Cryptexes"),
    *("/var/db/timezone", "/var/db/dyld", "/var/db/xcode_select_link", "/var/select"),
)
# No other service is reachable, so neither are the keychain, the clipboard, `open` and Apple events.
_BASE = """\
(version 1)
(deny default)
(allow process-exec process-fork ipc-posix-sem pseudo-tty)
(allow signal process-info* (target same-sandbox))
(allow sysctl-read)
(deny sysctl-read (sysctl-name-prefix "kern.procargs") (sysctl-name "kern.proc.all"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow file-read-metadata)
(allow file-read* (literal "/") (literal "/dev/random") (literal "/dev/urandom"))
(allow file-read* file-write-data file-ioctl (subpath "/dev/fd")
  (literal "/dev/null") (literal "/dev/zero") (literal "/dev/ptmx") (literal "/dev/dtracehelper"))
"""
_RULES = {
    "hidden": "(deny file-read* file-write* {0})\n(allow file-read-metadata {0})",
    "read": "(allow file-read* file-map-executable {0})\n(deny file-write* {0})",
    "write": "(allow file-read* file-map-executable file-write* {0})",
}


def remedy() -> str:
    return "macOS starts no sandbox inside another, so start WildGecu from a plain terminal."


def narrow(view: View) -> None:
    """Hide each file that holds a key, since macOS cannot show a cleaned copy in its place."""
    for path in list(view.copies):
        view.limit(path, "hidden")


@asynccontextmanager
async def confining(
    line: Sequence[str],
    env: Mapping[str, str],
    view: View,
    workdir: Path,
    proxy: Proxy,
    shared: Loopback | None = None,
) -> AsyncIterator[Launch]:
    listening = socket.create_server(("127.0.0.1", 0))
    to_proxy, profile = (
        proxy.serve_among_others(listening),
        arguments(view, listening.getsockname()[1], shared),
    )
    yield Launch(["/usr/bin/sandbox-exec", *profile, "--", *line], {**env, **to_proxy})


def hiding(line: Sequence[str], view: View, workdir: Path) -> list[str]:
    """The line for a program that is only kept from files, and from the sockets among them."""
    sockets = (
        f'(deny network-outbound (subpath (param "P{number}")))'
        for number, (_, access) in enumerate(view.entries())
        if access == "hidden"
    )
    last = ['(allow file-write* (subpath "/dev"))', *sockets]
    return ["/usr/bin/sandbox-exec", *_profile(view, ["(version 1)", "(allow default)"], last), "--", *line]


def arguments(view: View, port: int, shared: Loopback | None = None) -> list[str]:
    rules = [_BASE]
    for each in (port, *sorted(shared.ports if shared else ())):
        rules.append(f'(allow network-outbound (remote ip "localhost:{each}"))')
    if shared:
        rules.append('(allow network-bind network-inbound (local ip "localhost:*"))')
    return _profile(view, rules)


def _profile(view: View, first: Sequence[str], last: Sequence[str] = ()) -> list[str]:
    """The sandbox's profile, in which the last rule that matches holds.

    Paths are passed as parameters, so that none can be read as a rule.
    """
    rules, parameters = list(first), []
    for number, (path, access) in enumerate(view.entries()):
        parameters.append(f"-DP{number}={path}")
        rules.append(_RULES[access].format(f'(subpath (param "P{number}"))'))
        rules.append(f'(deny file-write-unlink (literal (param "P{number}")))')
    return ["-p", "\n".join([*rules, *last]), *parameters]
