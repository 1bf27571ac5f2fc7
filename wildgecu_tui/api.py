"""`from wildgecu_tui import Client`: the agents, for Python programs."""

import asyncio
import inspect
import os
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, aclosing
from pathlib import Path
from typing import Self, TypedDict, Unpack

from wildgecu_tui.errors import UserError
from wildgecu_tui.home.home import Home
from wildgecu_tui.home.modes import PermissionMode
from wildgecu_tui.protocol import launch
from wildgecu_tui.protocol.commands import Command
from wildgecu_tui.protocol.events import Approval, Done, Emit, Error, Event
from wildgecu_tui.protocol.requests import AnswerApproval, CreateSession, Join, ResumeSession
from wildgecu_tui.protocol.session import SessionClient
from wildgecu_tui.protocol.spawn import client_environment
from wildgecu_tui.protocol.tasks import AddTask, StopRun, WaitForRun
from wildgecu_tui.store.runs import Run


class AskOptions(TypedDict, total=False):
    agent: str  # default: main
    session: str  # the `session_id` of an earlier reply, to go on from it
    folder: str | Path  # work on the files there, and not in the agent's workspace
    model: str
    mode: PermissionMode
    allow: Sequence[str]  # rules, such as "bash(git status)"
    approve: Callable[[Approval], bool | Awaitable[bool]]  # without it, a call that would ask is refused


class TurnFailed(UserError):
    def __init__(self, ending: Error) -> None:
        super().__init__(ending.message)
        self.ending = ending


class Client:
    """Talks to the engine of a home, which is started if none is up. Calls can run side by side.

    In an `async with` block the engine stays up between calls.
    """

    def __init__(self, home: str | Path | None = None) -> None:
        self._home = Home.locate(home)
        self._held = AsyncExitStack()

    async def __aenter__(self) -> Self:
        await self._held.enter_async_context(await launch.connect(self._home))
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._held.aclose()

    async def ask(self, prompt: str, **options: Unpack[AskOptions]) -> Done:
        """Take one turn, and give its ending, whose `content` is the reply."""
        async with aclosing(self.stream(prompt, **options)) as events:
            async for event in events:
                ending = event
        assert isinstance(ending, Done)
        return ending

    async def stream(self, prompt: str, **options: Unpack[AskOptions]) -> AsyncGenerator[Event, None]:
        """The events of one turn, of which the last is a `Done`. Leaving early stops the turn.

        The prompt is only ever text: it runs no slash command, and attaches no file.
        """
        request, approve = _join_request(options), options.get("approve")
        async with await launch.connect(self._home) as link, SessionClient.join(link, request) as session:
            async for event in session.prompt(prompt, literal=True):
                if isinstance(event, Error):
                    raise TurnFailed(event)
                yield event
                if approve and isinstance(event, Approval):
                    verdict = False if event.questions else approve(event)
                    allowed = await verdict if inspect.isawaitable(verdict) else verdict
                    session.answer(AnswerApproval(event.session_id, event.id, "once" if allowed else "no"))

    async def start_task(
        self,
        prompt: str,
        *,
        agent: str = "",
        folder: str | Path = "",
        model: str = "",
        mode: PermissionMode | None = None,
        allow: Sequence[str] = (),
        timeout: str = "",
        check: str = "",
        max_usd: float | None = None,
    ) -> Run:
        """Start work that goes on when this program ends. The arguments are those of `wildgecu task add`."""
        task = AddTask(prompt, agent, _full_path(folder), model, mode, _rules(allow))
        task.timeout, task.check, task.max_usd, task.env = timeout, check, max_usd, client_environment()
        return await self._call(task)

    async def wait(self, task: Run | int, on_question: Callable[[Approval], object] | None = None) -> Run:
        """The task once it has ended. `on_question` hears each time that it waits for the user."""

        def hear(event: Event) -> None:
            if on_question and isinstance(event, Approval):
                # The callback runs apart, so that its errors cannot end the connection.
                asyncio.get_running_loop().call_soon(on_question, event)

        return await self._call(WaitForRun(_number(task)), hear)

    async def stop(self, task: Run | int) -> Run:
        """Stop the task, and those that it started."""
        return await self._call(StopRun(_number(task)))

    async def _call(self, command: Command, on_event: Emit | None = None) -> Run:
        async with await launch.connect(self._home) as link:
            return await link.call(command, Run, on_event=on_event)


def _join_request(options: AskOptions) -> Join:
    if unknown := options.keys() - AskOptions.__annotations__.keys():
        raise TypeError(f"There is no option '{min(unknown)}'.")
    request: Join
    if session_id := options.get("session"):
        if options.get("agent") or options.get("folder"):
            raise UserError("A session keeps its agent and its folder. Give neither with `session`.")
        request = ResumeSession(session_id=session_id)
    else:
        folder = _full_path(options.get("folder", ""))
        request = CreateSession(agent=options.get("agent", ""), mode="code" if folder else "chat")
        request.work_dir = folder
    request.env, request.one_off, request.approvals = client_environment(), True, bool(options.get("approve"))
    request.model, request.permission_mode = options.get("model", ""), options.get("mode") or ""
    request.allow = _rules(options.get("allow", ()))
    return request


def _rules(allow: Sequence[str]) -> list[str]:
    return [allow] if isinstance(allow, str) else list(allow)


def _full_path(folder: str | Path) -> str:
    return os.fspath(folder) and str(Path(folder).expanduser().absolute())


def _number(task: Run | int) -> int:
    return task if isinstance(task, int) else task.id
