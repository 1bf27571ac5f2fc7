"""Checkpoints that are taken with no engine and no model."""

from contextlib import asynccontextmanager

from wildgecu_tui.access.action import Action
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
