"""The checks of `doctor` that need the engine's libraries."""

import asyncio
import time
from collections.abc import Mapping
from contextlib import suppress

from wildgecu_tui.access import sandbox
from wildgecu_tui.agent.budget import BudgetError
from wildgecu_tui.agent.caller import Caller
from wildgecu_tui.backends.acp.launch import not_enforced
from wildgecu_tui.backends.external.program import find_program, missing
from wildgecu_tui.engine import notify_urls
from wildgecu_tui.engine.engine import Engine, Handlers
from wildgecu_tui.engine.telegram.account import find_account
from wildgecu_tui.engine.telegram.service import Telegram
from wildgecu_tui.errors import UserError
from wildgecu_tui.home.config import Config
from wildgecu_tui.home.mcp_server import McpServer
from wildgecu_tui.home.models import ACP, resolve
from wildgecu_tui.home.telegram import load_pairing
from wildgecu_tui.protocol.doctor import Examine, Finding, fault
from wildgecu_tui.protocol.events import Emit
from wildgecu_tui.store.messages import Message
from wildgecu_tui.store.usage import Charge
from wildgecu_tui.text import plural

CALL_SECONDS = 90  # a local model may have to load first
_CHECK_CONFIG = "Check its settings in wildgecu.yaml."


async def _examine(engine: Engine, command: Examine, _emit: Emit) -> list[Finding]:
    settings = engine.runtime.settings
    config = settings.config(command.env)
    charge = Charge((engine.home.name,), purpose="check")
    caller = Caller(engine.runtime, engine.home, config, charge, command.env, fallback=False)
    own = settings.config()  # notifications go out with the engine's environment, not the client's
    groups = await asyncio.gather(
        *(_model(caller, ref) for ref in command.models),
        _sandbox(),
        _default_cli(caller, command.models),
        _acp_agents(caller, command.models),
        *(_mcp_server(engine, name, server, caller.env) for name, server in config.mcp_servers.items()),
        _telegram(engine, own),
        asyncio.to_thread(_notify_urls, own),
    )
    return [finding for group in groups for finding in group]


async def _sandbox() -> list[Finding]:
    if problem := await sandbox.problem():
        detail, _, fix = problem.partition("). ")
        return [Finding("sandbox", "warning", f"{detail}), so in auto mode every command asks.", fix)]
    return [Finding("sandbox", "ok", "The sandbox ran a command, so the plan and auto modes can use it.")]


async def _model(caller: Caller, ref: str) -> list[Finding]:
    request = caller.request("Answer in one word.", [Message("user", "Say OK.")], max_tokens=200)
    began = time.monotonic()
    try:
        model = resolve(caller.config, ref)
        async with asyncio.timeout(CALL_SECONDS):
            await caller.complete(model, request)
    except TimeoutError:
        return [Finding("models", "problem", f"{ref} gave no answer in {CALL_SECONDS} s.", _CHECK_CONFIG)]
    except BudgetError as error:
        return [fault("models", error, _CHECK_CONFIG, subject=f"{ref} was not called")]
    except UserError as error:
        return [fault("models", error, _CHECK_CONFIG, subject=ref)]
    return [Finding("models", "ok", f"{ref} answered in {time.monotonic() - began:.1f} s.")]


async def _default_cli(caller: Caller, called: list[str]) -> list[Finding]:
    """Look for the built-in `claude` without calling it, since the user has not chosen to use it."""
    if caller.config.escalation_agent or "claude" in called:
        return []
    if path := find_program(resolve(caller.config, "claude"), caller.env):
        return [Finding("models", "ok", f"The Claude Code CLI, the default escalation target, is at {path}.")]
    return [Finding("models", "ok", "The Claude Code CLI is not installed, so by default nothing escalates.")]


async def _acp_agents(caller: Caller, called: list[str]) -> list[Finding]:
    findings = []
    for entry in caller.config.agents:
        with suppress(UserError):  # The check of the config reports this fault.
            if (model := resolve(caller.config, entry.name)).provider != ACP:
                continue
            if find_program(model, caller.env):
                fix = "Give it only work and folders that you would trust its own program with."
                findings.append(Finding("models", "warning", await not_enforced(model), fix))
            elif entry.name not in called:
                findings.append(fault("models", missing(model), _CHECK_CONFIG))
    return findings


async def _mcp_server(engine: Engine, name: str, server: McpServer, env: Mapping[str, str]) -> list[Finding]:
    if not server.is_on:
        return [Finding("mcp", "ok", f"{name} is disabled.")]
    found = await engine.runtime.mcp.check(name, server, env)
    fix = "Check its entry under mcp_servers in wildgecu.yaml, and try its command or address by hand."
    if found.problem:
        return [fault("mcp", f"{name} {found.problem}.", fix)]
    return [Finding("mcp", "ok", f"{name} is ready, {found.summary}.")]


async def _telegram(engine: Engine, config: Config) -> list[Finding]:
    try:
        if not (account := find_account(config)):
            return []
        users = load_pairing(engine.home).allowed
        name = await (await engine.service(Telegram).api(account)).username()
    except UserError as error:
        return [fault("notifications", error, _CHECK_CONFIG, subject="Telegram")]
    if not users:
        fix = f"Message @{name}, then run the `wildgecu approve telegram` line that it answers with."
        return [Finding("notifications", "warning", f"Nobody is paired with the Telegram bot @{name}.", fix)]
    return [Finding("notifications", "ok", f"The Telegram bot @{name} has {plural(len(users), 'user')}.")]


def _notify_urls(config: Config) -> list[Finding]:
    findings = []
    for number, url in enumerate(config.notify_urls, 1):
        label = notify_urls.label(number, url)
        try:
            notify_urls.target(url)
        except UserError as error:
            findings.append(fault("notifications", error, _CHECK_CONFIG, subject=label))
        else:
            findings.append(Finding("notifications", "ok", f"{label} is well formed. Nothing was sent."))
    return findings


HANDLERS: Handlers = {Examine: _examine}
