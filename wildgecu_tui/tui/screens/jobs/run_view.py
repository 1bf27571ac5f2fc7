"""A run, to read: how it ended, what went wrong, and what the agent wrote."""

from textual.content import Content

from wildgecu_tui.store.runs import GLYPHS, Run, RunStatus
from wildgecu_tui.text import dollars, span, visible
from wildgecu_tui.tui.drawing.entries import NoticeBlock, PromptBlock
from wildgecu_tui.tui.drawing.lines import Block, Line, fold, hint, indent, plain, wrap
from wildgecu_tui.tui.drawing.prose import Prose
from wildgecu_tui.tui.drawing.tasks import CHECKS, LOOKS
from wildgecu_tui.tui.widgets.block_view import BlockView

DOT = Content.styled(" · ", "$text-disabled")


class Words(Block):
    def __init__(self, text: Content, *, gap: bool = True) -> None:
        super().__init__(gap=gap)
        self._text = text

    def draw(self, width: int) -> list[Line]:
        return wrap(self._text, width)


class _Rules(Block):
    """Whole, and with nothing hidden, since the user is about to grant them."""

    def __init__(self, rules: list[str]) -> None:
        super().__init__(gap=False)
        self._rules = rules

    def draw(self, width: int) -> list[Line]:
        margin, lines = Content("    "), []
        for rule in self._rules:
            text = Content.styled(visible(rule).expandtabs(4), "bold")
            lines += indent(fold(text, width - 4), margin, Content.styled("  + ", "$warning"))
        return lines


class RunView(BlockView):
    def __init__(self) -> None:
        super().__init__()
        self.auto_links = False
        self._subject: object = None

    def present(self, subject: object, blocks: list[Block]) -> None:
        """Show the blocks, unless they are about the same `subject`: the reader keeps their place."""
        if subject != self._subject:
            self._subject = subject
            if blocks:
                blocks[0].gap = False
            self.show(blocks)


def glyph(status: RunStatus) -> Content:
    return Content.styled(GLYPHS[status], LOOKS[status][1])


def outcome(run: Run, *details: str) -> Content:
    """Such as "✓ Done · 12s · $0.02"."""
    word, style = LOOKS[run.status]
    facts = [CHECKS[run.checked], *details]
    if run.session_id and run.finished_at:
        cost = "cost unknown" if run.cost_usd is None else dollars(run.cost_usd) if run.cost_usd else ""
        facts += [span(max(1, run.seconds)), cost]
    headline = Content.styled(f"{GLYPHS[run.status]} {word}", f"bold {style}")
    return DOT.join([headline, *(Content.styled(fact, "$text-muted") for fact in facts if fact)])


def trouble(run: Run) -> list[Block]:
    blocks: list[Block] = []
    only_names_rules = run.status == "blocked" and run.denied and run.reason.endswith(run.denied[-1])
    if run.reason and not only_names_rules:
        topic = "warning" if run.status == "blocked" else "error" if run.failed else ""
        blocks.append(NoticeBlock(run.reason, topic))
    if run.denied:
        blocks += [
            Words(Content(f"The {'task' if run.is_task else 'job'} needs permission for:")),
            rules(run),
        ]
    if run.delivery_error:
        blocks.append(NoticeBlock(f"The notification was not delivered: {run.delivery_error}", "warning"))
    return blocks


def rules(run: Run) -> Block:
    return _Rules(run.denied)


def report(run: Run, *details: str) -> list[Block]:
    """All of a run. The screen that shows it has the action `allow`."""
    sources = {
        "manual": "run by hand",
        "watch": "set off by files",
        "webhook": "set off by a webhook",
        "after": "after a job",
    }
    source = sources.get(run.source, "")
    blocks = [Words(outcome(run, *details, source)), *trouble(run)]
    if run.is_task:
        blocks.insert(1, PromptBlock(run.title, [], run.delegators[-1] if run.delegators else ""))
    if run.question:
        blocks.append(Words(hint("f7", "See what it has done so far, and answer", f"app.show_run({run.id})")))
    if run.denied and not run.is_task:
        blocks.append(Words(hint("a", "Allow for this job and run again", "screen.allow")))
    if run.output and run.status != "silent":
        Prose(blocks).write(run.output)
    elif run.status == "running":
        blocks.append(Words(plain("Its output shows here when it ends.", "$text-muted")))
    return blocks
