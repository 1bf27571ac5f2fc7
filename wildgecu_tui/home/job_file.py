"""One job file: its front matter, its prompt, and what is wrong with it."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal, TypeVar

from msgspec import Struct, field, structs

from wildgecu_tui.errors import UserError
from wildgecu_tui.home import front_matter, triggers
from wildgecu_tui.home.config import Config, Positive
from wildgecu_tui.home.files import FileError, read_text
from wildgecu_tui.home.home import Home, check_file_name
from wildgecu_tui.home.modes import PermissionMode
from wildgecu_tui.home.schedule import MANUAL, Schedule, anchored, find_zone, parse_duration, parse_schedule
from wildgecu_tui.home.schedule_words import in_words
from wildgecu_tui.home.triggers import JobKey as JobKey
from wildgecu_tui.home.yaml_read import decode
from wildgecu_tui.imports import lazy_pattern
from wildgecu_tui.text import encodable, one_line

T = TypeVar("T")
# Values that people write without quotes, as in a crontab or a shell. YAML would refuse most of them, and
# drop a leading `!` silently.
_NEEDS_QUOTES = lazy_pattern(
    r"^([ \t]*(?:(?:cron|watch)[ \t]*:[ \t]+(?=[*@?{])|(?:if|if_changed|check)[ \t]*:[ \t]+(?=[!\[])))"
    r"([^\r\n]*)",
    re.MULTILINE,
)
_TYPESET = lazy_pattern("[\u00a0\u2007\u202f]|(?<!\\S)[“‘]")
_COMMENT = lazy_pattern(r"[ \t]#")


class JobSettings(Struct, frozen=True):
    """A job's front matter."""

    name: str = ""
    cron: str = ""
    timezone: str = ""
    suspended: bool = False
    timeout: str = "10m"
    model: str = ""
    missed: Literal["run", "skip"] = "run"
    condition: str = field(default="", name="if")
    workdir: str = ""
    allow: list[str] = []
    escalate: bool = False
    memory: bool = True
    notify: Literal["always", "failure", "never"] = "always"
    keep: Positive | None = None
    mode: PermissionMode | None = None  # default: the agent's
    approvals: Literal["deny", "wait"] = "deny"
    deliver: Literal["inbox", "chat"] = "inbox"  # a report for the chat is in the inbox too
    check: str = ""
    max_usd: float | None = None
    watch: str = ""
    webhook: str = ""
    after: str = ""
    if_changed: str = ""

    @property
    def on_events(self) -> bool:
        """Whether something other than the clock and the user sets the job off."""
        return bool(self.watch or self.webhook or self.after)

    def triggers_in_words(self, schedule: Schedule) -> str:
        """What sets the job off, such as "Weekdays at 09:00, or after fetch"."""
        first, *others = (one_line(words, 200) for words in self._triggers(schedule))
        words = ", or ".join([first, *(other[0].lower() + other[1:] for other in others)])
        return f"{words}, if changed" if self.if_changed else words

    def _triggers(self, schedule: Schedule) -> Iterator[str]:
        if not (schedule.manual and self.on_events):
            yield in_words(schedule)
        if self.watch:
            yield f"On files {self.watch}"
        if self.webhook:
            yield "On a webhook"
        if self.after:
            yield f"After {self.after}"


class Job(Struct, frozen=True):
    """A job file as it was read. A broken one has an `error`, no schedule, and whatever else was legible."""

    home: Home
    path: Path
    name: str
    settings: JobSettings = JobSettings()
    prompt: str = ""
    schedule: Schedule | None = None
    error: str = ""
    warnings: list[str] = []
    text: str = ""
    modified: float = 0

    @property
    def key(self) -> JobKey:
        return self.home.name, self.name

    @property
    def active(self) -> bool:
        return self.schedule is not None and not self.settings.suspended

    def changed_on_disk(self) -> bool:
        """Whether the file has been changed or removed since it was read."""
        try:
            return read_text(self.path, newline="") != self.text
        except FileError:
            return True


def parse_dollars(text: str) -> float | None:
    """A `max_usd` as it is typed. Nothing stands for no limit."""
    if text := text.strip().removeprefix("$"):
        with suppress(ValueError):
            if 0 <= float(text) < 2**53:
                return float(text)
        raise UserError("Write a number of dollars, such as 0.5.")
    return None


