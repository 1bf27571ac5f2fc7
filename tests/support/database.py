"""Putting sessions into the database, and holding its lock."""

import sqlite3
from contextlib import closing, contextmanager

from wildgecu_tui.store import messages, sessions
from wildgecu_tui.store.db import transaction
from wildgecu_tui.store.messages import Message
from wildgecu_tui.store.sessions import Session


def store_chat(db, agent, *turns, **fields):
    """A stored session in which the user and the agent speak in turn. A `Message` goes in as it is."""
    session = sessions.create(db, Session(agent, **fields))
    with transaction(db):
        for index, turn in enumerate(turns):
            kind = "assistant" if index % 2 else "user"
            messages.append(db, session.id, Message(kind, turn) if isinstance(turn, str) else turn)
    return session


def stored(db, agent, *said, kind="chat"):
    session = sessions.create(db, Session(agent, kind))
    with transaction(db):
        for message in said:
            messages.append(db, session.id, Message("user", message) if isinstance(message, str) else message)
    return sessions.get(db, session.id)


@contextmanager
def locked(home):
    with closing(sqlite3.connect(home.db_file, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        yield
