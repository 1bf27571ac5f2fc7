"""Carries out what a client asks about a session."""

from wildgecu_tui.engine import processes, slash
from wildgecu_tui.engine.engine import Engine
from wildgecu_tui.engine.followers import Follower
from wildgecu_tui.errors import UserError
from wildgecu_tui.protocol import slash as slash_list
from wildgecu_tui.protocol.events import CommandInfo, CommandList
from wildgecu_tui.protocol.requests import (
    AnswerApproval,
    AnyRequest,
    CloseSession,
    CreateSession,
    Interrupt,
    ListCommands,
    ResumeSession,
    SendMessage,
    check_prompt,
)


async def handle(engine: Engine, client: Follower, request: AnyRequest) -> None:
    match request:
        case CreateSession():
            engine.sessions.create(client, request)
        case ResumeSession():
            engine.sessions.resume(client, request)
        case SendMessage():
            await _message(engine, client, request)
        case ListCommands():
            live = engine.sessions.find(request.session_id)
            commands = slash_list.available(live.home if live else engine.home)
            client.send(CommandList([CommandInfo(c.name, c.description) for c in commands if not c.app_only]))
        case Interrupt() if live := engine.sessions.find(request.session_id):
            live.interrupt(request.tag)
        case CloseSession() if live := engine.sessions.find(request.session_id):
            live.leave(client)
        case AnswerApproval() if live := engine.sessions.find(request.session_id):
            live.approvals.answer(request)


async def _message(engine: Engine, client: Follower, request: SendMessage) -> None:
    if engine.stopping:
        raise UserError("The engine is stopping. Send that again in a moment.")
    check_prompt(request.content)
    call = slash.SlashCall(engine, engine.sessions.followed(client, request.session_id), client, request)
    if request.shell and (own := slash_list.shell_command(request.content)):
        processes.run_own_command(engine, call.live, client, own, request.tag)
    elif not request.literal and (command := slash_list.parse(request.content)):
        await slash.run(call, *command)
    else:
        await call.send(request.content)
