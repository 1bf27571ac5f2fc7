"""A small resident program, which opens the proxy's port inside each sandbox's own network.

Only a process with one thread may enter that network, which rules out the engine. Starting Python inside
every sandbox would double the cost of a command, and a fork of this process is done before bubblewrap is.
It imports nothing of ours.

It also ends a sandbox whose engine has died, which bubblewrap sees to only once the sandbox is set up.

A request on its input is one byte and some descriptors, of which the last is a socket for the answer. That
is more descriptors, or the text of an error.
"""

import ctypes
import fcntl
import json
import os
import select
import signal
import socket
from contextlib import suppress

PORT = 31280  # below the ports that Linux hands out, and not one that development servers like
# These two come with bubblewrap's report, and the pipe that holds the command back.
HANDLE = b"h"  # asks for a handle on the sandbox
HANDLE_AND_PORT = b"p"  # and for the listening socket too
SOCKETS = {socket.AF_INET: b"4", socket.AF_INET6: b"6"}  # come with a network, and ask for a new socket in it
_IDLE_SECONDS = 600
_NS_GET_USERNS = 0xB701
_PIDFD_OPEN, _PIDFD_SEND_SIGNAL = 434, 424  # not every build of Python has functions for these
_libc = ctypes.CDLL(None, use_errno=True)


def _serve() -> None:
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    requests = socket.socket(fileno=0)
    while True:
        if not select.select([requests], [], [], _IDLE_SECONDS)[0]:
            requests.shutdown(socket.SHUT_RD)  # a request that has just come in is still read
        kind, descriptors, _, _ = socket.recv_fds(requests, 1, 3)
        if not descriptors:
            return
        if not os.fork():
            with suppress(Exception):
                requests.close()
                _answer(kind, descriptors)
            os._exit(0)
        for descriptor in descriptors:
            os.close(descriptor)


def _answer(kind: bytes, descriptors: list[int]) -> None:
    engine = socket.socket(fileno=descriptors[-1])
    try:
        if family := next((family for family, asks in SOCKETS.items() if asks == kind), None):
            _enter(descriptors[0])
            socket.send_fds(engine, [b"."], [socket.socket(family).detach()])
        else:
            _attend(engine, report=descriptors[0], hold=descriptors[1], with_port=kind == HANDLE_AND_PORT)
    except OSError as error:
        engine.send(str(error).encode())


def _attend(engine: socket.socket, report: int, hold: int, *, with_port: bool) -> None:
    """Hand the engine a sandbox, let its command begin, and end it if the engine goes."""
    text = b""
    while not text.endswith(b"}\n") and (more := os.read(report, 4096)):
        text += more
    pid = json.loads(text)["child-pid"]
    given = [_checked(_libc.syscall(_PIDFD_OPEN, pid, 0))]
    if with_port:
        _enter(os.open(f"/proc/{pid}/ns/net", os.O_RDONLY))
        given.append(socket.create_server(("", PORT)).detach())  # its loopback is not up yet
    with suppress(ConnectionError):
        socket.send_fds(engine, [b"."], given)
        os.close(hold)
        engine.recv(1)
    _libc.syscall(_PIDFD_SEND_SIGNAL, given[0], signal.SIGKILL, None, 0)


def _enter(network: int) -> None:
    _checked(_libc.setns(fcntl.ioctl(network, _NS_GET_USERNS), 0))
    _checked(_libc.setns(network, 0))


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(os.strerror(ctypes.get_errno()))
    return result


if __name__ == "__main__":
    _serve()
