"""The engine's side of the slash commands. Each answers in Markdown, or starts a turn."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

from wildgecu_tui.agent.attachments import mentioned_files, sent_file
from wildgecu_tui.agent.state import session_state
from wildgecu_tui.engine import agent_command, checkpoints, models, processes, slash_text
from wildgecu_tui.engine.engine import Engine
from wildgecu_tui.engine.followers import Follower
from wildgecu_tui.engine.live import LiveSession
from wildgecu_tui.engine.mcp import prompt_attachments
from wildgecu_tui.errors import UserError
from wildgecu_tui.home import manual
from wildgecu_tui.home.config import Config
from wildgecu_tui.home.files import read_text
from wildgecu_tui.home.home import Home
from wildgecu_tui.home.models import resolve, short_name
from wildgecu_tui.home.modes import EFFORTS, MODES
from wildgecu_tui.home.skills import Skill, find_skill, why_not_loaded
from wildgecu_tui.protocol import slash
from wildgecu_tui.protocol.checkpoints import GetDiff, Redo, Undo, is_whole
from wildgecu_tui.protocol.events import Done, Event, Notice, Steered, TurnStarted
from wildgecu_tui.protocol.requests import SendMessage
from wildgecu_tui.store import messages, runs, sessions
from wildgecu_tui.store.messages import Attachment, Message
from wildgecu_tui.store.sessions import Session
from wildgecu_tui.store.values import Role
from wildgecu_tui.text import did_you_mean


@dataclass
class SlashCall:
    """A client's message, and where it was sent."""

    engine: Engine
    live: LiveSession
    client: Follower
    request: SendMessage

    @property
    def environ(self) -> dict[str, str] | None:
        return self.live.followers[self.client].env

    @property
    def config(self) -> Config:
        return self.engine.runtime.settings.config(self.environ)

    async def send(
        self, text: str, role: Role | None = None, attachments: list[Attachment] | None = None
    ) -> None:
        """Start a turn, or steer the running one."""
        run = (
            runs.of_session(self.engine.db, self.live.session.id) if self.live.session.kind == "run" else None
        )
        if run and run.is_open and (run.is_task or not self.live.busy):
            raise UserError(f"This run has not ended. `wildgecu task say {run.id} TEXT` sends it a message.")
        prompt = Message("user", text, attachments=attachments or [])
        options = replace(self.live.options(self.client), role=role or self.request.role)
        warnings: list[str] = []
        if self.request.attach and "@" in text:
            permissions = self.live.conversation(options, self.live.tell).permissions
            prompt.attachments += await mentioned_files(text, permissions, warnings.append)
        for name in self.request.files:
            permissions = self.live.conversation(options, self.live.tell).permissions
            prompt.attachments.append(await sent_file(name, permissions, warnings.append))

        def warn_under_prompt(event: Event) -> None:
            while warnings and isinstance(event, TurnStarted | Steered):
                self.live.answer(self.client, Notice(warnings.pop(0), "warning"))

        steer = self.request.steer and options.role is None
        self.live.start(prompt, options, self.client, warn_under_prompt, self.request.tag, steer=steer)

    def change(self, **changes: object) -> None:
        sessions.update(self.engine.db, self.live.session, **changes)
        self.live.announce_state()


async def run(asked: SlashCall, name: str, args: str) -> None:
    command = slash.built_in(name)
    if command and command.app_only:
        raise UserError(f"/{name} works in the app only.")
    if command:
        answer = await _ANSWERS[command.name](asked, args)
    elif skill := await asyncio.to_thread(_skill, asked.live.home, name):
        body = f"Follow this skill. Its files are in {skill.folder}.\n\n{skill.filled(args)}"
        await asked.send(f"/{name} {args}".strip(), attachments=[Attachment(f"skill {name}", body)])
        return
    elif prompt := await prompt_attachments(asked.engine, asked.live.home, asked.environ, name, args):
        await asked.send(f"/{name} {args}".strip(), attachments=prompt)
        return
    elif name == "local":
        answer = "`/local` is now `/primary`."
    else:
        hint = did_you_mean(f"/{name}", (f"/{known.name}" for known in slash.available(asked.live.home)))
        raise UserError(
            f"There is no command /{name}.{hint} /help lists them. In quotes, it is sent as a prompt."
        )
    if answer is not None:
        asked.live.answer(asked.client, Done(answer, "command", tag=asked.request.tag))


def _skill(home: Home, name: str) -> Skill | None:
    try:
        return find_skill(home, name)
    except UserError:
        if why_not_loaded(home, name):
            raise
        return manual.find(name)


async def _new(call: SlashCall, _args: str) -> str:
    old = call.live
    new = Session(old.session.agent, model=old.session.model, effort=old.session.effort)
    if old.session.kind == "code":
        new.kind, new.work_dir = "code", old.session.work_dir
    # The answer must carry the new session's id, as clients of the first release expect.
    call.live = call.engine.sessions.add(new)
    call.live.followers[call.client] = old.followers[call.client]
    old.leave(call.client)
    return f"New session: {new.id}"


async def _model(call: SlashCall, ref: str) -> str:
    if ref.endswith("/"):
        return models.as_text(await models.offered(call.engine, call.environ, ref[:-1]), whole=True)
    if not ref:
        state = await session_state(call.engine.runtime, call.live.home, call.live.session, call.environ)
        table = models.as_text(await models.offered(call.engine, call.environ), whole=False)
        name = short_name(state.model) or "no model"
        return f"This session uses `{name}`. `/model NAME` picks another.\n\n{table}"
    resolve(call.config, ref)
    call.change(model=ref)
    return f"This session now uses `{short_name(ref)}`."


