"""`/diff`, `/undo` and `/redo` in the app."""

from wildgecu_tui.errors import UserError
from wildgecu_tui.protocol.checkpoints import NOTHING_CHANGED, GetDiff, Redo, Reverted, Undo, is_whole
from wildgecu_tui.protocol.events import Error, Notice
from wildgecu_tui.tui.app_base import AppBase
from wildgecu_tui.tui.chat.conversation import Conversation


def show_diff(app: AppBase, conversation: Conversation, scope: str, message_id: int = 0) -> None:
    from wildgecu_tui.tui.screens.diff import DiffScreen

    app.push_screen(DiffScreen(GetDiff(_session_id(conversation), is_whole(scope), message_id)))


def undo(app: AppBase, conversation: Conversation, path: str) -> None:
    app.attempt(_revert(app, conversation, Undo(_session_id(conversation), path)))


def undo_turn(app: AppBase, conversation: Conversation, message_id: int) -> None:
    """Undo the turn whose line was clicked. It asks first, since a click is easily made by mistake."""
    from wildgecu_tui.tui.screens.diff import agrees_to

    async def ask_and_undo() -> None:
        command = Undo(_session_id(conversation), message_id=message_id)
        if await agrees_to(app, command):
            await _revert(app, conversation, command)

    app.attempt(ask_and_undo())


def redo(app: AppBase, conversation: Conversation) -> None:
    app.attempt(_revert(app, conversation, Redo(_session_id(conversation))))


async def _revert(app: AppBase, conversation: Conversation, command: Undo | Redo) -> None:
    joined = conversation.joined
    try:
        reverted = await app.engine.call(command, Reverted)
    except UserError as error:
        conversation.tell(Error(str(error), "refused"))
    else:
        if not (joined or conversation.joined):  # The engine itself tells those who have joined.
            conversation.tell(Notice(reverted.describe(command.DONE), "undo"))


def _session_id(conversation: Conversation) -> str:
    if not conversation.session_id:
        raise UserError(NOTHING_CHANGED)
    return conversation.session_id
