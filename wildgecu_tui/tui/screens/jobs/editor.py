"""The cron editor: makes a job, or changes one."""

import re
import unicodedata
from itertools import count
from typing import ClassVar

from msgspec import structs
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.events import Mount
from textual.widgets import Button, Input, TextArea

from wildgecu_tui.home.home import Home, check_file_name
from wildgecu_tui.home.job_file import Job, JobSettings
from wildgecu_tui.home.jobs import job_files
from wildgecu_tui.home.recipes import RECIPES, Recipe
from wildgecu_tui.home.schedule import user_zone
from wildgecu_tui.protocol.events import Changed
from wildgecu_tui.protocol.jobs import JobDraft
from wildgecu_tui.store import job_changes
from wildgecu_tui.text import one_line, printable
from wildgecu_tui.tui.editor import edit_text
from wildgecu_tui.tui.look import stylesheet
from wildgecu_tui.tui.screens.dialogs import Choice, Confirm, Pick
from wildgecu_tui.tui.screens.form import FormDialog
from wildgecu_tui.tui.screens.jobs.fields import Field, Picker, TextBox, TextLine
from wildgecu_tui.tui.screens.jobs.more_form import MoreForm
from wildgecu_tui.tui.screens.jobs.trial import Trial
from wildgecu_tui.tui.screens.jobs.when_form import WhenForm
from wildgecu_tui.tui.widgets.chips import Chips

_MORE = "More: only if changed, folder, mode, rules, check, model, limits…"
_FILLERS = {"a", "an", "the", "my", "me", "our", "of", "for", "to", "in", "on", "and", "what", "please"}


def pick_recipe(text: str = "") -> Pick[Recipe]:
    return Pick("Start from a recipe", [Choice(it, it.title, it.about) for it in RECIPES.values()], text=text)


