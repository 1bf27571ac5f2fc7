"""One session as the app follows it: painted from state.db at once, then joined in the engine."""

import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from wildgecu_tui.errors import UserError
from wildgecu_tui.home.home import Home
from wildgecu_tui.home.modes import Effort, PermissionMode
from wildgecu_tui.protocol.client import EngineGone, SocketClient
from wildgecu_tui.protocol.events import (
    Approval,
    ApprovalClosed,
    Done,
    Error,
    Event,
    Notice,
    Report,
    SessionCreated,
    SessionState,
    TodoSnapshot,
    TurnStarted,
)
from wildgecu_tui.protocol.requests import (
    AnswerApproval,
    CloseSession,
    CreateSession,
    Decision,
    Interrupt,
    Join,
    Request,
    ResumeSession,
)
from wildgecu_tui.protocol.session import OwnTurn, SessionClient
from wildgecu_tui.protocol.spawn import client_environment
from wildgecu_tui.store import sessions
from wildgecu_tui.store.db import Database
from wildgecu_tui.store.sessions import Session
from wildgecu_tui.tui.chat.mode import SessionMode
from wildgecu_tui.tui.chat.steering import Steering
from wildgecu_tui.tui.chat.timeline import StoredTimeline, whole_page
from wildgecu_tui.tui.drawing.lines import Block


class FollowUp(NamedTuple):
    """What Enter on an empty prompt sends, after a plan or a turn that did not finish."""

    label: str
    text: str


RETRY = FollowUp("Retry", "/retry")
GO_ON = FollowUp("Go on", "Go on.")
CARRY_OUT = FollowUp("Carry out the plan", "Carry out the plan.")


