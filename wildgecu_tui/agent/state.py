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

# This many messages hold the provider's last token count, so a long session need not be read whole.
_RECENT_MESSAGES = 200


async def session_state(
    runtime: Runtime,
    home: Home,
    session: Session,
    environ: Mapping[str, str] | None,
    mode: PermissionMode | None = None,
) -> SessionState:
    """The session's state, as far as the config allows. A fault in the config is left to the next turn."""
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
