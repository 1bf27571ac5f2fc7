"""The background processes of all sessions. Each is in the register of running work."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

from wildgecu_tui.access.processes import Process, Processes
from wildgecu_tui.agent.register import Register
from wildgecu_tui.protocol.events import ProcessInfo


@dataclass(frozen=True)
class ProcessChanged:
    """Published when a process starts, and when it ends."""

    session_id: str
    process: Process


class Background:
    def __init__(self, work: Register, publish: Callable[[object], None]) -> None:
        self.runs: set[str] = set()  # the sessions whose processes end with a run, and not with a client
        self._work, self._publish = work, publish
        self._sessions: dict[str, Processes] = {}
        self._closing: set[asyncio.Task[None]] = set()

    def of(self, session_id: str, agent: str, run_id: int = 0) -> Processes:
        if run_id:
            self.runs.add(session_id)
        if session_id not in self._sessions:
            self._sessions[session_id] = Processes(
                lambda run: self._work.start("process", agent, run, session_id),
                lambda process: self._publish(ProcessChanged(session_id, process)),
            )
        return self._sessions[session_id]

    def running_in(self, session_id: str) -> list[ProcessInfo]:
        processes = self._sessions.get(session_id)
        return [process.info for process in processes.running] if processes else []

    def end(self, session_id: str) -> None:
        """Begin to stop the session's processes, and forget them."""
        self.runs.discard(session_id)
        if processes := self._sessions.pop(session_id, None):
            self._closing.add(closing := asyncio.create_task(processes.close()))
            closing.add_done_callback(self._closing.discard)

    async def close(self) -> None:
        for session_id in list(self._sessions):
            self.end(session_id)
        await asyncio.gather(*self._closing)
