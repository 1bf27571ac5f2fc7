"""The engine's commands for seeing and taking back what a session changed."""

from typing import ClassVar, Literal

from msgspec import Struct

from wildgecu_tui.errors import UserError
from wildgecu_tui.protocol.commands import Command
from wildgecu_tui.store.runs import Run
from wildgecu_tui.text import plural, visible

NOTHING_CHANGED = "No change to a file is recorded for this session."
_MOST_NAMED = 8


class GetDiff(Command, tag="diff"):
    """Gives the `Diff` of the last turn that changed files."""

    session_id: str
    whole: bool = False  # the changes of all turns, less what was undone
    message_id: int = 0  # chooses the last such turn that began at or before this message
    until: float = 0  # leaves out the turns after this time, such as those of a chat that continues a run

    @classmethod
    def of_run(cls, run: Run) -> "GetDiff":
        """The request for a run's changes. A run that waited, or was taken up again, has several turns."""
        if not run.session_id:
            raise UserError(f"Run {run.id} never reached a model, so it changed no files.")
        return cls(run.session_id, whole=True, until=0 if run.is_open else run.finished_at or 0)

    def undo(self, path: str = "") -> "Undo":
        """The command that takes back what this diff shows."""
        return Undo(self.session_id, path, self.whole, self.message_id, until=self.until)

    def redo(self) -> "Redo":
        return Redo(self.session_id, self.until)


class Undo(Command, tag="undo"):
    """Take back the last turn that has anything left to take back. Gives `Reverted`."""

    DONE: ClassVar[str] = "Undid"

    session_id: str
    path: str = ""  # only this file or folder, even where it may be somebody else's change
    whole: bool = False  # all turns
    message_id: int = 0  # that turn, as in `GetDiff`
    dry_run: bool = False
    until: float = 0


class Redo(Command, tag="redo"):
    """Reverse the last undo. Gives `Reverted`."""

    DONE: ClassVar[str] = "Redid"

    session_id: str
    until: float = 0


class ClearCheckpoints(Command, tag="checkpoints-clear"):
    """Forget the checkpoints from before that time, and free their room. Gives how many they were."""

    before: float
    dry_run: bool = False


class FileDiff(Struct, omit_defaults=True):
    path: str  # from the working folder; bytes that are not UTF-8 are spelled as \xff
    status: Literal["added", "deleted", "changed"]
    added: int = 0
    removed: int = 0
    hunks: str = ""  # a unified diff from its first `@@` on
    notes: list[str] = []  # what the hunks do not show, such as a new mode
    doubt: str = ""  # why it may be somebody else's change
    undone: bool = False

    def patch(self) -> list[str]:
        """The lines of a unified diff. What would give a terminal orders is spelled out."""
        name = shown_name(self.path)
        lines = [f"# {name}: {note}" for note in (*self.notes, self.doubt, "Undone." * self.undone) if note]
        if self.hunks:
            name += "\t" * (" " in name)  # as git does, so that `patch` knows where the name ends
            lines.append("--- /dev/null" if self.status == "added" else f"--- a/{name}")
            lines.append("+++ /dev/null" if self.status == "deleted" else f"+++ b/{name}")
            for line in self.hunks.removesuffix("\n").split("\n"):
                lines.append(visible(line.removesuffix("\r")) + "\r" * line.endswith("\r"))
        return lines


class Diff(Struct):
    folder: str = ""
    title: str = ""  # the start of the turn's prompt
    files: list[FileDiff] = []
    uncovered: dict[str, str] = {}  # the paths that changed and are not recorded, and why
    turns: list[int] = []  # the prompts' message ids, of all turns that changed files
    message_id: int = 0  # which of them this is; 0 for all
    can_redo: bool = False

    @property
    def summary(self) -> str:
        """Such as "2 files +14 −3"."""
        counts = {"+": sum(it.added for it in self.files), "−": sum(it.removed for it in self.files)}
        return " ".join([plural(len(self.files), "file"), *(f"{s}{n:,}" for s, n in counts.items() if n)])

    def patch(self) -> list[str]:
        """The lines of a unified diff. What is no hunk is a comment, which `patch` passes over."""
        lines = [line for file in self.files for line in file.patch()]
        return [*lines, f"# {not_covered(self.uncovered)}"] if self.uncovered else lines


class Reverted(Struct):
    """What an undo or a redo did, or would do."""

    title: str = ""  # the start of the turn's prompt; empty for several turns
    files: list[str] = []
    merged: list[str] = []  # those among them that keep somebody's later changes
    left: dict[str, str] = {}  # the files that stay as they are, and why
    uncovered: dict[str, str] = {}
    message_id: int = 0  # names the turn, for an `Undo` that follows a dry run

    def describe(self, verb: str) -> str:
        """A few lines, of which the first begins with the verb."""
        turn = f' of "{self.title}"' if self.title else ""
        what = (
            f"{plural(len(self.files), 'file')}{turn}: {_named(self.files)}"
            if self.files
            else f"nothing{turn}"
        )
        lines = [f"{verb} {what}."]
        if self.merged:
            lines.append(f"Later changes are kept in {_named(self.merged)}.")
        for why, paths in _by_reason(self.left).items():
            lines.append(f"Left alone: {_named(paths)}. {why}")
        return "\n".join([*lines, *filter(None, [not_covered(self.uncovered)])])


def not_covered(uncovered: dict[str, str]) -> str:
    groups = (f"{_named(paths)} ({why})" for why, paths in _by_reason(uncovered).items())
    return f"Not covered: {'; '.join(groups)}." if uncovered else ""


def is_whole(scope: str) -> bool:
    """Reads what follows `/diff`."""
    if scope.lower() not in ("", "turn", "session", "all"):
        raise UserError("/diff shows the last turn that changed files, and /diff session shows all turns.")
    return scope.lower() in ("session", "all")


def spelled(text: bytes) -> str:
    return text.decode(errors="backslashreplace")


def shown_name(path: str) -> str:
    return visible(path).replace("\n", "\\n").replace("\t", "\\t")


def _named(paths: list[str]) -> str:
    more = len(paths) - _MOST_NAMED
    return ", ".join(map(shown_name, paths[:_MOST_NAMED])) + (f" and {more:,} more" if more > 0 else "")


def _by_reason(reasons: dict[str, str]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for path, why in sorted(reasons.items()):
        groups.setdefault(why, []).append(path)
    return groups