def read_job(home: Home, config: Config, path: Path) -> Job:
    try:
        # The time is read before the text, so that it is never that of a later change.
        modified = path.stat().st_mtime
        text = read_text(path, newline="")
    except FileError as error:
        problem = str(error)
    except OSError as error:
        problem = f"{path}: cannot be read ({error.strerror})."
    else:
        return parse_job(home, config, path, text, modified)
    return Job(home, path, encodable(path.stem), error=encodable(problem))


def parse_job(home: Home, config: Config, path: Path, text: str, modified: float = 0) -> Job:
    settings, prompt, warnings = JobSettings(), "", list[str]()
    try:
        document = split(text.replace("\r\n", "\n").replace("\r", "\n"), path)
        prompt = document.body.strip()
        settings = decode(
            document.header, JobSettings, path, first_line=document.header_line, warn=warnings.append
        )
        settings = structs.replace(settings, name=settings.name.strip() or encodable(path.stem))
        settings, schedule = _checked(settings, document, home, config, path, modified)
        problem = ""
        warnings += _pasted_commands(settings, document, path)
    except FileError as error:
        schedule, problem = None, encodable(str(error))
    name = settings.name or encodable(path.stem)
    return Job(home, path, name, settings, prompt, schedule, problem, warnings, text, modified)


def split(text: str, path: Path) -> front_matter.FrontMatterFile:
    """The file's parts, with a header that YAML reads as its writer meant it."""
    document = front_matter.split(text, path)
    return document._replace(header=_NEEDS_QUOTES.sub(_quoted, document.header))


def _quoted(match: re.Match[str]) -> str:
    comment = _COMMENT.search(match[2])
    value = match[2][: comment.start() if comment else None].rstrip()
    return "{}'{}'{}".format(match[1], value.replace("'", "''"), match[2][len(value) :])


def _pasted_commands(
    settings: JobSettings, document: front_matter.FrontMatterFile, path: Path
) -> Iterator[str]:
    """Warnings about no-break spaces and curly quotes in the job's commands.

    A command copied from a web page with these looks right, and fails without saying why.
    """
    commands = {"if": settings.condition, "if_changed": settings.if_changed, "check": settings.check}
    for key, command in commands.items():
        if command and (found := _TYPESET.search(command)):  # most jobs never compile the pattern
            problem = (
                f"'{key}' holds U+{ord(found[0]):04X}, which a shell does not take for a space or a quote."
            )
            yield str(FileError(path, problem, line_of(key, document.header, document.header_line)))


def line_of(key: str, text: str, first_line: int = 1) -> int | None:
    found = re.search(rf"^[ \t]*{key}[ \t]*:", text, re.MULTILINE)
    return first_line + text.count("\n", 0, found.start()) if found else None


def _checked(
    settings: JobSettings,
    document: front_matter.FrontMatterFile,
    home: Home,
    config: Config,
    path: Path,
    modified: float,
) -> tuple[JobSettings, Schedule]:
    """The checked settings and their schedule. An `@in` in the file counts from when it was saved."""

    def check(key: str, parse: Callable[..., T], *values: object) -> T:
        try:
            return parse(*values)
        except UserError as error:
            raise FileError(path, str(error), line_of(key, document.header, document.header_line)) from error

    if not (settings.cron or settings.on_events):
        problem = "'cron' is missing. Add a line such as cron: \"0 9 * * *\", or watch, webhook or after."
        raise FileError(path, problem, document.header_line)
    if settings.watch:
        from wildgecu_tui.home.file_pattern import parse_pattern

        check("watch", parse_pattern, settings.watch, home, settings.workdir)
    if settings.webhook:
        check("webhook", triggers.secret_variable, settings.webhook)
    if settings.after:
        check("after", triggers.parse_after, settings.after, home.name)
    check("if_changed", triggers.watched_url, settings.if_changed)
    check("name", check_file_name, settings.name, "job")
    check("timeout", parse_duration, settings.timeout)
    for rule in settings.allow:
        from wildgecu_tui.home.rules import check_rule

        check("allow", check_rule, rule)
    if settings.timezone:
        check("timezone", find_zone, settings.timezone)
    zone = settings.timezone or config.timezone
    cron = check("cron", anchored, settings.cron, zone, modified)
    schedule = check("cron", parse_schedule, cron or MANUAL, zone)
    if not document.body.strip():
        raise FileError(path, "the prompt is missing. Write it below the second line of dashes.")
    return structs.replace(settings, cron=cron), schedule
