"""A turn's lent tools, for a program that has its token and can reach the engine's own socket."""

from wildgecu_tui.backends.external import lending
from wildgecu_tui.engine.engine import Engine, Handlers
from wildgecu_tui.protocol.events import Emit
from wildgecu_tui.protocol.lent_tools import CallLentTool, LentResult, LentTool, ListLentTools


async def _answer(
    _engine: Engine, command: ListLentTools | CallLentTool, _emit: Emit
) -> list[LentTool] | LentResult | str:
    return await lending.find(command.token).answer(command)


HANDLERS: Handlers = {ListLentTools: _answer, CallLentTool: _answer}
