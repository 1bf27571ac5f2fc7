"""The agents as the app sees them: who they are, and what each is doing."""

import asyncio
import shutil
from collections import Counter

from wildgecu_tui.errors import UserError
from wildgecu_tui.home.config import AgentConfig, Config, chosen_mode, describe_agent, load_config
from wildgecu_tui.home.home import MAIN, Home
from wildgecu_tui.home.models import primary_ref, references
from wildgecu_tui.home.modes import PermissionMode
from wildgecu_tui.protocol.events import Activity
from wildgecu_tui.store.runs import Run
from wildgecu_tui.tui.agenda import Agenda, read_agenda

_SETTLE_SECONDS = 0.15  # The agenda is read this late, since changes come in bursts.


class Team:
    def __init__(self, current: Home) -> None:
        self.current = current
        self.agents: list[Home] = []
        self.config = Config()  # the last config that loaded without an error
        self.config_problem = ""
        self.agenda = Agenda()
        self.unread_replies: Counter[str] = Counter()
        self.activities: dict[str, Activity] = {}  # by session; idle sessions are left out
        self._own_configs: dict[str, AgentConfig] = {}
        self._stale_jobs: set[str] = set()
        self._agenda_stale = asyncio.Event()
        self._agenda_stale.set()
        self.reload()

    def reload(self) -> None:
        self.agents = self.current.agents()
        if self.current not in self.agents:
            self.current = self.current.agent(MAIN)
        self._own_configs.clear()
        try:
            self.config, self.config_problem = load_config(self.current), ""
        except UserError as error:
            self.config_problem = str(error)

    def model(self, agent: Home) -> str:
        """The agent's primary, or nothing if no model is set up."""
        return primary_ref(self.config, self._own_config(agent))

    def mode(self, agent: Home) -> PermissionMode:
        return chosen_mode(self.config, self._own_config(agent))

    def note(self, activity: Activity) -> None:
        if activity.state == "idle":
            self.activities.pop(activity.session_id, None)
        else:
            self.activities[activity.session_id] = activity

    def activity(self, agent: Home) -> Activity | None:
        """Of all that the agent is doing, what matters most to the user."""
        own = (activity for activity in self.activities.values() if activity.agent == agent.name)
        return min(own, key=lambda it: (it.state != "approval", bool(it.run_id), it.since), default=None)

    def asking(self, agent: Home) -> set[str]:
        """The agent's sessions that wait for an approval."""
        waiting = (it for it in self.activities.values() if it.state == "approval")
        return {activity.session_id for activity in waiting if activity.agent == agent.name}

    def waiting(self, agent: Home | None = None) -> list[Run]:
        """The runs that wait for the user: that agent's, or everyone's."""
        runs = self.agenda.open_runs.values()
        return [run for run in runs if run.question and (agent is None or run.agent == agent.name)]

    def tasks_out(self, agent: Home) -> int:
        return sum(run.delegators[-1:] == [agent.name] for run in self.agenda.open_runs.values())

    def unread(self, agent: Home) -> int:
        return self.unread_replies[agent.name] + self.agenda.unread_runs.get(agent.name, 0)

    def outdate_agenda(self, jobs_of: str | None = None) -> None:
        """Have the agenda read again. `jobs_of` names an agent whose jobs changed, and "" means all."""
        if jobs_of is not None:
            self._stale_jobs |= {jobs_of} if jobs_of else set(self.agenda.due)
        self._agenda_stale.set()

    async def renew_agenda(self) -> None:
        """Wait until the agenda is out of date, then read it again."""
        await self._agenda_stale.wait()
        await asyncio.sleep(_SETTLE_SECONDS)
        self._agenda_stale.clear()
        stale, self._stale_jobs = self._stale_jobs, set()
        self.agenda = await asyncio.to_thread(read_agenda, self.current, self.config, self.agenda, stale)

    def _own_config(self, agent: Home) -> AgentConfig:
        """The agent's own config, which is read when it is first needed."""
        if agent.name not in self._own_configs:
            self._own_configs[agent.name] = describe_agent(agent)
        return self._own_configs[agent.name]


def usable_references(config: Config) -> list[str]:
    """The models to offer in a list. The built-in `claude` is one only where Claude Code is installed."""
    defined = {*config.models, *(entry.name for entry in config.agents)}
    return [ref for ref in references(config) if ref != "claude" or ref in defined or shutil.which(ref)]
