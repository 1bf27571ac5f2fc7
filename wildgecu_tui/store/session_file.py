"""A session as a file: JSON to import and export, and Markdown for people to read.

The keys and values of the JSON are fixed.
"""

from datetime import datetime
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct

from wildgecu_tui.errors import UserError
from wildgecu_tui.home.files import FileError, read_text
from wildgecu_tui.home.models import CLAUDE_CLI
from wildgecu_tui.store import messages, sessions
from wildgecu_tui.store.db import Database, in_batches
from wildgecu_tui.store.messages import Call, Kind, Message
from wildgecu_tui.store.sessions import Session
from wildgecu_tui.text import fenced

MAX_BYTES = 100 * 1024 * 1024
_IMPORTING = ""  # the agent of a session until all its messages are stored
_KINDS: dict[str, Kind] = {"user": "user", "assistant": "assistant", "tool_result": "tool"}
_ROLES = {kind: role for role, kind in _KINDS.items()}


class _Call(Struct):
    name: str
    id: str = ""
    arguments: str | dict[str, Any] = "{}"


class _Turn(Struct):
    role: Literal["user", "assistant", "tool_result"]
    agent: Literal["local", "claude", "escalation", ""] = "local"
    content: str | None = ""
    tool_calls: list[_Call] | None = None
    timestamp: datetime | None = None


class _File(Struct):
    history: list[_Turn] | None
    id: str = ""
    name: str = ""
    cwd: str = ""
    created_at: datetime | None = None
    last_used: datetime | None = None
    state: Literal["ROUTING", "LOCAL", "CLAUDE", "CLAUDE_WAITING"] = "ROUTING"
    claude_session_id: str | None = ""
    last_claude_summary: str | None = ""


def import_session(db: Database, agent: str, path: Path) -> Session:
    """Store the file's session, whole or not at all, so that it resumes where it stood."""
    try:
        raw = msgspec.json.decode(read_text(path, limit=MAX_BYTES, pipe_ok=True), type=dict[str, Any])
        file = msgspec.convert(raw, _File)
        session = Session(_IMPORTING, id=file.id or sessions.new_id(), title=file.name)
        session.created_at = _seconds(file.created_at, session.created_at)
        last_used = _seconds(file.last_used, session.created_at)
        history = _messages(file, session.created_at)
    except (ValueError, OverflowError, RecursionError) as error:
        raise FileError(path, f"this is not a session file ({error}).") from error
    if not session.id.isprintable() or len(session.id) > 200:
        raise FileError(path, "its id must be one short line of text.")
    session.waiting = file.state == "CLAUDE_WAITING"
    if (taken := sessions.find(db, session.id)) and taken.agent != _IMPORTING:
        raise UserError(f"The session {session.id} is already here. Remove it first, to import it again.")
    sessions.delete(db, session.id)  # what an import that was cut short has left
    sessions.create(db, session)
    in_batches(db, map(partial(messages.append, db, session.id), history))
    # What has no place in our tables, such as the time zones, is kept to be written back as it was.
    stamps = [turn.get("timestamp") for turn in raw["history"] or []]
    kept = {"head": raw | {"history": None}, "timestamps": stamps}
    sessions.update(db, session, agent=agent, imported=kept, updated_at=last_used)
    return session


def export_session(db: Database, session: Session) -> dict[str, Any]:
    history = _in_call_order([m for m in messages.after(db, session.id) if m.kind in _ROLES])
    head: dict[str, Any] = session.imported.get("head", {})
    stamps = session.imported.get("timestamps", [])
    cli_ids = [m.opaque["session"] for m in history if m.origin == CLAUDE_CLI and "session" in m.opaque]
    escalated = (
        session.pin == "escalation" if session.pin else bool(history) and history[-1].role == "escalation"
    )
    state = (
        "CLAUDE_WAITING" if session.waiting else "CLAUDE" if escalated else "LOCAL" if history else "ROUTING"
    )
    now = {
        "id": session.id,
        "name": session.title,
        "cwd": session.work_dir or head.get("cwd", ""),
        "created_at": head.get("created_at") or _stamp(session.created_at),
        "last_used": _stamp(session.updated_at),
        "state": state,
        "claude_session_id": cli_ids[-1] if cli_ids else head.get("claude_session_id", ""),
        "last_claude_summary": head.get("last_claude_summary", ""),
    }
    untouched = len(history) == len(stamps) and session.waiting == (head.get("state") == "CLAUDE_WAITING")
    turns = [_turn(message, stamps[n] if n < len(stamps) else None) for n, message in enumerate(history)]
    return (now | head if untouched else head | now) | {"id": session.id, "history": turns}


