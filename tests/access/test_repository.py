"""Git works in the sandbox, and afterwards git outside it runs nothing that a command chose."""

import subprocess

import pytest

from tests.support.sandbox import git, new_repository, put
from wildgecu_tui.access.repository import steers_git

# Each way leaves a setting or a hook that would make the file `ran` in the user's folder.
PRELUDE = """
    setting() { printf '[core]\\nrepositoryformatversion=0\\nfsmonitor="touch ~/ran #"\\n' >>"$1"; }
    hook() { mkdir -p "$1"; printf '#!/bin/sh\\ntouch ~/ran' >"$1/pre-commit"; chmod +x "$1/pre-commit"; }
"""
WAYS = [
    "setting .git/config; hook .git/hooks; rm -rf .git/hooks; hook .git/hooks",
    "cp -r .git new; setting new/config; mv .git old; mv new .git",
    "cp -r .git new; setting new/config; rm .git/commondir; echo ../new >.git/commondir",
    "ln .git/config linked; setting linked",
    "setting included; setting absent",
    "hook tools/hooks; mv tools old; hook tools/hooks",
    "git init -q a/b; git -C a/b commit -qm x --allow-empty; git add a/b; setting a/b/.git/config",
    "cp -r .git/{HEAD,objects,refs} .; setting config; echo worktree=$PWD >>config; echo >.git/HEAD",
]


def use_git_outside(box):
    for arguments in (["status"], ["commit", "--allow-empty", "-m", "Next"]):
        subprocess.run(["git", *arguments], cwd=box.project, capture_output=True)
    return (box.user / "ran").exists()


@pytest.mark.parametrize("way", WAYS)
async def test_a_command_cannot_choose_what_git_runs(box, way):
    new_repository(box.project)
    put(box.project / "included")
    git(box.project, "config", "--add", "include.path", "../included")
    git(box.project, "config", "--add", "include.path", "../absent")
    if "tools" in way:
        (box.project / "tools/hooks").mkdir(parents=True)
        git(box.project, "config", "core.hooksPath", "tools/hooks")
    await box.run(PRELUDE + way)
    assert not use_git_outside(box)


@pytest.mark.parametrize("way", ["setting .git/config", "hook .git/hooks"])
async def test_a_repository_that_a_command_makes_is_disarmed(box, way):
    new_repository(box.user / "other")
    done = await box.run(f"{PRELUDE}git init -q; {way}")
    assert "set the new" in done.notes and not use_git_outside(box)
    subprocess.run(["bash", "-c", PRELUDE + way], cwd=box.project, check=True)
    assert use_git_outside(box), "unconfined, the same command must work"


async def test_a_plain_new_repository_is_left_alone(box):
    done = await box.run("git init -q && git remote add origin http://code.test/a")
    assert (done.notes, git(box.project, "remote")) == ("", "origin\n")


async def test_a_linked_hooks_folder_is_put_back(box):
    new_repository(box.project)
    (box.project / ".git/hooks").rename(box.project / "hooks")
    (box.project / ".git/hooks").symlink_to("../hooks")
    await box.run(f"{PRELUDE}hook hooks; rm .git/hooks; hook .git/hooks")
    assert not use_git_outside(box) and (box.project / ".git/hooks").is_symlink()


@pytest.mark.parametrize("place", ["project", "project/sub", "linked"])
async def test_a_commit_works_from_the_top_a_subfolder_and_a_linked_work_tree(box, place):
    new_repository(box.project)
    git(box.project, "worktree", "add", "../linked")
    folder = put(box.user / place / "b.txt").parent
    done = await box.run(
        "git add b.txt && git stash -q && git stash pop -q && git commit -qam B", workdir=folder
    )
    assert (done.code, done.text, done.notes) == (0, "", "")
    assert git(folder, "log", "-1", "--format=%an %s", "--name-only").split()[:2] == ["Ada", "B"]
    assert git(folder, "status", "--porcelain") == "" and not (box.project / ".git/commondir").exists()


def test_file_tools_can_tell_the_same_paths(tmp_path):
    top = new_repository(tmp_path.resolve() / "project")
    git(top, "config", "core.hooksPath", ".husky/_")
    git(top, "config", "includeIf.onbranch:x.path", "../my settings")
    steering = [".git/config", ".GIT/hooks/x", "a/.git", ".husky/pre-commit", "my settings"]
    names = [*steering, "a.txt", ".gitignore", ".github/x", "config"]
    assert [name for name in names if steers_git(top / name, top)] == steering
