"""Showing and taking back what a session changed, and keeping the checkpoints within their bounds."""

import logging

from wildgecu_tui.access.spawn import uninterrupted
from wildgecu_tui.checkpoints.history import CheckpointHistory
from wildgecu_tui.engine.engine import Engine, Handlers, Service
from wildgecu_tui.errors import UserError
from wildgecu_tui.protocol.checkpoints import (
    NOTHING_CHANGED,
    ClearCheckpoints,
    Diff,
    GetDiff,
    Redo,
    Reverted,
    Undo,
)
from wildgecu_tui.protocol.events import Changed, Emit, Notice
from wildgecu_tui.store import runs, sessions
from wildgecu_tui.text import clip, fenced

log = logging.getLogger(__name__)

_MOST_CHARS_IN_CHAT = 12_000


class Bounds(Service):
    """Drops the checkpoints that are too old or too many, at the start and after each turn that made one."""

    _working = False

    @property
    def busy(self) -> bool:
        return self._working or self.engine.runtime.checkpoints.grown.is_set()

    async def run(self) -> None:
        folders = self.engine.runtime.checkpoints
        while True:
            self._working = folders.grown.is_set()
            folders.grown.clear()
            try:
                await folders.keep_in_bounds()
            except Exception:
                log.exception("Old checkpoints could not be cleared")
            self._working = False
            await folders.grown.wait()


async def diff_text(engine: Engine, request: GetDiff) -> str:
    """`/diff` in Markdown, for a client that has no screen for it."""
    diff = await _diff(engine, request)
    if not (lines := diff.patch()):
        return NOTHING_CHANGED
    patch = clip("\n".join(lines), _MOST_CHARS_IN_CHAT)
    return f"{diff.summary}\n\n{fenced(patch, 'diff')}"


async def revert_text(engine: Engine, command: Undo | Redo) -> str:
    """`/undo` and `/redo` in Markdown."""
    return fenced((await _revert(engine, command)).describe(command.DONE))


async def _diff(engine: Engine, command: GetDiff, _emit: Emit | None = None) -> Diff:
    return await _history(engine, command).diff(command)


async def _revert(engine: Engine, command: Undo | Redo, _emit: Emit | None = None) -> Reverted:
    """Undo or redo to the end, even if the client leaves, since half an undo leaves a broken folder."""

    async def revert() -> Reverted:
        history = _history(engine, command)
        run, live = runs.of_session(engine.db, history.session_id), engine.sessions.find(history.session_id)
        if run and run.is_open:
            raise UserError(f"Nothing is undone while {run.name} is {run.status}. Stop it, or let it end.")
        if live and live.busy:
            raise UserError("Nothing is undone while a turn runs. Stop it, or let it end.")
        reverted = await (history.undo(command) if isinstance(command, Undo) else history.redo())
        if reverted.files and not (isinstance(command, Undo) and command.dry_run):
            engine.sessions.note(history.session_id, Notice(reverted.describe(command.DONE), "undo"))
            if run:
                engine.publish(Changed("runs", run.agent))
        return reverted

    async with engine.runtime.checkpoints.reverting:
        return await uninterrupted(revert())


async def _clear(engine: Engine, command: ClearCheckpoints, _emit: Emit) -> int:
    return await engine.runtime.checkpoints.clear(command.before, dry_run=command.dry_run)


def _history(engine: Engine, command: GetDiff | Undo | Redo) -> CheckpointHistory:
    session = sessions.get(engine.db, command.session_id)
    return CheckpointHistory(
        engine.runtime.checkpoints, engine.home.agent(session.agent), session.id, command.until
    )


HANDLERS: Handlers = {GetDiff: _diff, Undo: _revert, Redo: _revert, ClearCheckpoints: _clear}
