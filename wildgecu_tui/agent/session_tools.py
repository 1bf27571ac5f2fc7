"""The tools that work on stored sessions, and the one that adds tools to a session."""

from datetime import date
from functools import cache

from wildgecu_tui.access.action import Permit
from wildgecu_tui.agent.turn import Turn
from wildgecu_tui.errors import UserError
from wildgecu_tui.home.schedule import user_time
from wildgecu_tui.protocol.events import TodoSnapshot
from wildgecu_tui.store import sessions
from wildgecu_tui.store.recall import recall
from wildgecu_tui.store.values import Role, Todo
from wildgecu_tui.tools.tool import does

_ROLES: dict[str, Role] = {
    "local": "primary",
    "primary": "primary",
    "claude": "escalation",
    "escalation": "escalation",
}


@does("look")
async def update_todos(turn: Turn, _permit: Permit, todos: list[Todo]) -> str:
    """Replace the todo list that the user sees."""
    assert turn.session, "it is offered only in a session"
    sessions.update(turn.db, turn.session, todos=todos)
    turn.transcript.emit(TodoSnapshot(todos))
    return f"{sum(todo.status == 'completed' for todo in todos)} of {len(todos)} done."


@does("look", "query")
async def search_history(turn: Turn, _permit: Permit, query: str, agent: str = "") -> str:
    """Search your past conversations and reports. agent="local": only the primary's turns."""
    if agent and agent not in _ROLES and agent.lower() != turn.home.name.lower():
        raise UserError('Only your own history can be searched. Leave `agent` out, or give "local".')
    prompt = next((it.id for it in reversed(turn.transcript.messages) if it.kind == "user"), 0)
    asking = (turn.session.id if turn.session else "", prompt)

    @cache
    def day(at: float) -> date:
        return user_time(turn.config, at).date()

    found = recall(turn.db, query, turn.home.name, day, _ROLES.get(agent), asking)
    return found or "Nothing found. Try other words."


@does("look", "query")
async def find_tools(turn: Turn, _permit: Permit, query: str) -> str:
    """Load tools of the MCP servers, by their names or by a few words about what you need."""
    return turn.mcp.find(query)
