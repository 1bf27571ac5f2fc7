"""The editor's forms for what sets a job off besides the clock, each beside a preview."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from textual import on
from textual.app import ComposeResult
from textual.containers import HorizontalGroup, VerticalGroup
from textual.content import Content
from textual.widgets import Button, Static

from wildgecu_tui.errors import UserError
from wildgecu_tui.home import env, triggers
from wildgecu_tui.home.config import Config
from wildgecu_tui.home.file_pattern import FilePattern, parse_pattern
from wildgecu_tui.home.home import Home
from wildgecu_tui.home.job_file import Job, JobSettings
from wildgecu_tui.home.jobs import chains, load_jobs
from wildgecu_tui.home.triggers import job_label
from wildgecu_tui.text import one_line, plural
from wildgecu_tui.tui.drawing.lines import plain
from wildgecu_tui.tui.screens.dialogs import Choice, Pick
from wildgecu_tui.tui.screens.jobs.fields import Field, Picker, TextLine

_PREVIEW_LINES = 6
_TYPING_SECONDS = 0.15


class EventForm(HorizontalGroup):
    """The base of these forms. With no fields, it is the form of a job that is run by hand."""

    TEXT = "It runs only when you start it: press r in the Jobs tab, or use `wildgecu cron run`."

    def __init__(self, *fields: Field) -> None:
        super().__init__()
        self.fields = fields
        self._preview = Static(classes="preview")

    def compose(self) -> ComposeResult:
        yield VerticalGroup(
            *self.fields, Static(self.TEXT, markup=False, classes="about"), classes="controls"
        )
        yield self._preview

    def read(self, settings: JobSettings, *, insisting: bool) -> str:
        """Return this trigger's value for the job file. A blank is a mistake only when `insisting`."""
        return ""

    def _show(self, heading: str, lines: Sequence[Content]) -> None:
        self._preview.update(Content("\n").join([plain(heading, "$text-muted"), *lines]), layout=False)


class FileForm(EventForm):
    TEXT = "The job runs when such a file arrives or changes. Files that are already there do not set it off."

    def __init__(self, home: Home, watch: str) -> None:
        self._home, self._line = home, TextLine(watch, "~/drop/*.pdf")
        self._previewed: object = ()
        super().__init__(Field("Files", self._line, about="** goes into subfolders."))

    def read(self, settings: JobSettings, *, insisting: bool) -> str:
        pattern = None
        with self.fields[0].checking():
            if self._line.answer or insisting:
                pattern = parse_pattern(self._line.answer, self._home, settings.workdir)
        if pattern != self._previewed and self.is_mounted:
            self._previewed = pattern
            self.run_worker(self._list_files(pattern), exclusive=True)
        return self._line.answer

    async def _list_files(self, pattern: FilePattern | None) -> None:
        self._show("Matching now", [plain("Looking…" if pattern else "–", "$text-muted")])
        if pattern is None:
            return
        await asyncio.sleep(_TYPING_SECONDS)
        try:
            found = await asyncio.to_thread(pattern.matches)
        except UserError as error:  # This only warns, since a missing folder may come back.
            self._show("Matching now", [plain(f"! {one_line(str(error), 200)}", "$warning")])
            return
        newest = sorted(found, key=lambda path: (-found[path].touched, path))
        width = self._preview.content_size.width or 30
        lines = [plain(one_line(Path(path).name, width)) for path in newest[:_PREVIEW_LINES]]
        if len(newest) > _PREVIEW_LINES:
            lines[-1] = plain(f"and {len(newest) - _PREVIEW_LINES + 1:,} more", "$text-muted")
        self._show(f"Matching now: {plural(len(newest), 'file')}" if newest else "No file matches now", lines)


class WebhookForm(EventForm):
    TEXT = "Send the secret as a Bearer token, or give it to GitHub."

    def __init__(self, home: Home, config: Config, webhook: str) -> None:
        self._home, self._listen = home, config.webhook_listen
        named = env.REFERENCE.fullmatch(webhook.strip())
        self._line, self._curl, self._secret = TextLine(named[1] if named else ""), "", ""
        self._known: dict[str, str] = {}
        with suppress(UserError):  # A broken .env is reported when the job is saved.
            self._known = env.variables(home)
        self._copy_secret, self._address, self._command = Button("Copy it"), Static(), Static()
        super().__init__(
            Field("Secret", self._line, self._copy_secret),
            Field("Address", self._address),
            Field("Try it", self._command, Button("Copy")),
        )

    def read(self, settings: JobSettings, *, insisting: bool) -> str:
        self._line.placeholder = triggers.free_variable(self._known, settings.name)
        name = self._line.answer or self._line.placeholder
        webhook, key = name if "(" in name else f"env({name})", (self._home.name, settings.name)
        url = self._curl = self._secret = ""
        with self.fields[1].checking():
            url, self._curl = triggers.webhook_url(self._listen, key), triggers.curl_line(self._listen, key)
        with self.fields[0].checking():
            self._secret = self._known.get(triggers.secret_variable(webhook), "")
        if not self.fields[0].problem:
            about = (
                "This variable holds it."
                if self._secret
                else "Saving puts a new one in .env, under this name."
            )
            self.fields[0].say(about=plain(about))
        self._address.update(plain(url, "bold $primary"))
        self._command.update(plain(self._curl, "$foreground"))
        self._copy_secret.display = bool(self._secret)
        return webhook

    @on(Button.Pressed)
    def _copy(self, event: Button.Pressed) -> None:
        what, text = (
            ("secret", self._secret) if event.button is self._copy_secret else ("curl line", self._curl)
        )
        if text:
            self.app.copy_to_clipboard(text)
            self.notify(f"Copied the {what}.", timeout=2)


class AfterForm(EventForm):
    TEXT = "It runs each time that job succeeds, and is given its report."

    def __init__(self, home: Home, config: Config, after: str, own: Job | None) -> None:
        self._home, self._config, self._own, self._chains = home, config, own, chains(home, config)
        self._picker = Picker(after, "choose a job", self._pick_job)
        super().__init__(Field("Job", self._picker))

    def read(self, settings: JobSettings, *, insisting: bool) -> str:
        after, agent, earlier = self._picker.value, self._home.name, []
        with self.fields[0].checking():
            if insisting and not after:
                raise UserError("Choose the job that comes first.")
            # Other jobs know this one by its saved name, until a new one is saved.
            earlier = self._chains.to(self._own.key if self._own else (agent, settings.name), after)
        names = [*(job_label(key, agent) for key in earlier), settings.name]
        lines = [plain(f"{'→' if n else ' '} {one_line(name)}") for n, name in enumerate(names)]
        lines[-1] = lines[-1].stylize("bold $primary")
        self._show("The chain", lines[-_PREVIEW_LINES:] if earlier else [plain("–", "$text-muted")])
        return after

    def _pick_job(self, current: str) -> Pick[str]:
        agents = sorted(self._home.agents(), key=lambda agent: agent != self._home)
        choices = []
        for job in (job for agent in agents for job in load_jobs(agent, self._config)):
            if job.schedule and not (self._own and job.path == self._own.path):
                label = job_label(job.key, self._home.name)
                choices.append(Choice(label, label, job.settings.triggers_in_words(job.schedule)))
        text = "" if choices else "There is no other job yet. Save that one first."
        return Pick("Run after", choices, text=text, current=current)
