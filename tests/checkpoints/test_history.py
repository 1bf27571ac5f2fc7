"""Whose change it was, and what an undo keeps."""

import os
import random
import shutil
import subprocess
import time
from unittest.mock import Mock

import pytest

from wildgecu_tui.checkpoints import folders as bounds
from wildgecu_tui.checkpoints import listing
from wildgecu_tui.checkpoints.folders import Folders
from wildgecu_tui.checkpoints.history import CheckpointHistory
from wildgecu_tui.errors import UserError
from wildgecu_tui.protocol.checkpoints import Undo
from wildgecu_tui.store import sessions

LINES = "".join(f"line {number}\n" for number in range(1, 21))


def swap(file, old, new):
    file.write_text(file.read_text().replace(f"{old}\n", f"{new}\n"))


def paths(diff):
    return [file.path for file in diff.files]


@pytest.fixture
def notes(project):
    (file := project / "notes.txt").write_text(LINES)
    return file


async def test_what_the_user_changes_before_between_and_after_calls_stays(session, project, notes):
    swap(notes, "line 1", "before")
    async with session.turn() as call:
        async with call():
            swap(notes, "line 5", "agent")
        swap(notes, "line 10", "between")
        async with call(notes):
            swap(notes, "line 15", "agent again")
            (project / "mine.txt").write_text("saved while a file tool ran")
    swap(notes, "line 20", "after")

    patch = (await session.diff()).patch()
    assert [line for line in patch if line[0] == "+"] == ["+++ b/notes.txt", "+agent", "+agent again"]
    assert session.notices == ["Changed 1 file +2 −2"]
    assert (await session.undo()).merged == ["notes.txt"]
    mine = LINES.replace("line 1\n", "before\n").replace("line 10", "between").replace("line 20", "after")
    assert (notes.read_text(), (project / "mine.txt").exists()) == (mine, True)


async def test_a_conflict_is_named_and_loses_nothing_and_undo_walks_past_it(session, project, notes):
    async with session.command("First"):
        (project / "first.txt").write_text("1")
    async with session.command("Second"):
        swap(notes, "line 5", "agent")
        (project / "new").mkdir()
        (project / "new/made.txt").write_text("2")
    swap(notes, "agent", "mine")
    (project / "new/mine.txt").write_text("3")

    said = (await session.undo()).describe("Undid")
    assert said == 'Undid 1 file of "Second": new/made.txt.\nLeft alone: notes.txt. Later changes conflict.'
    assert ("mine" in notes.read_text(), (project / "new/mine.txt").exists()) == (True, True)
    assert (await session.undo()).files == ["first.txt"]
    swap(notes, "mine", "agent")
    assert (await session.undo()).files == ["notes.txt"]
    assert notes.read_text() == LINES


async def test_one_file_is_undone_by_any_spelling_of_its_name(session, project, notes):
    async with session.command():
        swap(notes, "line 5", "agent")
        (project / "src").mkdir()
        (project / "src/a b.py").write_text("pass\n")
    for spelling in ("src/a b.py", "./src/", f"'{project}/src/a b.py'", "@src"):
        assert (await session.undo(spelling)).files == ["src/a b.py"]
        assert (not (project / "src").exists(), "agent" in notes.read_text()) == (True, True)
        await session.history.redo()
    with pytest.raises(UserError, match=r"Did you mean 'notes\.txt'"):
        await session.undo("note.txt")


async def test_nothing_is_written_through_a_link_that_was_put_in_the_way(session, project, tmp_path):
    (project / "src").mkdir()
    (project / "src/a.py").write_text("old")
    async with session.command():
        (project / "src/a.py").unlink()
    (project / "src").rmdir()
    (tmp_path / "elsewhere").mkdir()
    (project / "src").symlink_to(tmp_path / "elsewhere")
    assert list((await session.undo()).left) == ["src/a.py"]
    assert not list((tmp_path / "elsewhere").iterdir())


@pytest.mark.parametrize("inside", ["", "src"])
async def test_two_runs_at_once_do_not_undo_each_other_unannounced(session_in, project, inside):
    (shared := project / inside).mkdir(exist_ok=True)
    one, other = session_in(project), session_in(shared)
    async with one.command(), other.command():
        (shared / "whose.txt").write_text("?")
    for session in (one, other):
        assert "Another session or run" in (await session.undo()).describe("Undid")
    assert (shared / "whose.txt").exists()
    await other.undo(".")
    assert not (shared / "whose.txt").exists()


