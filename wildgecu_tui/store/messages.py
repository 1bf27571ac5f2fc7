"""The messages of a session."""

import time
from contextlib import closing
from itertools import groupby
from typing import Any, Literal

import msgspec
from msgspec import Struct, field

from wildgecu_tui.store.db import Database, transaction
from wildgecu_tui.store.values import ReportHead, Role
from wildgecu_tui.store.words import spaced
from wildgecu_tui.text import one_line

APP_NAME = "WildGecu"  # stands as the `agent` of a prompt that the engine wrote
# Models are sent the first four kinds. The others are there for the user to read.
Kind = Literal["user", "assistant", "tool", "summary", "notice", "error"]


class Call(Struct, omit_defaults=True):
    id: str
    name: str
    arguments: str  # JSON as the model wrote it, so possibly broken
    opaque: dict[str, Any] = {}  # a provider's own fields, such as a thought signature
    cut: bool = False  # the model reached its output limit in the middle of the arguments


class Attachment(Struct, omit_defaults=True):
    name: str
    text: str = ""
    image_url: str = ""  # a data: URL


class Message(Struct, omit_defaults=True):
    kind: Kind
    content: str = ""
    role: Role = "primary"
    id: int = 0  # set when it is stored, and rising within a session
    created_at: float = field(default_factory=time.time)

    # Where a field's comment starts with a kind, such as "tool:", it is about messages of that kind.
    attachments: list[Attachment] = []  # user: the files that came with it; tool: its images

    agent: str = ""  # the agent that wrote it; empty for the user's own words
    model: str = ""
    reasoning: str = ""
    calls: list[Call] = []
    origin: str = ""  # the only provider that may be sent `opaque`, here and in the calls
    opaque: dict[str, Any] = {}
    context_tokens: int = 0  # the size of the conversation with this reply, as the provider counted it

    call_id: str = ""  # tool: the call that it answers
    failed: bool = False
    diff: str = ""  # these three are for the screen alone
    seconds: float = 0
    steps: list["Message"] = []

    covers: int = 0  # summary: the id of the last message that it stands for
    topic: str = ""  # notice: what it is about; error: how the turn ended

    confined: bool = False  # tool: its command ran in the sandbox
    outside: bool = False  # it holds text from outside, such as a page, or sums up a message that did
    steers: bool = False  # user: it came in the middle of a turn
    mail_id: int = 0  # the mail that it delivers
    report: ReportHead | None = None  # user: it is a run's report, and `agent` wrote it


def report_body(content: str) -> str:
    """A report's text without its first paragraph, which tells the model where the report comes from."""
    return content.partition("\n\n")[2]


def append(db: Database, session_id: str, message: Message) -> None:
    """Commit the message, and give it its id. A session takes its title from its first prompt."""
    rest = msgspec.json.encode(msgspec.structs.replace(message, content="", id=0)).decode()
    said = report_body(message.content) if message.report else message.content
    title = one_line(said) if message.kind == "user" else ""
    indexed = spaced(message.content) if message.kind != "tool" or message.steps else None
    with transaction(db):
        cursor = db.execute(
            "INSERT INTO messages (session_id, kind, role, content, rest, spaced) VALUES (?, ?, ?, ?, ?, ?)",
            (session_id, message.kind, message.role, message.content, rest, indexed),
        )
        if message.kind != "notice":  # a late note about memory must not make an old chat the latest
            db.execute(
                "UPDATE sessions SET updated_at = ?, title = iif(title = '', ?, title) WHERE id = ?",
                (message.created_at, title, session_id),
            )
    message.id = cursor.lastrowid or 0


def page(db: Database, session_id: str, *, before: int | None = None, limit: int = 50) -> list[Message]:
    """The last `limit` messages with an id under `before`, oldest first."""
    clause = "AND id < ? ORDER BY id DESC LIMIT ?"
    return _select(db, session_id, clause, 2**62 if before is None else before, limit)[::-1]


def after(db: Database, session_id: str, message_id: int = 0) -> list[Message]:
    return _select(db, session_id, "AND id > ? ORDER BY id", message_id)


def last(db: Database, session_id: str, kind: Kind) -> Message | None:
    """The latest message of that kind that has any text."""
    found = _select(db, session_id, "AND kind = ? AND content != '' ORDER BY id DESC LIMIT 1", kind)
    return found[0] if found else None


def last_id(db: Database, session_id: str) -> int:
    return int(
        db.execute("SELECT max(id) FROM messages WHERE session_id = ?", (session_id,)).fetchone()[0] or 0
    )


def prompt_and_report_times(db: Database, session_id: str) -> tuple[float, float]:
    """When the user last spoke, and when the first report since then came. Each is 0 if there is none."""
    reported = 0.0
    query = "SELECT rest FROM messages WHERE session_id = ? AND kind = 'user' ORDER BY id DESC"
    with closing(db.execute(query, (session_id,))) as rows:
        for message in (_decoder.decode(rest) for (rest,) in rows):
            if not message.agent:
                return message.created_at, reported
            reported = message.created_at
    return 0, reported


def context(db: Database, session_id: str) -> list[Message]:
    """What a model needs to go on: the latest summary, then every message that it does not cover."""
    summary = _select(db, session_id, "AND kind = 'summary' ORDER BY id DESC LIMIT 1")
    covered = summary[0].covers if summary else 0
    return summary + _select(db, session_id, "AND id > ? AND kind != 'summary' ORDER BY id", covered)


_decoder = msgspec.json.Decoder(Message)


def _select(db: Database, session_id: str, clause: str, *values: object) -> list[Message]:
    found = []
    query = f"SELECT id, content, rest FROM messages WHERE session_id = ? {clause}"
    for message_id, content, rest in db.execute(query, (session_id, *values)):
        message = _decoder.decode(rest)
        message.id, message.content = message_id, content
        found.append(message)
    return found


def keep_unfinished(db: Database, session_id: str, role: Role, text: str) -> None:
    """Keep more of a reply that is still streaming, so that a kill loses at most its last second.

    Storing the reply itself deletes its pieces, in the same transaction.
    """
    db.execute("INSERT INTO reply_pieces (session_id, role, text) VALUES (?, ?, ?)", (session_id, role, text))


def recover_unfinished(db: Database) -> None:
    """Make a message of each reply that a killed engine left, as a stop would have."""
    rows = db.execute("SELECT session_id, role, text FROM reply_pieces ORDER BY session_id, id").fetchall()
    for (session_id, role), pieces in groupby(rows, lambda row: row[:2]):
        reply = Message("assistant", "".join(piece["text"] for piece in pieces).strip(), role)
        with transaction(db):
            append(db, session_id, reply)
            append(db, session_id, Message("notice", "The engine was killed during this reply."))
