"""What the engine tells its clients. The agent loop emits these same events."""

from collections.abc import Callable
from typing import Literal

from msgspec import Struct, field

from wildgecu_tui.home.modes import PermissionMode
from wildgecu_tui.protocol.requests import AnswerApproval
from wildgecu_tui.store.values import ReportHead, Role, Todo, Usage

# `blocked`: it finished, but a call was denied. `stuck`: the same call kept failing.
# `waiting`: a run's turn is paused, and a later one takes it up.
TurnStatus = Literal["success", "blocked", "interrupted", "max_steps", "stuck", "budget", "error", "waiting"]
Topic = Literal[
    "info",
    "warning",
    "retry",
    "fallback",
    "handover",
    "compaction",
    "budget",
    "memory",
    "stop",
    "changes",
    "undo",
    "queued",
]
Changeable = Literal["agents", "config", "skills", "memory", "jobs", "runs", "usage", "mode"]


class Event(Struct, tag_field="type", kw_only=True, omit_defaults=True):
    session_id: str = ""
    seq: int = 0  # rises by one with each event of a session, while one engine lives
    request_id: int = 0  # set when the event belongs to a command and not to a session


Emit = Callable[[Event], None]


class SessionCreated(Event, tag="session.created"):
    """Answers both `session.create` and `session.resume`.

    Stored messages up to the id `history_end` are the past. If a turn is running, its events so far
    come next, then the live ones.
    """

    welcome: str
    agent: str = ""
    history_end: int = 0
    running: bool = False


class ProcessInfo(Struct):
    """A command that runs in the background."""

    id: int
    command: str
    started_at: float
    confined: bool = False


class SessionState(Event, tag="session.state"):
    """Sent on joining a session, after each turn, and when a command changes it."""

    model: str = ""
    escalation: str = ""  # empty when there is no target that can be used
    pin: str = ""
    waiting: bool = False
    context_percent: int = 0
    permission_mode: PermissionMode = "ask"
    sandbox_problem: str = ""  # why commands cannot be confined, when the mode would confine them
    effort: str = ""  # the session's, else the primary's own; empty where the provider decides
    processes: list[ProcessInfo] = []


class TurnStarted(Event, tag="turn.started"):
    """The prompt is committed: from here on it cannot be lost."""

    prompt: str
    attachments: list[str] = []
    message_id: int = 0
    tag: str = ""
    woken: bool = False  # it has no prompt: the agent acts on a report, or takes a paused run up


class Steered(Event, tag="turn.steered"):
    """A message is committed in the middle of the turn, and the next model call reads it."""

    prompt: str
    attachments: list[str] = []
    message_id: int = 0
    tag: str = ""
    agent: str = ""  # set when an agent said it, and not the user


class Report(Event, tag="report"):
    """The result of a task or of a job has entered the conversation, during a turn or between turns."""

    agent: str
    head: ReportHead
    content: str


class Chunk(Event, tag="chunk"):
    content: str


class Reasoning(Event, tag="reasoning"):
    content: str


class ToolCall(Event, tag="tool_call"):
    name: str
    args: str  # JSON text
    agent: str
    id: str
    parent: str = ""  # the id of the call that delegated this work


class ToolOutput(Event, tag="tool_output"):
    """The last lines of a command that is still running. Each replaces the one before, and none is stored."""

    id: str
    content: str
    confined: bool = False  # the command runs in the sandbox


class ToolResult(Event, tag="tool_result"):
    id: str
    content: str
    failed: bool = False
    diff: str = ""
    seconds: float = 0  # without the wait for an approval
    confined: bool = False  # the command ran in the sandbox


class TodoSnapshot(Event, tag="todo_snapshot"):
    todos: list[Todo]


class Notice(Event, tag="notice"):
    content: str
    topic: Topic = "info"
    message_id: int = 0  # with the topic `changes`: asks the command `diff` for that turn


class Question(Struct):
    text: str
    options: list[str] = []
    multiple: bool = False


class WiderRule(Struct):
    """A rule that covers more than the call that asks, such as every command with the same start."""

    label: str
    rule: str


class Approval(Event, tag="approval"):
    """The turn waits for an `approval.answer`. Several can be open at once."""

    agent: str
    tool: str
    subject: str  # the whole command, the resolved path or the URL
    reason: str = ""  # why it asks, or what the call would do, in words
    diff: str = ""
    rule: str = ""  # what `session` and `always` would allow; without it, only `once` and `no` apply
    questions: list[Question] = []  # when set, it asks for answers and not for permission
    id: str = ""
    wider: list[WiderRule] = []  # what an answer may keep in place of `rule`
    call: str = ""  # the id of the tool call that asks, where there is one
    scope: str = ""  # is added to the rule that is kept, such as " in /src/shop/"

    def kept_by(self, answer: AnswerApproval) -> str:
        """The rule that the answer keeps, if any. One that was not offered counts for nothing."""
        if not self.rule or answer.decision not in ("session", "always"):
            return ""
        offered = any(choice.rule == answer.rule for choice in self.wider)
        return (answer.rule if offered else self.rule) + self.scope

    @property
    def wish(self) -> str:
        """What the agent wants, as it goes on after "wants to"."""
        return "let a command reach this host" if self.tool == "network" else f"use {self.tool}"


class ApprovalClosed(Event, tag="approval.closed"):
    id: str


class Ending(Event, kw_only=True):
    role: Role = "primary"
    model: str = ""
    denied: list[str] = []  # for each denied call, the rule that would allow it
    # those among them that the guard or a deny rule refused, which no rule would allow
    forbidden: list[str] = []
    usage: Usage = field(default_factory=Usage)
    permission_mode: PermissionMode = "ask"
    tag: str = ""  # with the status `command` or `refused`: the tag of the message that this answers


class Done(Ending, tag="done"):
    """Ends a turn. With the status `command` it answers a slash command, in Markdown, and ends nothing."""

    content: str
    status: TurnStatus | Literal["command"]


class Error(Ending, tag="error"):
    """Ends a turn. With the status `refused` it answers a request that was not taken, and ends nothing."""

    message: str
    status: TurnStatus | Literal["refused"]
    content: str = ""  # the text that had come


class CommandInfo(Struct):
    name: str
    description: str


class CommandList(Event, tag="commands.list"):
    commands: list[CommandInfo]


class Progress(Event, tag="progress"):
    label: str
    done: int = 0
    total: int = 0


class Activity(Event, tag="activity"):
    """For attached apps: what a session of any agent is doing now."""

    agent: str
    state: Literal["working", "approval", "idle"]
    since: float = 0
    job: str = ""  # set when it is a job's run
    run_id: int = 0  # set when it is a job's run or a task
    works_for: str = ""  # the agent that delegated it

    @property
    def is_chat(self) -> bool:
        """Whether this is a chat. Delegated work has no session, and is known by the path of its call."""
        return not (self.job or self.run_id or "/" in self.session_id)


class Changed(Event, tag="changed"):
    """For attached apps: something that they show from files or from state.db has changed."""

    what: Changeable
    agent: str = ""
    was: str = ""  # with `agents`: the name that the agent had, if it has just been renamed


AnyEvent = (
    SessionCreated
    | SessionState
    | TurnStarted
    | Steered
    | Report
    | Chunk
    | Reasoning
    | ToolCall
    | ToolOutput
    | ToolResult
    | TodoSnapshot
    | Notice
    | Approval
    | ApprovalClosed
    | Done
    | Error
    | CommandList
    | Progress
    | Activity
    | Changed
)
