"""A session as Markdown, for people to read."""

from datetime import datetime

from wildgecu_tui.store import messages
from wildgecu_tui.store.db import Database
from wildgecu_tui.store.messages import Message
from wildgecu_tui.store.sessions import Session
from wildgecu_tui.text import fenced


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
        return "You"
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
