"""The shell commands of one session: those that are waited for, and those that go on in the background."""

import asyncio
import codecs
import math
import shutil
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from wildgecu_tui.access import loopback
from wildgecu_tui.access.output import LastLines, Output
from wildgecu_tui.access.sandbox import Confinement
from wildgecu_tui.access.spawn import FLOOD_BYTES, Launch, ProcessEnd, Sink, run_shell
from wildgecu_tui.errors import UserError, explain
from wildgecu_tui.protocol.events import ProcessInfo
from wildgecu_tui.text import one_line

Q = TypeVar("Q")
A = TypeVar("A")

MAX_RUNNING = 16
_MAX_ENDED = 32
_HEAD_BYTES, _TAIL_BYTES = 4_000, 16_000  # of the output that nobody has read yet


@dataclass(frozen=True)
class ShellCommand:
    text: str
    env: Mapping[str, str]
    folder: Path
    confinement: Confinement | None = None


class Process:
    """A command in the background."""

    task: asyncio.Task[None]

    def __init__(self, number: int, command: ShellCommand) -> None:
        self.info = ProcessInfo(number, command.text, time.time(), command.confinement is not None)
        self.pid = 0
        self.ending: ProcessEnd | None = None
        self.last_lines = LastLines()
        self._unread, self._told = Output(_HEAD_BYTES, _TAIL_BYTES), set[str]()
        self._first_words = ""  # what the call that started it gave, until the next read
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._launch: Launch | None = None

    @property
    def running(self) -> bool:
        return not self.task.done()

    @property
    def state(self) -> str:
        """The process's state, in words that follow its name."""
        if self.running or not self.ending:
            return "is running" if self.running else "was stopped"
        if (code := self.ending.code) is None:
            return f"was stopped after {FLOOD_BYTES // 2**20} MiB of output"
        return f"ended with exit code {code}" if code >= 0 else f"was ended by signal {-code}"

    def has_printed(self, text: str) -> bool:
        """Whether it has printed anything since the last read."""
        return text in self._first_words + self._unread.text()

    def read(self, *, first: bool = False) -> tuple[str, list[str]]:
        """What it has printed since the last read, and what the sandbox has stopped since then."""
        unread, self._unread = self._unread, Output(_HEAD_BYTES, _TAIL_BYTES)
        stops = [*self._launch.notes, *self._launch.stops()] if self._launch else []
        news = [note for note in dict.fromkeys(stops) if note not in self._told]
        self._told.update(news)
        self._first_words = unread.text() if first else ""
        return unread.text(), news

    async def ports(self) -> list[int]:
        pids = [self.pid] if self.pid and self.running else []
        return sorted(await asyncio.to_thread(loopback.listening_ports, pids))

    async def stop(self) -> None:
        # A second cancel would cut short the clean-up that the first one began.
        if not self.task.cancelling():
            self.task.cancel()
        await asyncio.wait([self.task])

    def hear(self, data: bytes) -> None:
        # Only whole characters are added, so that no read ends inside one.
        self._unread.add(self._decoder.decode(data).encode())
        self.last_lines.add(data)

    def began(self, pid: int, launch: Launch) -> None:
        self.pid, self._launch = pid, launch


