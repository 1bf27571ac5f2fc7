"""A small resident program, which opens the proxy's port inside each sandbox's own network.

Only a process with one thread may enter that network, which rules out the engine. Starting Python inside
every sandbox would double the cost of a command, and a fork of this process is done before bubblewrap is.
It imports nothing of ours.

A request on its input is three descriptors: bubblewrap's report, the pipe that holds the command back, and
a socket for the answer. That is the listening socket and a handle on the sandbox, or the text of an error.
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
_IDLE_SECONDS = 600
_NS_GET_USERNS = 0xB701
_PIDFD_OPEN = 434  # not every build of Python has os.pidfd_open
_libc = ctypes.CDLL(None, use_errno=True)


def _serve() -> None:
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    requests = socket.socket(fileno=0)
    while True:
        if not select.select([requests], [], [], _IDLE_SECONDS)[0]:
            requests.shutdown(socket.SHUT_RD)  # a request that has just come in is still read
        descriptors = socket.recv_fds(requests, 1, 3)[1]
        if not descriptors:
            return
        if not os.fork():
            with suppress(Exception):
                requests.close()
                _answer(*descriptors)
            os._exit(0)
        for descriptor in descriptors:
            os.close(descriptor)


def _answer(report: int, hold: int, answer: int) -> None:
    engine, text = socket.socket(fileno=answer), b""
    while not text.endswith(b"}\n") and (more := os.read(report, 4096)):
        text += more
    try:
        pid = json.loads(text)["child-pid"]
        handle = _checked(_libc.syscall(_PIDFD_OPEN, pid, 0))
        network = os.open(f"/proc/{pid}/ns/net", os.O_RDONLY)
        _checked(_libc.setns(fcntl.ioctl(network, _NS_GET_USERNS), 0))
        _checked(_libc.setns(network, 0))
        listening = socket.create_server(("", PORT))  # that network has only a loopback, which is not up yet
        socket.send_fds(engine, [b"."], [listening.fileno(), handle])
    except OSError as error:
        engine.send(str(error).encode())
    os.close(hold)


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(os.strerror(ctypes.get_errno()))
    return result


if __name__ == "__main__":
    _serve()
