"""One connection to the engine, and the path by which its socket is reached."""

import asyncio
import itertools
from collections.abc import AsyncIterator, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any, Self, TypeVar, overload

import msgspec

from wildgecu_tui.errors import UserError
from wildgecu_tui.home.home import Home
from wildgecu_tui.protocol.commands import Cancel, Command, EngineStatus
from wildgecu_tui.protocol.events import AnyEvent, Emit, Error, Event, SessionCreated
from wildgecu_tui.protocol.requests import MAX_LINE_BYTES, Join, Request
from wildgecu_tui.text import encodable

T = TypeVar("T")
_MAX_PATH_BYTES = 100  # sun_path holds 104 on macOS and 108 on Linux


class EngineGone(UserError):
    def __init__(self) -> None:
        super().__init__("The engine stopped. `wildgecu logs` may say why.")


class _Answer(msgspec.Struct):
    ok: bool
    id: int = 0
    payload: Any = None
    error: str = ""


_events: msgspec.json.Decoder[Event] = msgspec.json.Decoder(AnyEvent)
_answers = msgspec.json.Decoder(_Answer)


class SocketClient:
    """Made by `launch.connect`. `status` is what the engine said of itself then."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.status = EngineStatus(running=False)
        self._writer = writer
        self._ids = itertools.count(1)
        self._waiting: dict[int, asyncio.Future[Any]] = {}
        self._listeners: dict[int, Emit] = {}
        self._events: asyncio.Queue[Event | None] = asyncio.Queue()
        self._reading = asyncio.create_task(self._read(reader))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    @property
    def connected(self) -> bool:
        return not self._reading.done()

    async def close(self) -> None:
        self._writer.close()
        with suppress(OSError):
            await self._writer.wait_closed()
        await asyncio.wait([self._reading])

    def send(self, request: Request | Command) -> None:
        if not self.connected:
            raise EngineGone
        try:
            line = msgspec.json.encode(request)
        except UnicodeEncodeError as error:
            raise UserError(f"'{encodable(error.object)}' is not UTF-8 text. Use another name.") from error
        if len(line) > MAX_LINE_BYTES:
            raise UserError("That is over the limit of 16 MiB for one message. Send less at once.")
        self._writer.write(line + b"\n")

    async def next_event(self) -> Event:
        """The next event that no `call` is listening for. Raises `EngineGone` after the last."""
        if event := await self._events.get():
            return event
        self._events.put_nowait(None)
        raise EngineGone

    async def events(self) -> AsyncIterator[Event]:
        while True:
            yield await self.next_event()

    async def join(self, request: Join) -> SessionCreated:
        """Create or resume a session. The answer comes through `events` too, in its place."""
        request.request_id = next(self._ids)
        created: SessionCreated = await self._ask(request.request_id, request)
        return created

    @overload
    async def call(self, command: Command, *, on_event: Emit | None = None) -> None: ...
    @overload
    async def call(self, command: Command, answer: type[T], *, on_event: Emit | None = None) -> T: ...
    async def call(self, command: Command, answer: Any = None, *, on_event: Emit | None = None) -> Any:
        """Run a command. Its failure is a `UserError`; cancelling the call cancels it in the engine."""
        command.id = next(self._ids)
        if on_event:
            self._listeners[command.id] = on_event
        try:
            payload = await self._ask(command.id, command)
        except asyncio.CancelledError:
            with suppress(EngineGone):
                self.send(Cancel(command.id, id=next(self._ids)))
            raise
        finally:
            self._listeners.pop(command.id, None)
        return msgspec.convert(payload, answer) if answer else None

    async def _ask(self, request_id: int, request: Request | Command) -> Any:
        self.send(request)
        future = self._waiting[request_id] = asyncio.get_running_loop().create_future()
        try:
            return await future
        finally:
            del self._waiting[request_id]

    async def _read(self, reader: asyncio.StreamReader) -> None:
        try:
            with suppress(OSError, asyncio.IncompleteReadError):
                while True:
                    self._receive(await reader.readuntil())
        finally:
            self._events.put_nowait(None)
            for request_id in self._waiting:
                self._settle(request_id, EngineGone())

    def _receive(self, line: bytes) -> None:
        try:
            event = _events.decode(line)
        except msgspec.ValidationError:
            with suppress(msgspec.ValidationError):  # an event that only a newer engine knows
                answer = _answers.decode(line)
                self._settle(answer.id, answer.payload if answer.ok else UserError(answer.error))
            return
        if isinstance(event, SessionCreated):
            self._settle(event.request_id, event)
            self._events.put_nowait(event)
        elif listener := self._listeners.get(event.request_id):
            listener(event)
        elif not event.request_id:
            self._events.put_nowait(event)
        elif isinstance(event, Error) and event.status == "refused":
            self._settle(event.request_id, UserError(event.message))

    def _settle(self, request_id: int, result: object) -> None:
        future = self._waiting.get(request_id)
        if future is None or future.done():
            return
        if isinstance(result, Exception):
            future.set_exception(result)
        else:
            future.set_result(result)


def socket_address(home: Home) -> AbstractContextManager[str]:
    """The engine's socket always lies in the home."""
    return short_address(home.socket_file)


@contextmanager
def short_address(socket: Path) -> Iterator[str]:
    """A path that is too long for a socket is reached through a passing link."""
    if len(bytes(socket)) <= _MAX_PATH_BYTES:
        yield str(socket)
        return
    import tempfile

    with tempfile.TemporaryDirectory(dir="/tmp") as folder:  # $TMPDIR can be long too
        link = Path(folder, "home")
        link.symlink_to(socket.parent)
        yield str(link / socket.name)
