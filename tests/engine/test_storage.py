"""The engine while state.db is locked, large, gone or damaged."""

import os
import signal
import sqlite3
import threading
from contextlib import closing

import pytest

from tests.support.database import locked
from tests.support.engine import running_engine
from tests.support.model_server import Reply, call
from tests.support.waiting import wait_until
from wildgecu_tui.engine import storage
from wildgecu_tui.store import db as database
from wildgecu_tui.store import messages, sessions
from wildgecu_tui.store.db import transaction
from wildgecu_tui.store.messages import Message
from wildgecu_tui.store.sessions import Session


def said(db, session_id):
    return [(message.kind, message.content) for message in messages.after(db, session_id)]


def test_others_are_answered_while_a_prompt_waits_for_the_lock(home, chat, wire, db):
    talk, leaver = chat(), chat()
    leaver.say("bye")
    with locked(home):
        talk.tell("hello")
        leaver.close()
        for _ in range(20):
            assert wire().command("status")["ok"]
        assert wire().command("attach")["ok"]
        assert wire().join(talk.session_id).joined["type"] == "session.created"
    assert talk.finish().end["type"] == "done"
    assert said(db, talk.session_id) == [("user", "hello"), ("assistant", "You said: hello")]


@pytest.mark.parametrize("stopped", [False, True])
def test_a_running_turn_waits_for_the_lock_and_loses_nothing(home, server, chat, wire, db, stopped):
    go_on = threading.Event()
    server.script(Reply("First part, second", [call("list_dir")], hold=go_on, hold_after=1), "Done.")
    talk = chat()
    talk.tell("hello")
    talk.read_until("chunk")
    with locked(home):
        if stopped:
            talk.send(type="session.interrupt", session_id=talk.session_id)
        else:
            go_on.set()
        for _ in range(20):
            assert wire().command("ping")["ok"]
    assert talk.finish().end["type"] == "done"
    go_on.set()
    replies = [text for kind, text in said(db, talk.session_id) if kind == "assistant"]
    assert replies == (["First pa"] if stopped else ["First part, second", "Done."])


def test_a_lock_that_is_kept_is_named_and_the_engine_recovers(home, chat, monkeypatch):
    talk = chat()
    monkeypatch.setattr(database, "LOCK_SECONDS", 0.1)
    with locked(home):
        assert "kept state.db locked" in talk.say("hello").end["message"]
    assert talk.say("again").text == "You said: again"


def test_others_are_answered_while_a_long_session_is_deleted(engine, wire, db):
    session = sessions.create(db, Session("main"))
    with transaction(db):
        for number in range(10_000):
            messages.append(db, session.id, Message("user", f"message number {number}"))
    remover, other = wire(), wire()
    remover.send(cmd="session-remove", session_id=session.id)

    def left():
        return db.execute("SELECT count(*) FROM messages").fetchone()[0]

    wait_until(lambda: left() < 10_000)
    assert other.command("ping")["ok"]
    assert left() > 0
    assert remover.read()["ok"]
    assert (left(), sessions.find(db, session.id)) == (0, None)


@pytest.mark.parametrize("how", ["moved", "deleted", "replaced"])
def test_no_turn_succeeds_once_the_database_has_gone(home, wire, monkeypatch, tmp_path, how):
    monkeypatch.setattr(storage, "CHECK_SECONDS", 0.02)
    with running_engine(home):
        app, talk = wire(), wire().join()
        app.command("attach")
        talk.say("before")
        home.db_file.unlink() if how == "deleted" else home.db_file.rename(tmp_path / "moved.db")
        if how == "replaced":
            home.db_file.touch()
        assert "state.db was moved, replaced or deleted" in talk.say("after").end["message"]
        assert "is saved in" in app.read_until("notice").end["content"]
    for file in [*home.root.glob("state-rescued-*.db"), *tmp_path.glob("moved.db")]:
        with closing(sqlite3.connect(file)) as kept:
            assert kept.execute("SELECT content FROM messages").fetchall()[:2] == [
                ("before",),
                ("You said: before",),
            ]


def test_a_command_makes_no_new_database_under_a_running_daemon(home, wildgecu):
    assert wildgecu("start").returncode == 0
    home.db_file.unlink()
    assert "state.db was moved, replaced or deleted" in wildgecu("session", "ls").stderr
    assert not home.db_file.exists()
    assert wildgecu("restart").returncode == 0
    assert wildgecu("chat", "-p", "hello").stdout == "You said: hello\n"


def test_damage_in_the_middle_is_named(home, wire, cli):
    with closing(database.connect(home)) as db:
        session = sessions.create(db, Session("main"))
        messages.append(db, session.id, Message("user", "hello"))
        (page,) = db.execute("SELECT rootpage FROM sqlite_master WHERE name = 'messages'").fetchone()
    with home.db_file.open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"\xff" * 4096)
    assert "state.db is damaged" in cli("session", "export", session.id).stderr
    with running_engine(home):
        assert "state.db is damaged" in wire().join().say("hello").end["message"]


def test_a_streaming_reply_survives_a_kill(home, server, wildgecu, wire, db):
    never = threading.Event()
    server.script(Reply("All that was said, and more", chunk_size=9, hold=never, hold_after=2))
    assert wildgecu("start").returncode == 0
    talk = wire().join()
    talk.tell("hello")
    wait_until(lambda: "said" in "".join(row[0] for row in db.execute("SELECT text FROM reply_pieces")))
    os.kill(wire().command("status")["payload"]["pid"], signal.SIGKILL)
    never.set()
    home.pid_file.unlink()
    for _ in range(2):  # the second engine finds nothing left to recover
        with running_engine(home):
            assert said(db, talk.session_id) == [
                ("user", "hello"),
                ("assistant", "All that was said,"),
                ("notice", "The engine was killed during this reply."),
            ]


def test_a_slow_reply_that_finishes_is_stored_once(server, chat, db):
    go_on = threading.Event()
    server.script(Reply("Slowly, but whole.", hold=go_on, hold_after=1))
    talk = chat()
    talk.tell("hello")
    wait_until(lambda: db.execute("SELECT 1 FROM reply_pieces").fetchall())
    go_on.set()
    talk.finish()
    assert said(db, talk.session_id) == [("user", "hello"), ("assistant", "Slowly, but whole.")]
    assert not db.execute("SELECT 1 FROM reply_pieces").fetchall()
