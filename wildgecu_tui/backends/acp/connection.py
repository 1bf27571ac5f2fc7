"""One run of an agent's program: its start, its session, and its failures in the user's words."""

import asyncio
import hashlib
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from acp import PROTOCOL_VERSION, RequestError, schema
from acp.connection import Connection
from pydantic import ValidationError

from wildgecu_tui._version import __version__
from wildgecu_tui.access.spawn import wind_up
from wildgecu_tui.backends.base import BackendError, Json, ModelRequest
from wildgecu_tui.backends.external.handover import Briefing
from wildgecu_tui.backends.external.lending import LENDER, Loan, server_command
from wildgecu_tui.backends.external.program import last_words
from wildgecu_tui.home.acp_agents import known_agent
from wildgecu_tui.home.models import Model
from wildgecu_tui.text import did_you_mean, encodable, one_line

log = logging.getLogger(__name__)

START_SECONDS = 45
_REPLAY_SECONDS = 0.2  # some agents are still replaying a session after they have said that it is loaded
_SIGN_IN_NEEDED, _NO_SUCH_METHOD = -32000, -32601
# We offer no file or terminal capability, so the agent uses its own tools for those. Without this mark, Codex
# does not report what a command printed.
_CAPABILITIES = {"_meta": {"terminal_output_delta": True}}
Answerer = Callable[[schema.RequestPermissionRequest], Awaitable[Json]]


