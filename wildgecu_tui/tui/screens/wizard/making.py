"""An unfinished agent. It is kept outside the wizard, so that closing the wizard loses no answers."""

from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from wildgecu_tui.home.config import describe_agent
from wildgecu_tui.home.files import read_text
from wildgecu_tui.home.home import Home
from wildgecu_tui.home.souls import SoulDraft
from wildgecu_tui.protocol.setup import Interview
from wildgecu_tui.tui.app_base import AppBase


@dataclass
class Making:
    agent: Home | None  # None for an agent that does not exist yet
    interview: Interview = field(default_factory=Interview)
    unsent: str = ""
    form: dict[str, str] = field(default_factory=dict)
    # The drafts hold the user's edits. Each is keyed by the template or the form's answers that made it.
    drafts: dict[str, SoulDraft] = field(default_factory=dict)

    def start_over(self) -> None:
        name, model, draft = self.interview.name, self.interview.model, SoulDraft()
        if self.agent:
            name = self.agent.name
            draft = SoulDraft(read_text(self.agent.soul_file), describe_agent(self.agent).description)
        self.interview, self.unsent = Interview(name, model, draft), ""


_unfinished: "WeakKeyDictionary[AppBase, dict[Home | None, Making]]" = WeakKeyDictionary()


def resume(app: AppBase, agent: Home | None) -> Making:
    """Where the user left off with that agent, or with a new one."""
    making = _unfinished.setdefault(app, {}).setdefault(agent, Making(agent))
    if not making.interview.exchanges:  # The soul is read again, since it may have been edited.
        unsent = making.unsent
        making.start_over()
        making.unsent = unsent
    return making


def has_answers(app: AppBase) -> bool:
    return any(
        making.interview.exchanges or making.unsent or making.drafts or any(making.form.values())
        for making in _unfinished.get(app, {}).values()
    )


def forget(app: AppBase, making: Making, saved: Home) -> None:
    """Drop the answers of a saved agent, and any that an earlier agent of the same name left."""
    for agent in (making.agent, saved):
        _unfinished[app].pop(agent, None)
