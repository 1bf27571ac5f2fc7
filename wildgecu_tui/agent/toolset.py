"""Which turn is offered which tool. A tool that needs the whole turn is registered here."""

from collections.abc import Iterable, Iterator

from wildgecu_tui.agent.delegation import create_agent, delegate_to_agent, spawn_agent
from wildgecu_tui.agent.memory import forget, remember
from wildgecu_tui.agent.routing import escalate
from wildgecu_tui.agent.session_tools import find_tools, search_history, update_todos
from wildgecu_tui.agent.task_tools import ask_user, task, team_status
from wildgecu_tui.agent.turn import OfferedTool, Turn
from wildgecu_tui.home.home import MAIN
from wildgecu_tui.home.rules import NETWORK
from wildgecu_tui.text import did_you_mean
from wildgecu_tui.tools import scheduling
from wildgecu_tui.tools.registry import TOOLS
from wildgecu_tui.tools.skills import save_skill
from wildgecu_tui.tools.tool import Context, Tool


def _anyone(_turn: Turn) -> bool:
    return True


def _agents(turn: Turn) -> bool:
    return not turn.spawned


def _in_session(turn: Turn) -> bool:
    return turn.session is not None


def _own_chat(turn: Turn) -> bool:
    return not turn.guest and not turn.in_job


def _outside_jobs(turn: Turn) -> bool:
    return _agents(turn) and not turn.in_job


_BUILT_IN = [
    *(OfferedTool(tool, _anyone) for tool in TOOLS),
    *(OfferedTool(tool, _agents if tool.effect == "look" else _outside_jobs) for tool in scheduling.TOOLS),
    OfferedTool(update_todos, _in_session),
    OfferedTool(remember, _own_chat),
    OfferedTool(forget, _own_chat),
    OfferedTool(save_skill, lambda turn: not turn.guest),
    OfferedTool(search_history, _agents),
    OfferedTool(delegate_to_agent, _agents),
    OfferedTool(spawn_agent, _agents),
    OfferedTool(task, _in_session),
    OfferedTool(ask_user, _in_session),
    OfferedTool(team_status, lambda turn: _in_session(turn) and turn.home.name == MAIN),
    OfferedTool(create_agent, lambda turn: _own_chat(turn) and turn.home.name == MAIN),
    OfferedTool(escalate, lambda turn: turn.handover is not None),
    OfferedTool(find_tools, lambda turn: turn.mcp.is_crowded),
]


def unknown_in_rules(deny: Iterable[str]) -> Iterator[str]:
    """A warning for each deny rule that would never apply. An MCP tool's name has two underscores."""
    names = [NETWORK, *(offer.tool.spec.name for offer in _BUILT_IN)]
    for rule in deny:
        name = rule.partition("(")[0].strip()
        if name not in names and "__" not in name and "*" not in name:
            yield f"The deny rule {rule} names no tool of ours.{did_you_mean(name, names)}"


def offers(mcp_tools: Iterable[Tool[Context]] = ()) -> list[OfferedTool]:
    return [*_BUILT_IN, *(OfferedTool(tool, _anyone) for tool in mcp_tools)]
