"""What sits between the transcript and the prompt: todos, queued prompts, and what to do next."""

from textual.content import Content
from textual.widgets import Static

from wildgecu_tui.protocol.events import ProcessInfo
from wildgecu_tui.store.values import Todo
from wildgecu_tui.text import one_line
from wildgecu_tui.tui.chat.conversation import CARRY_OUT, Conversation
from wildgecu_tui.tui.drawing.lines import clickable, hint
from wildgecu_tui.tui.drawing.tasks import who_waits
from wildgecu_tui.tui.team import Team

_TODO_ROWS = 4
_QUEUE_ROWS = 3
_PROCESS_ROWS = 3
_TODO_LOOKS = {
    "completed": ("✓", "$success", "$text-muted"),
    "in_progress": ("▸", "$primary", "bold"),
    "pending": ("○", "$text-muted", "$text-muted"),
}


class Tray(Static):
    def __init__(self) -> None:
        super().__init__()
        self.auto_links = False
        self._rows: list[Content] = []

    def present(self, conversation: Conversation, team: Team, problem: str) -> None:
        folded = not conversation.busy_since
        rows = [] if conversation.approvals else _todos(conversation.todos, folded=folded)
        rows += _processes(conversation.state.processes if conversation.joined else [])
        steering = conversation.steering
        rows += _unread(steering.texts, "steering" if steering.possible else "queued")
        rows += _unread(list(conversation.queue), "queued")
        if waiting := team.waiting():
            text, go = Content.styled(f"! {who_waits(waiting)} · ", "$warning"), "app.show_tab('Tasks')"
            rows.append(clickable(text, go) + hint("f7", "Answer", go))
        if conversation.offer and not conversation.busy_since:
            where = f" in {conversation.mode.after_plan}" if conversation.offer is CARRY_OUT else ""
            rows.append(hint("enter", conversation.offer.label + where, "screen.take_offer"))
        if team.asking(conversation.home) - {conversation.session_id}:
            text = Content.styled("! Another session of this agent needs approval · ^r finds it", "$warning")
            rows.append(clickable(text, "screen.command('/sessions')"))
        if unconfined := one_line(conversation.mode.sandbox_problem, 400):
            effect = "no command runs" if conversation.mode.current == "plan" else "commands ask"
            rows.append(Content.styled(f"! There is no sandbox, so {effect}. {unconfined}", "$warning"))
        if problem:
            rows.append(Content.styled(f"✗ {one_line(problem, 400)}", "$error"))
        self.set_class(bool(problem or unconfined), "-wrapping")
        if rows != self._rows:
            self._rows, self.display = rows, bool(rows)
            self.update(Content("\n").join(rows))


def _todos(todos: list[Todo], *, folded: bool) -> list[Content]:
    """The rows of the few todos around the first open one. There are no rows once all are done."""
    open_at = [index for index, todo in enumerate(todos) if todo.status != "completed"]
    if not open_at:
        return []
    start = max(0, min(open_at[0] - 1, len(todos) - _TODO_ROWS))
    rows = [Content.styled(f"Todos · {len(todos) - len(open_at)} of {len(todos)} done", "$text-disabled")]
    if folded:
        following = Content.styled(f" · next: {one_line(todos[open_at[0]].content, 200)}", "$text-muted")
        return [clickable(rows[0] + following, "screen.command('/todos')")]
    for todo in todos[start : start + _TODO_ROWS]:
        mark, mark_style, style = _TODO_LOOKS[todo.status]
        rows.append(Content.assemble((mark, mark_style), " ", (one_line(todo.content, 200), style)))
    return rows


def _processes(running: list[ProcessInfo]) -> list[Content]:
    rows = [
        Content.assemble(("● ", "$success"), (f"process {it.id}  ", "$text-muted"), one_line(it.command, 46))
        for it in running
    ]
    if len(rows) > _PROCESS_ROWS:
        rows[_PROCESS_ROWS - 1 :] = [
            Content.styled(f"● and {len(rows) - _PROCESS_ROWS + 1} more", "$success")
        ]
    if rows:
        rows[-1] += Content.styled("  /processes", "$text-disabled")
    return [clickable(row, "screen.command('/processes')") for row in rows]


def _unread(texts: list[str], label: str) -> list[Content]:
    """What the user has written and the model has not read yet."""
    rows = [Content.assemble((f"↳ {label}  ", "$secondary"), one_line(text, 200)) for text in texts]
    if len(rows) > _QUEUE_ROWS:
        rows[_QUEUE_ROWS - 1 :] = [Content.styled(f"↳ and {len(rows) - _QUEUE_ROWS + 1} more", "$secondary")]
    return rows
