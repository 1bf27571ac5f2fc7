"""`-p`: one turn, streamed."""

import asyncio
import subprocess
import sys
from dataclasses import dataclass
from typing import Literal

import click

from wildgecu_tui.cli.base import GlobalOptions, has_terminal
from wildgecu_tui.cli.output import complain, say, show, show_json, warn
from wildgecu_tui.cli.stream import Printer
from wildgecu_tui.errors import UserError
from wildgecu_tui.home.home import MAIN
from wildgecu_tui.home.modes import Effort, PermissionMode
from wildgecu_tui.protocol import launch
from wildgecu_tui.protocol.client import EngineGone
from wildgecu_tui.protocol.events import Approval, Done, Error, TurnStarted
from wildgecu_tui.protocol.requests import (
    MAX_PROMPT_BYTES,
    CreateSession,
    Join,
    ResumeSession,
)
from wildgecu_tui.protocol.session import OwnTurn, SessionClient
from wildgecu_tui.protocol.spawn import client_environment
from wildgecu_tui.store.values import Role
from wildgecu_tui.text import encodable


@dataclass
class OneTurn:
    given: GlobalOptions
    folder: str | None
    escalate: bool
    primary: bool
    allow: tuple[str, ...]
    yes: bool
    no_memory: bool
    as_json: bool
    session_id: str | None = None
    mode: PermissionMode | None = None
    effort: Effort | None = None
    started: subprocess.Popen[bytes] | None = None  # an engine that is on its way

    def take(self, prompt: str) -> None:
        piped, text = prompt == "-", read_prompt(prompt)
        if not text.strip():
            raise click.UsageError("The prompt is empty. Give -p some text.")
        ending = asyncio.run(self._talk(text, piped))
        self._report(ending)
        sys.exit(0 if ending.status in ("success", "command") else 1)

    def report_failure(self, error: UserError) -> None:
        """With --json, print the usual object even if no turn could begin, or the engine died during it."""
        if self.as_json:
            status: Literal["error", "refused"] = "error" if isinstance(error, EngineGone) else "refused"
            ending = Error(str(error), status, session_id=self.session_id or "", model=self.given.model)
            _show_as_json(ending, self.given.agent or MAIN)

    def _join_request(self) -> Join:
        request: Join
        if self.session_id:
            request = ResumeSession(session_id=self.session_id, model=self.given.model)
        else:
            request = CreateSession(agent=self.given.home.name, model=self.given.model)
            if self.folder:
                request.mode, request.work_dir = "code", self.folder
        request.env, request.approvals, request.one_off = client_environment(), has_terminal(), True
        request.allow, request.yes = list(self.allow), self.yes
        request.curate, request.debug = not self.no_memory, self.given.debug
        request.permission_mode, request.effort = self.mode or "", self.effort or ""
        return request

    async def _talk(self, text: str, piped: bool) -> Done | Error:
        printer = Printer(reply=not self.as_json)
        async with await launch.connect(self.given.root, started=self.started) as client:
            if warning := launch.version_warning(client.status):
                warn(warning)
            async with SessionClient.join(client, self._join_request()) as session:
                self.session_id = session.session_id
                if session.busy:
                    say("Another turn is running in that session. This one waits for it.")
                role: Role | None = "escalation" if self.escalate else "primary" if self.primary else None
                # Piped text may come from anywhere, so it neither attaches files nor runs a command.
                turn = session.prompt(text, role=role, attach=not piped, literal=piped)
                try:
                    return await _follow(session, turn, printer)
                finally:
                    printer.end_line()

    def _report(self, ending: Done | Error) -> None:
        if self.as_json:
            _show_as_json(ending, self.given.home.name)
        elif ending.status == "command":
            show(ending.content)
        if isinstance(ending, Error):
            complain(ending.message)
        for rule in ending.denied:
            say(f"Denied: {rule}")
        if ending.permission_mode == "plan" and ending.status in ("success", "blocked"):
            command = f"wildgecu chat --session {ending.session_id} --mode auto"
            say(f'To carry out the plan: {command} -p "Go ahead"')
        elif set(ending.denied) - set(ending.forbidden) and not has_terminal():
            say("To allow a call that needs approval, give --allow with its rule, or --yes.")


def _show_as_json(ending: Done | Error, agent: str) -> None:
    who = {"session_id": ending.session_id, "agent": agent, "role": ending.role, "model": ending.model}
    what = {"status": ending.status, "text": ending.content, "denied": ending.denied, "usage": ending.usage}
    show_json(who | what | ({"error": ending.message} if isinstance(ending, Error) else {}))


async def _follow(session: SessionClient, turn: OwnTurn, printer: Printer) -> Done | Error:
    async for event in turn:
        match event:
            case TurnStarted() if event.attachments:
                say(f"Attached: {', '.join(event.attachments)}")
            case Approval():
                from wildgecu_tui.cli.chat.approval import ask_until

                printer.end_line()
                await ask_until(turn.closed(event), event, session.answer)
            case _:
                printer(event)
    return await turn.result()


def read_prompt(argument: str) -> str:
    """The argument itself or, if that is -, all of stdin."""
    if argument != "-":
        return encodable(argument)
    data = sys.stdin.buffer.read(MAX_PROMPT_BYTES + 1)
    if len(data) > MAX_PROMPT_BYTES:
        raise UserError("That prompt is over the limit of 2 MiB. Put it in a file, and name the file.")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise UserError("The prompt on stdin is not UTF-8 text. Convert it first.") from error
