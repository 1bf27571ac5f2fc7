"""Lets the commands of one session reach the servers that it keeps running.

A sandbox on Linux has a `localhost` of its own. While a session has background processes, its confined
commands all enter one such network. Between that and the machine's own, single ports are forwarded.
"""

import asyncio
import os
import socket
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator
from contextlib import asynccontextmanager, closing, suppress
from functools import partial
from pathlib import Path

from wildgecu_tui.access import listener
from wildgecu_tui.access.environment import system_program
from wildgecu_tui.access.proxy import copy
from wildgecu_tui.access.spawn import Resident, piped
from wildgecu_tui.errors import UserError

NewSocket = Callable[[socket.AddressFamily], Awaitable[socket.socket]]

IS_APART = sys.platform == "linux"  # on macOS a sandbox uses the machine's own localhost
_LOCALHOST = {socket.AF_INET: "127.0.0.1", socket.AF_INET6: "::1"}
_LISTENING = "0A"
_MAX_PORTS = 32
_FIRST_PAUSE, _LONGEST_PAUSE = 0.03, 1.0  # between two looks for new ports

resident = Resident(sys.executable, "-I", "-S", listener.__file__)


class Loopback:
    """The network that one session's sandboxes share. It is made at first need."""

    def __init__(self) -> None:
        self.ports: set[int] = set()  # those of the session's servers, where the network is not apart
        self._namespaces: dict[str, int] = {}
        self._opening = asyncio.Lock()

    async def entrance(self) -> list[str]:
        """What goes before a sandbox's command line, so that it starts in this network."""
        if not (program := system_program("nsenter")):
            raise UserError("A background process in the sandbox needs nsenter. Install util-linux.")
        paths = (f"--{kind}=/proc/{os.getpid()}/fd/{held}" for kind, held in (await self._open()).items())
        return [program, *paths, "--preserve-credentials"]

    async def socket(self, family: socket.AddressFamily) -> socket.socket:
        """A new socket of this network."""
        network, loop, answered = (await self._open())["net"], asyncio.get_running_loop(), asyncio.Event()
        answer, answering = socket.socketpair()
        with answer:
            with answering:
                resident.send([network, answering.fileno()], listener.SOCKETS[family])
            loop.add_reader(answer, answered.set)
            try:
                await answered.wait()
            finally:
                loop.remove_reader(answer)
            said, descriptors, _, _ = socket.recv_fds(answer, 1000, 1)
        if not descriptors:
            raise OSError(f"The sandbox's network gave no socket: {said.decode()}")
        return socket.socket(fileno=descriptors[0])

    def close(self) -> None:
        while self._namespaces:
            os.close(self._namespaces.popitem()[1])

    async def _open(self) -> dict[str, int]:
        """Bubblewrap makes the network and brings it up. Our descriptors then keep it alive."""
        async with self._opening:
            if not self._namespaces:
                line = [system_program("bwrap") or "bwrap", "--unshare-user", "--unshare-net"]
                line += ["--ro-bind", "/", "/", "/bin/sh", "-c", "echo $$; read -r _"]
                async with piped(line, env={}) as maker:
                    assert maker.stdout
                    if not (pid := (await maker.stdout.readline()).decode().strip()):
                        raise UserError("The sandbox could not make a network for background processes.")
                    for kind in ("user", "net"):
                        self._namespaces[kind] = os.open(f"/proc/{pid}/ns/{kind}", os.O_RDONLY)
        return self._namespaces


async def machine_socket(family: socket.AddressFamily) -> socket.socket:
    return socket.socket(family)


@asynccontextmanager
async def forwarding(pids: Callable[[], list[int]], here: NewSocket, there: NewSocket) -> AsyncIterator[None]:
    """Inside the block, each port that those processes listen on `there` can be reached from `here`."""
    servers: dict[int, asyncio.Server] = {}
    connections: set[asyncio.Task[None]] = set()

    def accept(port: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        connections.add(task := asyncio.create_task(_pass_on(there, port, reader, writer)))
        task.add_done_callback(connections.discard)
        task.add_done_callback(lambda _: writer.close())

    async def catch_up() -> None:
        ports = set(sorted(await asyncio.to_thread(listening_ports, pids()))[:_MAX_PORTS])
        for port in servers.keys() - ports:
            servers.pop(port).close()
        for port in ports - servers.keys():
            with suppress(OSError):  # A port that is already taken on this side is left to its owner.
                listening = listen(await here(socket.AF_INET), port)
                servers[port] = await asyncio.start_server(partial(accept, port), sock=listening)

    async def follow() -> None:
        pause = _FIRST_PAUSE
        while True:
            await asyncio.sleep(pause := min(pause * 1.2, _LONGEST_PAUSE))
            await catch_up()

    try:
        await catch_up()
        connections.add(asyncio.create_task(follow()))
        yield
    finally:
        for task in connections:
            task.cancel()
        for server in servers.values():
            server.close()


def listen(new: socket.socket, port: int = 0) -> socket.socket:
    try:
        new.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        new.bind((_LOCALHOST[new.family], port))
        new.listen()
    except OSError:
        new.close()
        raise
    return new


async def _pass_on(
    there: NewSocket, port: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    for family, address in _LOCALHOST.items():  # many a server listens on only one of the two
        with suppress(OSError), await there(family) as far:
            far.setblocking(False)
            await asyncio.get_running_loop().sock_connect(far, (address, port))
            far_reader, far_writer = await asyncio.open_connection(sock=far.dup())
            with closing(far_writer):
                await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))
            return


def listening_ports(pids: Iterable[int]) -> set[int]:
    """The TCP ports on which these processes, or their children, wait for connections."""
    import psutil

    ports: set[int] = set()
    for pid in pids:
        with suppress(psutil.Error):
            for process in (first := psutil.Process(pid), *first.children(recursive=True)):
                with suppress(psutil.Error, OSError):
                    if IS_APART:
                        ports.update(_ports_in_its_network(process.pid))
                    else:
                        found = process.net_connections("tcp")
                        ports.update(each.laddr.port for each in found if each.status == psutil.CONN_LISTEN)
    return ports


def _ports_in_its_network(pid: int) -> Iterator[int]:
    """The listening ports in a process's own network, which psutil cannot see."""
    held = set()
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(OSError):
            held.add(str(descriptor.readlink()))
    if any(name.startswith("socket:") for name in held):
        for table in ("tcp", "tcp6"):
            for row in map(str.split, Path(f"/proc/{pid}/net/{table}").read_text().splitlines()):
                if row[3] == _LISTENING and f"socket:[{row[9]}]" in held:
                    yield int(row[1].rpartition(":")[2], 16)
