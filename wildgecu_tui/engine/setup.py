"""The commands of first run and of the interview."""

import asyncio
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import aclosing, contextmanager

from wildgecu_tui.access import sandbox
from wildgecu_tui.agent import interview
from wildgecu_tui.agent.caller import Caller
from wildgecu_tui.backends import registry
from wildgecu_tui.backends.base import BackendError
from wildgecu_tui.backends.embedded import files, hub
from wildgecu_tui.engine import sources
from wildgecu_tui.engine.engine import Engine, Handlers
from wildgecu_tui.errors import UserError
from wildgecu_tui.home.config import AgentConfig
from wildgecu_tui.home.env import variables
from wildgecu_tui.home.home import MAIN
from wildgecu_tui.home.models import primary_ref, resolve
from wildgecu_tui.home.setup import CLI_DEFAULT, Plan
from wildgecu_tui.protocol.events import Chunk, Emit, Progress, Reasoning
from wildgecu_tui.protocol.setup import (
    AskInterviewer,
    CheckModel,
    DownloadModel,
    DownloadSize,
    FindSources,
    InterviewReply,
    ListModels,
    MeasureDownload,
    Models,
    ProbeSandbox,
    SetupCommand,
    SourceOffer,
)
from wildgecu_tui.store.messages import Message
from wildgecu_tui.store.usage import Charge

_CHECK_SECONDS = 180  # a local server may first have to load the model
_CHECK_THE_FILE = re.compile(r"(\bCheck [^.]*) in wildgecu\.yaml(?: or \.env)?")


async def _find(engine: Engine, command: FindSources, _emit: Emit) -> list[SourceOffer]:
    return await sources.find(engine.home, engine.runtime.settings.config(command.env), _environ(command))


async def _list(engine: Engine, command: ListModels, _emit: Emit) -> Models:
    _, model = await asyncio.to_thread(Plan(engine.home, command.source, CLI_DEFAULT, command.env).tried)
    with _unsaved():
        names = await registry.list_models(model, _with_network(engine, command))
    if model.is_external:
        return Models([CLI_DEFAULT, *names], CLI_DEFAULT)
    return sources.in_order(names, model.provider)


async def _measure(engine: Engine, command: MeasureDownload, _emit: Emit) -> DownloadSize:
    if not files.needs_download(command.model, _environ(command)):
        return DownloadSize()
    download = await hub.plan(command.model, _with_network(engine, command))
    return DownloadSize(download.size, download.done, str(download.folder.parents[2]))


async def _download(engine: Engine, command: DownloadModel, emit: Emit) -> None:
    download = await hub.plan(command.model, _with_network(engine, command))
    await download.run(lambda done, size: emit(Progress("Downloading", done, size)))


async def _check(engine: Engine, command: CheckModel, _emit: Emit) -> None:
    config, model = await asyncio.to_thread(
        Plan(engine.home, command.source, command.model, command.env).tried
    )
    caller = Caller(
        engine.runtime, engine.home, config, Charge((MAIN,), "check"), command.env, fallback=False
    )
    request = caller.request("This is a connection test.", [Message("user", "Say OK.")], max_tokens=200)
    try:
        with _unsaved():
            async with asyncio.timeout(_CHECK_SECONDS), aclosing(caller.stream(model, request)) as stream:
                async for piece in stream:
                    # The first word proves that a model works. An external agent is heard out, since it
                    # reports failure last.
                    if isinstance(piece, Chunk | Reasoning) and not model.is_external:
                        return
    except TimeoutError:
        raise UserError(f"{model.id} did not answer in three minutes. Try a smaller model.") from None


async def _probe_sandbox(_engine: Engine, _command: ProbeSandbox, _emit: Emit) -> str:
    return await sandbox.problem()


async def _interview(engine: Engine, command: AskInterviewer, emit: Emit) -> InterviewReply:
    settings, agent = engine.runtime.settings, engine.home.find_agent(command.name)
    config, payer = settings.config(command.env), agent or engine.home.agent(MAIN)
    own = settings.agent_config(agent, command.env) if agent else AgentConfig()
    caller = Caller(engine.runtime, payer, config, Charge((payer.name,), "interview"), command.env)
    return await interview.take_turn(
        caller, resolve(config, primary_ref(config, own, command.model)), command, emit
    )


def _environ(command: SetupCommand) -> Mapping[str, str]:
    return os.environ if command.env is None else command.env


def _with_network(engine: Engine, command: SetupCommand) -> Mapping[str, str]:
    """The client's environment, with the proxy and the certificates that `.env` may name."""
    from wildgecu_tui import network

    return {**_environ(command), **network.settings(variables(engine.home, command.env))}


@contextmanager
def _unsaved() -> Iterator[None]:
    """Reword a backend's error, whose advice to look in wildgecu.yaml misleads until the choice is saved."""
    try:
        yield
    except BackendError as error:
        raise UserError(_CHECK_THE_FILE.sub(r"\1", str(error))) from error


HANDLERS: Handlers = {
    FindSources: _find,
    ListModels: _list,
    MeasureDownload: _measure,
    DownloadModel: _download,
    CheckModel: _check,
    ProbeSandbox: _probe_sandbox,
    AskInterviewer: _interview,
}
