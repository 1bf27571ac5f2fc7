"""Decides when each agent's memory is curated, and says what came of it."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial

from wildgecu_tui.agent import register
from wildgecu_tui.agent.caller import Caller
from wildgecu_tui.agent.memory import curate
from wildgecu_tui.engine.engine import Engine, Service
from wildgecu_tui.engine.live import SessionEnded, TurnBegan
from wildgecu_tui.errors import UserError, explain
from wildgecu_tui.protocol.events import Activity, Changed, Notice
from wildgecu_tui.store import memory, memory_queue
from wildgecu_tui.store.usage import Charge

log = logging.getLogger(__name__)

IDLE_SECONDS = 600.0

Environs = dict[str, Mapping[str, str] | None]  # by session


class Curator(Service):
    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self._open: dict[str, TurnBegan] = {}  # by session: its latest turn that is to be curated
        self._idle_timers: dict[str, asyncio.TimerHandle] = {}
        self._after_turn: dict[str, list[Callable[[], None]]] = defaultdict(list)
        self._register = engine.runtime.work

    @property
    def busy(self) -> bool:
        """Curation does not delay a stop of the engine, since the next engine takes it up again."""
        return bool(self._register.all("curation")) and not self.engine.stopping

    async def run(self) -> None:
        try:
            for agent in memory_queue.resume(self.engine.db):
                self._begin(agent, {})
            await asyncio.Event().wait()
        finally:
            await register.stop(self._register.all("curation"))

    def on(self, fact: object) -> None:
        match fact:
            case TurnBegan(session=session):
                self._stop_timer(session.id)
                if fact.curate:
                    memory_queue.add(self.engine.db, session, fact.message_id)
                    self._open[session.id] = fact
            case Activity(state="idle", session_id=session_id):
                for tell in self._after_turn.pop(session_id, ()):
                    tell()
                if session_id in self._open:
                    self._stop_timer(session_id)
                    timer = asyncio.get_running_loop().call_later(IDLE_SECONDS, self._release, session_id)
                    self._idle_timers[session_id] = timer
            case SessionEnded(session=session):
                self._release(session.id)
            case Changed(what="agents", agent=name) if fact.was:
                self._begin(name, {})
            case Changed(what="memory" | "agents"):
                self._keep_hand_edits(fact.agent)

    async def stop_agent(self, name: str) -> None:
        memory_queue.clear(self.engine.db, name)
        await register.stop(self._register.find("curation", name))

    def _release(self, session_id: str) -> None:
        self._stop_timer(session_id)
        if turn := self._open.pop(session_id, None):
            memory_queue.release(self.engine.db, turn.session)
            self._begin(turn.session.agent, {session_id: turn.environ})

    def _stop_timer(self, session_id: str) -> None:
        if timer := self._idle_timers.pop(session_id, None):
            timer.cancel()

    def _begin(self, agent: str, environs: Environs) -> None:
        if working := self._register.find("curation", agent):
            working[0].detail.update(environs)
        elif not self.engine.stopping:
            self._register.start("curation", agent, self._work(agent, environs), agent, environs)

    async def _work(self, agent: str, environs: Environs) -> None:
        engine, session_id = self.engine, None
        try:
            while session_id := memory_queue.next_session(engine.db, agent):
                # For a session from before this engine, the latest client's keys are the best guess.
                environ = environs.get(session_id, next(reversed(environs.values()), None))
                config = engine.runtime.settings.config(environ)
                charge = Charge((agent,), "curation", session_id=session_id)
                caller = Caller(engine.runtime, engine.home.agent(agent), config, charge, environ)
                if version := await curate(caller, partial(self._say_of_fallback, agent, session_id)):
                    self._say(agent, Notice(f"Memory updated: {version.summary}", "memory"), session_id)
                engine.publish(Changed("memory", agent))
        except Exception as error:
            unexpected = not isinstance(error, UserError)
            log.warning("The memory of %s was not curated. %s", agent, explain(error), exc_info=unexpected)
            memory_queue.postpone(engine.db, agent, session_id or "", explain(error))
            self._say(
                agent, Notice(f"Memory will be updated after the next session. {explain(error)}", "memory")
            )
            engine.publish(Changed("memory", agent))

    def _say_of_fallback(self, agent: str, session_id: str, notice: Notice) -> None:
        if notice.topic == "fallback":
            self._say(agent, Notice(f"For memory: {notice.content}", "fallback"), session_id)

    def _say(self, agent: str, notice: Notice, session_id: str = "") -> None:
        """Store a line about curation in its session, and show it in the user's current chat."""
        sessions = self.engine.sessions
        if session_id:
            self._between_turns(session_id, partial(sessions.note, session_id, notice))
        for live in sessions.of(agent):
            watched = any(not request.one_off for request in live.followers.values())
            if watched and live.session.id != session_id:
                self._between_turns(live.session.id, partial(live.tell, Notice(notice.content, notice.topic)))

    def _between_turns(self, session_id: str, tell: Callable[[], None]) -> None:
        """Call `tell` once no turn is running, since a line in the middle of a reply would cut it in two."""
        live = self.engine.sessions.find(session_id)
        if live and live.activity.state != "idle":
            self._after_turn[session_id].append(tell)
        else:
            tell()

    def _keep_hand_edits(self, agent: str) -> None:
        for home in self.engine.home.agents():
            if agent in ("", home.name):
                with suppress(UserError):  # the agent's next turn reports a file that cannot be read
                    memory.current(self.engine.db, home)
