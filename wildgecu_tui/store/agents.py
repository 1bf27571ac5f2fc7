"""Making an agent, and giving one a new soul."""

from wildgecu_tui.errors import UserError
from wildgecu_tui.home.config import edit_agent_config
from wildgecu_tui.home.files import read_text, write_text
from wildgecu_tui.home.home import Home
from wildgecu_tui.store.db import Database, forget_agent


def create_agent(
    db: Database, home: Home, name: str, soul: str, model: str = "", description: str = ""
) -> Home:
    """Create an agent, whole or not at all. It starts with no history."""
    _check(soul)
    agent = home.create_agent(name, soul, model, description)
    # An earlier agent of this name leaves its history if its folder is deleted by hand.
    forget_agent(db, name)
    return agent


def give_soul(agent: Home, soul: str, description: str = "") -> None:
    """Replace an existing agent's soul, and keep the old one as `SOUL.md.bak`."""
    from wildgecu_tui.home.yaml_edit import set_keys

    _check(soul)
    agent = agent.agent(agent.name)  # This raises if the agent was removed during the interview.
    old, line = read_text(agent.soul_file), " ".join(description.split())
    # The config goes first: if it is broken, nothing has changed yet.
    edit_agent_config(agent, set_keys(**{"description": line} if line else {}))
    agent.crons.mkdir(exist_ok=True)
    agent.cron_results.mkdir(exist_ok=True)
    if old.strip() not in ("", soul.strip()):
        write_text(agent.soul_file.with_name("SOUL.md.bak"), old)
    write_text(agent.soul_file, soul.strip() + "\n")


def _check(soul: str) -> None:
    if not soul.strip():
        raise UserError("The soul is empty. Say who the agent is and what it is for.")
