import os
import stat
from pathlib import Path

import pytest

from tests.support.checkpoints import Recorded
from wildgecu_tui.checkpoints.folders import Folders


@pytest.fixture
def project(tmp_path):
    (folder := tmp_path / "project").mkdir()
    return folder


@pytest.fixture
def folders(home, db):
    return Folders(home, db)


@pytest.fixture
def session_in(folders, home):
    return lambda folder: Recorded(folders, home, folder)


@pytest.fixture
def session(session_in, project):
    return session_in(project)


@pytest.fixture
def tree():
    """All that a folder holds: each path with its kind, mode and content."""

    def read(folder):
        found = {}
        for parent, folders, files in os.walk(root := os.fsencode(folder)):
            for path in (parent + b"/" + name for name in folders + files):
                mode, content = os.lstat(path).st_mode, None
                if stat.S_ISLNK(mode):
                    content = Path(os.fsdecode(path)).readlink()
                elif stat.S_ISREG(mode):
                    content = Path(os.fsdecode(path)).read_bytes()
                found[path[len(root) + 1 :]] = (stat.filemode(mode), content)
        return found

    return read
