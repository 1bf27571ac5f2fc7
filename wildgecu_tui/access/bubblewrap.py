"""The sandbox on Linux."""

import asyncio
import os
import socket
import tempfile
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager, suppress
from pathlib import Path

from wildgecu_tui.access import listener
from wildgecu_tui.access.environment import system_program
from wildgecu_tui.access.loopback import Loopback, listen, resident
from wildgecu_tui.access.proxy import Proxy, proxy_variables
from wildgecu_tui.access.spawn import Launch, uninterrupted
from wildgecu_tui.access.view import View, inside, parent
from wildgecu_tui.errors import UserError

# Only these are shown, since a read-only folder still lets a command connect to a socket in it.
SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/sys"),
    *("/snap", "/nix/store", "/gnu/store", "/home/linuxbrew/.linuxbrew"),
)
_FOR_ROOT_ALONE = (
    "/etc/shadow",
    "/etc/shadow-",
    "/etc/gshadow",
    "/etc/gshadow-",
    "/etc/ssh",
    "/etc/ssl/private",
)
_APART = (
    *("--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-uts"),
    *("--die-with-parent", "--cap-drop", "ALL"),
)
_END_SECONDS = 5


def remedy() -> str:
    if not system_program("bwrap"):
        return "Install the bubblewrap package, such as with `sudo apt install bubblewrap`."
    with suppress(OSError):
        if Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns").read_text().strip() == "1":
            return (
                "AppArmor restricts user namespaces here: as root, install apparmor-profiles, then copy "
                "bwrap-userns-restrict from /usr/share/apparmor/extra-profiles to /etc/apparmor.d "
                "and load it with `apparmor_parser -r`."
            )
    return "Allow user namespaces: see the sysctl user.max_user_namespaces, or a container's seccomp profile."


def narrow(view: View) -> None:
    """Hide what is open to a command although it is read-only: sockets, and for root the system's keys."""
    for path in ("/run", *(_FOR_ROOT_ALONE if os.getuid() == 0 else ())):
        if view.access(path) != "hidden":
            view.limit(path, "hidden")
    with suppress(OSError):
        lines = os.fsdecode(Path("/proc/net/unix").read_bytes()).splitlines()
        for path in {line[line.index(" /") + 1 :] for line in lines if " /" in line}:
            if path not in view.paths and view.access(path) != "hidden" and Path(path).is_socket():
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
    if not (program := system_program("bwrap")):
        raise UserError("Bubblewrap is not installed.")
    if shared:
        start = [*await shared.entrance(), program]
        to_proxy = proxy.serve_among_others(listen(await shared.socket(socket.AF_INET)))
    else:
        start, to_proxy = [program, "--unshare-net"], proxy_variables(listener.PORT)
    with ExitStack() as stack:
        copies = {path: _holding(data, stack) for path, data in view.copies.items()}
        answer, report, hold = _ask_listener(stack, listener.HANDLE if shared else listener.HANDLE_AND_PORT)
        arguments = [*start, *_APART, "--info-fd", str(report), "--block-fd", str(hold)]
        arguments += [*_mounts(view, env["TMPDIR"], copies), "--chdir", str(workdir)]
        # Bubblewrap itself gets no variables, since LD_LIBRARY_PATH could lead it into the working folder.
        for name, value in {**env, **to_proxy, "TMPDIR": "/tmp"}.items():
            arguments += ["--setenv", name, value]
        launch = Launch([*arguments, "--", *line], {}, [report, hold, *copies.values()], enclosed=True)
        handles: list[int] = []

        def connect() -> None:
            asyncio.get_running_loop().remove_reader(answer)
            said, descriptors, _, _ = socket.recv_fds(answer, 1000, 2)
            if descriptors:
                handles.append(descriptors[0])
                stack.callback(os.close, descriptors[0])
                for listening in descriptors[1:]:
                    proxy.serve(socket.socket(fileno=listening))
            elif said:
                launch.notes.append(f"The sandbox could not be given its proxy: {said.decode()}.")

        asyncio.get_running_loop().add_reader(answer, connect)
        try:
            yield launch
        finally:
            asyncio.get_running_loop().remove_reader(answer)
            for handle in handles:
                await uninterrupted(_emptied(handle))


def hiding(line: Sequence[str], view: View, workdir: Path) -> list[str]:
    """The line for a program that is only kept from files.

    It sees no other process, as `/proc` leads to theirs.
    """
    apart = ("--unshare-user", "--unshare-pid", "--die-with-parent")
    # Root needs this one capability to start a sandbox of its own, as Codex does.
    powers = ("--cap-drop", "ALL", *(("--cap-add", "CAP_SETFCAP") if os.getuid() == 0 else ()))
    program = system_program("bwrap") or "bwrap"
    return [program, *apart, *powers, *_mounts(view, "", {}), "--chdir", str(workdir), "--", *line]


def _holding(data: bytes, stack: ExitStack) -> int:
    file = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    file.write(data)
    file.seek(0)
    return file.fileno()


def _ask_listener(stack: ExitStack, request: bytes) -> tuple[socket.socket, int, int]:
    """The socket on which the listener will answer, and bubblewrap's ends of the two pipes to it."""
    with ExitStack() as theirs:
        answer, answering = socket.socketpair()
        stack.enter_context(answer)
        theirs.enter_context(answering)
        reading, report = os.pipe()
        stack.callback(os.close, report)
        theirs.callback(os.close, reading)
        hold, holding = os.pipe()
        stack.callback(os.close, hold)
        theirs.callback(os.close, holding)
        resident.send([reading, holding, answering.fileno()], request)
    return answer, report, hold


async def _emptied(handle: int) -> None:
    """Wait until the last process in the sandbox has gone, which is a moment after bubblewrap has."""
    gone = asyncio.Event()
    asyncio.get_running_loop().add_reader(handle, gone.set)
    with suppress(TimeoutError):
        await asyncio.wait_for(gone.wait(), _END_SECONDS)
    asyncio.get_running_loop().remove_reader(handle)


def _mounts(view: View, temporary: str, copies: Mapping[str, int]) -> Iterator[str]:
    entries = [entry for entry in view.entries() if entry[0] != temporary]
    links = {path: target for path, target in view.links.items() if view.access(parent(path)) == "hidden"}
    empty = [] if view.access("/") != "hidden" else ["/"]
    if not empty:
        yield from ("--bind" if entries.pop(0)[1] == "write" else "--ro-bind", "/", "/")
    yield from ("--dev", "/dev", "--proc", "/proc")
    if view.access("/tmp") == "hidden":
        yield from ("--bind", temporary, "/tmp")
        # What is shown below the real /tmp gets its way there in a folder that no command can change.
        shown = [path for path in (*dict(entries), *links) if inside(path, "/tmp")]
        for first in sorted({"/".join(path.split("/")[:3]) for path in shown}):
            if (planted := Path(temporary, Path(first).name)).is_symlink():
                planted.unlink()
            if first not in dict(entries) and first not in links:
                empty.append(first)
                yield from ("--tmpfs", first)
    for path, access in entries:
        if path in copies:
            yield from ("--ro-bind-data", str(copies[path]), path)
        elif access != "hidden":
            yield from ("--bind-try" if access == "write" else "--ro-bind-try", path, path)
        elif Path(path).is_dir():
            empty.append(path)
            yield from ("--tmpfs", path)
        else:
            yield from ("--ro-bind", os.devnull, path)
    for path, target in links.items():
        yield from ("--symlink", target, path)
    for path in empty:
        yield from ("--remount-ro", path)
