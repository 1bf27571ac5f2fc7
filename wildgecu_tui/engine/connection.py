"""One client's connection: reads its lines, and never lets it hold up a turn."""

import asyncio
import logging
import select
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import msgspec
from msgspec.structs import replace

from wildgecu_tui.engine import chat
from wildgecu_tui.engine.engine import Engine, Handlers
from wildgecu_tui.errors import UserError, explain
from wildgecu_tui.protocol.commands import Attach, Cancel, Command, GetStatus, Hello, Ping, Stop
from wildgecu_tui.protocol.events import Error, Event
from wildgecu_tui.protocol.requests import MAX_LINE_BYTES, AnyRequest, ListCommands, ResumeSession
from wildgecu_tui.store.write_lock import writing
from wildgecu_tui.text import encodable, one_line

log = logging.getLogger(__name__)

_MAX_UNREAD_BYTES = 4 * MAX_LINE_BYTES  # a client that is further behind is dropped, and can resume


class ClientConnection:
    def __init__(self, engine: Engine, handlers: Handlers, writer: asyncio.StreamWriter) -> None:
        self.greeted = False
        self._engine, self._handlers, self._writer = engine, handlers, writer
        kinds: list[type[Command]] = [*handlers, Cancel]
        self._kinds = {kind.__struct_config__.tag: kind for kind in kinds}
        self._commands: dict[int, asyncio.Task[None]] = {}

    async def serve(self, reader: asyncio.StreamReader) -> None:
        try:
            with suppress(ConnectionError):
                while (line := await self._read_line(reader)) is not None:
                    if line.strip():
                        await self._handle(line)
                await self._finish_answers()
        finally:
            for task in self._commands.values():
                task.cancel()
            await asyncio.gather(*self._commands.values(), return_exceptions=True)
            self._writer.close()
            async with self._turn_to_write():
                self._engine.release(self)

    @asynccontextmanager
    async def _turn_to_write(self, request: object = None) -> AsyncIterator[None]:
        """Wait until state.db can be written, unless the request needs no write."""
        only_resumes = isinstance(request, ResumeSession) and not (request.model or request.effort)
        if only_resumes or isinstance(
            request, Ping | GetStatus | Hello | Attach | Cancel | Stop | ListCommands
        ):
            yield
            return
        await self._engine.write_lock.wait()
        with writing():
            yield

    async def _finish_answers(self) -> None:
        """Keep answering a client that has closed only its writing side, as `echo …

        nc -U` does.
        """
        if self._writer.is_closing():
            return
        hang_up = select.poll()
        hang_up.register(self._writer.get_extra_info("socket"), select.POLLHUP)
        while (self._commands or self._engine.sessions.busy_for(self)) and not hang_up.poll(0):
            await asyncio.sleep(0.05)

    def send(self, event: Event | dict[str, Any]) -> None:
        """An event, or the answer to a command."""
        transport = self._writer.transport
        if transport.get_write_buffer_size() > _MAX_UNREAD_BYTES:
            transport.abort()
        if not transport.is_closing():
            transport.write(msgspec.json.encode(event) + b"\n")

    async def _read_line(self, reader: asyncio.StreamReader) -> bytes | None:
        too_long = False
        while True:
            try:
                line = await reader.readuntil()
            except asyncio.IncompleteReadError as end:
                return end.partial if end.partial and not too_long else None
            except asyncio.LimitOverrunError as overrun:
                if not too_long:
                    self.send(Error("That line is over the limit of 16 MiB. Send less at once.", "refused"))
                too_long = True
                await reader.readexactly(overrun.consumed)
            else:
                return b"" if too_long else line

    async def _handle(self, line: bytes) -> None:
        fields: dict[str, Any] = {}
        try:
            fields = _parse(line)
            if "cmd" in fields:
                await self._begin_command(fields)
            else:
                request = msgspec.convert(fields, AnyRequest)
                self._engine.hold(self)
                async with self._turn_to_write(request):
                    await chat.handle(self._engine, self, request)
        except Exception as error:
            refusal = Error(_message(error), "refused")
            if isinstance(session_id := fields.get("session_id"), str):
                refusal.session_id = session_id
            if isinstance(request_id := fields.get("request_id"), int):
                refusal.request_id = request_id
            if isinstance(tag := fields.get("tag"), str):
                refusal.tag = tag
            self.send(refusal)

    async def _begin_command(self, fields: dict[str, Any]) -> None:
        number = fields.get("id")
        if not isinstance(number, int) or not number or number in self._commands:
            await self._answer(fields)
            return
        self._commands[number] = asyncio.create_task(self._answer(fields))
        self._commands[number].add_done_callback(lambda _: self._commands.pop(number))
        # Yielding lets this command begin before the next line is read, so commands keep their order.
        await asyncio.sleep(0)

    async def _answer(self, fields: dict[str, Any]) -> None:
        answer = {"id": fields["id"]} if "id" in fields else {}
        try:
            kind = self._kinds.get(str(fields["cmd"]))
            if kind is None:
                known = ", ".join(sorted(map(str, self._kinds)))
                raise UserError(f"Unknown command '{one_line(str(fields['cmd']))}'. Use one of {known}.")
            payload = await self._run(msgspec.convert(fields, kind))
            self.send({"ok": True, "payload": payload, **answer})
        except Exception as error:
            self.send({"ok": False, "error": _message(error), **answer})

    async def _run(self, command: Command) -> object:
        if isinstance(command, Hello) and self._engine.stopping:
            self._writer.close()  # A client that finds the socket closed starts the next engine.
        if not isinstance(command, Ping | GetStatus):
            self._engine.hold(self)
        match command:
            case Cancel(target=target):
                return target in self._commands and self._commands[target].cancel()
            case Hello():
                self.greeted = True
            case Attach():
                self._engine.attach(self)

        def emit(event: Event) -> None:
            self.send(replace(event, request_id=command.id))

        async with self._turn_to_write(command):
            return await self._handlers[type(command)](self._engine, command, emit)


def _parse(line: bytes) -> dict[str, Any]:
    try:
        fields = msgspec.json.decode(line, type=dict[str, Any])
    except (ValueError, RecursionError) as error:
        raise UserError(f"That line is not a JSON object: {error}") from error
    return {name: value for name, value in fields.items() if value is not None}


def _message(error: Exception) -> str:
    if isinstance(error, msgspec.ValidationError):
        return f"That request is not valid: {one_line(str(error), 200)}"
    if not isinstance(error, UserError):
        log.error("A request failed", exc_info=error)
    return encodable(explain(error))
