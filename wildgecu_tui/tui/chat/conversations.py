"""The conversation that each agent has open, all on the one connection."""

import asyncio

from wildgecu_tui.errors import UserError
from wildgecu_tui.home.home import Home
from wildgecu_tui.home.modes import PermissionMode
from wildgecu_tui.protocol.client import SocketClient
from wildgecu_tui.protocol.events import Event, SessionCreated
from wildgecu_tui.protocol.requests import CloseSession, Join
from wildgecu_tui.store import sessions
from wildgecu_tui.store.db import Database
from wildgecu_tui.store.sessions import Session
from wildgecu_tui.tui.chat.conversation import Conversation
from wildgecu_tui.tui.link import EngineLink


class Conversations:
    def __init__(self, db: Database, engine: EngineLink) -> None:
        self._db, self._engine = db, engine
        self._by_agent: dict[str, Conversation] = {}
        self.renames: list[tuple[Home, Home]] = []  # old and new, until the chat tab has moved its panes
        self._followed: list[Conversation] = []
        self._watched: Conversation | None = None  # the conversation of the run that the Tasks tab shows
        self._joins: set[asyncio.Task[None]] = set()

    def of(self, agent: Home) -> Conversation:
        """The conversation that the agent has open. At first that is its latest chat."""
        return self._by_agent.get(agent.name) or self.open_latest(agent)

    def open_latest(
        self, agent: Home, work_dir: str = "", model: str = "", mode: PermissionMode | None = None
    ) -> Conversation:
        """Open the agent's latest chat or, given a folder, its latest code session there."""
        return self.open(
            agent, sessions.latest(self._db, agent.name, work_dir or None), work_dir, model, mode
        )

    def open(
        self,
        agent: Home,
        session: Session | None,
        work_dir: str = "",
        model: str = "",
        mode: PermissionMode | None = None,
    ) -> Conversation:
        """Open that session, or a new one, in place of what the agent had open."""
        opened = next((it for it in self._followed if session and it.session_id == session.id), None)
        if opened is None:
            opened = Conversation(self._db, agent, session, work_dir=work_dir, model=model, mode=mode)
            self._followed.append(opened)
        before, self._by_agent[agent.name] = self._by_agent.get(agent.name), opened
        self.join(opened)
        if before and before is not opened:
            opened.returned += before.put_aside()
            self._let_go(before)
        return opened

    def watch(self, agent: Home, session: Session) -> Conversation:
        """Follow a run's session, until `stop_watching`."""
        watched = next((it for it in self._followed if it.session_id == session.id), None)
        if watched is None:
            self._followed.append(watched := Conversation(self._db, agent, session))
        self._watched = watched
        self.join(watched)
        return watched

    def stop_watching(self) -> None:
        watched, self._watched = self._watched, None
        if watched and watched in self._followed and watched not in self._by_agent.values():
            self._drop(watched)

    def folder_for(self, agent: Home) -> str:
        """The folder that the agent's chat works in, or else one that another open chat does."""
        chats = (self.of(agent), *self._by_agent.values())
        return next((chat.work_dir for chat in chats if chat.work_dir), "")

    def with_queue(self) -> list[str]:
        """The agents for which something has been typed and not yet sent."""
        return [name for name, conversation in self._by_agent.items() if conversation.queue]

    def follow_rename(self, old_name: str, agent: Home) -> None:
        """The agent's chat stays open, with what has been typed in it."""
        if conversation := self._by_agent.pop(old_name, None):
            self.renames.append((conversation.home, agent))
            self._by_agent[agent.name], conversation.home = conversation, agent

    def keep_only(self, agents: list[Home]) -> None:
        for name in self._by_agent.keys() - {agent.name for agent in agents}:
            self._let_go(self._by_agent.pop(name))

    def join(self, conversation: Conversation) -> None:
        client = self._engine.client
        if client and not conversation.joined and not conversation.joining:
            task = asyncio.create_task(_join(client, conversation, conversation.join_request()))
            self._joins.add(task)
            task.add_done_callback(self._joins.discard)

    def join_all(self) -> None:
        for conversation in self._in_use():
            self.join(conversation)

    def lose_engine(self) -> None:
        self._followed = self._in_use()
        for conversation in self._followed:
            conversation.lose_engine()

    def receive(self, event: Event) -> None:
        if isinstance(event, SessionCreated):
            self._admit(event)
            return
        for conversation in self._followed:
            if conversation.session_id == event.session_id and conversation.joined:
                conversation.receive(event)
                self._let_go(conversation)
                return

    def _let_go(self, conversation: Conversation) -> None:
        """Drop a conversation that is not open, but only after its turn, which may still need approvals."""
        in_use = conversation in (self._by_agent.get(conversation.home.name), self._watched)
        if not in_use and not conversation.busy_since:
            self._drop(conversation)

    def _in_use(self) -> list[Conversation]:
        return list(dict.fromkeys(filter(None, [*self._by_agent.values(), self._watched])))

    def _drop(self, conversation: Conversation) -> None:
        self._followed.remove(conversation)
        # Closing starts memory curation, which reports to the open chat. So the new chat must join first.
        asyncio.get_running_loop().call_soon(conversation.close)

    def _admit(self, created: SessionCreated) -> None:
        client, conversations = self._engine.client, self._followed
        if client is None or not client.connected:
            return
        for conversation in conversations:
            if conversation.joining and conversation.joining.request_id == created.request_id:
                conversation.admitted(created, client)
        if all(conversation.session_id != created.session_id for conversation in conversations):
            client.send(CloseSession(created.session_id))  # The user left it before the engine answered.


async def _join(client: SocketClient, conversation: Conversation, request: Join) -> None:
    """Ask to join, and handle a refusal. Success comes as an event, in order with the other events."""
    try:
        await client.join(request)
    except UserError as error:
        conversation.turned_away(error)