class JobEditor(FormDialog[Job]):
    """Edits `job`, or makes a new one from a `recipe` or from `cron` and `prompt`. Returns the saved job."""

    CSS_PATH = stylesheet("job_editor")
    AUTO_FOCUS = "Chips"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "app.focus_previous", show=False),
        Binding("down", "app.focus_next", show=False),
        Binding("tab", "app.focus_next", "Next field"),
        Binding("enter", "go_on", show=False),
        Binding("ctrl+g", "edit_prompt", show=False),
        Binding("ctrl+r", "recipes", "Recipes"),
        Binding("ctrl+t", "test", "Test run"),
        Binding("ctrl+s", "save", "Save"),
    ]

    def __init__(
        self,
        home: Home,
        job: Job | None = None,
        *,
        cron: str = "0 9 * * *",
        prompt: str = "",
        run_usd: float | None = None,
        recipe: Recipe | None = None,
    ) -> None:
        super().__init__(f"Edit {one_line(job.name, 64)}" if job else f"New job for {home.name}")
        self._home, self._job, self._run_usd = home, job, run_usd
        self._taken = {path.stem.lower() for path in job_files(home) if not job or path != job.path}
        self._recipe = recipe
        start = (
            (job.settings, job.prompt)
            if job
            else recipe.read()
            if recipe
            else (JobSettings(cron=cron), prompt)
        )
        self._make_form(*start)

    def _make_form(self, settings: JobSettings, prompt: str) -> None:
        config, home, job = self.app.team.config, self._home, self._job
        if not job:
            settings = structs.replace(settings, timezone=user_zone(config))
        self._original_prompt = prompt
        self._insisting = False  # An empty field is a mistake only once the user tries to save or test.
        self._when = WhenForm(home, config, settings, job, self._run_usd)
        self._prompt = TextBox(printable(self._original_prompt), f"What should {home.name} do each time?")
        self._job_name = TextLine(job.name if job else settings.name and self._free_name(settings.name))
        self._prompt_field = Field("Prompt", self._prompt, id="prompt")
        self._name_field = Field("Name", self._job_name)
        self._more = MoreForm(settings, config, saved=job is not None, last=[self._when.also_field])
        self._more_button = Button(Content(f"▸ {_MORE}"), id="more", action="screen.more")
        self._untouched = self._draft()

    def unsaved(self) -> str:
        return "Your changes to this job are not saved." if self._draft() != self._untouched else ""

    def compose_body(self) -> ComposeResult:
        yield Vertical(self._when, self._prompt_field, self._name_field, self._more_button, id="form")
        with Horizontal(classes="buttons"):
            if not self._job:
                yield Button("Start from a recipe", action="screen.recipes")
            yield Button("Test run", action="screen.test")
            yield Button("Cancel", action="screen.cancel")
            yield Button("Save", "primary", action="screen.save")

    @on(Mount)
    async def _mounted(self) -> None:
        await self._open_form()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "recipes" or not self._job

    async def _open_form(self) -> None:
        """The cursor starts at what the user most likely came to fill in."""
        self._draft()
        to_fill_in = self._recipe.to_fill_in if self._recipe else ()
        if to_fill_in or any(field.problem for field in self._more.fields.values()):
            await self.action_more()
        if to_fill_in:
            self.call_after_refresh(self._more.fields[to_fill_in[0]].focus_control)
        elif self._job or self._recipe:
            self._when.focus_form()

    def action_recipes(self) -> None:
        text = "It takes the place of what you have filled in." if self.unsaved() else ""
        self.app.push_screen(pick_recipe(text), self._start_from)

    async def _start_from(self, recipe: Recipe | None) -> None:
        if recipe is None:
            return
        form = self.query_one("#form")
        async with form.batch():
            await form.remove_children()
            self.remove_class("-more")
            self._recipe = recipe
            self._make_form(*recipe.read())
            await form.mount(self._when, self._prompt_field, self._name_field, self._more_button)
        await self._open_form()

    @on(Input.Changed)
    @on(TextArea.Changed)
    @on(Chips.Changed)
    @on(Picker.Changed)
    def _changed(self) -> None:
        self._draft()

    @on(Input.Submitted)
    def action_go_on(self) -> None:
        """Enter goes from When to its form, from there to the prompt, and otherwise to the next field."""
        if self._when.is_choosing and self._when.focus_form():
            return
        if self._when.has_focus_within:
            self._prompt.focus()
        else:
            self.focus_next()

    async def action_more(self) -> None:
        opening = not self.has_class("-more")
        self.set_class(opening, "-more")
        self._more_button.label = Content(f"{'▾' if opening else '▸'} {_MORE}")
        if not self._more.is_mounted:
            await self.query_one("#form").mount(self._more)
        if opening:
            self.call_after_refresh(self._more_button.scroll_visible, animate=False, top=True)

    def action_edit_prompt(self) -> None:
        with self.app.reporting():
            self._prompt.text = printable(edit_text(self.app, self._prompt.text, "prompt.md")).strip()

    async def action_test(self) -> None:
        if draft := await self._sound_draft():
            self.app.push_screen(Trial(self._home, draft), self._allow)

    async def action_save(self) -> None:
        if not (draft := await self._sound_draft()):
            return
        if not self._job or not self._job.changed_on_disk():
            self._save(draft)
            return
        text = f"{self._job.path.name} was changed or removed since you opened it. Save yours over that?"
        question = Confirm("Changed on disk", text, yes="Overwrite", no="Keep editing", danger=True)
        self.app.push_screen(question, lambda yes: self._save(draft) if yes else None)

    def _draft(self) -> JobDraft:
        """The job as the form has it now. What is wrong with it shows beside its field."""
        prompt = self._prompt.text.strip()
        if prompt == printable(self._original_prompt).strip():
            prompt = self._original_prompt
        self._prompt_field.say("Say what the agent should do." if self._insisting and not prompt else "")
        self._job_name.placeholder = self._suggest_name(prompt) if prompt else "made from the prompt"
        name = self._job_name.answer or self._suggest_name(prompt)
        with self._name_field.checking():
            check_file_name(name, "job")
            if name.lower() in self._taken:
                job_changes.check_free(self._home, self.app.team.config, name, self._job)
        settings = structs.replace(self._more.read(), name=name)
        return JobDraft(self._when.read(settings, insisting=self._insisting), prompt)

    async def _sound_draft(self) -> JobDraft | None:
        """Return the draft if it is valid. Otherwise put the cursor on its first mistake."""
        self._insisting = True
        draft, more = self._draft(), self._more.fields.values()
        fields = [self._prompt_field, self._name_field, *more]
        wrong = self._when.first_mistake() or next((field for field in fields if field.problem), None)
        if wrong is None:
            return draft
        if wrong in more and not self.has_class("-more"):
            await self.action_more()
        self.call_after_refresh(wrong.focus_control)
        return None

    def _save(self, draft: JobDraft) -> None:
        app = self.app
        if app.screen is not self:  # An earlier Ctrl+S has closed the editor already.
            return
        with app.reporting():
            app.home.agent(self._home.name)  # This raises if the agent was removed, which saving would undo.
            if self._job:
                job = job_changes.save(app.db, self._job, app.team.config, draft.settings, draft.prompt)
            else:
                job = job_changes.create(app.db, self._home, app.team.config, draft.settings, draft.prompt)
            self.finish(job)
            app.announce(Changed("jobs", self._home.name))

    async def _allow(self, rules: list[str] | None) -> None:
        if rules:
            self._more.allow(rules)
            if not self.has_class("-more"):
                await self.action_more()
            self.call_after_refresh(self._more.fields["allow"].focus_control)

    def _suggest_name(self, prompt: str) -> str:
        ascii_text = unicodedata.normalize("NFKD", prompt[:200].lower()).encode("ascii", "ignore").decode()
        words = [
            word for word in re.findall(r"[a-z0-9]+", ascii_text.replace("'", "")) if word not in _FILLERS
        ]
        return self._free_name("-".join(words[:2])[:40] or "job")

    def _free_name(self, stem: str) -> str:
        names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
        return next(name for name in names if name not in self._taken)
