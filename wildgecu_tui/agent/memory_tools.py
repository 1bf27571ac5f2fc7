"""The tools with which an agent writes to its own memory."""

from wildgecu_tui.access.action import Permit
from wildgecu_tui.agent.turn import Turn
from wildgecu_tui.errors import UserError
from wildgecu_tui.home.diff import diff
from wildgecu_tui.protocol.events import Changed
from wildgecu_tui.store import memory
from wildgecu_tui.tools.tool import Result, does

_MAX_FACT_CHARS = 1_000


@does("note", "fact")
async def remember(turn: Turn, _permit: Permit, fact: str, replaces: str = "") -> Result:
    """Save one lasting fact to your memory now. `replaces` quotes an outdated one."""
    if not fact.strip() or len(fact) > _MAX_FACT_CHARS:
        raise UserError(f"Give one fact, in up to {_MAX_FACT_CHARS:,} characters.")
    before, after = memory.append(turn.db, turn.home, fact, replaces)
    if after == before:
        return Result("That is in your memory already.")
    return _changed(turn, "Remembered.", before, after)


@does("note", "fact")
async def forget(turn: Turn, _permit: Permit, fact: str) -> Result:
    """Remove the quoted fact from your memory."""
    return _changed(turn, "Forgotten.", *memory.remove(turn.db, turn.home, fact))


def _changed(turn: Turn, said: str, before: str, after: str) -> Result:
    turn.caller.runtime.publish(Changed("memory", turn.home.name))
    return Result(said, diff=diff(turn.home.memory_file.name, before, after))
