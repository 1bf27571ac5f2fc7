"""Offering `auto` to an agent that has just been set up."""

from wildgecu_tui.cli.link import Link
from wildgecu_tui.cli.output import say
from wildgecu_tui.home.config import Config, chosen_mode, edit_permissions, load_agent_config
from wildgecu_tui.home.home import Home
from wildgecu_tui.home.modes import MODES, PermissionMode
from wildgecu_tui.protocol.setup import ProbeSandbox


def set_mode(home: Home, mode: PermissionMode) -> None:
    edit_permissions(home, lambda permissions: permissions.update(mode=mode))
    say(f"{home.name} works in {mode}: it {MODES[mode]}.")


def offer_auto(link: Link, home: Home, config: Config) -> None:
    """Offer `auto`, if the sandbox works and the agent would otherwise be in `ask`."""
    from wildgecu_tui.cli.prompts import choose

    if chosen_mode(config, load_agent_config(home)) != "ask" or link.call(ProbeSandbox(), str):
        return
    rows: list[tuple[PermissionMode, str, str]] = [
        ("ask", "ask", MODES["ask"]),
        ("auto", "auto", MODES["auto"]),
    ]
    if choose(f"Which mode should {home.name} work in?", rows) == "auto":
        set_mode(home, "auto")
