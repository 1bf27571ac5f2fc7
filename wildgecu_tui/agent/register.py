"""The register of running work: all that the engine is doing for an agent, and the way to stop it."""

import asyncio
from collections.abc import Coroutine, Iterable
from typing import Any, Literal, NamedTuple, TypeVar, get_args

T = TypeVar("T")
# The order matters to `stop_agent`: work of one kind may be waiting for work of a later kind.
WorkKind = Literal["run", "turn", "delegation", "process", "curation"]


class RunningWork(NamedTuple):
    task: asyncio.Task[Any]
    kind: WorkKind
    agent: str
    key: str  # what it belongs to: a turn's session, a run's id, the agent whose memory is curated
    detail: Any  # whatever the code that started the work wants to keep with it


class Register:
    def __init__(self) -> None:
        self._by_key: dict[tuple[WorkKind, str], list[RunningWork]] = {}

    def start(
        self, kind: WorkKind, agent: str, work: Coroutine[Any, Any, T], key: str = "", detail: Any = None
    ) -> asyncio.Task[T]:
        """Start the work as a task. It leaves the register before the task's other callbacks run."""
        entry = RunningWork(asyncio.create_task(work), kind, agent, key, detail)
        self._by_key.setdefault((kind, key), []).append(entry)
        entry.task.add_done_callback(lambda _: self._forget(entry))
        return entry.task

    def find(self, kind: WorkKind, key: str) -> list[RunningWork]:
        return [entry for entry in self._by_key.get((kind, key), ()) if not entry.task.done()]

    def all(self, *kinds: WorkKind, agent: str | None = None) -> list[RunningWork]:
        """The work of those kinds, or of every kind if none is named."""
        groups = (group for (kind, _), group in self._by_key.items() if not kinds or kind in kinds)
        return [entry for group in groups for entry in group if agent in (None, entry.agent)]

    async def stop_agent(self, agent: str) -> None:
        """Stop all of an agent's work.

        The outermost goes first, so that it can stop what it waits for itself.
        """
        for kind in get_args(WorkKind):
            await stop(self.all(kind, agent=agent))

    def _forget(self, entry: RunningWork) -> None:
        group = self._by_key[entry.kind, entry.key]
        group.remove(entry)
        if not group:
            del self._by_key[entry.kind, entry.key]


def cancel(work: Iterable[RunningWork]) -> list[asyncio.Task[Any]]:
    tasks = [entry.task for entry in work]
    for task in tasks:
        if not task.cancelling():  # A second cancel would cut short the clean-up that the first one began.
            task.cancel()
    return tasks


async def stop(work: Iterable[RunningWork]) -> None:
    await asyncio.gather(*cancel(work), return_exceptions=True)
