"""One session as an editor follows it: its own turns, and those that other clients take in it."""

import asyncio
from contextlib import closing, suppress
from pathlib import Path

import acp
from acp import RequestError, schema

from wildgecu_tui.cli.acp.approval import ask_editor
from wildgecu_tui.cli.acp.updates import Update, Updates
from wildgecu_tui.errors import UserError
from wildgecu_tui.home.home import Home
from wildgecu_tui.home.modes import MODES, PermissionMode
from wildgecu_tui.protocol import launch, slash
from wildgecu_tui.protocol.client import EngineGone, SocketClient
from wildgecu_tui.protocol.events import (
    Approval,
    ApprovalClosed,
    Done,
    Error,
    Event,
    SessionState,
    TodoSnapshot,
    TurnStarted,
)
from wildgecu_tui.protocol.replay import replay
from wildgecu_tui.protocol.requests import AnswerApproval, Join, ResumeSession
from wildgecu_tui.protocol.session import OwnTurn, SessionClient
from wildgecu_tui.store import messages, sessions
from wildgecu_tui.store.db import connect

# `/new` is not offered, since the editor would keep the old session's id for the new session.
_NEW = slash.built_in("new")


class Thread:
    def __init__(self, home: Home, editor: acp.Client, request: Join) -> None:
        self.id = ""
        self._home, self._editor, self._request = home, editor, request
        self._mode: PermissionMode | None = None  # None until the engine has said
        self._asking: dict[str, asyncio.Task[None]] = {}  # by approval
        self._quiet: set[str] = set()  # the tags of commands that the user did not type
        self._cancelled: set[OwnTurn] = set()

    @property
    def modes(self) -> schema.SessionModeState:
        offered = [
            schema.SessionMode(id=mode, name=mode.title(), description=meaning.capitalize())
            for mode, meaning in MODES.items()
        ]
        return schema.SessionModeState(current_mode_id=self._mode or "ask", available_modes=offered)

    async def open(self) -> None:
        """Join the session, and tell the editor all that was said in it."""
        self._link = await launch.connect(self._home)
        try:
            created = await self._link.join(self._request)
            self.id, self._home = created.session_id, self._home.agent(created.agent)
            with closing(connect(self._home)) as db:
                stored, said = sessions.get(db, self.id), messages.after(db, self.id)
            self._updates = Updates(Path(stored.work_dir or self._home.workspace))
            self._session = SessionClient(self._link.send)
            for event in replay(message for message in said if message.id <= created.history_end):
                await self._send(*self._updates.of(event))
            if stored.todos:
                await self._send(*self._updates.of(TodoSnapshot(stored.todos)))
            while self._mode is None:
                await self._hear(await self._link.next_event())
        except BaseException:
            await self._link.close()
            raise
        self._following = asyncio.create_task(self._follow(self._link))

    async def close(self) -> None:
        self.cancel()
        await self._link.close()
        await self._following

    async def prompt(self, text: str) -> schema.PromptResponse:
        if (command := slash.parse(text)) and slash.built_in(command[0]) is _NEW:
            raise UserError("Start a new thread in the editor for a new session.")
        await self._reconnect()
        turn = self._session.prompt(text)
        try:
            ending = await turn.result()
        except asyncio.CancelledError:  # the editor has withdrawn its request
            with suppress(EngineGone):
                self._session.stop(turn)
            raise
        finally:
            cancelled = turn in self._cancelled
            self._cancelled.discard(turn)
        return _response(ending, cancelled=cancelled)

    async def set_mode(self, mode: str) -> None:
        await self._reconnect()
        turn = self._session.prompt(f"/mode {mode}")
        self._quiet.add(turn.message.tag)
        if isinstance(ending := await turn.result(), Error):
            raise UserError(ending.message)

    def cancel(self) -> None:
        self._cancelled.update(self._session.turns)
        with suppress(EngineGone):
            self._session.stop()

    async def _reconnect(self) -> None:
        """Connect again if the engine has gone. An editor keeps this process for days, across restarts."""
        if self._following.done():
            request = ResumeSession(session_id=self.id, env=self._request.env, debug=self._request.debug)
            request.approvals, request.woken_turns, request.permission_mode = True, True, self._mode or ""
            self._link = await launch.connect(self._home)
            self._session = SessionClient(self._link.send)
            self._session.receive(await self._link.join(request))
            self._following = asyncio.create_task(self._follow(self._link))

    async def _follow(self, link: SocketClient) -> None:
        try:
            with suppress(EngineGone, ConnectionError):
                await self._send(await asyncio.to_thread(self._commands))
                async for event in link.events():
                    await self._hear(event)
        finally:
            self._session.lose_engine()
            for task in self._asking.values():
                task.cancel()

    async def _hear(self, event: Event) -> None:
        """Pass an event to the editor, and only then to the session client.

        That way a prompt is answered after all its updates.
        """
        own = {turn.message.tag for turn in self._session.turns}
        match event:
            case SessionState() if event.permission_mode != self._mode:
                known, self._mode = self._mode, event.permission_mode
                if known:
                    await self._send(schema.CurrentModeUpdate(current_mode_id=self._mode))
            case Approval():
                self._asking[event.id] = asyncio.create_task(self._ask(event))
            case ApprovalClosed() if event.id in self._asking:
                self._asking.pop(event.id).cancel()
            case Done() | Error() if event.tag in self._quiet:
                self._quiet.remove(event.tag)
            case TurnStarted() if event.tag in own:
                self._updates.begin_turn()
            case Error() if event.tag in own or self._session.running:
                # The error's message is not shown here, since it is the response to the prompt.
                await self._send(*self._updates.end_turn())
            case _:
                await self._send(*self._updates.of(event))
        self._session.receive(event)

    async def _ask(self, approval: Approval) -> None:
        answer = AnswerApproval(self.id, approval.id, "no")
        with suppress(RequestError, ConnectionError, ValueError):  # an editor that cannot ask says no
            answer = await ask_editor(self._editor, approval, self._updates.asking_call(approval))
        with suppress(EngineGone):
            self._session.answer(answer)

    def _commands(self) -> Update:
        return schema.AvailableCommandsUpdate(
            available_commands=[
                schema.AvailableCommand(
                    name=command.name, description=command.description, input=_hint(command)
                )
                for command in slash.available(self._home)
                if not command.app_only and command is not _NEW
            ]
        )

    async def _send(self, *updates: Update) -> None:
        for update in updates:
            await self._editor.session_update(session_id=self.id, update=update)


def _hint(command: slash.SlashCommand) -> schema.AvailableCommandInput | None:
    if not command.args:
        return None
    return schema.AvailableCommandInput(schema.UnstructuredCommandInput(hint=command.args))


def _response(ending: Done | Error, *, cancelled: bool) -> schema.PromptResponse:
    read, written = ending.usage.input_tokens, ending.usage.output_tokens
    usage = schema.Usage(input_tokens=read, output_tokens=written, total_tokens=read + written)
    if cancelled or ending.status == "interrupted":
        return schema.PromptResponse(stop_reason="cancelled", usage=usage)
    if ending.status == "max_steps":
        return schema.PromptResponse(stop_reason="max_turn_requests", usage=usage)
    if isinstance(ending, Error):
        raise UserError(ending.message)
    return schema.PromptResponse(stop_reason="end_turn", usage=usage)
