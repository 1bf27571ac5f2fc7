"""One run of the CLI, and the lines of JSON that go in and out."""

import asyncio
import json
import logging
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from signal import Signals
from typing import IO

from wildgecu_tui.access.spawn import piped, signal_session, wind_up
from wildgecu_tui.backends.base import Json
from wildgecu_tui.backends.claude.gate import Gate
from wildgecu_tui.backends.external import program
from wildgecu_tui.backends.external.handover import Briefing
from wildgecu_tui.text import one_line

log = logging.getLogger(__name__)


@dataclass
class Cli:
    process: asyncio.subprocess.Process
    errors: IO[bytes]
    gate: Gate | None
    debug: bool
    _stray: str = ""  # the last line that was no JSON
    _answering: dict[str, asyncio.Task[None]] = field(default_factory=dict)

    def prompt(self, content: list[Json]) -> None:
        if self.gate:
            self._request("initialize", hooks={"PreToolUse": [{"hookCallbackIds": ["gate"]}]})
        # Unless a message is `client_composed`, the CLI reads each @path in it without asking, and runs a
        # leading /command.
        self._send({"type": "user", "message": {"role": "user", "content": content}, "client_composed": True})

    def interrupt(self) -> None:
        self.stop_answering()
        self._request("interrupt")

    def stop_answering(self) -> None:
        self.gate = None
        for task in self._answering.values():
            task.cancel()

    async def next_event(self) -> Json | None:
        """The CLI's next event, or None once it has ended.

        Each of its questions is answered in a task of its own, since several can be open at once.
        """
        assert self.process.stdout
        while line := (await self.process.stdout.readline()).decode(errors="replace"):
            if self.debug:
                log.info("claude > %s", line.rstrip())
            match _parse(line):
                case {"type": "control_request", "request_id": request_id, "request": question}:
                    if self.gate:
                        answer = self._answer(self.gate, request_id, question)
                        self._answering[request_id] = asyncio.create_task(answer)
                case {"type": "control_cancel_request", "request_id": request_id}:
                    if request_id in self._answering:
                        self._answering[request_id].cancel()
                case {"type": str()} as event:
                    return event
                case _:
                    self._stray = line.strip() or self._stray
        return None

    async def last_words(self) -> str:
        """Why the CLI ended without a result."""
        await self.end()
        said = program.last_words(self.errors)
        return (
            one_line(said or (self._stray and f"it printed '{self._stray}'"), 300)
            or f"exit code {self.process.returncode}"
        )

    async def end(self, *, patient: bool = False) -> None:
        """End the CLI's process. With `patient`, it is given time to save its session."""
        self.stop_answering()
        await wind_up(self.process, patient=patient)

    def signal(self, number: int) -> None:
        if self.process.returncode is None:
            signal_session(self.process.pid, Signals(number))

    async def _answer(self, gate: Gate, request_id: str, question: Json) -> None:
        response = {"subtype": "success", "request_id": request_id, "response": await gate.answer(question)}
        self._send({"type": "control_response", "response": response})

    def _request(self, subtype: str, **fields: object) -> None:
        self._send(
            {"type": "control_request", "request_id": subtype, "request": {"subtype": subtype, **fields}}
        )

    def _send(self, message: Json) -> None:
        assert self.process.stdin
        line = json.dumps(message)
        if self.debug:
            log.info("claude < %s", line)
        if not self.process.stdin.is_closing():
            self.process.stdin.write(f"{line}\n".encode())


@asynccontextmanager
async def running(
    command: list[str], folder: Path, env: dict[str, str], gate: Gate | None, *, debug: bool
) -> AsyncIterator[Cli]:
    with tempfile.TemporaryFile() as errors:
        async with piped(command, env=env, folder=folder, errors=errors) as process:
            cli = Cli(process, errors, gate, debug)
            try:
                yield cli
            finally:
                await cli.end()


def content_blocks(briefing: Briefing) -> list[Json]:
    sources = ({"type": "base64", "media_type": kind, "data": data} for kind, data in briefing.images)
    return [*({"type": "image", "source": it} for it in sources), {"type": "text", "text": briefing.text}]


def _parse(line: str) -> Json:
    try:
        parsed = json.loads(line)
    except ValueError:
        return {}
    return parsed if isinstance(parsed, dict) else {}