class Processes:
    """`begin` makes the task of a process. `changed` hears of each one when it starts, and when it ends."""

    def __init__(
        self,
        begin: Callable[[Coroutine[Any, Any, None]], asyncio.Task[None]] = asyncio.create_task,
        changed: Callable[[Process], None] = lambda _: None,
    ) -> None:
        self._begin, self._changed = begin, changed
        self._all: dict[int, Process] = {}
        self._loopback = loopback.Loopback()
        self._questions: set[asyncio.Future[Any]] | None = None  # None between turns

    @property
    def all(self) -> list[Process]:
        return list(self._all.values())

    @property
    def running(self) -> list[Process]:
        return [process for process in self._all.values() if process.running]

    def get(self, number: int) -> Process:
        """The process of that number. The number 0 means the only one, or the only one that still runs."""
        if not number and len(likely := self.running or self.all) == 1:
            return likely[0]
        if number not in self._all:
            known = ", ".join(f"{n} ({one_line(p.info.command, 40)})" for n, p in self._all.items())
            which = f"There is no process {number}." if number else "Name a process by its number."
            raise UserError(f"{which} This session has {known or 'none'}.")
        return self._all[number]

    async def run(self, command: ShellCommand, seconds: float, output: Sink) -> ProcessEnd:
        """Run a command to its end. It can reach the servers among the background processes."""
        try:
            return await self._run(command, seconds, output)
        except OSError as error:
            raise UserError(f"The command could not start. {explain(error)}") from error

    def start(self, command: ShellCommand) -> Process:
        if len(self.running) >= MAX_RUNNING:
            raise UserError(f"{MAX_RUNNING} processes are running, which is the most. Stop one first.")
        process = Process(max(self._all, default=0) + 1, command)
        for old in [each for each in self._all.values() if not each.running][:-_MAX_ENDED]:
            del self._all[old.info.id]

        async def run() -> None:
            confinement = command.confinement and replace(command.confinement, lasting=True)
            # With the trap, what the command itself puts in the background with `&` is a part of it.
            text = f"trap wait EXIT; {command.text}"
            # Python would otherwise hold a server's lines back until the server ends.
            env = {"PYTHONUNBUFFERED": "1", **command.env}
            whole = ShellCommand(text, env, command.folder, confinement)
            try:
                process.ending = await self._run(whole, math.inf, process.hear, process.began)
            except (OSError, UserError) as error:
                process.hear(f"The command could not start. {explain(error)}".encode())
                process.ending = ProcessEnd(126)

        self._all[process.info.id], process.task = process, self._begin(run())
        process.task.add_done_callback(lambda _: self._changed(process))
        self._changed(process)
        return process

    async def close(self) -> None:
        await asyncio.gather(*(process.stop() for process in self.running))
        self._loopback.close()

    def reachable(self, *, confined: bool = False) -> AbstractAsyncContextManager[None]:
        """Inside the block, the servers on the other side of the sandbox's wall answer on this side too."""

        def beyond() -> list[Process]:
            return [process for process in self.running if process.info.confined != confined]

        if not (loopback.IS_APART and beyond()):
            return nullcontext()
        inside, outside = self._loopback.socket, loopback.machine_socket
        here, there = (inside, outside) if confined else (outside, inside)
        return loopback.forwarding(lambda: [each.pid for each in beyond() if each.pid], here, there)

    @asynccontextmanager
    async def attended(self) -> AsyncIterator[None]:
        """Let background processes ask the user during a turn.

        Questions still open at its end go unanswered.
        """
        self._questions = questions = set[asyncio.Future[Any]]()
        try:
            yield
        finally:
            self._questions = None
            for question in questions:
                question.cancel()
            if questions:
                with suppress(asyncio.CancelledError):  # the turn is over, so a stop comes too late
                    await asyncio.wait(questions)

    async def ask(self, ask: Callable[[Q], Awaitable[A]], question: Q) -> A | None:
        """Put a background process's question to the user, who is there only during a turn."""
        if (questions := self._questions) is None:
            return None
        questions.add(asking := asyncio.ensure_future(ask(question)))
        asking.add_done_callback(questions.discard)
        try:
            await asyncio.wait([asking])
        finally:
            asking.cancel()
        return None if asking.cancelled() else asking.result()

    async def _run(
        self,
        command: ShellCommand,
        seconds: float,
        output: Sink,
        began: Callable[[int, Launch], None] | None = None,
    ) -> ProcessEnd:
        confinement = command.confinement
        if confinement and self.running:
            confinement = replace(confinement, loopback=self._loopback)
            if not loopback.IS_APART:
                self._loopback.ports = {port for each in self.running for port in await each.ports()}
        async with self.reachable(confined=confinement is not None):
            return await run_shell(
                command.text,
                env=command.env,
                seconds=seconds,
                output=output,
                folder=command.folder,
                shell=shutil.which("bash", path=command.env.get("PATH")) or "/bin/sh",
                confinement=confinement,
                began=began,
            )
