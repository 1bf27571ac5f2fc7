"""The two ways to a soul that need no model: a template, and a short form."""

from textual.app import ComposeResult
from textual.widgets import Button

from wildgecu_tui.errors import UserError
from wildgecu_tui.home import souls
from wildgecu_tui.home.souls import SoulDraft
from wildgecu_tui.tui.screens.dialogs import Choice
from wildgecu_tui.tui.screens.wizard.fields import Form, LineInput, Menu
from wildgecu_tui.tui.screens.wizard.making import Making
from wildgecu_tui.tui.screens.wizard.review import ReviewStep
from wildgecu_tui.tui.screens.wizard.steps import Step
from wildgecu_tui.tui.widgets.views import MarkdownView

_FORM = "short form"


class TemplateStep(Step):
    STAGE = "Interview"

    def __init__(self, making: Making) -> None:
        super().__init__("Start from a template", "You can edit it in the next step.")
        self._making = making
        self._menu = Menu(self._choose)
        self._preview = MarkdownView()

    def compose_body(self) -> ComposeResult:
        yield self._menu
        yield self._preview

    def on_mount(self) -> None:
        choices = [Choice(name, name, self._draft(name).description) for name in souls.TEMPLATES]
        form = Choice(_FORM, _FORM, "Answer four questions, with no model")
        self._menu.fill([*choices, form], self._making.interview.name.lower())

    def on_option_list_option_highlighted(self) -> None:
        if (choice := self._menu.current) and choice.value != _FORM:
            self._preview.update(self._draft(choice.value).soul.partition("\n")[2])
        else:
            self._preview.update("\n".join(f"- {field.question}" for field in souls.FORM))

    def _draft(self, template: str) -> SoulDraft:
        name = self._making.interview.name
        return self._making.drafts.setdefault(f"{name} {template}", souls.from_template(template, name))

    def _choose(self, template: str) -> None:
        making = self._making
        self.go(FormStep(making) if template == _FORM else ReviewStep(making, self._draft(template)))


class FormStep(Step):
    STAGE = "Interview"

    def __init__(self, making: Making) -> None:
        super().__init__(f"{making.interview.name} asks", "Only the first answer is needed.")
        self._making = making
        lines = [
            (it.question, LineInput(making.form.get(it.heading, ""), it.example, name=it.heading), it.clean)
            for it in souls.FORM
        ]
        self._form = Form(lines, self.action_next)

    def compose_body(self) -> ComposeResult:
        yield self._form
        yield self.status

    def compose_buttons(self) -> ComposeResult:
        yield Button("Next", "primary", name="next")

    def on_input_changed(self, event: LineInput.Changed) -> None:
        self._making.form[event.input.name or ""] = event.value
        self.status.say()

    def action_next(self) -> None:
        try:
            self._form.values()
        except UserError as error:
            self.status.fail(error)
            return
        draft = souls.from_form(self._making.interview.name, self._making.form)
        self.go(ReviewStep(self._making, self._making.drafts.setdefault(draft.soul, draft)))
