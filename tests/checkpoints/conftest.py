import os
import stat
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from wildgecu_tui.access.action import Action
from wildgecu_tui.checkpoints.folders import Folders
from wildgecu_tui.checkpoints.history import CheckpointHistory
from wildgecu_tui.checkpoints.recorder import Recorder
from wildgecu_tui.protocol.checkpoints import GetDiff, Undo
from wildgecu_tui.store import messages, sessions
from wildgecu_tui.store.messages import Message
from wildgecu_tui.store.sessions import Session


class Recorded:
    """A session in a folder, in which the test plays the agent."""

    def __init__(self, folders, home, folder):
        self.id, self.notices = sessions.create(folders.db, Session("main")).id, []
        self.history = CheckpointHistory(folders, home, self.id)
        self._folders, self._home, self._folder = folders, home, folder

    @asynccontextmanager
    async def turn(self, prompt="Change it"):
        """Gives `call`, which brackets one command, or one write to the file that it is given."""
        messages.append(self._folders.db, self.id, Message("user", prompt))
        recorder = Recorder(self._folders, self._home, self.id, self._folder, self._note)

        @asynccontextmanager
        async def call(file=None, **more):
            async with recorder.watching() as record:
                await record(Action("tool", "write" if file else "command", str(file or ""), **more))
                yield

        async with recorder:
            yield call

    @asynccontextmanager
    async def command(self, prompt="Change it"):
        async with self.turn(prompt) as call, call():
            yield

    async def diff(self, **fields):
        return await self.history.diff(GetDiff(self.id, **fields))

    async def undo(self, path="", **fields):
        return await self.history.undo(Undo(self.id, path, **fields))

    def _note(self, notice):
        self.notices.append(notice.content)
        messages.append(self._folders.db, self.id, Message("notice", notice.content, topic=notice.topic))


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
