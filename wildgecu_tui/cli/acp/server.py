"""Answers an editor's requests. Each of its sessions is a `Thread`."""

import asyncio
import signal
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, cast
from urllib.parse import unquote, urlsplit

import acp
from acp import RequestError, schema
from msgspec.structs import replace

from wildgecu_tui._version import __version__
from wildgecu_tui.cli.acp.thread import Thread
from wildgecu_tui.cli.output import warn
from wildgecu_tui.errors import UserError, explain, is_expected
from wildgecu_tui.home.home import Home
from wildgecu_tui.protocol.requests import CreateSession, Join, ResumeSession
from wildgecu_tui.protocol.spawn import client_environment
from wildgecu_tui.store import sessions
from wildgecu_tui.store.db import connect
from wildgecu_tui.text import encodable

_INTERNAL_ERROR = -32603


async def serve(home: Home, wanted: CreateSession) -> None:
    """Serve until the editor closes our input or ends us. Either stops the turns that it began."""
    server = Server(home, wanted)
    serving = asyncio.create_task(acp.run_agent(cast(acp.Agent, server)))
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, serving.cancel)
    try:
        with suppress(asyncio.CancelledError):
            await serving
    finally:
        await server.close()


class Server:
    """The SDK calls these methods by their names, and answers for those that are missing."""

    def __init__(self, home: Home, wanted: CreateSession) -> None:
        self._home, self._wanted = home, wanted
        self._threads: dict[str, Thread] = {}

    def on_connect(self, conn: acp.Client) -> None:
        self._editor = conn

    async def close(self) -> None:
        while self._threads:
            await self._threads.popitem()[1].close()

    async def initialize(self, **_: Any) -> schema.InitializeResponse:
        return schema.InitializeResponse(
            protocol_version=acp.PROTOCOL_VERSION,
            agent_info=schema.Implementation(name="wildgecu", title="WildGecu", version=__version__),
            auth_methods=[],
            agent_capabilities=schema.AgentCapabilities(
                load_session=True,
                prompt_capabilities=schema.PromptCapabilities(embedded_context=True),
                session_capabilities=schema.SessionCapabilities(
                    list=schema.SessionListCapabilities(), close=schema.SessionCloseCapabilities()
                ),
            ),
        )

    async def new_session(
        self, cwd: str, mcp_servers: Sequence[object] | None = None, **_: Any
    ) -> schema.NewSessionResponse:
        if mcp_servers:
            warn("The editor's MCP servers are not used. List them under mcp_servers in wildgecu.yaml.")
        thread = await self._open(replace(self._wanted, work_dir=cwd))
        return schema.NewSessionResponse(session_id=thread.id, modes=thread.modes)

    async def load_session(self, session_id: str, **_: Any) -> schema.LoadSessionResponse:
        await self.close_session(session_id)
        request = ResumeSession(session_id=session_id, model=self._wanted.model, debug=self._wanted.debug)
        request.permission_mode = self._wanted.permission_mode
        return schema.LoadSessionResponse(modes=(await self._open(request)).modes)

    async def list_sessions(self, cwd: str | None = None, **_: Any) -> schema.ListSessionsResponse:
        folder = str(Path(cwd).resolve()) if cwd else None
        with _explained(), closing(connect(self._home)) as db:
            found = sessions.recent(db, self._home.name, work_dir=folder, telegram=False)
        return schema.ListSessionsResponse(
            sessions=[
                schema.SessionInfo(
                    session_id=session.id,
                    cwd=session.work_dir or str(self._home.workspace),
                    title=session.title,
                    updated_at=datetime.fromtimestamp(session.updated_at, UTC).isoformat(),
                )
                for session in found
            ]
        )

    async def close_session(self, session_id: str, **_: Any) -> schema.CloseSessionResponse:
        if thread := self._threads.pop(session_id, None):
            await thread.close()
        return schema.CloseSessionResponse()

    async def set_session_mode(
        self, session_id: str, mode_id: str, **_: Any
    ) -> schema.SetSessionModeResponse:
        with _explained():
            await self._thread(session_id).set_mode(mode_id)
        return schema.SetSessionModeResponse()

    async def prompt(self, session_id: str, prompt: Sequence[object], **_: Any) -> schema.PromptResponse:
        with _explained():
            return await self._thread(session_id).prompt(encodable("".join(map(_as_text, prompt))))

    async def cancel(self, session_id: str, **_: Any) -> None:
        if thread := self._threads.get(session_id):
            thread.cancel()

    async def _open(self, request: Join) -> Thread:
        request.env, request.approvals, request.woken_turns = client_environment(), True, True
        thread = Thread(self._home, self._editor, request)
        with _explained():
            await thread.open()
        self._threads[thread.id] = thread
        return thread

    def _thread(self, session_id: str) -> Thread:
        if session_id not in self._threads:
            raise UserError(f"The session '{session_id}' is not open. Load it, or start a new one.")
        return self._threads[session_id]


@contextmanager
def _explained() -> Iterator[None]:
    """Give an expected error's message to the editor. The SDK would send only "Internal error"."""
    try:
        yield
    except Exception as error:
        if not is_expected(error):
            raise
        raise RequestError(_INTERNAL_ERROR, explain(error)) from error


def _as_text(block: object) -> str:
    """A block of a prompt as text. A mention of a file is a block of its own, so it gets no line break."""
    match block:
        case schema.TextContentBlock():
            return block.text
        case schema.ResourceContentBlock():
            return _name(block.uri)
        case schema.EmbeddedResourceContentBlock(resource=schema.TextResourceContents() as file):
            return f'\n<file name="{_name(file.uri)}">\n{file.text}\n</file>\n'
    raise UserError("Only text can be sent from an editor. Save it as a file, and name the file.")


def _name(uri: str) -> str:
    return unquote(uri.removeprefix("file://")) if urlsplit(uri).scheme == "file" else uri