class Conversation:
    def __init__(
        self,
        db: Database,
        home: Home,
        session: Session | None = None,
        *,
        work_dir: str = "",
        model: str = "",
        mode: PermissionMode | None = None,
    ) -> None:
        self.home = home
        self.session_id = session.id if session else ""
        self.work_dir = session.work_dir if session and session.work_dir else work_dir
        self.state = SessionState(model or (session.model if session else ""))
        self.todos = session.todos if session else []
        self.approvals: dict[str, Approval] = {}
        self.queue: deque[str] = deque()  # the messages that were typed and are not sent yet
        self.returned: list[str] = []  # the unsent messages that the pane is to put back into the draft
        self.busy_since: float | None = None
        self.offer: FollowUp | None = None
        self.sought: Block | None = None  # the block that the transcript is to scroll to
        self.joining: Join | None = None
        self.on_change: Callable[[], None] = lambda: None
        self.first_effort: Effort | None = None  # the effort to set when the session is joined
        self._db = db
        self._model = model
        self._client: SocketClient | None = None  # set while the session is joined
        self._session = SessionClient(self._send)
        self._sent: OwnTurn | None = None  # the prompt that was sent, until the engine confirms it
        self.mode = SessionMode(self._session, mode)
        self.steering = Steering(self._session)
        self.reported: list[int] = []  # the tasks whose reports have come, and have not been on the screen
        self._running = False
        self._cut_short = False
        self._painted: int | None = None  # the id of the last stored message shown, until a live turn follows
        self._load()

    @property
    def joined(self) -> bool:
        return self._client is not None

    @property
    def folder(self) -> str:
        return self.work_dir or str(self.home.workspace)

    def choose_mode(self, mode: PermissionMode) -> None:
        self.mode.choose(mode, send=self.joined)
        self.on_change()

    def submit(self, text: str) -> None:
        """Queue the text. It is sent as soon as the engine is up and the turns before it are over."""
        self.queue.append(text)
        self.offer = None
        self._advance()

    def steer(self, text: str) -> None:
        """Send the text into the running turn. If no turn runs, the text starts one."""
        try:
            if self.joined and self.busy_since:
                self.steering.send(text)
                self.on_change()
                return
        except UserError:  # The engine has just stopped, so the text is queued for the next engine.
            pass
        self.submit(text)

    def stop(self) -> None:
        self.returned += self.steering.take_back()
        self._give_back()
        if self.busy_since:
            self._send(Interrupt(self.session_id))
        self._advance()

    def answer(
        self,
        approval: Approval,
        decision: Decision,
        answers: dict[str, str] | None = None,
        *,
        rule: str = "",
        reason: str = "",
    ) -> None:
        if self.approvals.pop(approval.id, None):
            self._send(AnswerApproval(self.session_id, approval.id, decision, answers or {}, rule, reason))
            self.on_change()

    def put_aside(self) -> list[str]:
        """Give up the messages that were typed and not sent, because another session is being opened."""
        self._give_back()
        unsent, self.returned = self.returned, []
        return unsent

    def close(self) -> None:
        self._send(CloseSession(self.session_id))
        self._client = None

    def load_older(self) -> bool:
        """Load one more page of older messages. Gives False if there is none."""
        tasks, loaded = len(self.timeline.tasks), self.timeline.load_older()
        if len(self.timeline.tasks) > tasks:
            self.on_change()
        return loaded

    def seek(self, message_id: int) -> None:
        """Load back to that message, and have the view go to it."""
        while self.timeline.oldest_id > message_id:
            self.load_older()
        self.sought = self.timeline.block_of(message_id)

    def join_request(self) -> Join:
        request: Join
        if self.session_id and sessions.find(self._db, self.session_id):
            request = ResumeSession(session_id=self.session_id, model=self._model)
        else:
            request = CreateSession(agent=self.home.name, work_dir=self.work_dir, model=self._model)
            request.mode = "code" if self.work_dir else "chat"
        request.env, request.approvals, request.woken_turns = client_environment(), True, True
        request.permission_mode, request.effort = self.mode.chosen or "", self.first_effort or ""
        self.joining = request
        return request

    def admitted(self, created: SessionCreated, client: SocketClient) -> None:
        self.session_id, self._client, self._running = created.session_id, client, created.running
        self.timeline.session_id = created.session_id
        self._session.receive(created)
        if self.joining and (chosen := self.mode.chosen) and chosen != self.joining.permission_mode:
            self.choose_mode(chosen)  # The user chose this mode while the join was on its way.
        self.joining, self._model, self.first_effort = None, "", None
        if created.history_end != self._painted:
            self._load(created.history_end + 1)
        if self._cut_short and not self.offer:
            self.receive(Error("The engine stopped during this turn, and was started again.", "error"))
        self._cut_short = False
        self._advance()

    def turned_away(self, error: UserError) -> None:
        self.joining = None
        if not isinstance(error, EngineGone):
            self._model = self.state.model = ""
            self.receive(Error(str(error), "refused"))

    def lose_engine(self) -> None:
        if self.joined:
            self._cut_short = self._running
            self.returned += self.steering.take_back()
            self._give_back(sent_too=True)
            self._client, self._running = None, False
            self._session.lose_engine()
            self.approvals.clear()
            self.timeline.end_turn()
        self._advance()

    def receive(self, event: Event) -> None:
        turn = self._session.receive(event)
        if isinstance(event, Done) and self.mode.asked_for(turn):
            return  # The prompt's foot shows the new mode, so the transcript need not.
        if self.steering.is_withdrawn(event):
            return
        self.returned += self.steering.follow(event)
        answers_sent = turn is self._sent
        if isinstance(event, Done) and event.status == "command" and turn:
            # The command is shown first, or its answer would look like more of the last reply.
            self.timeline.apply(TurnStarted(turn.message.content))
        self.timeline.apply(event)
        match event:
            case SessionState():
                self.state = event
                self.mode.follow(event)
            case Report() if event.head.title and event.head.status == "success":
                self.reported.append(event.head.run_id)
            case TodoSnapshot():
                self.todos = event.todos
            case Approval():
                self.approvals[event.id] = event
            case ApprovalClosed():
                self.approvals.pop(event.id, None)
            case TurnStarted():
                self._running, self.offer, self._painted = True, None, None
            case Done(status="command"):
                pass
            case Error(status="refused"):
                self._give_back(sent_too=answers_sent)
            case Done() | Error():
                self._end_turn(event)
        if answers_sent:
            self._sent = None
        self._advance()

    def tell(self, event: Notice | Error) -> None:
        """Show a notice or an error of the app's own in the transcript. It is not stored."""
        self.timeline.apply(event)
        self.on_change()

    def _end_turn(self, ending: Done | Error) -> None:
        self._running = False
        self.approvals.clear()
        if ending.status in ("success", "blocked"):
            self.offer = CARRY_OUT if ending.permission_mode == "plan" and ending.content else None
            return
        self._give_back()
        self.offer = _offer(ending.status)

    def _advance(self) -> None:
        if self.joined and self.queue and not (self._running or self._sent or self.steering.texts):
            try:
                self._sent = self._session.prompt(self.queue[0], attach=True, shell=True)
                self.queue.popleft()
            except UserError as error:
                self.receive(Error(str(error), "refused"))
        busy = self._running or self._sent or self.steering.texts
        self.busy_since = (self.busy_since or time.time()) if busy else None
        self.on_change()

    def _send(self, request: Request) -> None:
        if self._client:
            with suppress(EngineGone):  # The app is about to call `lose_engine`, which handles this.
                self._client.send(request)

    def _give_back(self, *, sent_too: bool = False) -> None:
        if sent_too and self._sent is not None:
            self.queue.appendleft(self._sent.message.content)
            self._sent = None
        self.returned += self.queue
        self.queue.clear()

    def _load(self, before: int | None = None) -> None:
        page = whole_page(self._db, self.session_id, before)
        self.timeline = StoredTimeline(self._db, self.session_id, page, self.folder)
        self.past_prompts = [
            message.content for message in page if message.kind == "user" and not message.agent
        ]
        self._painted = page[-1].id if page else 0
        self.offer = _offer(page[-1].topic) if page and page[-1].kind == "error" else None


def _offer(status: str) -> FollowUp | None:
    return {"max_steps": GO_ON, "interrupted": None}.get(status, RETRY)
