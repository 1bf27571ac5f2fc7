"""The slash commands that the app carries out itself. The others go to the engine."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from wildgecu_tui.errors import UserError, explain
from wildgecu_tui.home.files import write_bytes
from wildgecu_tui.home.home import Home
from wildgecu_tui.home.modes import EFFORTS, MODES, PermissionMode
from wildgecu_tui.protocol import slash
from wildgecu_tui.protocol.events import Error, Notice
from wildgecu_tui.store import messages, sessions
from wildgecu_tui.text import one_line
from wildgecu_tui.tui import registry
from wildgecu_tui.tui.app_base import AppBase
from wildgecu_tui.tui.chat import agent_command, changes
from wildgecu_tui.tui.chat.conversation import Conversation
from wildgecu_tui.tui.drawing.lines import short_path
from wildgecu_tui.tui.screens.dialogs import Choice, Pick
from wildgecu_tui.tui.screens.model_picker import ModelPicker
from wildgecu_tui.tui.widgets.prompt import Prompt


class CommandTarget(Protocol):
    """What a command needs of the chat pane that it was typed in."""

    app: AppBase
    home: Home
    prompt: Prompt

    @property
    def conversation(self) -> Conversation: ...
    @property
    def mode(self) -> PermissionMode: ...
    def send(self, text: str) -> None: ...
    def reload(self) -> None: ...


def run(pane: CommandTarget, name: str, args: str) -> None:
    """Run a slash command. If it fails, the transcript says why, and its text returns to the draft."""
    typed = f"/{name} {args}".strip()
    name = command.name if (command := slash.built_in(name)) else name
    tab = next((tab for tab in registry.TABS if tab.command == name), None)
    try:
        if tab and not args:
            pane.app.call_later(pane.app.action_show_tab, tab.title)
        elif name in _COMMANDS:
            _COMMANDS[name](pane, args)
        else:
            pane.send(typed)
    except (UserError, OSError) as error:
        pane.conversation.tell(Error(explain(error), "refused"))
        pane.prompt.take_back([typed] if args else [])


async def _agent(pane: CommandTarget, args: str) -> None:
    if text := await agent_command.run(pane.app, args):
        pane.send(text)


def _new(pane: CommandTarget, args: str) -> None:
    pane.app.chats.open(pane.home, None, pane.conversation.work_dir, mode=pane.conversation.mode.chosen)
    pane.reload()
    if args:
        pane.send(args)


def _open(pane: CommandTarget, args: str) -> None:
    if not args:
        pane.app.action_do("pick_agent")
        return
    agent = pane.home.agent(args)
    if agent == pane.home and pane.conversation.work_dir:  # Opening the current agent leaves code mode.
        pane.app.chats.open_latest(agent)
    pane.app.open_chat(agent.name)


def _code(pane: CommandTarget, args: str) -> None:
    folder = _path(args or ".")
    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder. Use /code DIR.")
    pane.app.chats.open_latest(pane.home, str(folder))
    pane.reload()


def _model(pane: CommandTarget, args: str) -> None:
    def use(reference: str | None) -> None:
        if reference:
            pane.send(f"/model {reference}")

    if args:
        use(args)
        return
    current = pane.conversation.state.model or pane.app.team.model(pane.home)
    pane.app.push_screen(ModelPicker(pane.app.team.config, current), use)


def _effort(pane: CommandTarget, args: str) -> None:
    def use(level: str | None) -> None:
        if level:
            pane.send(f"/effort {level}")

    if args:
        use(args)
        return
    choices: list[Choice[str]] = [
        Choice[str]("default", "default", "as the config or the provider says"),
        *(Choice[str](it, it) for it in EFFORTS),
    ]
    pane.app.push_screen(
        Pick("Effort for this session", choices, current=pane.conversation.state.effort), use
    )


def _mode(pane: CommandTarget, args: str) -> None:
    def use(mode: PermissionMode | None) -> None:
        if mode:
            pane.conversation.choose_mode(mode)

    if not args:
        choices = [Choice(mode, mode, meaning) for mode, meaning in MODES.items()]
        pane.app.push_screen(Pick("Mode for this session", choices, current=pane.mode), use)
    elif named := next((mode for mode in MODES if mode == args.lower()), None):
        use(named)
    else:
        raise UserError(f"There is no mode '{one_line(args)}'. Use one of {', '.join(MODES)}.")


def _queue(pane: CommandTarget, args: str) -> None:
    if not args:
        raise UserError("Say what is to be sent after this turn: /queue TEXT.")
    pane.send(args)


def _copy(pane: CommandTarget, _: str) -> None:
    reply = messages.last(pane.app.db, pane.conversation.session_id, "assistant")
    if reply is None:
        raise UserError("There is no reply to copy yet.")
    pane.app.copy_to_clipboard(reply.content)
    pane.app.notify("Copied the last reply.", timeout=2)


def _export(pane: CommandTarget, args: str) -> None:
    from wildgecu_tui.store.session_file import as_markdown

    db, session_id = pane.app.db, pane.conversation.session_id
    if not messages.last_id(db, session_id):
        raise UserError("There is nothing to export yet.")
    path = _path(args or ".")
    if path.is_dir():  # The name below can only replace an earlier export of the same session.
        path /= f"{pane.home.name}-{session_id}.md"
    elif path.exists():
        raise UserError(f"{path} already exists. Choose another name.")
    write_bytes(path, as_markdown(db, sessions.get(db, session_id)).encode())
    pane.conversation.tell(Notice(f"Saved this session as {short_path(path)}"))


def _path(text: str) -> Path:
    """Resolve a typed path. It may be in quotes, which a terminal adds when a file is dropped on it."""
    return Path(os.path.realpath(os.path.expanduser(text.strip("'\""))))  # noqa: PTH111


_COMMANDS: dict[str, Callable[[CommandTarget, str], object]] = {
    "new": _new,
    "open": _open,
    "code": _code,
    "model": _model,
    "effort": _effort,
    "mode": _mode,
    "agent": lambda pane, args: pane.app.attempt(_agent(pane, args)),
    "diff": lambda pane, args: changes.show_diff(pane.app, pane.conversation, args),
    "undo": lambda pane, args: changes.undo(pane.app, pane.conversation, args),
    "redo": lambda pane, _: changes.redo(pane.app, pane.conversation),
    "queue": _queue,
    "copy": _copy,
    "export": _export,
    "sessions": lambda pane, _: pane.app.action_do("history"),
    "help": lambda pane, _: pane.app.action_do("show_help"),
    "quit": lambda pane, _: pane.app.call_later(pane.app.action_quit),
}
