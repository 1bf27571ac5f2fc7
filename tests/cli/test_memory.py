import errno
import json
import os
import shlex
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wildgecu_tui.errors import UserError
from wildgecu_tui.store import memory
from wildgecu_tui.store.db import connect, forget_agent
from wildgecu_tui.store.memory_drafts import FileDraft


def log(cli, *options):
    return json.loads(cli("memory", "log", "--json", *options).stdout)


@pytest.fixture
def editor(tmp_path, monkeypatch):
    """Sets $EDITOR to a shell script, in which "$1" is the file."""

    def install(script):
        path = tmp_path / "editor"
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)
        monkeypatch.setenv("EDITOR", shlex.quote(str(path)))

    return install


def test_repeated_undo_walks_back_to_an_empty_file(home, db, cli):
    memory.append(db, home, "one")
    memory.append(db, home, "two")
    home.memory_file.write_text("- one\n- two\n- by hand\n")

    for left in ("- one\n- two\n", "- one\n", ""):
        assert cli("memory", "undo").exit_code == 0
        assert home.memory_file.read_text() == left
    refused = cli("memory", "undo")
    assert refused.exit_code == 1 and "nothing to undo" in refused.stderr
    assert [it["source"] for it in log(cli)] == [*["undo"] * 3, "hand", "remember", "remember"]


def test_an_undo_can_be_taken_back_and_so_can_that(home, db, cli):
    memory.append(db, home, "one")
    memory.append(db, home, "two")
    undone = cli("memory", "undo")
    assert "-- two" in undone.stdout and "memory restore 2" in undone.stderr

    cli("memory", "restore", 2)
    assert cli("memory", "show").stdout == "- one\n- two\n"
    cli("memory", "undo")
    assert cli("memory", "show").stdout == "- one\n"
    assert cli("memory", "show", 2).stdout == "- one\n- two\n"
    assert "no memory version 9" in cli("memory", "restore", 9).stderr


def test_a_memory_from_before_is_the_first_version_and_undo_leaves_it(go_home, cli):
    before = go_home.memory_file.read_text()
    (version,) = log(cli, "--diff")
    assert (version["version"], version["source"], version["added"]) == (1, "original", 3)
    assert "+- The supplier in Nardò" in version["diff"]
    assert cli("memory", "undo").exit_code == 1
    assert go_home.memory_file.read_text() == before
    assert log(cli, "--agent", "researcher") == []


def test_a_deleted_file_comes_back_with_undo(home, db):
    memory.append(db, home, "one")
    home.memory_file.unlink()
    memory.undo(db, home)
    assert home.memory_file.read_text() == "- one\n"


def test_saving_with_a_bom_and_crlf_is_no_change(home, db):
    memory.append(db, home, "one")
    home.memory_file.write_bytes(b"\xef\xbb\xbf- one\r\n")
    assert memory.append(db, home, "- One") == ("- one\n", "- one\n")
    assert len(memory.versions(db, home)) == 1


def test_a_file_that_cannot_be_read_is_never_overwritten(home, db):
    home.memory_file.write_bytes("- Nardò\n".encode("latin-1"))
    with pytest.raises(UserError, match="not UTF-8"):
        memory.append(db, home, "one")
    assert home.memory_file.read_bytes() == b"- Nard\xf2\n"


def test_writers_on_many_connections_lose_nothing(home, db):
    def write(writer):
        with closing(connect(home)) as own:
            for n in range(8):
                memory.append(own, home, f"fact {writer}.{n}")
                memory.current(own, home)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(4)))
    assert len(set(home.memory_file.read_text().splitlines())) == 32
    assert [version.source for version in memory.versions(db, home)] == ["remember"] * 32


def test_a_new_agent_of_the_same_name_inherits_no_version_and_no_draft(home, db):
    scout = home.create_agent("scout", "You scout.")
    memory.append(db, scout, "one")
    draft = FileDraft(db, scout, scout.soul_file)
    draft.text = "Half an edit"
    draft.keep()
    forget_agent(db, "scout")
    scout.delete_folder()
    with pytest.raises(UserError, match="no agent named"):
        memory.append(db, scout, "too late")

    home.create_agent("scout", "Another.")
    assert memory.versions(db, scout) == []
    assert FileDraft(db, scout, scout.soul_file).text == "Another.\n"


def test_edit_keeps_what_another_process_remembered_meanwhile(home, db, cli, editor):
    memory.append(db, home, "one")
    remember = (
        "from wildgecu_tui.store import db, memory; from wildgecu_tui.home.home import Home;"
        "home = Home.locate(); memory.append(db.connect(home), home, 'meanwhile')"
    )
    editor(f'{shlex.join([sys.executable, "-c", remember])} && echo "- uno" > "$1"')
    assert "Both changes are kept" in cli("memory", "edit").stderr
    assert home.memory_file.read_text() == "- uno\n- meanwhile\n"
    assert log(cli)[0]["source"] == "edit"


def test_an_edit_that_cannot_be_written_is_there_next_time(home, db, cli, editor, monkeypatch):
    def full(_descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    memory.append(db, home, "one")
    editor('echo "- two" >> "$1"')
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        assert "No space left" in cli("memory", "edit").stderr
    assert home.memory_file.read_text() == "- one\n" and len(log(cli)) == 1

    editor("true")
    cli("memory", "edit")
    assert home.memory_file.read_text() == "- one\n- two\n"


def test_edit_with_no_terminal_and_no_editor_names_the_flag(home, cli, tmp_path):
    refused = cli("memory", "edit")
    assert refused.exit_code == 2 and "--file" in refused.stderr
    (tmp_path / "new.md").write_text("- \x1b[31m[/bold] one\n")
    cli("memory", "edit", "--file", tmp_path / "new.md")
    assert cli("memory", "show").stdout == "- [/bold] one\n"
    assert "[/bold] one" in cli("memory", "log").stdout


edits = st.lists(st.sampled_from(["keep", "drop", "change", "add"]), min_size=6, max_size=6)


@given(mine=edits, theirs=edits)
def test_a_merge_has_what_either_side_added_and_nothing_that_either_dropped(home, db, mine, theirs):
    def edited(steps, who):
        results = (
            {"keep": [f"{n}"], "drop": [], "change": [f"{who}{n}"], "add": [f"{n}", f"{who}{n}"]}[step]
            for n, step in enumerate(steps)
        )
        return [line for lines in results for line in lines]

    base, left, right = edited(["keep"] * 6, ""), edited(mine, "mine"), edited(theirs, "theirs")
    home.soul_file.write_text("\n".join(base))
    draft = FileDraft(db, home, home.soul_file)
    draft.text = "\n".join(left)
    home.soul_file.write_text("\n".join(right))
    draft.merge()
    assert sorted(draft.text.split()) == sorted({*left, *right} - {*base} | {*left} & {*right})