async def test_a_write_and_an_undo_during_another_runs_command_are_not_that_runs(session_in, project):
    writer, runner = session_in(project), session_in(project)
    async with runner.command():
        async with writer.turn() as call, call(project / "a.txt"):
            (project / "a.txt").write_text("a")
        (project / "b.txt").write_text("b")
        await writer.undo()
    assert (paths(await writer.diff()), paths(await runner.diff())) == (["a.txt"], ["b.txt"])


async def test_while_a_server_runs_its_new_files_are_the_turns_but_an_edit_may_be_the_users(session, notes):
    async with session.turn() as call:
        async with call(background=True):
            pass
        (notes.parent / "server.log").write_text("started")
        swap(notes, "line 1", "mine")
    reverted = await session.undo()
    assert (reverted.files, list(reverted.left)) == (["server.log"], ["notes.txt"])


async def test_a_call_that_the_engine_was_killed_in_can_be_undone_by_name(session, home, db, notes):
    async with session.turn() as call, call():
        swap(notes, "line 5", "agent")
        restarted = CheckpointHistory(Folders(home, db), home, session.id)
        assert "The engine stopped" in (await restarted.undo(Undo(session.id))).left["notes.txt"]
        await restarted.undo(Undo(session.id, "."))
        assert notes.read_text() == LINES


@pytest.mark.parametrize("step", ["checkpoints.folder.transaction", "checkpoints.listing.write_bytes"])
async def test_a_kill_while_a_change_is_recorded_loses_nothing(session, home, db, notes, monkeypatch, step):
    class Killed(Exception):
        pass

    with pytest.raises(Killed), monkeypatch.context() as patch:
        async with session.turn() as call, call():
            swap(notes, "line 5", "agent")
            patch.setattr(f"wildgecu_tui.{step}", Mock(side_effect=Killed))
    restarted = CheckpointHistory(Folders(home, db), home, session.id)
    assert not (await restarted.undo(Undo(session.id, "."))).left
    assert notes.read_text() == LINES


async def test_it_says_what_was_not_covered(session, project, notes, tmp_path, monkeypatch):
    monkeypatch.setattr(listing, "MAX_FILE_BYTES", 2**20)
    (project / ".gitignore").write_bytes(b"\xef\xbb\xbf.env\r\ncache/\r\ndata/\r\n")
    (project / "data").mkdir()
    async with session.command("Run the tests"):
        (project / "cache").mkdir()
    assert (session.notices, (await session.diff()).turns) == ([], [])

    async with session.turn() as call, call(project / "cache/x"):
        (project / "cache/x").write_text("x")
    assert "cannot be undone" in session.notices[-1]
    assert "cache/x" in session.notices[-1]

    async with session.turn() as call:
        async with call():
            swap(notes, "line 5", "agent")
            (project / ".env").write_text("KEY=1")
            (project / "big").write_bytes(bytes(2**20 + 1))
            (project / "data").rmdir()
        async with call(tmp_path / "out"):
            (tmp_path / "out").write_text("x")
    assert session.notices[-1] == "Changed 1 file +1 −1, and 4 not covered"
    assert (await session.undo()).uncovered == {
        ".env": "ignored",
        "big": "over 1 MiB",
        "data/": "ignored, and deleted",
        str(tmp_path / "out"): "outside the working folder",
    }


async def test_the_caches_of_a_test_run_are_no_change_even_without_an_ignore_file(session, project):
    files = {"__pycache__/shop.pyc": "", ".pytest_cache/CACHEDIR.TAG": "", ".pytest_cache/.gitignore": "*"}
    async with session.command("Run the tests"):
        for name, text in files.items():
            (project / name).parent.mkdir(exist_ok=True)
            (project / name).write_text(text)
    assert (session.notices, (await session.diff()).turns) == ([], [])


async def test_a_folder_that_is_made_to_look_like_a_cache_loses_nothing_in_an_undo(session, project, notes):
    (project / "src").mkdir()
    (project / "src/shop.py").write_text("the user's")
    async with session.command():
        swap(notes, "line 5", "agent")
        (project / "src/CACHEDIR.TAG").write_text("")
    await session.undo()
    assert (notes.read_text(), (project / "src/shop.py").read_text()) == (LINES, "the user's")


