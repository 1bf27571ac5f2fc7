"""What a picker offers for each role."""

from wildgecu_tui.home.config import Config, describe_agent
from wildgecu_tui.home.home import Home
from wildgecu_tui.home.models import entries, references, short_name
from wildgecu_tui.tui.screens.dialogs import Choice


def backend_choices(config: Config) -> list[Choice[str]]:
    details = {entry.name: entry.model or entry.provider for entry in entries(config)} | config.models
    return [Choice(name, short_name(name), short_name(details.get(name, ""))) for name in references(config)]


def agent_choices(home: Home) -> list[Choice[str]]:
    """The other agents."""
    return [
        Choice(other.name, other.name, f"agent  {describe_agent(other).description}".strip())
        for other in home.agents()
        if other != home
    ]


def escalation_choices(config: Config, home: Home) -> list[Choice[str]]:
    return [*backend_choices(config), *agent_choices(home), Choice("none", "none", "never escalate")]
