"""Tells the watched files that a job's run wrote from those that arrived while it ran.

No system says who wrote a file, so this goes by the run's transcript. A file is the run's own if it changed
while a call that names it was under way. In doubt a file counts, since a lost one is worse than a spare run.
"""

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Literal

from wildgecu_tui.home.file_pattern import FileStamp
from wildgecu_tui.home.home import Home
from wildgecu_tui.home.job_file import Job
from wildgecu_tui.store import job_events, messages, runs, sessions
from wildgecu_tui.store.db import Database
from wildgecu_tui.store.messages import Message
from wildgecu_tui.store.runs import Run

Writer = Literal["run", "other", "either"]

_SLACK_SECONDS = 0.02  # a file's clock is coarse, and so lags behind ours
_MAX_SCRIPT_BYTES = 100_000
_NO_WRITING = re.compile(r"read|grep|glob|list|fetch|web|delegate|todo", re.IGNORECASE)
_PATH_ARGUMENTS = ("path", "file_path")
_EXPANSION = re.compile(r"\$\([^()]*\)|`[^`]*`|\$\{[^{}]*\}|\$\w+|\$\$|\{[^{}\s]*\}|%\w")
_WORD = re.compile(r"(>\s*)?([^\s;&|<>()=,]+)")


class _Step:
    """A call or a command of a run, and when it was under way."""

    def __init__(self, began: float, ended: float, text: str, folder: Path | None = None) -> None:
        """A command has a `folder`. Any other call writes only what `text` names."""
        self._began, self._ended, self._text, self.folder = began, ended, text, folder

    def covers(self, moment: float) -> bool:
        return self._began - _SLACK_SECONDS <= moment <= self._ended

    def names(self, name: str, *, known: bool = False) -> bool:
        """Whether the step names the file. A wide pattern such as `*.txt` counts only for a `known` file."""
        if re.search(rf"(?<![\w.-]){re.escape(name)}(?![\w.-])", self._with_scripts):
            return True
        return any(fnmatchcase(name, glob) and (known or narrow) for glob, narrow in self._globs)

    @cached_property
    def _with_scripts(self) -> str:
        texts = [self._text]
        for _, word in _WORD.findall(self._text) if self.folder else ():
            with suppress(OSError, ValueError, RuntimeError):
                file = (self.folder or Path()) / Path(word.strip("'\"")).expanduser()
                is_script = file.suffix in (".sh", ".py", ".js", ".rb", ".pl") or os.access(file, os.X_OK)
                if is_script and file.is_file() and file.stat().st_size < _MAX_SCRIPT_BYTES:
                    texts.append(file.read_text(encoding="utf-8"))
        return "\n".join(texts)

    @cached_property
    def _globs(self) -> list[tuple[str, bool]]:
        """The names that a command puts together, such as `out-$n.txt`, and whether each is narrow."""
        text = re.sub("[\"']", "", _EXPANSION.sub("*", self._with_scripts)) if self.folder else ""
        words = ((word.rpartition("/")[2], redirect) for redirect, word in _WORD.findall(text))
        return [
            (glob, bool((redirect and glob.strip("*")) or re.search(r"\w", glob.rpartition(".")[0])))
            for glob, redirect in words
            if "*" in glob
        ]


def writers(db: Database, job: Job, files: Mapping[str, FileStamp]) -> dict[str, Writer]:
    """Who last wrote each file. It reads transcripts and scripts, so call it in a thread."""
    home, key, settings = job.home, job.key, job.settings
    commands = [command for command in (settings.condition, settings.if_changed, settings.check) if command]
    found: dict[str, Writer] = dict.fromkeys(files, "other")
    for run in runs.ended_since(db, *key, min(stamp.touched for stamp in files.values())):
        event = job_events.of_run(db, run.id)
        told, steps = set(event.files if event else ()), list(_steps_of(db, home, run, commands))
        for path, stamp in files.items():
            during = [step for step in steps if step.covers(stamp.touched)]
            name = Path(path).name
            known = bool(during) and (path in told or any(step.names(name) for step in steps))
            if any(step.names(name, known=known) for step in during):
                found[path] = "run"
            elif found[path] == "other" and any(step.folder for step in during):
                found[path] = "either"
    return found


def _steps_of(db: Database, home: Home, run: Run, commands: Sequence[str] = ()) -> Iterator[_Step]:
    said, ended = messages.after(db, run.session_id), run.finished_at or float("inf")
    session = sessions.find(db, run.session_id)
    folder = Path(session.work_dir) if session and session.work_dir else Home(home.root, run.agent).workspace
    yield from _calls(said, folder, ended)
    if commands:  # these run before the prompt, and after each answer
        text = "\n".join(commands)
        yield _Step(run.started_at, said[0].created_at if said else ended, text, home.crons)
        for number, message in enumerate(said):
            if message.kind == "assistant" and not message.calls:
                prompts = (later.created_at for later in said[number:] if later.kind == "user")
                yield _Step(message.created_at, next(prompts, ended), text, folder)
    for task in runs.started_in(db, run.session_id):
        yield from _steps_of(db, home, task)


def _calls(said: list[Message], folder: Path, ended: float) -> Iterator[_Step]:
    results = {it.call_id: it.created_at for it in said if it.kind == "tool"}
    previous = 0.0
    for message in said:
        yield from _calls(message.steps, folder, ended)
        for call in (call for call in message.calls if not _NO_WRITING.match(call.name)):
            arguments, end = _arguments(call.arguments), results.get(call.id, ended)
            if paths := [str(arguments[name]) for name in _PATH_ARGUMENTS if name in arguments]:
                # An external agent may tell of its call only once it has made it.
                yield _Step(previous or message.created_at, end, "\n".join(paths))
            else:
                yield _Step(message.created_at, end, "\n".join(map(str, arguments.values())), folder)
        previous = message.created_at


def _arguments(text: str) -> dict[str, object]:
    with suppress(ValueError, RecursionError):
        if isinstance(found := json.loads(text), dict):
            return found
    return {}
