"""An agent's sessions and runs as lines of JSON, which can be checked as they are read."""

from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec import Struct, structs

from wildgecu_tui.store import messages, runs, sessions
from wildgecu_tui.store.db import Database
from wildgecu_tui.store.messages import Message
from wildgecu_tui.store.runs import Run
from wildgecu_tui.store.sessions import Session

_MAX_LINE_BYTES = 128 * 2**20
_LAST_SECOND = 2**35  # later times cannot all be shown


class HistoryLine(Struct, omit_defaults=True):
    """A line of the file, with exactly one field set.

    A session's messages come right after it, and the runs come after all sessions.
    """

    session: Session | None = None
    message: Message | None = None
    run: Run | None = None


def lines(db: Database, agent: str) -> Iterator[bytes]:
    for session in reversed(sessions.recent(db, agent, kinds=("chat", "code", "run"))):
        yield _encode(HistoryLine(session=session))
        yield from (_encode(HistoryLine(message=message)) for message in messages.after(db, session.id))
    for run in runs.select(db, "WHERE agent = ? AND source != 'draft' ORDER BY id", agent):
        yield _encode(HistoryLine(run=run))


def read(file: Path) -> Iterator[HistoryLine]:
    """The file's lines, decoded. An invalid one raises `ValueError`."""
    decoder, in_session = msgspec.json.Decoder(HistoryLine), False
    with file.open("rb") as opened:
        while text := opened.readline(_MAX_LINE_BYTES):
            line = decoder.decode(text)
            in_session |= line.session is not None
            if (line.message and not in_session) or not all(0 <= at < _LAST_SECOND for at in _times(line)):
                raise ValueError("a message has no session, or a time is out of range")
            yield line


def storing(db: Database, agent: str, was: str, history: Iterator[HistoryLine]) -> Iterator[None]:
    """Steps for `in_batches` that store the history.

    Only the record of what happened is kept, with no working folder, model, open question or pending work.
    """
    session_ids: dict[str, str] = {}
    message_ids: dict[int, int] = {}
    session, last_used = Session(agent), 0.0
    for line in history:
        if given := line.session:
            kind: sessions.SessionKind = "run" if given.kind == "run" else "chat"
            session = Session(agent, kind, title=given.title, todos=given.todos, created_at=given.created_at)
            session.updated_at = last_used = given.updated_at
            session_ids[given.id], message_ids = sessions.create(db, session).id, {}
        elif message := line.message:
            kept = structs.replace(message, origin="", opaque={}, mail_id=0, report=None)
            kept.agent, kept.covers = (
                agent if kept.agent == was else kept.agent,
                message_ids.get(kept.covers, 0),
            )
            messages.append(db, session.id, kept)
            message_ids[message.id] = kept.id
            sessions.update(db, session, updated_at=last_used)
        elif run := line.run:
            runs.claim(db, _as_record(run, agent, session_ids.get(run.session_id, "")))
        yield


def _as_record(run: Run, agent: str, session_id: str) -> Run:
    return structs.replace(
        run,
        agent=agent,
        session_id=session_id,
        status="interrupted" if run.is_open else run.status,
        finished_at=run.finished_at or run.started_at,
        result_file=Path(run.result_file).name,
        unread=False,
        denied=[],
        question={},
        asked_at=None,
        caller_session="",
        delivery_error="",
    )


def _times(line: HistoryLine) -> list[float]:
    parts = (line.session, line.message, line.run)
    names = ("created_at", "updated_at", "started_at", "finished_at", "scheduled_for")
    return [getattr(part, name, None) or 0 for part in parts if part for name in names]


def _encode(line: HistoryLine) -> bytes:
    return msgspec.json.encode(line) + b"\n"