async def _effort(call: SlashCall, level: str) -> str:
    level, choices = level.strip().lower(), f"Choose {', '.join(EFFORTS)} or default."
    if level in (*EFFORTS, "default"):
        call.change(effort="" if level == "default" else level)
    elif level:
        raise UserError(f"There is no effort '{level}'.{did_you_mean(level, EFFORTS)} {choices}")
    state = await session_state(call.engine.runtime, call.live.home, call.live.session, call.environ)
    said = f"The effort is `{state.effort}`." if state.effort else "The effort is left to the provider."
    return said if level else f"{said} `/effort LEVEL` changes it. {choices}"


async def _mode(call: SlashCall, name: str) -> str:
    live, name = call.live, name.strip().lower()
    choices = "\n".join(f"- `/mode {mode}` {meaning}" for mode, meaning in MODES.items())
    if wanted := next((mode for mode in MODES if mode == name), None):
        live.set_mode(wanted)
    elif name:
        raise UserError(f"There is no mode '{name}'.{did_you_mean(name, MODES)} Choose plan, ask or auto.")
    chosen = live.followers[call.client].permission_mode or None
    state = await session_state(call.engine.runtime, live.home, live.session, call.environ, chosen)
    said = f"The mode is `{state.permission_mode}`: it {MODES[state.permission_mode]}."
    return "\n\n".join(filter(None, [said, state.sandbox_problem, "" if name else choices]))


async def _agent(call: SlashCall, args: str) -> str:
    return agent_command.run(call.engine, call.live, call.environ or os.environ, args)


async def _escalate(call: SlashCall, text: str) -> str | None:
    if text:
        await call.send(text, "escalation")
        return None
    live = call.live
    target = live.conversation(live.options(call.client), live.tell).target()
    call.change(pin="escalation")
    return f"`{target.name}` takes every turn from now on. `/auto` lifts the pin."


async def _primary(call: SlashCall, text: str) -> str | None:
    if text:
        await call.send(text, "primary")
        return None
    call.change(pin="primary", waiting=False)
    return "The primary takes every turn from now on. `/auto` lifts the pin."


async def _auto(call: SlashCall, _args: str) -> str:
    call.change(pin="", waiting=False)
    return "The primary answers, and escalates when it needs to."


async def _retry(call: SlashCall, _args: str) -> None:
    db, session = call.engine.db, call.live.session
    last = messages.last(db, session.id, "user")
    if last is None:
        raise UserError("There is no prompt to send again yet.")
    # A report is not the user's prompt to send again, so the agent just has another go at it.
    if last.report and session.kind != "run":
        call.live.start(None, call.live.options(call.client), call.client, tag=call.request.tag)
        return
    failed = any(message.kind == "error" for message in messages.after(db, session.id, last.id))
    call.request.attach = False
    await call.send(
        last.content, "escalation" if failed and last.role == "escalation" else None, last.attachments
    )


async def _queue(call: SlashCall, args: str) -> None:
    if not args:
        raise UserError("Say what is to be sent after this turn: /queue TEXT.")
    call.request.steer = False
    await call.send(args)


async def _tasks(call: SlashCall, _args: str) -> str:
    return slash_text.tasks_text(call.engine.db)


async def _compact(call: SlashCall, _args: str) -> None:
    call.live.compact(call.client, call.request.tag)


async def _diff(call: SlashCall, scope: str) -> str:
    return await checkpoints.diff_text(call.engine, GetDiff(call.live.session.id, is_whole(scope)))


async def _undo(call: SlashCall, path: str) -> str:
    return await checkpoints.revert_text(call.engine, Undo(call.live.session.id, path))


async def _redo(call: SlashCall, _args: str) -> str:
    return await checkpoints.revert_text(call.engine, Redo(call.live.session.id))


async def _memory(call: SlashCall, _args: str) -> str:
    home = call.live.home
    return read_text(home.memory_file).strip() or f"{home.name} remembers nothing yet."


async def _jobs(call: SlashCall, _args: str) -> str:
    return slash_text.jobs_text(call.engine.db, call.live.home, call.config)


async def _inbox(call: SlashCall, _args: str) -> str:
    return slash_text.inbox_text(call.engine.db)


async def _todos(call: SlashCall, _args: str) -> str:
    return slash_text.todos_text(call.live.session.todos)


async def _usage(call: SlashCall, _args: str) -> str:
    own = call.engine.runtime.settings.agent_config(call.live.home, call.environ)
    return slash_text.usage_text(call.engine.db, call.live.home, call.config, own)


async def _status(call: SlashCall, _args: str) -> str:
    return await slash_text.status_text(call.engine, call.live, call.environ)


async def _help(call: SlashCall, _args: str) -> str:
    commands = (command for command in slash.available(call.live.home) if not command.app_only)
    return "\n".join(f"- `{f'/{c.name} {c.args}'.strip()}`: {c.description}" for c in commands)


_ANSWERS: dict[str, Callable[[SlashCall, str], Awaitable[str | None]]] = {
    "new": _new,
    "model": _model,
    "effort": _effort,
    "mode": _mode,
    "agent": _agent,
    "escalate": _escalate,
    "primary": _primary,
    "auto": _auto,
    "retry": _retry,
    "queue": _queue,
    "tasks": _tasks,
    "compact": _compact,
    "diff": _diff,
    "undo": _undo,
    "redo": _redo,
    "processes": lambda call, args: processes.slash_answer(call.live, args),
    "todos": _todos,
    "memory": _memory,
    "jobs": _jobs,
    "inbox": _inbox,
    "usage": _usage,
    "status": _status,
    "help": _help,
}
