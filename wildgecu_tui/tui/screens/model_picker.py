"""The list that `/model` opens, and what a picker offers for each role.

The list shows the config's models at once, and the providers' as they answer.
"""

from textual.app import ComposeResult
from textual.content import Content
from textual.widgets import Static

from wildgecu_tui.errors import UserError
from wildgecu_tui.home.config import Config, describe_agent
from wildgecu_tui.home.home import Home
from wildgecu_tui.home.models import entries, short_name
from wildgecu_tui.protocol.models import ListOfferedModels, OfferedModel, OfferedModels
from wildgecu_tui.protocol.spawn import client_environment
from wildgecu_tui.text import one_line
from wildgecu_tui.tui.screens.dialogs import Choice, Pick
from wildgecu_tui.tui.team import usable_references

_NAME_WIDTH, _PRICE_WIDTH = 42, 16


class ModelPicker(Pick[str]):
    def __init__(self, config: Config, current: str) -> None:
        self._known = {choice.value: choice for choice in backend_choices(config)}
        if current:
            self._known[current] = Choice(current, short_name(current), "in use")
        self._offered: dict[str, OfferedModel] = {}
        self._foot = Static("Asking the providers…", classes="foot")
        hint = "Choose, or type provider/model"
        super().__init__(
            "Model for this session", [*self._known.values()], current=current, placeholder=hint, other=str
        )

    def compose_body(self) -> ComposeResult:
        yield from super().compose_body()
        yield self._foot

    def on_mount(self) -> None:
        self.run_worker(self._ask())

    def present(self, choice: Choice[str], label_width: int) -> Content:
        model = self._offered.get(choice.value) or OfferedModel(choice.value)
        name = Content.assemble(one_line(choice.label, 200), "  ", (one_line(choice.detail), "$text-muted"))
        figures = f" {model.price:>{_PRICE_WIDTH}}  {model.window}"
        return Content.assemble(name.truncate(_NAME_WIDTH, ellipsis=True, pad=True), (figures, "$text-muted"))

    async def _ask(self) -> None:
        try:
            found = await self.app.engine.call(ListOfferedModels(client_environment()), OfferedModels)
        except UserError as error:
            found = OfferedModels([], [str(error)])
        self._offered = {model.ref: model for model in found.models}
        for ref in self._offered:
            self._known.setdefault(ref, Choice(ref, short_name(ref)))
        self.offer([*self._known.values()])
        notes = ["Price per million tokens in / out, and context window.", *found.problems]
        self._foot.update(Content("\n".join(one_line(note, 240) for note in notes)))


def backend_choices(config: Config) -> list[Choice[str]]:
    details = {entry.name: entry.model or entry.provider for entry in entries(config)} | config.models
    names = usable_references(config)
    return [Choice(name, short_name(name), short_name(details.get(name, ""))) for name in names]


def agent_choices(home: Home) -> list[Choice[str]]:
    """The other agents."""
    return [
        Choice(other.name, other.name, f"agent  {describe_agent(other).description}".strip())
        for other in home.agents()
        if other != home
    ]


def escalation_choices(config: Config, home: Home) -> list[Choice[str]]:
    return [*backend_choices(config), *agent_choices(home), Choice("none", "none", "never escalate")]
