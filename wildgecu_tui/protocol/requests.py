"""What a client sends about a session. The answers are events."""

from typing import Literal

from msgspec import Struct

from wildgecu_tui.errors import UserError
from wildgecu_tui.home.modes import Effort, PermissionMode
from wildgecu_tui.store.values import Role

MAX_LINE_BYTES = 16 * 1024 * 1024
MAX_PROMPT_BYTES = 2 * 1024 * 1024

Decision = Literal["once", "session", "always", "no"]


def check_prompt(text: str) -> None:
    if len(text.encode()) > MAX_PROMPT_BYTES:
        raise UserError("That prompt is over the limit of 2 MiB. Put it in a file, and name the file.")
    if not text.strip():
        raise UserError("The prompt is empty. Say something first.")


class Request(Struct, tag_field="type", kw_only=True, omit_defaults=True):
    pass


class Join(Request, kw_only=True):
    """How this client's turns are to run. Only the model and the effort are stored."""

    request_id: int = 0  # comes back on the answer
    model: str = ""
    env: dict[str, str] | None = None  # for shell commands and `env()`; default: the engine's own
    approvals: bool = False  # the client answers `approval` events
    one_off: bool = False  # the turn stops when the client goes
    allow: list[str] = []
    yes: bool = False
    curate: bool = True
    debug: bool = False  # log model requests
    permission_mode: PermissionMode | Literal[""] = ""  # default: the agent's
    woken_turns: bool = False  # the client gets the events of turns that a task's result starts
    effort: Effort | Literal[""] = ""


class CreateSession(Join, tag="session.create", kw_only=True):
    agent: str = ""
    mode: Literal["chat", "code", ""] = "chat"
    work_dir: str = ""


class ResumeSession(Join, tag="session.resume", kw_only=True):
    session_id: str


class SendMessage(Request, tag="message"):
    """A prompt or a slash command. A prompt sent during a turn waits for it."""

    session_id: str
    content: str
    role: Role | None = None
    attach: bool = False  # attach the files that the prompt names with @
    literal: bool = False  # a prompt, even if it begins with a slash
    tag: str = ""  # comes back on `turn.started`, a command's answer or a refusal, so a client knows its own
    steer: bool = False  # a running turn takes it in, with `turn.steered`; else it gets a turn of its own
    shell: bool = False  # `!COMMAND` runs as the user's own command; without this, it is a prompt
    files: list[str] = []  # to attach, by their paths from the working folder


class Interrupt(Request, tag="session.interrupt"):
    session_id: str
    tag: str = ""  # stop only the message with this tag, whether its turn runs or waits


class CloseSession(Request, tag="session.close"):
    """Stop following the session, which ends it if nobody else does. A running turn goes on."""

    session_id: str


class AnswerApproval(Request, tag="approval.answer"):
    session_id: str
    id: str
    decision: Decision
    answers: dict[str, str] = {}  # by each question's text
    rule: str = ""  # one of the approval's wider rules, for `session` or `always` to keep
    reason: str = ""  # for the model, with `no`


class ListCommands(Request, tag="commands.list"):
    session_id: str = ""


AnyRequest = (
    CreateSession | ResumeSession | SendMessage | Interrupt | CloseSession | AnswerApproval | ListCommands
)
