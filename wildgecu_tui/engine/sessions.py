"""The sessions that are in use."""

import asyncio
from collections.abc import Callable
from pathlib import Path

from wildgecu_tui.agent.runtime import Runtime
from wildgecu_tui.engine.followers import Follower
from wildgecu_tui.engine.live import LiveSession
from wildgecu_tui.errors import UserError
from wildgecu_tui.home.home import Home
from wildgecu_tui.home.models import resolve
from wildgecu_tui.home.rules import check_rule
from wildgecu_tui.protocol.events import Activity, Notice
from wildgecu_tui.protocol.requests import CreateSession, Join, ResumeSession
from wildgecu_tui.store import messages, sessions
from wildgecu_tui.store.messages import Message
from wildgecu_tui.store.sessions import Session
from wildgecu_tui.store.values import Role


class LiveSessions:
    def __init__(self, home: Home, runtime: Runtime, outlives_clients: Callable[[], bool]) -> None:
        self._home, self._runtime, self._outlives_clients = home, runtime, outlives_clients
        self._live: dict[str, LiveSession] = {}
        # by id: what was allowed in sessions that are no longer in use
        self._granted: dict[str, list[str]] = {}
        sessions.delete_empty(runtime.db)

    @property
    def busy(self) -> bool:
        return any(live.busy for live in self._live.values())

    @property
    def activities(self) -> list[Activity]:
        own = [live.activity for live in self._live.values() if live.activity.state != "idle"]
        return [*own, *(work.detail for work in self._runtime.work.all("delegation"))]

    def find(self, session_id: str) -> LiveSession | None:
        return self._live.get(session_id)

    def busy_for(self, follower: Follower) -> bool:
        return any(live.busy and follower in live.followers for live in self._live.values())

    def of(self, agent: str) -> list[LiveSession]:
        return [live for live in self._live.values() if live.home.name == agent]

    def get(self, session_id: str) -> LiveSession:
        """The stored session, brought into use. Join it or start a turn in it before the next await."""
        for key, live in list(self._live.items()):
            if not live.followers and not live.busy and self._live.pop(key).granted:
                self._granted[key] = live.granted
        session = sessions.get(self._runtime.db, session_id)
        if session.id not in self._live:
            home = self._home.agent(session.agent)
            granted = self._granted.pop(session.id, None)
            self._live[session.id] = LiveSession(
                home, session, self._runtime, self._outlives_clients, granted
            )
        return self._live[session.id]

    def add(self, session: Session) -> LiveSession:
        return self.get(sessions.create(self._runtime.db, session).id)

    def create(self, follower: Follower, request: CreateSession) -> None:
        home = self._home.agent(request.agent)
        self._check(request)
        session = Session(home.name, request.mode or "chat", model=request.model)
        session.effort = "" if request.one_off else request.effort
        if request.mode == "code" and request.work_dir:
            folder = Path(request.work_dir).expanduser()
            if not folder.is_absolute() or not folder.is_dir():
                raise UserError(f"work_dir must be the full path of a folder, and {folder} is not.")
            session.work_dir = str(folder.resolve())
        self.add(session).join(follower, request)

    def resume(self, follower: Follower, request: ResumeSession) -> None:
        self._check(request)
        live = self.get(request.session_id)
        if request.model and not request.one_off:
            sessions.update(self._runtime.db, live.session, model=request.model)
        if request.effort and not request.one_off:
            sessions.update(self._runtime.db, live.session, effort=request.effort)
        live.join(follower, request)

    def followed(self, follower: Follower, session_id: str) -> LiveSession:
        """The session that the client names.

        If the client has not joined it, it joins now with the defaults.
        """
        live = self._live.get(session_id)
        if live is None or follower not in live.followers:
            live = self.get(session_id)
            live.followers.setdefault(follower, Join())
        return live

    def leave_all(self, follower: Follower) -> None:
        for live in list(self._live.values()):
            live.leave(follower)

    def note(self, session_id: str, notice: Notice, role: Role = "primary") -> None:
        """Add a quiet line to a session from outside its turns."""
        if sessions.find(self._runtime.db, session_id):
            messages.append(
                self._runtime.db, session_id, Message("notice", notice.content, role, topic=notice.topic)
            )
            if live := self._live.get(session_id):
                live.tell(notice)

    def follow_rename(self, old_name: str) -> None:
        """Point a renamed agent's sessions at its new name.

        They stay in use, with their clients and grants.
        """
        for live in self.of(old_name):
            stored = sessions.get(self._runtime.db, live.session.id)
            live.home = Home(self._home.root, stored.agent)
            live.session.agent, live.session.work_dir = stored.agent, stored.work_dir

    def announce_states(self, agent: str = "") -> None:
        for live in self.of(agent) if agent else self._live.values():
            live.announce_state()

    async def stop(self, chosen: Callable[[Session], bool] = lambda _: True) -> None:
        """Stop the turns of the chosen sessions, and wait for them."""
        lives = [live for live in self._live.values() if chosen(live.session)]
        await asyncio.gather(*(task for live in lives for task in live.interrupt()), return_exceptions=True)
        for live in lives:
            self._live.pop(live.session.id, None)
            self._runtime.background.end(live.session.id)

    def _check(self, request: Join) -> None:
        for rule in request.allow:
            check_rule(rule)
        if request.model:
            resolve(self._runtime.settings.config(request.env), request.model)
