"""Whatever a folder held, and whatever turns did to it, undo and redo give back exactly that."""

import os
import random
import shutil
import sys

import pytest

from wildgecu_tui.checkpoints import listing

NAMES = [b"a", b"b", b"a b", b"-rf", b"new\nline", b'q"\\*[', "é日本".encode(), b".gitattributes", b"x" * 255]
NAMES += [b"\xff\xfe"] * (sys.platform == "linux")
CONTENTS = [
    b"",
    b"one\n",
    b"two\n",
    b"one\r\ntwo",
    b"\xef\xbb\xbf* text=auto\n",
    b"\0\xff",
    b"\ndata 3\nblob\n",
]


def change_something(chance, root):
    walked = list(os.walk(root))
    open_folders = [parent for parent, _, _ in walked if os.lstat(parent).st_mode & 0o200]
    path = chance.choice(open_folders) + b"/" + chance.choice(NAMES)
    plain = os.path.lexists(path) and not os.path.islink(path)
    what = chance.choice(["file", "file", "folder", "folder", "link", "delete", "mode", "edit", "move"])
    if what == "mode" and plain:
        os.chmod(path, chance.choice([0o700, 0o555, 0o775] if os.path.isdir(path) else [0o600, 0o755, 0o444]))
    elif what == "edit" and plain and os.lstat(path).st_mode & 0o100200 == 0o100200:
        with open(path, "r+b") as file:
            file.write(chance.randbytes(3))
    elif what == "move":
        target = root + b"/" + chance.choice(NAMES)
        if os.path.lexists(path) and os.lstat(path).st_mode & 0o200 and not os.path.lexists(target):
            os.rename(path, target)
    else:
        remove(path)
        if what == "folder":
            os.mkdir(path)
        elif what == "link":
            os.symlink(chance.choice([*NAMES, b"..", b".", root]), path)
        elif what != "delete":
            with open(path, "wb") as file:
                file.write(chance.choice(CONTENTS))


def remove(path):
    if os.path.islink(path) or os.path.isfile(path):
        os.unlink(path)
    elif os.path.isdir(path):
        for parent, _, _ in os.walk(path):
            os.chmod(parent, 0o700)
        shutil.rmtree(path)


@pytest.mark.parametrize("seed", range(int(os.environ.get("WILDGECU_TEST_SEEDS", 12))))
async def test_each_turn_comes_back_exactly(seed, session, project, tree, monkeypatch):
    chance, root = random.Random(seed), os.fsencode(project)
    if seed % 2 and sys.platform == "linux":  # as for older files, whose times are trusted
        monkeypatch.setattr(listing, "_SETTLED_NS", 20_000_000)
    for _ in range(chance.randrange(40)):
        change_something(chance, root)
    states = [tree(project)]
    for _ in range(3):
        async with session.turn() as call:
            for _ in range(chance.randint(1, 2)):
                async with call():
                    for _ in range(chance.randint(1, 12)):
                        change_something(chance, root)
        states += [now] if (now := tree(project)) != states[-1] else []

    for state in states[-2::-1]:
        assert not (await session.undo()).left
        assert tree(project) == state
    for state in states[1:]:
        assert not (await session.history.redo()).left
        assert tree(project) == state
    assert (await session.diff(whole=True)).patch()
    assert not (await session.undo(whole=True)).left
    assert tree(project) == states[0]
