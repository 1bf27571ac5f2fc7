"""One turn of the CLI, in a process of its own."""

import asyncio
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing, suppress

from wildgecu_tui.backends.base import BackendError, Json, ModelRequest, Piece
from wildgecu_tui.backends.claude import command
from wildgecu_tui.backends.claude.gate import Gate
from wildgecu_tui.backends.claude.listener import Listener
from wildgecu_tui.backends.claude.process import Cli, content_blocks, running
from wildgecu_tui.backends.external import handover, program
from wildgecu_tui.backends.external.lending import lend
from wildgecu_tui.backends.external.program import find_program, missing
from wildgecu_tui.errors import UserError
from wildgecu_tui.home.models import CLAUDE_CLI, Model
from wildgecu_tui.store.messages import Message
from wildgecu_tui.text import one_line

_UNKNOWN_SESSION = "No conversation found"
_LOG_IN = "Run `claude` in a terminal and log in."


class _SessionGone(BackendError):
    pass


async def stream(model: Model, request: ModelRequest) -> AsyncGenerator[Piece, None]:
    kept, unseen = handover.resume_point(request.messages, CLAUDE_CLI)
    if kept and request.host:
        with suppress(_SessionGone):
            async with aclosing(_run(model, request, unseen, kept["session"])) as pieces:
                async for piece in pieces:
                    yield piece
            return
    async with aclosing(_run(model, request, request.messages)) as pieces:
        async for piece in pieces:
            yield piece


async def list_models(model: Model, env: Mapping[str, str]) -> list[str]:
    """The CLI's own names for the latest model of each size."""
    return ["sonnet", "opus", "haiku"]


async def warm_up(model: Model) -> None:
    """There is nothing to load."""


async def close() -> None:
    """There is nothing to close, since each process ends with its turn."""


async def _run(
    model: Model, request: ModelRequest, unseen: list[Message], session: str = ""
) -> AsyncGenerator[Piece, None]:
    binary, host, config = find_program(model, request.env), request.host, request.config
    if binary is None:
        raise BackendError(missing(model))
    gate = Gate(model, host) if host else None
    async with lend(request) as loan:
        flags = await asyncio.to_thread(command.arguments, model, request, loan.folder, loan.token)
        line = [binary, *flags, *([f"--resume={session}"] if session else [])]
        folder, env = host.workdir if host else loan.folder, command.environment(model, request.env)
        async with running(line, folder, env, gate, debug=config.debug_claude_code) as cli:
            cli.prompt(content_blocks(handover.briefing(unseen, config.context_budget_chars)))
            listener = Listener(model.id, gate, loan, request.check_budget)
            async with aclosing(_follow(cli, listener)) as pieces:
                async for piece in pieces:
                    yield piece
            if failure := await _failure(model, request, cli, listener):
                raise failure


async def _follow(cli: Cli, listener: Listener) -> AsyncGenerator[Piece, None]:
    """The pieces of the CLI's turn.

    A cancellation is held back until the CLI has reported its work and cost, for at most `STOP_SECONDS`.
    """
    stop, deadline = None, None
    while listener.result is None:
        if deadline is None and (stop or listener.escalated or listener.unauthorised or listener.over_budget):
            deadline = asyncio.get_running_loop().time() + program.STOP_SECONDS
            cli.interrupt()
        try:
            async with asyncio.timeout_at(deadline):
                event = await cli.next_event()
            if event is None:
                break
            async for piece in listener.hear(event):
                yield piece
        except TimeoutError:
            break
        except asyncio.CancelledError as cancelled:
            if stop:
                raise
            stop = cancelled
    for piece in listener.rest():
        yield piece
    await cli.end(patient=deadline is None or listener.result is not None)
    if stop:
        raise stop


async def _failure(model: Model, request: ModelRequest, cli: Cli, listener: Listener) -> UserError | None:
    result = listener.result
    if listener.over_budget:
        return listener.over_budget
    if listener.unauthorised:
        return BackendError(f"{model.id}: its login or key was refused. {_LOG_IN}")
    if listener.escalated or (result and not result.get("is_error")):
        return None
    if result is None:
        return BackendError(
            f"{model.id} ended without an answer ({await cli.last_words()}). "
            f"Check that `{model.access.bin}` is a recent Claude Code, and its settings in wildgecu.yaml."
        )
    if result.get("subtype") == "error_max_turns":
        return program.out_of_steps(model, request)
    if result.get("subtype") == "error_max_budget_usd":
        return program.out_of_money(model, request)
    return _api_failure(model, result)


def _api_failure(model: Model, result: Json) -> BackendError:
    """The error for a failed API call. The result's `subtype` is no guide, since it says `success`."""
    said = one_line(result.get("result") or " ".join(result.get("errors", ())), 300).rstrip(".")
    status, failed = result.get("api_error_status") or 0, f"{model.id} failed ({said})."
    if _UNKNOWN_SESSION in said:
        return _SessionGone(failed)
    if status in (401, 403) or "/login" in said:
        return BackendError(f"{failed} {_LOG_IN}")
    if result.get("terminal_reason") == "prompt_too_long":
        return BackendError(f"{failed} Start anew with /new.", "overflow")
    if status == 429 or status >= 500:
        return BackendError(f"{failed} Try again in a while.", "busy")
    if not status and "connect" in said.lower():
        return BackendError(f"{failed} Check the network.", "unreachable")
    return BackendError(f"{failed} `debug_claude_code: true` in wildgecu.yaml logs all that it says.")
