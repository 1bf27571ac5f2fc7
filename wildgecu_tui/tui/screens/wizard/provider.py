"""The steps that set up a model: choose a provider, give a key, choose a model, and test it."""

from collections.abc import Callable
from typing import NamedTuple

from msgspec.structs import replace
from textual.app import ComposeResult
from textual.widgets import Button, ProgressBar, Static

from wildgecu_tui.errors import UserError
from wildgecu_tui.home.models import EMBEDDED, EXTERNAL, short_name
from wildgecu_tui.home.setup import Plan, Source
from wildgecu_tui.protocol.events import Changed, Event, Progress
from wildgecu_tui.protocol.setup import (
    CheckModel,
    DownloadModel,
    DownloadSize,
    FindSources,
    ListModels,
    MeasureDownload,
    Models,
    SourceOffer,
    size_in_words,
)
from wildgecu_tui.tui.drawing.lines import plain, short_path
from wildgecu_tui.tui.screens.dialogs import Choice
from wildgecu_tui.tui.screens.wizard.fields import Finder, Form, LineInput, Menu
from wildgecu_tui.tui.screens.wizard.steps import Step


class SetupPurpose(NamedTuple):
    """Why a provider is being set up."""

    default: bool  # its model is to be the default one
    then: Callable[[Step, Plan], None]  # called by the last step, once the plan is saved


class SourceStep(Step):
    STAGE = "Provider"

    def __init__(self, errand: SetupPurpose, heading: str, text: str) -> None:
        super().__init__(heading, text)
        self._purpose = errand
        self._menu = Menu(self._choose)

    def compose_body(self) -> ComposeResult:
        yield self.status
        yield self._menu

    def on_mount(self) -> None:
        self.status.wait("Looking at what this machine has…")
        self.run_worker(self._find())

    async def _find(self) -> None:
        try:
            offers = await self.call(FindSources(), list[SourceOffer])
        except UserError as error:
            self.status.fail(error)
            return
        found = [Choice(it, it.title, f"✓ {it.detail}") for it in offers if it.found]
        others = [Choice(it, it.title, it.detail) for it in offers if not it.found]
        self.status.display = False
        self._menu.fill(["Found here", *found, " ", "Or set up", *others] if found else others)

    def _choose(self, offer: SourceOffer) -> None:
        self.go(AccessStep(self._purpose, offer) if offer.asks else ModelsStep(self._purpose, offer.source))


class AccessStep(Step):
    STAGE = "Provider"

    def __init__(self, errand: SetupPurpose, offer: SourceOffer) -> None:
        about = "Once the key has worked it is saved in .env, and nowhere else."
        if "key" not in offer.asks:
            about = "Start it with `ollama serve`, or give the address of another machine that runs it."
        super().__init__(offer.title, about)
        self._purpose, self._offer = errand, offer
        lines = [
            (it.label, LineInput(placeholder=it.hint, password=it.name == "key"), it.clean)
            for it in offer.fields()
        ]
        self._form = Form(lines, self.action_next)

    def compose_body(self) -> ComposeResult:
        yield self._form
        yield self.status

    def compose_buttons(self) -> ComposeResult:
        yield Button("Next", "primary", name="next")

    def on_input_changed(self) -> None:
        self.status.say()

    def action_next(self) -> None:
        try:
            given = dict(zip(self._offer.asks, self._form.values(), strict=True))
        except UserError as error:
            self.status.fail(error)
        else:
            self.go(ModelsStep(self._purpose, replace(self._offer.source, **given)))


class ModelsStep(Step):
    STAGE = "Model"

    def __init__(self, errand: SetupPurpose, source: Source) -> None:
        super().__init__("Which model?", "It is tested with one small call. /model switches at any time.")
        self._purpose, self._source = errand, source
        other = "owner/repo:quantisation, or a .gguf file" if source.type == EMBEDDED else "any model's name"
        self._finder = Finder(f"Type to filter, or give {other}", self._choose)

    def compose_body(self) -> ComposeResult:
        yield self._finder
        yield self.status

    def on_mount(self) -> None:
        self.status.wait("Asking for its models…")
        self.run_worker(self._list())

    async def _list(self) -> None:
        try:
            models = await self.call(ListModels(self._source), Models)
        except UserError as error:
            self.status.fail(f"{error}\nGo back to correct that, or type a model's name.")
            return
        self._finder.fill([Choice(it, it, "suggested" * (it == models.suggested)) for it in models.names])
        self.status.say("" if models.names else models.advice(self._source))

    def _choose(self, model: str) -> None:
        self.go(CheckStep(self._purpose, self._source, model))


class CheckStep(Step):
    """Downloads the model if it has to, makes a real call, and saves."""

    STAGE = "Test"

    def __init__(self, errand: SetupPurpose, source: Source, model: str) -> None:
        super().__init__(model, "Nothing is saved until it has answered.")
        self._purpose, self._source, self._model = errand, source, model
        self._about = Static(classes="intro")
        self._bar = ProgressBar()
        self._button = Button("Try again", "primary", name="begin")
        self._agreed = False

    def compose_body(self) -> ComposeResult:
        yield self._about
        yield self._bar
        yield self.status

    def compose_buttons(self) -> ComposeResult:
        yield self._button

    def enter(self) -> None:
        self._about.display = self._bar.display = False
        self.action_begin()

    def action_begin(self) -> None:
        self._button.display = False
        self.screen.set_focus(None)
        self.run_worker(self._adopt(), exclusive=True)

    async def _adopt(self) -> None:
        try:
            plan = Plan(self.app.home, self._source, self._model)
            if self._source.type == EMBEDDED and not await self._have(plan.model):
                return
            self.status.wait(f"Saying hello to {short_name(plan.ref)}…")
            await self.call(CheckModel(self._source, plan.model), object)
            plan.save(default=self._purpose.default)
        except UserError as error:
            hosted = self._source.type not in (EMBEDDED, *EXTERNAL)
            self.status.fail(f"{error}\nGo back to change the model{', the key or the address' * hosted}.")
            self._offer("Try again")
        else:
            self.app.announce(Changed("config"))
            self._purpose.then(self, plan)

    async def _have(self, model: str) -> bool:
        """Download the model if it is missing. Gives False if the user has yet to agree to that."""
        self.status.wait("Looking it up…")
        download = await self.call(MeasureDownload(model), DownloadSize)
        if not download.size:
            return True
        self._about.update(plain(replace(download, folder=short_path(download.folder)).in_words))
        self._about.display = True
        if not self._agreed:
            self._agreed = True
            self.status.say("Then it runs here for free, with no network and no account.")
            self._offer(f"Download {size_in_words(download.size - download.done)}")
            return False
        await self.call(DownloadModel(model), object, self._advance)
        return True

    def _advance(self, event: Event) -> None:
        if isinstance(event, Progress):
            self._bar.display = True
            self._bar.update(total=event.total, progress=event.done)
            sizes = f"{size_in_words(event.done)} of {size_in_words(event.total)}"
            self.status.wait(f"{sizes}. Esc stops it, and keeps what has arrived.")

    def _offer(self, label: str) -> None:
        self._button.label, self._button.display = label, True
        self._button.focus()
