"""The settings that most jobs leave alone."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import structs
from textual.app import ComposeResult
from textual.containers import VerticalGroup

from wildgecu_tui.errors import UserError
from wildgecu_tui.home.config import Config
from wildgecu_tui.home.job_file import JobSettings, parse_dollars
from wildgecu_tui.home.models import resolve, short_name
from wildgecu_tui.home.modes import MODES
from wildgecu_tui.home.rules import check_rule
from wildgecu_tui.home.schedule import parse_duration
from wildgecu_tui.home.triggers import watched_url
from wildgecu_tui.protocol.setup import ProbeSandbox
from wildgecu_tui.text import one_line, visible
from wildgecu_tui.tui.app_base import AppBase
from wildgecu_tui.tui.drawing.lines import plain
from wildgecu_tui.tui.screens.dialogs import Choice, Pick
from wildgecu_tui.tui.screens.jobs.fields import MODE_LABELS, Field, Picker, TextBox, TextLine
from wildgecu_tui.tui.team import usable_references
from wildgecu_tui.tui.widgets.chips import Chips

_OWN_MODEL = "the agent's own"


class MoreForm(VerticalGroup):
    """The fields under More. They are mounted only when the user opens it, but can be read before that."""

    app: AppBase

    def __init__(
        self, settings: JobSettings, config: Config, *, saved: bool = True, last: Sequence[Field] = ()
    ) -> None:
        """Unless the job is `saved`, every value is checked. `last` are other forms' fields, shown last."""
        super().__init__()
        self._before, self._config, self._last = settings if saved else JobSettings(), config, last
        self._rules = {_on_one_line(rule): rule for rule in settings.allow}
        self._model = Picker(settings.model, _OWN_MODEL, self._pick_model)
        self._timeout = TextLine(settings.timeout, JobSettings().timeout, classes="short")
        self._missed = Chips({"run": "Catch up once", "skip": "Skip"}, settings.missed)
        self._condition = TextLine(settings.condition, "a command, such as ./has-news.sh")
        self._if_changed = TextLine(settings.if_changed, "an address, or a command")
        self._check_line = TextLine(settings.check, "a command, such as make test")
        most = "" if settings.max_usd is None else f"{settings.max_usd:.15g}"
        self._max_usd = TextLine(most, "no limit", classes="short")
        self._workdir = TextLine(settings.workdir, "the agent's workspace")
        self._mode = Chips(MODE_LABELS, settings.mode)
        self._sandbox_problem = ""
        self._allow = TextBox("\n".join(self._rules), "rules, such as bash(git log*)")
        self._approvals = Chips({"deny": "Deny", "wait": "Wait for me"}, settings.approvals)
        self._deliver = Chips({"inbox": "Inbox", "chat": "Inbox and chat"}, settings.deliver)
        self._escalate = Chips({False: "No", True: "Yes"}, settings.escalate)
        self._memory = Chips({True: "Read it", False: "Leave it out"}, settings.memory)
        self._notify = Chips({"always": "Always", "failure": "On failure", "never": "Never"}, settings.notify)
        self._keep = TextLine(str(settings.keep or ""), "all", classes="short")
        self.fields = {
            "if_changed": Field(
                "Only if changed",
                self._if_changed,
                about="The run is given the difference. No change, no cost.",
            ),
            "condition": Field(
                "Only if", self._condition, about="Exit 0 runs the job, 1 skips it at no cost."
            ),
            "workdir": Field("Folder", self._workdir, about="Where its tools work."),
            "mode": Field("Mode", self._mode),
            "allow": Field("Allow", self._allow, about="A rule a line. What it covers needs no approval."),
            "approvals": Field("Approval", self._approvals, about="What to do when a call needs approval."),
            "check": Field(
                "Check", self._check_line, about="If it fails, the agent is sent back, twice at most."
            ),
            "escalate": Field(
                "Escalate", self._escalate, about="If stuck or failing its check, it hands over."
            ),
            "model": Field("Model", self._model),
            "max_usd": Field(
                "Max cost", self._max_usd, about="Dollars for one run, with all that it delegates."
            ),
            "timeout": Field("Timeout", self._timeout, about="Such as 90s or 1h30m; 0 for none."),
            "missed": Field("Missed", self._missed, about="For a time that passed while no engine ran."),
            "memory": Field("Memory", self._memory, about="Whether a run is given the agent's memory."),
            "deliver": Field("Deliver", self._deliver, about="In chat, you can ask the agent about it."),
            "notify": Field("Notify", self._notify, about="Results reach the inbox either way."),
            "keep": Field("Keep", self._keep, about="How many results; older ones are deleted."),
        }

    def compose(self) -> ComposeResult:
        yield from (*self.fields.values(), *self._last)

    def on_mount(self) -> None:
        self.run_worker(self._probe_sandbox())

    def read(self) -> JobSettings:
        """The settings as the form has them. What is wrong shows beside its field."""
        lines = filter(str.strip, self._allow.text.splitlines())
        keep, before = self._keep.answer, self._before
        settings = structs.replace(
            before,
            model=self._model.value,
            timeout=self._timeout.answer or JobSettings().timeout,
            missed=self._missed.value,
            condition=self._condition.answer,
            if_changed=self._if_changed.answer,
            check=self._check_line.answer,
            workdir=self._workdir.answer,
            mode=self._mode.value,
            allow=[self._rules.get(line, line.strip()) for line in lines],
            approvals=self._approvals.value,
            deliver=self._deliver.value,
            escalate=self._escalate.value,
            memory=self._memory.value,
            notify=self._notify.value,
            keep=int(keep) if re.fullmatch(r"[1-9][0-9]{0,8}", keep) else None,
        )
        # Values that the file already has are not checked, since a missing folder may come back.
        self._check("model", lambda ref: resolve(self._config, ref), {settings.model} - {before.model, ""})
        self._check("timeout", parse_duration, {settings.timeout})
        self._check("workdir", _check_folder, {settings.workdir} - {before.workdir, ""})
        self._check("allow", check_rule, set(settings.allow) - set(before.allow))
        self._check("if_changed", watched_url, {settings.if_changed})
        with self.fields["max_usd"].checking():
            settings = structs.replace(settings, max_usd=parse_dollars(self._max_usd.answer))
        self._explain_mode()
        wrong = settings.keep is None and keep not in ("", "all")
        self.fields["keep"].say("Write a number from 1 up, or nothing to keep all." if wrong else "")
        return settings

    def allow(self, rules: list[str]) -> None:
        added = {_on_one_line(rule): rule for rule in rules}
        self._rules |= added
        self._allow.text = "\n".join(dict.fromkeys([*self._allow.text.splitlines(), *added]))

    async def _probe_sandbox(self) -> None:
        with suppress(UserError):  # A job can be written while no engine runs.
            self._sandbox_problem = await self.app.engine.call(ProbeSandbox(), str)
            self._explain_mode()

    def _explain_mode(self) -> None:
        mode, problem = self._mode.value, one_line(self._sandbox_problem, 300)
        if problem and mode != "ask":
            note = plain(f"! {problem} Until then, a run's commands need a rule.", "$warning")
        elif mode in (None, "ask"):
            note = plain("In Ask, edits and commands need a rule. Auto frees them in a sandbox.")
        else:
            note = plain(f"It {MODES[mode]}.")
        self.fields["mode"].say(about=note)

    def _check(self, name: str, check: Callable[[str], object], values: set[str]) -> None:
        with self.fields[name].checking():
            for value in sorted(values):
                check(value)

    def _pick_model(self, current: str) -> Pick[str]:
        known = (Choice(ref, short_name(ref)) for ref in usable_references(self._config))
        choices = [Choice("", _OWN_MODEL), *known]
        return Pick("Model", choices, current=current, placeholder="An alias, or provider/model", other=str)


def _on_one_line(rule: str) -> str:
    return "⏎".join(visible(rule).splitlines())


def _check_folder(text: str) -> None:
    try:
        folder = Path(text).expanduser()
        found = folder.is_dir() or not folder.is_absolute()
    except (RuntimeError, OSError):
        found = False
    if not found:
        raise UserError(f"There is no folder '{one_line(text)}'.")
