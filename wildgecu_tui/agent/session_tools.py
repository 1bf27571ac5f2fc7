"""The tools that work on stored sessions."""

from wildgecu_tui.access.action import Permit
from wildgecu_tui.agent.turn import Turn
from wildgecu_tui.errors import UserError
from wildgecu_tui.home.schedule import user_time
from wildgecu_tui.protocol.events import TodoSnapshot
from wildgecu_tui.store import sessions
from wildgecu_tui.store.messages import Role
from wildgecu_tui.store.search import search
from wildgecu_tui.store.sessions import Todo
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
    """Search your past conversations by keywords. agent="local" keeps to the primary's turns."""
    if agent and agent not in _ROLES and agent.lower() != turn.home.name.lower():
        raise UserError('Only your own history can be searched. Leave `agent` out, or give "local".')
    role = _ROLES.get(agent)
    hits = search(turn.db, query, turn.home.name, role, limit=10, snippet_words=60)
    hits = hits or search(turn.db, query, turn.home.name, role, limit=10, snippet_words=60, any_word=True)
    lines = (f"[{user_time(turn.config, hit.created_at):%Y-%m-%d}, {hit.kind}] {hit.snippet}" for hit in hits)
    return "\n".join(lines) or "Nothing found. Try other words."