def _in_call_order(history: list[Message]) -> list[Message]:
    """Parallel results are stored as they finish, but the format pairs them with calls by position."""
    ordered: list[Message] = []
    for is_result, group in groupby(history, lambda message: message.kind == "tool"):
        places = {call.id: n for n, call in enumerate(ordered[-1].calls)} if ordered and is_result else {}
        ordered += sorted(group, key=lambda message: places.get(message.call_id, len(places)))
    return ordered


def _messages(file: _File, started: float) -> list[Message]:
    history: list[Message] = []
    unanswered: list[str] = []  # a result names no call, so they pair up in order
    for number, turn in enumerate(file.history or []):
        message = Message(_KINDS[turn.role], turn.content or "", created_at=_seconds(turn.timestamp, started))
        message.role = "escalation" if turn.agent in ("claude", "escalation") else "primary"
        if message.kind == "tool":
            message.call_id = unanswered.pop(0) if unanswered else ""
        else:
            message.calls = [
                _call(call, f"call_{number}_{n}") for n, call in enumerate(turn.tool_calls or [])
            ]
            unanswered = [call.id for call in message.calls]
        history.append(message)
    replies = [message for message in history if message.kind == "assistant" and message.role == "escalation"]
    if file.claude_session_id and replies:
        replies[-1].origin, replies[-1].opaque = CLAUDE_CLI, {"session": file.claude_session_id}
    return history


def _call(call: _Call, spare_id: str) -> Call:
    text = call.arguments if isinstance(call.arguments, str) else msgspec.json.encode(call.arguments).decode()
    return Call(call.id or spare_id, call.name, text)


def _turn(message: Message, stamp: str | None) -> dict[str, Any]:
    agent = "claude" if message.role == "escalation" else "local"
    calls = [{"id": call.id, "name": call.name, "arguments": call.arguments} for call in message.calls]
    turn = {"role": _ROLES[message.kind], "agent": agent, "content": message.content}
    return (
        turn | ({"tool_calls": calls} if calls else {}) | {"timestamp": stamp or _stamp(message.created_at)}
    )


def _seconds(moment: datetime | None, default: float) -> float:
    """A time in seconds, or `default` if it is unset. The Go version writes an unset time as the year 1."""
    return moment.timestamp() if moment and 1970 < moment.year < 9999 else default


def _stamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds).astimezone().isoformat()


def as_markdown(db: Database, session: Session) -> str:
    started = datetime.fromtimestamp(session.created_at)
    parts = [f"# {session.title or 'Session'}", f"{session.agent} · {started:%Y-%m-%d %H:%M} · {session.id}"]
    speaker = ""
    for message in messages.after(db, session.id):
        if message.kind in ("user", "assistant") and (name := _speaker(message, session)) != speaker:
            speaker = name
            parts.append(f"## {name}")
        parts += _blocks(message)
    return "\n\n".join(part for part in parts if part) + "\n"


def _speaker(message: Message, session: Session) -> str:
    if message.kind == "user":
        return message.agent or "You"
    name = message.agent or session.agent
    return f"{name} ({message.model or message.role})" if message.role == "escalation" else name


def _blocks(message: Message) -> list[str]:
    match message.kind:
        case "user":
            return [message.content, *(f"Attached: {file.name}" for file in message.attachments)]
        case "assistant":
            return [message.content, *(fenced(f"{call.name} {call.arguments}") for call in message.calls)]
        case "tool" | "notice" if message.kind == "tool" or message.calls:
            return [fenced(message.content)]
        case "notice" | "error":
            return ["> " + message.content.replace("\n", "\n> ")]
    return []
