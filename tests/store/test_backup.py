import json
import os
import sqlite3
import tarfile
import threading
from contextlib import closing

import pytest

from tests.support.chat import Wire
from tests.support.engine import running_engine
from tests.support.files import forged, member, names_in
from tests.support.jobs import add_job, finished
from tests.support.waiting import wait_until
from wildgecu_tui.home.files import write_text
from wildgecu_tui.home.home import Home
from wildgecu_tui.store import messages, runs, sessions
from wildgecu_tui.store.db import connect
from wildgecu_tui.store.sessions import Session


def tree(folder):
    return {
        str(path.relative_to(folder)): path.readlink()
        if path.is_symlink()
        else path.is_file() and (path.read_bytes(), path.stat().st_mode, path.stat().st_mtime_ns)
        for path in folder.rglob("*")
    }


def test_a_backup_under_load_restores_whole(home, chat, cli, db, tmp_path):
    scout = home.create_agent("scout", "I scout.")
    add_job(scout, "tick", "@every 1s")
    scout.workspace.mkdir()
    enough, acknowledged = threading.Event(), []

    def talk(wire):
        while not enough.is_set():
            text = f"turn {len(acknowledged)} of {wire.session_id}"
            wire.say(text)
            acknowledged.append(text)
            write_text(scout.workspace / "busy", text * 1000)

    talkers = [threading.Thread(target=talk, args=(chat(agent=name),)) for name in ("main", "scout", "main")]
    for talker in talkers:
        talker.start()
    try:
        finished(db, 1)
        wait_until(lambda: len(acknowledged) > 10)
        before = list(acknowledged)
        assert cli("backup", tmp_path / "b.tgz").exit_code == 0
    finally:
        enough.set()
        for talker in talkers:
            talker.join()

    other = Home(tmp_path / "elsewhere")
    assert "Restored 2 agents" in cli("--home", other.root, "restore", tmp_path / "b.tgz").stderr
    with closing(connect(other)) as copy:
        assert [tuple(row) for row in copy.execute("PRAGMA integrity_check")] == [("ok",)]
        assert not copy.execute("PRAGMA foreign_key_check").fetchall()
        said = {content for (content,) in copy.execute("SELECT content FROM messages")}
        assert {*before, *(f"You said: {text}" for text in before)} <= said
        results = [run.result_file for run in runs.history(copy) if run.status == "success"]
        assert results and all((other.agent("scout").cron_results / name).exists() for name in results)
        latest = sessions.latest(copy, "scout").id
    busy = (other.agent("scout").workspace / "busy").read_text()
    assert busy == busy[: len(busy) // 1000] * 1000
    with running_engine(other), closing(Wire(other)) as wire:
        assert wire.join(latest).say("still there?").text == "You said: still there?"


def test_files_come_back_exactly_and_paths_follow_the_home(home, cli, db, tmp_path):
    write_text(home.env_file, "KEY=secret\n", mode=0o600)
    write_text(home.workspace / "deep" / "run.sh", "echo hi", mode=0o755)
    (home.workspace / os.fsdecode(b"caf\xe9")).write_bytes(os.urandom(99))
    (home.workspace / "empty").mkdir()
    (home.workspace / "python").symlink_to(tmp_path / "no such file")
    write_text(tmp_path / "dotfiles" / "soul", "A linked soul.")
    home.soul_file.symlink_to(tmp_path / "dotfiles" / "soul")
    (home.root / "loop").symlink_to(home.root)
    add_job(home, "tidy", workdir=str(home.workspace / "deep"))
    session = sessions.create(db, Session("main", "code", work_dir=str(home.workspace / "deep")))
    expected = tree(home.workspace)
    os.mkfifo(home.workspace / "pipe")

    assert "keep it private" in cli("backup", file := home.root / "own.tgz").stderr
    assert file.stat().st_mode & 0o777 == 0o600
    other = Home(tmp_path / "new" / "home")
    assert cli("restore", file, "--home", other.root).exit_code == 0
    assert tree(other.workspace) == expected
    assert other.soul_file.read_text() == "A linked soul." and not other.soul_file.is_symlink()
    assert [path.stat().st_mode & 0o777 for path in (other.root, other.env_file)] == [0o700, 0o600]
    assert not (other.root / "own.tgz").exists()
    assert str(other.workspace / "deep") in (other.crons / "tidy.md").read_text()
    with closing(connect(other)) as copy:
        assert sessions.get(copy, session.id).work_dir == str(other.workspace / "deep")


def test_a_home_in_use_is_never_written_over(home, cli, wildgecu, tmp_path):
    write_text(home.soul_file, "Then.")
    cli("backup", file := tmp_path / "b.tgz")
    write_text(home.soul_file, "Now.")
    assert wildgecu("start").returncode == 0
    assert "is in use. Close the app" in cli("restore", file, "--yes").stderr
    assert wildgecu("stop").returncode == 0
    refused = cli("restore", file)
    assert (refused.exit_code, home.soul_file.read_text()) == (1, "Now.") and "--yes" in refused.stderr
    assert cli("restore", file, "--yes").exit_code == 0
    (aside,) = home.root.glob("before-restore-*")
    assert (home.soul_file.read_text(), (aside / "SOUL.md").read_text()) == ("Then.", "Now.")
    cli("backup", file)
    with tarfile.open(file) as tar:
        assert not [name for name in tar.getnames() if name.startswith(("before", "wildgecu.l"))]


@pytest.mark.parametrize(
    ("extra", "links", "reason"),
    [
        (["workspace/a/b"], [["workspace/a", ".."]], "leads through a link"),
        ([], [["workspace/a", ".."], ["workspace/a/b", "c"]], "leads through a link"),
        ([], [["workspace/%2E%2E/%2E%2E/a", "b"]], "outside its folder"),
        ([], [["MEMORY.md", "../notes"]], "does not belong"),
        (["wildgecu.lock"], [], "belongs in no backup"),
        ([], [], "its state.db is damaged"),
    ],
)
def test_a_bad_backup_leaves_no_trace(empty_home, cli, tmp_path, extra, links, reason):
    members = [member("state.db", b"no database" * 99), *map(member, extra)]
    result = cli("restore", forged(tmp_path / "b", *members, kind="backup", links=links))
    assert result.exit_code == 1 and reason in result.stderr
    assert names_in(tmp_path) == ["b"]


def test_a_backup_from_a_newer_release_leaves_the_home_as_it_was(home, cli, db, tmp_path):
    messages.append(db, sessions.create(db, Session("main")).id, messages.Message("user", "mine"))
    with closing(sqlite3.connect(newer := tmp_path / "newer.db")) as file:
        file.executescript("CREATE TABLE sessions (id); PRAGMA user_version = 9999")
    file = forged(tmp_path / "b", member("state.db", newer.read_bytes()), kind="backup")
    before = names_in(home.root)
    assert "newer WildGecu" in cli("restore", file, "--yes").stderr
    assert names_in(home.root) == before
    assert json.loads(cli("session", "ls", "--json").stdout)[0]["title"] == "mine"
