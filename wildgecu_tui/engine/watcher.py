"""Turns changes to the home's files into `Changed` events, while anything is there to hear them."""

import asyncio
import logging
from contextlib import suppress
from pathlib import Path

from wildgecu_tui.engine.engine import Engine, Service
from wildgecu_tui.errors import UserError
from wildgecu_tui.home.home import MAIN, Home
from wildgecu_tui.protocol.events import Changeable, Changed

log = logging.getLogger(__name__)

_KINDS: dict[str, Changeable] = {
    "config.yaml": "config",
    "SOUL.md": "memory",
    "MEMORY.md": "memory",
    "crons": "jobs",
    "skills": "skills",
}


class Watcher(Service):
    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self._wanted = asyncio.Event()

    def on(self, fact: object) -> None:
        if not isinstance(fact, Changed):
            return
        if fact.what == "mode" and self.engine.scheduling:
            self._wanted.set()
        elif fact.what == "config":
            # The config is read at each change, so that its last good version is the latest one.
            with suppress(UserError):
                if fact.agent:
                    self.engine.runtime.settings.agent_config(self.engine.home.agent(fact.agent))
                else:
                    self.engine.runtime.settings.config()
            self.engine.sessions.announce_states(fact.agent)

    async def run(self) -> None:
        if not self.engine.scheduling:
            await self._wanted.wait()
        self.on(Changed("config"))
        poll = False
        while True:
            try:
                await self._watch(poll)
            except FileNotFoundError:
                await asyncio.sleep(0.5)  # a folder went while the watch was being set up
            except OSError as error:
                if poll:
                    raise
                log.warning("The system cannot watch the home (%s), so it is polled.", error)
                poll = True

    async def _watch(self, poll: bool) -> None:
        """Watch the home's folders until the set of them changes.

        Workspaces can be huge, and are left out.
        """
        from watchfiles import awatch

        folders, settled = _folders(self.engine.home), False
        batches = awatch(
            *folders,
            watch_filter=None,
            recursive=False,
            debounce=400,
            step=100,
            rust_timeout=1000,
            yield_on_timeout=True,
            force_polling=poll or None,
            poll_delay_ms=1000,
        )
        async for batch in batches:
            found = {_meaning(self.engine.home, Path(path)) for _, path in batch}
            facts = [Changed(*meaning) for meaning in found if meaning]
            if not settled:  # Changes may have been missed before the watch was in place.
                facts, settled = [*facts, Changed("agents")], True
            for fact in facts:
                self.engine.publish(fact)
            remade = any(Path(path) in folders and change.name != "modified" for change, path in batch)
            if remade or (facts and _folders(self.engine.home) != folders):
                await batches.aclose()


def _folders(home: Home) -> set[Path]:
    own = (folder for agent in home.agents() for folder in (agent.folder, agent.crons, agent.skills))
    return {folder for folder in (home.root / "agents", *own) if folder.is_dir()}


def _meaning(home: Home, path: Path) -> tuple[Changeable, str] | None:
    """What changed and for which agent, or None for files that nobody paints from."""
    if not path.is_relative_to(home.root):  # macOS names the far end of a link
        return ("agents", "")
    parts, agent = path.relative_to(home.root).parts, MAIN
    if parts[:1] == ("agents",):
        if len(parts) <= 2:
            return ("agents", "")
        parts, agent = parts[2:], parts[1]
    elif parts in (("wildgecu.yaml",), (".env",)):
        return ("config", "")
    elif parts == ("USER.md",):
        return ("memory", "")
    return (_KINDS[parts[0]], agent) if parts and parts[0] in _KINDS else None
