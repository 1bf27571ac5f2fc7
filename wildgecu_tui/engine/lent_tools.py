"""The commands by which the Claude CLI uses our tools during its turn."""

from wildgecu_tui.backends.claude import lending
from wildgecu_tui.engine.engine import Engine, Handlers
from wildgecu_tui.errors import UserError
from wildgecu_tui.protocol.events import Emit
from wildgecu_tui.protocol.lent_tools import CallLentTool, LentTool, ListLentTools
from wildgecu_tui.store.messages import Call


async def _list(_engine: Engine, command: ListLentTools, _emit: Emit) -> list[LentTool]:
    return [
        LentTool(spec.name, spec.description, spec.parameters) for spec in lending.find(command.token).tools
    ]


async def _call(_engine: Engine, command: CallLentTool, _emit: Emit) -> str:
    result = await lending.find(command.token).run(Call(command.call_id, command.name, command.arguments))
    if result.failed:
        raise UserError(result.content)
    return result.content


HANDLERS: Handlers = {ListLentTools: _list, CallLentTool: _call}
