"""The clients that follow a session, and which of its events each is sent."""

import asyncio
from typing import Protocol

from wildgecu_tui.agent.runtime import Runtime
from wildgecu_tui.agent.state import session_state
from wildgecu_tui.home.home import Home
from wildgecu_tui.protocol.events import Event, Report, SessionCreated, ToolOutput
from wildgecu_tui.protocol.requests import Join
from wildgecu_tui.store import messages
from wildgecu_tui.store.sessions import Session


class Follower(Protocol):
    greeted: bool  # the client said hello, so it expects events between turns too

    def send(self, event: Event) -> None: ...


class FollowedSession:
    """Numbers a session's events and sends them out. `LiveSession` adds the turns that they come from."""

    def __init__(self, home: Home, session: Session, runtime: Runtime) -> None:
        self.home, self.session, self.runtime = home, session, runtime
        self.followers: dict[Follower, Join] = {}
        self._seq = 0
        self._turn_events: list[Event] = []  # those of the running turn, for clients that join late
        self._history_end = 0  # the id of the last message that was stored before the running turn
        self._woken = False  # a report began the running turn, so only the clients that opt in hear it
        self._announcing: set[asyncio.Task[None]] = set()

    def join(self, follower: Follower, request: Join) -> None:
        self.followers[follower] = request
        end = self._history_end if self._turn_events else messages.last_id(self.runtime.db, self.session.id)
        welcome = f"You are talking to {self.home.name}. /help lists the commands."
        so_far = [event for event in self._turn_events if self._hears(request, event)]
        created = SessionCreated(welcome, self.home.name, end, running=bool(so_far))
        created.session_id, created.request_id = self.session.id, request.request_id
        follower.send(created)
        for event in so_far:
            follower.send(event)
        self.announce_state()

    def answer(self, follower: Follower, event: Event) -> None:
        """Send an event to one client alone."""
        self._seq += 1
        event.session_id, event.seq = self.session.id, self._seq
        follower.send(event)

    def tell(self, event: Event) -> None:
        """Send an event that is no part of a turn to the clients that expect such."""
        event.session_id = self.session.id
        for follower, request in self.followers.items():
            if follower.greeted and (request.woken_turns or not isinstance(event, Report)):
                follower.send(event)

    def announce_state(self) -> None:
        """Send each client the session's state, with the mode that its own turns would have."""

        async def announce(follower: Follower, request: Join) -> None:
            mode = request.permission_mode
            state = await session_state(self.runtime, self.home, self.session, request.env, mode or None)
            state.session_id = self.session.id
            # If the mode has changed meanwhile, a newer state is on its way.
            if follower in self.followers and mode == request.permission_mode:
                follower.send(state)

        for follower, request in self.followers.items():
            if follower.greeted and not request.one_off:
                task = asyncio.create_task(announce(follower, request))
                self._announcing.add(task)
                task.add_done_callback(self._announcing.discard)

    def _hears(self, request: Join, event: Event | None = None) -> bool:
        return request.woken_turns or not (self._woken or isinstance(event, Report))

    def _emit(self, event: Event) -> None:
        # A running command's output is soon out of date, so it is neither numbered nor kept.
        if isinstance(event, ToolOutput):
            self.tell(event)
            return
        self._seq += 1
        event.session_id, event.seq = self.session.id, self._seq
        self._turn_events.append(event)
        for follower, request in self.followers.items():
            if self._hears(request, event):
                follower.send(event)
