"""The engine's commands for tasks, and for runs that wait. Each gives the `store.runs.Run` as it then is."""

import msgspec

from wildgecu_tui.home.modes import PermissionMode
from wildgecu_tui.protocol.commands import Command
from wildgecu_tui.protocol.events import Approval
from wildgecu_tui.protocol.requests import AnswerApproval, Decision
from wildgecu_tui.store.runs import Run

TASK_TIMEOUT = "1h"


class AddTask(Command, tag="task-add"):
    """The task goes on when its client leaves."""

    prompt: str
    agent: str = ""
    work_dir: str = ""  # a full path; default: the agent's workspace
    model: str = ""
    permission_mode: PermissionMode | None = None
    allow: list[str] = msgspec.field(default_factory=list)
    yes: bool = False
    timeout: str = ""
    check: str = ""
    escalate: bool = False
    max_usd: float | None = None
    env: dict[str, str] | None = None


class WaitForRun(Command, tag="task-wait"):
    """Answers once the run has ended. Each time that it waits for the user, its `approval` is sent first."""

    run_id: int


class SayToRun(Command, tag="task-say"):
    run_id: int
    text: str


class StopRun(Command, tag="task-stop"):
    """Stops the tasks that it started too."""

    run_id: int


class AnswerRun(Command, tag="inbox-answer"):
    run_id: int
    decision: Decision | None = None  # a question needs none
    text: str = ""  # the answer to a question, or the reason for a `no`
    rule: str = ""  # one of the approval's wider rules
    question_id: str = ""  # the `id` of the approval that was shown; if another is open now, this is refused
    env: dict[str, str] | None = None


def as_run_answer(run_id: int, answer: AnswerApproval, env: dict[str, str] | None = None) -> AnswerRun:
    """An answer that was given as in a chat, for a run that waits."""
    text = "\n".join(answer.answers.values()) or answer.reason
    return AnswerRun(run_id, answer.decision, text, answer.rule, answer.id, env)


def question_of(run: Run) -> Approval | None:
    """What a waiting run asks."""
    return msgspec.convert(run.question, Approval) if run.question else None
