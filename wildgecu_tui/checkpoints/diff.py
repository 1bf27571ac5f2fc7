"""Recorded changes, as the user reads them."""

import stat
from collections.abc import Iterable, Sequence
from itertools import accumulate

from msgspec.structs import replace

from wildgecu_tui.checkpoints.folders import Folders
from wildgecu_tui.protocol.checkpoints import Diff, FileDiff, spelled
from wildgecu_tui.store import checkpoints as stored
from wildgecu_tui.store.checkpoints import ABSENT, Change, Checkpoint, FileVersion

# A diff is limited in size, since it travels as one line on the socket.
_MOST_LINES = 10_000
_MOST_BYTES = 2 * 2**20
_MOST_COMPARED_BYTES = 64 * 2**20


def by_path(changes: Iterable[Change]) -> dict[bytes, list[Change]]:
    """Sorted by path, so a folder comes before what is in it."""
    groups: dict[bytes, list[Change]] = {}
    for change in sorted(changes, key=lambda change: change.path.split(b"/")):
        groups.setdefault(change.path, []).append(change)
    return groups


def joined(changes: Sequence[Change]) -> list[Change]:
    """One path's changes, as few as they can be without taking in what somebody else did between them."""
    steps: list[Change] = []
    for change in changes:
        if steps and steps[-1].after == change.before:
            earlier = steps.pop()
            change = replace(change, before=earlier.before, doubt=change.doubt or earlier.doubt)
        if change.before != change.after:
            steps.append(change)
    return steps


def worth_naming(groups: dict[bytes, list[Change]]) -> dict[bytes, str]:
    """The names to show, by path. A folder that came or went along with its files is left out."""
    parents = {path.rpartition(b"/")[0] for path in groups}
    folders = {path for path, changes in groups.items() if all(change.is_folder for change in changes)}
    implied = parents & folders
    return {path: spelled(path) + "/" * (path in folders) for path in groups if path not in implied}


async def diff_of(
    folders: Folders, checkpoints: Sequence[Checkpoint], *, hunks: bool = True, undone_too: bool = True
) -> Diff:
    """The changes of those turns, which are of one session."""
    last, ids = checkpoints[-1], {checkpoint.id for checkpoint in checkpoints}
    changes = [
        change for change in stored.changes(folders.db, last.session_id) if change.checkpoint_id in ids
    ]
    every = by_path(change for change in changes if undone_too or not change.undone)
    groups = {path: steps for path, group in every.items() if (steps := joined(group))}
    files = {path: _file(name, groups[path]) for path, name in worth_naming(groups).items()}
    steps = [step for path in files for step in groups[path]]
    folder = folders.get(last.folder)
    async with folder.lock:
        counts = await folder.git.count_lines([(step.before.blob, step.after.blob) for step in steps])
        shown = _small_enough(steps, counts) if hunks else []
        texts = await folder.git.hunks([(step.before.blob, step.after.blob) for step in shown])
    text_of, room = {step.id: text for step, text in zip(shown, texts, strict=True)}, _MOST_BYTES
    for step, count in zip(steps, counts, strict=True):
        file, text = files[step.path], text_of.get(step.id, b"")
        if count is None:
            sizes = (f"{it.size:,} bytes" for it in (step.before, step.after) if it != ABSENT)
            file.notes.append(f"Not text: {' → '.join(sizes)}.")
            continue
        file.added, file.removed = file.added + count[0], file.removed + count[1]
        if text and len(text) <= room:
            file.hunks, room = file.hunks + spelled(text), room - len(text)
        elif any(count):
            file.notes.append("Too long to show. It can be undone all the same.")
    uncovered = {path: why for checkpoint in checkpoints for path, why in checkpoint.uncovered.items()}
    return Diff(spelled(last.folder), last.title, list(files.values()), uncovered)


def _small_enough(steps: list[Change], counts: list[tuple[int, int] | None]) -> list[Change]:
    short = [step for step, count in zip(steps, counts, strict=True) if count and sum(count) <= _MOST_LINES]
    totals = accumulate(step.before.size + step.after.size for step in short)
    return [step for step, total in zip(short, totals, strict=True) if total <= _MOST_COMPARED_BYTES]


def _file(name: str, steps: list[Change]) -> FileDiff:
    before, after = steps[0].before, steps[-1].after
    file = FileDiff(name, "added" if before == ABSENT else "deleted" if after == ABSENT else "changed")
    file.undone = all(step.undone for step in steps)
    file.doubt = next((step.doubt for step in steps if step.doubt), "")
    kinds = list(dict.fromkeys(_kind(version) for version in (before, after) if version != ABSENT))
    if len(kinds) > 1:
        file.notes.append(f"It was {kinds[0]}, and became {kinds[1]}.")
    elif file.status == "changed" and before.mode != after.mode:
        file.notes.append(f"Mode {stat.S_IMODE(before.mode):o} → {stat.S_IMODE(after.mode):o}.")
    elif kinds and kinds != ["a file"]:
        file.notes.append(f"It is {kinds[0]}.")
    elif not (before.size or after.size):
        file.notes.append("It is empty.")
    if len(steps) > 1:
        file.notes.append("Somebody else changed it in between. That is left out here.")
    return file


def _kind(version: FileVersion) -> str:
    return "a folder" if version.is_folder else "a link" if stat.S_ISLNK(version.mode) else "a file"