async def test_a_file_that_is_no_longer_ignored_is_not_taken_for_a_new_one(session, project):
    (project / ".gitignore").write_text("secret\nbuild/\n")
    (project / "build").mkdir()
    for name in ("secret", "build/out"):
        (project / name).write_text("the user's")
    async with session.command():
        (project / ".gitignore").write_text("")
    assert (await session.undo()).files == [".gitignore"]
    assert [(project / name).exists() for name in ("secret", "build/out")] == [True, True]


async def test_the_users_repository_is_not_touched_and_runs_nothing(session, project, notes, tree, tmp_path):
    ran = tmp_path / "ran"
    subprocess.run("git init -q && git add .", shell=True, cwd=project, check=True)
    (project / ".gitattributes").write_text("* filter=own diff=own merge=own\n")
    for key in ("filter.own.clean", "filter.own.smudge", "diff.own.textconv", "core.fsmonitor"):
        for scope in ("--local", "--global"):
            subprocess.run(["git", "config", scope, key, f"touch {ran}"], cwd=project, check=True)
    before = tree(project)
    async with session.command():
        swap(notes, "line 5", "agent")
    await session.undo()
    assert (tree(project), ran.exists()) == (before, False)


async def test_the_home_is_never_recorded(session_in, home, tmp_path, folders):
    home.env_file.write_text("KEY=hush-4711")
    session = session_in(tmp_path)
    async with session.command():
        home.env_file.write_text("KEY=hush-4712")
        (tmp_path / "open.txt").write_text("open-4713")
    assert (await session.diff()).patch()[:3] == ["--- /dev/null", "+++ b/open.txt", "@@ -0,0 +1 @@"]
    (store,) = home.checkpoints.iterdir()
    held = subprocess.check_output(["git", "--git-dir", store, "cat-file", "--batch-all-objects", "--batch"])
    assert (b"open-4713" in held, b"hush" in held) == (True, False)


@pytest.mark.parametrize("why", ["over 1 files", "git is not installed"])
async def test_where_there_is_no_undo_it_says_so_once(session, project, notes, monkeypatch, why):
    (project / "second").touch()
    if "git" in why:
        monkeypatch.setattr("wildgecu_tui.checkpoints.git.system_program", lambda _: None)
    else:
        monkeypatch.setattr(listing, "MAX_FILES", 1)
    for _ in range(2):
        async with session.command():
            notes.write_text("changed")
    assert [why in notice for notice in session.notices] == [True]


def size_of(home):
    return sum(file.stat().st_size for file in home.checkpoints.rglob("*") if file.is_file())


async def test_the_store_keeps_to_its_size_by_dropping_the_oldest(
    session, folders, home, project, monkeypatch
):
    monkeypatch.setattr(bounds, "MAX_BYTES", 350_000)
    versions = [random.Random(seed).randbytes(100_000) for seed in range(6)]
    for content in versions:
        async with session.command():
            (project / "data").write_bytes(content)
    walk = os.walk
    with monkeypatch.context() as patch:  # git renames a draft of its own while the store is being measured
        patch.setattr(os, "walk", lambda top: ((a, b, ["tmp_pack", *names]) for a, b, names in walk(top)))
        await folders.keep_in_bounds()
    assert size_of(home) < 350_000
    await session.undo()
    assert (project / "data").read_bytes() == versions[-2]


async def test_clearing_and_deleting_a_session_free_the_store(session_in, folders, home, db, project, notes):
    for clear in (True, False):
        session = session_in(project)
        async with session.command():
            notes.write_text(str(clear))
        assert await folders.clear(time.time(), dry_run=True) == 1
        assert (await folders.clear(time.time() - 60), bool(size_of(home))) == (0, True)
        if clear:
            await folders.clear(time.time())
        else:
            sessions.delete(db, session.id)
            await folders.keep_in_bounds()
        assert not list(home.checkpoints.iterdir())


async def test_a_store_that_was_deleted_changes_no_file_and_is_made_again(session, folders, home, notes):
    async with session.command():
        notes.write_text("first")
        (notes.parent / "new").write_text("new")
    shutil.rmtree(home.checkpoints)
    async with session.command():
        (notes.parent / "later").write_text("later")
    await folders.clear(0)
    assert (await session.undo()).files == ["later"]
    for attempt in (session.undo(), session.diff(whole=True)):
        with pytest.raises(UserError, match="damaged"):
            await attempt
    assert (notes.parent / "new").exists()
