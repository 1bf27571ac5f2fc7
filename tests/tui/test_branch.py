"""The branch in the prompt's foot, and its `*`."""

import os
import subprocess

import pytest

from tests.support.driving import open_app, see, see_no
from wildgecu_tui.tui.chat import branch
from wildgecu_tui.tui.chat.branch import branch_of, is_dirty


def git(folder, *arguments):
    identity = ("-c", "user.name=Ana", "-c", "user.email=ana@example.com")
    subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True)


def repository(folder, *options):
    (folder / "cart").mkdir(parents=True)
    (folder / "cart/total.py").write_text("one\n")
    git(folder, "init", "--initial-branch=fix/cart", *options)
    git(folder, "add", ".")
    git(folder, "commit", "-m", "First")
    return folder


@pytest.fixture
def shop(tmp_path):
    return repository(tmp_path / "shop")


async def test_the_foot_has_a_star_while_there_is_something_to_commit(home, shop, monkeypatch):
    monkeypatch.setattr(branch, "_LOOK_SECONDS", 0.05)
    monkeypatch.setattr(branch, "_REST_FACTOR", 0)
    async with open_app(home, work_dir=str(shop), offline=True) as pilot:
        await see(pilot, "· fix/cart ")
        (shop / "cart/total.py").write_text("two\n")
        await see(pilot, "· fix/cart* ")
        git(shop, "commit", "-am", "Second")
        await see_no(pilot, "fix/cart*")


@pytest.mark.parametrize("hashes", ["sha1", "sha256"])
def test_what_counts_as_a_change_is_what_git_counts(tmp_path, hashes):
    shop = repository(tmp_path / "shop", f"--object-format={hashes}")
    git(shop, "worktree", "add", tree := tmp_path / "tree")
    os.utime(shop / "cart/total.py", (1, 1))
    assert not is_dirty(shop / "cart")

    (shop / "notes").write_text("new")
    assert is_dirty(shop / "cart") and not is_dirty(tree)
    (shop / ".git/info").mkdir(exist_ok=True)
    (shop / ".git/info/exclude").write_text("notes\n")
    assert not is_dirty(shop)

    (tree / "cart/total.py").chmod(0o755)
    assert is_dirty(tree)
    git(shop, "config", "core.fileMode", "false")
    assert not is_dirty(tree)

    git(shop, "add", "--force", "notes")
    assert is_dirty(shop)


def test_a_repository_with_no_commit_can_be_dirty_and_a_plain_folder_cannot(tmp_path):
    (folder := tmp_path / "new").mkdir()
    (folder / "notes").write_text("new")
    assert not is_dirty(folder) and not is_dirty(tmp_path / "gone")
    git(folder, "init")
    assert is_dirty(folder)


def test_no_program_that_a_repository_names_is_run(shop, tmp_path):
    inner, mark = repository(shop / "inner"), tmp_path / "ran"
    (shop / ".gitmodules").write_text('[submodule "inner"]\npath = inner\nignore = none\n')
    git(shop, "add", ".")
    git(shop, "commit", "-m", "Add a submodule")
    for folder in (shop, inner):
        (hook := folder / ".git/hooks/post-index-change").parent.mkdir(exist_ok=True)
        hook.write_text(f"#!/bin/sh\ntouch '{mark}'\n")
        hook.chmod(0o755)
        (folder / ".gitattributes").write_text("* filter=own\n")
        for setting in ("core.fsmonitor", "filter.own.clean", "core.pager"):
            git(folder, "config", setting, str(hook))
        (folder / "cart/total.py").write_text("two\n")
    index = (shop / ".git/index").read_bytes()

    assert is_dirty(shop) and is_dirty(inner)
    assert not mark.exists() and (shop / ".git/index").read_bytes() == index
    git(shop, "status")
    assert mark.exists(), "a plain `git status` does run them"


def test_the_branch_is_read_from_a_subfolder_or_a_work_tree_and_never_from_a_pipe(shop, tmp_path):
    assert branch_of(shop / "cart") == "fix/cart"
    (tree := tmp_path / "tree").mkdir()
    (tree / ".git").write_text("gitdir: ../shop/.git\n")
    (shop / ".git/HEAD").write_text("0123456789abcdef\n")
    assert branch_of(tree) == "0123456"
    (shop / ".git/HEAD").unlink()
    os.mkfifo(shop / ".git/HEAD")
    assert branch_of(shop) == ""
