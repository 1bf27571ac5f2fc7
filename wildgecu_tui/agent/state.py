"""What the status line says of a session."""

import os
from collections.abc import Mapping
from contextlib import suppress

from wildgecu_tui.access import sandbox
from wildgecu_tui.agent import history, routing
from wildgecu_tui.agent.runtime import Runtime
from wildgecu_tui.backends import prices
from wildgecu_tui.errors import UserError
from wildgecu_tui.home.config import chosen_mode
from wildgecu_tui.home.home import Home
from wildgecu_tui.home.models import primary_ref, resolve
from wildgecu_tui.home.modes import PermissionMode
from wildgecu_tui.protocol.events import SessionState
from wildgecu_tui.store import messages
from wildgecu_tui.store.sessions import Session

# Enough to hold the provider's last count, without reading a long session whole.
_RECENT_MESSAGES = 200


async def session_state(
    runtime: Runtime,
    home: Home,
    session: Session,
    environ: Mapping[str, str] | None,
    mode: PermissionMode | None = None,
) -> SessionState:
    """As much as can be told. What is wrong with the config is for the next turn to say."""
    state, settings = SessionState(permission_mode=mode or "ask"), runtime.settings
    with suppress(UserError):
        config = settings.config(environ)
        state.permission_mode = chosen_mode(config, settings.agent_config(home, environ), mode)
        state.model = primary_ref(config, settings.agent_config(home, environ), session.model)
        model = resolve(config, state.model)
        state.effort = session.effort or model.info.effort or ""
        if recent := messages.page(runtime.db, session.id, limit=_RECENT_MESSAGES):
            window = (await prices.facts(model, home, environ)).context_window
            state.context_percent = min(100, round(100 * history.size(recent) / window))
        state.escalation = routing.find_target(settings, home, config, model, environ or os.environ).name
    if state.permission_mode != "ask":
        state.sandbox_problem = await sandbox.problem()
    state.pin, state.waiting = session.pin, session.waiting and bool(state.escalation)
    state.processes = runtime.background.running_in(session.id)
    return state
