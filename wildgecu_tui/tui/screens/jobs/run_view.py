"""How a run is shown: how it ended, what went wrong, and what the agent wrote."""

import os
from collections.abc import Sequence
from pathlib import Path

from textual.content import Content

from wildgecu_tui.store import checkpoints, job_events
from wildgecu_tui.store.db import Database
from wildgecu_tui.store.runs import GLYPHS, Run, RunStatus
from wildgecu_tui.text import dollars, one_line, plural, span, visible
from wildgecu_tui.tui.drawing.entries import ChangesBlock, NoticeBlock, PromptBlock
from wildgecu_tui.tui.drawing.lines import Block, Line, fold, hint, indent, plain, short_path, wrap
from wildgecu_tui.tui.drawing.prose import Prose
from wildgecu_tui.tui.drawing.tasks import CHECKS, LOOKS
from wildgecu_tui.tui.widgets.block_view import BlockView
from wildgecu_tui.tui.widgets.transcript import TranscriptView

_DOT = Content.styled(" · ", "$text-disabled")
_FILES_NAMED = 8
_SOURCES = {
    "manual": "run by hand",
    "watch": "set off by files",
    "webhook": "set off by a webhook",
    "after": "after a job",
}


class Words(Block):
    def __init__(self, text: Content, *, gap: bool = True) -> None:
        super().__init__(gap=gap)
        self._text = text

    def draw(self, width: int) -> list[Line]:
        return wrap(self._text, width)


class _Rules(Block):
    """Rules, shown whole and with nothing hidden, since the user is about to grant them."""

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
        """Show the blocks. If `subject` is unchanged, do nothing, so that the reader keeps their place."""
        if subject != self._subject:
            self._subject = subject
            if blocks:
                blocks[0].gap = False
            self.show(blocks)


class RunTranscript(TranscriptView):
    """A transcript with no prompt under it, so its line about changed files names keys and not commands."""

    def __init__(self, keys: Content, *, classes: str | None = None) -> None:
        super().__init__(classes=classes)
        self._change_keys = keys

    def show(self, blocks: list[Block]) -> None:
        self._name_keys(None)  # The chat may show the same blocks next.
        super().show(blocks)

    def sync(self) -> None:
        self._name_keys(self._change_keys)
        super().sync()

    def _name_keys(self, keys: Content | None) -> None:
        for block in self.blocks:
            if isinstance(block, ChangesBlock):
                block.name_keys(keys)


def change_keys(diff: str, undo: str) -> Content:
    """The hints for a screen's actions `diff` and `undo`, which it has on those two keys."""
    return hint(diff, "Diff", "screen.diff") + "  " + hint(undo, "Undo", "screen.undo")


def glyph(status: RunStatus) -> Content:
    return Content.styled(GLYPHS[status], LOOKS[status][1])


def outcome(run: Run, *details: str) -> Content:
    """The run's headline, such as "✓ Done · 12s · $0.02"."""
    word, style = LOOKS[run.status]
    facts = [CHECKS[run.checked], *details]
    if run.session_id and run.finished_at:
        cost = "cost unknown" if run.cost_usd is None else dollars(run.cost_usd) if run.cost_usd else ""
        facts += [span(max(1, run.seconds)), cost]
    headline = Content.styled(f"{GLYPHS[run.status]} {word}", f"bold {style}")
    return _DOT.join([headline, *(Content.styled(fact, "$text-muted") for fact in facts if fact)])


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


def report(run: Run, *details: str, files: Sequence[Block] = ()) -> list[Block]:
    """A run's headline, with `details` in it, and its output. The screen must have the action `allow`."""
    source = "" if files and run.source == "watch" else _SOURCES.get(run.source, "")
    blocks = [Words(outcome(run, *details, source)), *files, *trouble(run)]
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


def report_with_files(db: Database, run: Run, keys: Content, *details: str) -> list[Block]:
    """The report, with the files that set the run off and those that it changed. `keys` are `change_keys`."""
    blocks = report(run, *details, files=_watched_files(db, run))
    if not run.is_open and (changed := checkpoints.count_files(db, run.session_id)):
        line = Content.assemble(("± ", "bold $primary"), f"Changed {plural(changed, 'file')}  ", keys)
        blocks.append(Words(line))
    return blocks


def _watched_files(db: Database, run: Run) -> list[Block]:
    """The line that names the files that the run was given. A run by hand can have some too."""
    event = job_events.of_run(db, run.id) if run.source in ("watch", "manual") else None
    if not (event and event.files):
        return []
    named = event.files[:_FILES_NAMED]
    folder = os.path.commonpath([Path(path).parent for path in named])
    names = ", ".join(one_line(os.path.relpath(path, folder), 200) for path in named)
    if rest := len(event.files) - len(named):
        names += f" and {rest:,} more"
    lead = "Set off by " if run.source == "watch" else "Given "
    line = plain(lead, "$text-muted") + plain(names) + plain(f" in {short_path(folder)}", "$text-muted")
    return [Words(line, gap=False)]