class AgentProcess:
    def __init__(
        self, model: Model, request: ModelRequest, process: asyncio.subprocess.Process, errors: IO[bytes]
    ) -> None:
        assert process.stdin and process.stdout
        self.updates: asyncio.Queue[object] = asyncio.Queue()
        self.answer: Answerer | None = None
        self.session_id = ""
        self._model, self._request, self._process, self._errors = model, request, process, errors
        self._known = known_agent(model.access)
        self._about = schema.InitializeResponse(protocol_version=PROTOCOL_VERSION)
        self._can = schema.AgentCapabilities()
        self._untold = ""  # the system prompt, while the agent has yet to read it
        self._link = Connection(self._receive, process.stdin, process.stdout)

    @property
    def marks(self) -> Json:
        """What a reply keeps, for the next turn to find the session again."""
        system = hashlib.sha256(encodable(self._request.system).encode()).hexdigest()[:16]
        return {"session": self.session_id, "system": system}

    async def open(self, folder: Path, loan: Loan, kept: Json) -> bool:
        """Start a session. True if it is the one in `kept`."""
        seconds = self._model.info.stall_seconds or START_SECONDS
        try:
            async with asyncio.timeout(seconds):
                await self._greet()
                return await self._open_session(folder, loan, kept)
        except TimeoutError:
            said = last_words(self._errors)
            raise BackendError(
                f"{self._model.id} did not answer within {seconds:g} seconds of its start"
                f"{f' ({said})' if said else ''}. {self._check_command}",
                "stalled",
            ) from None

    async def prompt(self, briefing: Briefing) -> schema.PromptResponse:
        text, sees = briefing.text, self._can.prompt_capabilities and self._can.prompt_capabilities.image
        if self._untold:
            text, self._untold = f"<instructions>\n{self._untold}\n</instructions>\n\n{text}", ""
        elif text.lstrip().startswith("/"):
            # The agent would run a text that starts with a slash as a command of its own.
            text = f"The user says: {text}"
        images = [{"type": "image", "mimeType": kind, "data": data} for kind, data in briefing.images if sees]
        blocks = [{"type": "text", "text": text}, *images]
        answer = await self._ask("session/prompt", sessionId=self.session_id, prompt=blocks)
        try:
            return schema.PromptResponse.model_validate(answer)
        except ValidationError:
            raise self._garbled(answer) from None

    async def cancel(self) -> None:
        with suppress(ConnectionError):
            await self._link.send_notification("session/cancel", {"sessionId": self.session_id})

    async def end(self, *, patient: bool) -> None:
        """End the agent's process. With `patient`, it is given time to save its session."""
        # The agent may have stopped reading, and closing would wait for what is still unsent.
        if not patient:
            assert self._process.stdin
            if self._process.stdin.transport.get_write_buffer_size():
                self._process.stdin.transport.abort()
        with suppress(ConnectionError):
            await self._link.close()
        await wind_up(self._process, patient=patient)

    async def _greet(self) -> None:
        client = {"name": "wildgecu", "title": "WildGecu", "version": __version__}
        answer = await self._ask(
            "initialize",
            protocolVersion=PROTOCOL_VERSION,
            clientCapabilities=_CAPABILITIES,
            clientInfo=client,
        )
        try:
            self._about = schema.InitializeResponse.model_validate(answer)
        except ValidationError:
            raise self._garbled(answer) from None
        if self._about.protocol_version != PROTOCOL_VERSION:
            raise BackendError(
                f"{self._model.id} speaks version {self._about.protocol_version} of the protocol, "
                f"and WildGecu speaks version {PROTOCOL_VERSION}. Update whichever is older."
            )
        self._can = self._about.agent_capabilities or self._can

    async def _open_session(self, folder: Path, loan: Loan, kept: Json) -> bool:
        can = self._can.session_capabilities or schema.SessionCapabilities()
        system = encodable(self._request.system)
        setup: Json = {"cwd": str(folder), "mcpServers": []}
        if loan.tools and not (self._known and self._known.config_variable):
            setup["mcpServers"].append(_server(loan))
        if can.system_prompt is not None:
            setup["systemPrompt"] = {"mode": "append", "content": [{"type": "text", "text": system}]}
        opened = None
        if kept and (can.resume is not None or self._can.load_session):
            with suppress(BackendError):  # a new session is handed the whole conversation instead
                method = "session/load" if can.resume is None else "session/resume"
                opened = await self._ask(method, sessionId=kept["session"], **setup)
                self.session_id = kept["session"]
                await self._skip_replay(wait=can.resume is None)
        if resumed := opened is not None:
            self._untold = "" if kept.get("system") == self.marks["system"] else system
        else:
            opened = await self._ask("session/new", **setup)
            if not isinstance(opened.get("sessionId"), str):
                raise self._garbled(opened)
            self.session_id, self._untold = opened["sessionId"], "" if "systemPrompt" in setup else system
        await self._configure(schema.LoadSessionResponse.model_validate(opened))
        await self._skip_replay(wait=False)
        return resumed

    async def _skip_replay(self, *, wait: bool) -> None:
        while True:
            while not self.updates.empty():
                self.updates.get_nowait()
                self.updates.task_done()
            await asyncio.sleep(_REPLAY_SECONDS if wait else 0)
            if self.updates.empty():
                return

    async def _configure(self, session: schema.LoadSessionResponse) -> None:
        modes, asking = session.modes, self._known.mode if self._known else ""
        if modes and modes.current_mode_id != asking and asking in (it.id for it in modes.available_modes):
            await self._ask("session/set_mode", sessionId=self.session_id, modeId=asking)
        selects = (
            it for it in session.config_options or () if isinstance(it, schema.SessionConfigOptionSelect)
        )
        options = {option.category: option for option in selects}
        if (name := self._model.name) and "model" not in options:
            await self._ask("session/set_model", sessionId=self.session_id, modelId=name)
        elif name and not await self._choose(options["model"], name):
            offered = _values(options["model"])
            raise BackendError(
                f"{self._model.id} has no model '{name}'.{did_you_mean(name, offered)} "
                f"It offers {one_line(', '.join(offered), 300)}."
            )
        if (effort := self._request.effort or self._model.info.effort) and "thought_level" in options:
            await self._choose(options["thought_level"], effort)

    async def _choose(self, option: schema.SessionConfigOptionSelect, value: str) -> bool:
        if value != option.current_value and value in _values(option):
            choice = {"sessionId": self.session_id, "configId": option.id, "value": value}
            await self._ask("session/set_config_option", **choice)
        return value in (option.current_value, *_values(option))

    async def _ask(self, method: str, **params: object) -> Json:
        try:
            answer = await self._while_it_lives(self._link.send_request(method, params))
        except RequestError as error:
            is_no_agent = method == "initialize" and error.code == _NO_SUCH_METHOD
            raise (self._garbled(error) if is_no_agent else self._refusal(error)) from error
        except ConnectionError as error:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._process.wait(), 1)
            code, said = self._process.returncode, last_words(self._errors)
            how = "it closed its output" if code is None else f"exit code {code}"
            raise BackendError(
                f"{self._model.id} ended without an answer ({how}{f': {said}' if said else ''}). "
                + ("Try again." if self.session_id else self._check_command)
            ) from error
        return answer if isinstance(answer, dict) else {}

    async def _while_it_lives(self, asking: Awaitable[object]) -> object:
        """Wait for an answer, but raise ConnectionError once the agent has died.

        Waiting for the end of its output is not enough, since a child of the agent can keep that open.
        """
        answer = asyncio.ensure_future(asking)
        try:
            while not answer.done():
                was_dead = self._process.returncode is not None
                await asyncio.wait([answer], timeout=1)
                if was_dead and not answer.done():
                    raise ConnectionError
            return answer.result()
        finally:
            answer.cancel()

    async def _receive(self, method: str, params: Any, is_notification: bool) -> Json | None:
        if method == "session/request_permission" and self.answer:
            return await self.answer(schema.RequestPermissionRequest.model_validate(params))
        if not is_notification:
            raise RequestError.method_not_found(method)
        if method == "session/update":
            try:
                notification = schema.SessionNotification.model_validate(params)
            except ValidationError:
                log.debug("%s sent an update that is not in the protocol: %s", self._model.id, params)
            else:
                if notification.session_id == self.session_id:
                    self.updates.put_nowait(notification.update)
        return None

    @property
    def _check_command(self) -> str:
        return (
            f"Check that `{self._model.access.command}` and its `args` in wildgecu.yaml start an ACP agent."
        )

    def _garbled(self, answer: object) -> BackendError:
        said = one_line(str(answer), 200)
        return BackendError(
            f"{self._model.id} gave an answer outside the protocol ({said}). {self._check_command}"
        )

    def _refusal(self, error: RequestError) -> BackendError:
        data = error.data
        detail = (data.get("details") or data.get("message")) if isinstance(data, dict) else data
        said = encodable(one_line(": ".join(str(it) for it in (error, detail) if it), 300)).rstrip(".")
        if error.code != _SIGN_IN_NEEDED:
            return BackendError(f"{self._model.id} failed ({said}).")
        ways = "; ".join(way.description or way.name for way in self._about.auth_methods or ())
        how = (
            f"Run `{self._known.sign_in}` in a terminal"
            if self._known
            else f"Sign in with its own program{f' ({one_line(ways, 200)})' if ways else ''}"
        )
        return BackendError(
            f"{self._model.id} is not signed in ({said}). {how}, "
            "or give its key under `env` in wildgecu.yaml."
        )


def _server(loan: Loan) -> Json:
    server = server_command(loan.folder, loan.token)
    return server | {"name": LENDER, "env": [{"name": k, "value": v} for k, v in server["env"].items()]}


def _values(option: schema.SessionConfigOptionSelect) -> list[str]:
    groups = (
        it.options if isinstance(it, schema.SessionConfigSelectGroup) else [it] for it in option.options
    )
    return [choice.value for group in groups for choice in group]
