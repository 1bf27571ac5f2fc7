"""Starts a server for each model at first need, and talks to it as to any compatible one."""

import asyncio
import json
import os
import re
import sys
import tempfile
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from pathlib import Path

from msgspec.structs import replace

from wildgecu_tui.access.spawn import piped
from wildgecu_tui.backends import prices
from wildgecu_tui.backends.base import BackendError, ModelRequest, Piece
from wildgecu_tui.backends.chat import backend as chat
from wildgecu_tui.backends.embedded import files
from wildgecu_tui.home.config import Access
from wildgecu_tui.home.models import Model
from wildgecu_tui.text import one_line

IDLE_SECONDS = 600.0


class _Server:
    def __init__(self, path: Path, window: int) -> None:
        self.key = os.urandom(24).hex()
        self.callers = 0
        self.idle: asyncio.TimerHandle | None = None
        self.url = ""
        self.failure = ""
        self.settled = asyncio.Event()  # set once the server is serving, or has failed
        self.life = asyncio.create_task(self._live(path, window))
        self.life.add_done_callback(lambda _: self.settled.set())

    @property
    def ended(self) -> bool:
        return self.life.done() or bool(self.life.cancelling())

    def stop(self) -> None:
        if not self.ended:  # a second cancel would break into the wait for its process
            self.life.cancel()

    async def _live(self, path: Path, window: int) -> None:
        program = (sys.executable, "-P", "-m", f"{__package__}.server")
        # Threads that spin while they wait make a reply many times slower on a busy machine.
        env = {"OMP_WAIT_POLICY": "PASSIVE", **os.environ}
        with tempfile.TemporaryFile() as log:
            async with piped(program, env=env, errors=log) as process:
                assert process.stdin and process.stdout
                # The settings are not passed as arguments, which every user of the machine can read.
                settings = {"path": str(path), "key": self.key, "window": window}
                process.stdin.write(json.dumps(settings).encode() + b"\n")
                async for line in process.stdout:
                    if line.startswith(b"http://"):
                        self.url = f"{line.decode().strip()}/v1"
                        self.settled.set()
            log.seek(0)
            self.failure = _cause(log.read(20_000).decode(errors="replace"))


_servers: dict[tuple[Path, int], _Server] = {}


async def stream(model: Model, request: ModelRequest) -> AsyncGenerator[Piece, None]:
    path = await asyncio.to_thread(files.model_file, model.name, request.home, request.env)
    settings = (path, (await prices.facts(model, request.home, request.env)).context_window)
    if settings not in _servers or _servers[settings].ended:
        _servers[settings] = _Server(*settings)
    server = _servers[settings]
    server.callers += 1
    if server.idle:
        server.idle.cancel()
    try:
        await warm_up(model)  # The HTTP client is imported while the server loads.
        await server.settled.wait()
        if not server.url:
            raise BackendError(
                f"Cannot load the model {path} ({server.failure or 'its process ended'}). "
                "If the file is damaged, delete it and download it again; else try a smaller model."
            )
        served = replace(model, url=server.url, access=Access(api_key=server.key))
        async with aclosing(chat.stream(served, request)) as pieces:
            async for piece in pieces:
                yield piece
    except BackendError as error:
        if error.failure != "unreachable":
            raise
        raise BackendError(
            f"{model.label}: its process stopped answering, perhaps for lack of memory. "
            "Try again, or choose a smaller model or context_window.",
            "unreachable",
        ) from error
    finally:
        server.callers -= 1
        if not server.callers:
            server.idle = asyncio.get_running_loop().call_later(IDLE_SECONDS, server.stop)


async def list_models(model: Model, env: Mapping[str, str]) -> list[str]:
    return list(dict.fromkeys([*await asyncio.to_thread(files.downloaded, env), files.DEFAULT_MODEL]))


async def warm_up(model: Model) -> None:
    """Load only the HTTP client. The model takes gigabytes, so it waits for its first prompt."""
    await chat.warm_up(replace(model, url="http://127.0.0.1"))


async def close() -> None:
    while _servers:
        _, server = _servers.popitem()
        server.stop()
        await asyncio.wait([server.life])


def _cause(log: str) -> str:
    """The line of the server's log that says why it failed: llama.cpp's first, or a traceback's last."""
    lines = log.strip().splitlines() or [""]
    line = lines[-1] if "Traceback" in log else lines[0]
    return one_line(re.sub(r"^[\d.]+ E (\w+: )?", "", line), 200)
