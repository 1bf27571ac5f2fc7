"""The engine's commands for first run and for the interview. None of them changes the config."""

import re
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from msgspec import Struct, field

from wildgecu_tui.errors import UserError
from wildgecu_tui.home.setup import HOSTED, Source, clean_key, clean_type, clean_url
from wildgecu_tui.home.souls import SoulDraft, from_answers
from wildgecu_tui.protocol.commands import Command

MOST_EXCHANGES = 6
IMPROVISED = "The model wrote no draft, so this one is made from your answers."
_AFTER_DRAFT = "I have drafted my soul. What should I change?"
# A whole sentence, since the end of a longer one would begin in the middle of a word.
_QUESTION = re.compile(r"(?<![^.!?。！？؟\n])[^.!?。！？؟\n]{8,240}[?？؟]")


class SetupCommand(Command, kw_only=True):
    env: dict[str, str] | None = None


class FindSources(SetupCommand, tag="setup-find"):
    """Gives a list of `SourceOffer`s, those found on this machine first."""


class SourceOffer(Struct, omit_defaults=True):
    title: str
    detail: str
    source: Source
    found: bool = False
    asks: list[Literal["type", "url", "key"]] = []  # what the user still has to give

    def fields(self) -> list["SourceField"]:
        hosted = None if "url" in self.asks else HOSTED.get(self.source.type)
        port = 11434 if self.source.type == "ollama" else 8080
        fields = {
            "type": SourceField("type", "Provider", "as litellm names it, such as together_ai", clean_type),
            "url": SourceField("url", "Address", f"such as http://127.0.0.1:{port}", clean_url),
            "key": SourceField("key", "API key", f"from {hosted.keys_at}", _needed_key)
            if hosted
            else SourceField("key", "API key", "empty if it needs none", clean_key),
        }
        return [fields[name] for name in self.asks]


class SourceField(NamedTuple):
    name: str  # that of a `Source`'s field
    label: str
    hint: str
    clean: Callable[[str], str]  # raises `UserError`


class ProbeSandbox(SetupCommand, tag="setup-sandbox"):
    """Gives why commands cannot be confined here and how to mend that, or an empty text if they can."""


class ListModels(SetupCommand, tag="setup-models"):
    """Gives `Models`."""

    source: Source


class Models(Struct):
    names: list[str]
    suggested: str = ""

    def advice(self, source: Source) -> str:
        """What to tell the user when there are no models."""
        if source.type == "ollama":
            return "Ollama has no models yet. Get one, as with `ollama pull qwen3`, then type its name."
        return "It lists no models. Type the name of one."


class MeasureDownload(SetupCommand, tag="setup-measure"):
    """Gives the `DownloadSize` that an embedded model needs. Nothing is fetched."""

    model: str


class DownloadSize(Struct):
    """In bytes. A model that is on this machine has the size 0."""

    size: int = 0
    done: int = 0
    folder: str = ""

    @property
    def in_words(self) -> str:
        begun = f", of which {size_in_words(self.done)} is here already" if self.done else ""
        return f"It is a download of {size_in_words(self.size)}{begun}.\nIt is kept in {self.folder}."


class DownloadModel(SetupCommand, tag="setup-download"):
    """Sends `progress` events. What has arrived is kept when it is cancelled."""

    model: str


class CheckModel(SetupCommand, tag="setup-check"):
    """Makes one small real call, and fails if that does."""

    source: Source
    model: str


class InterviewAnswer(Struct):
    question: str
    answer: str = ""


class AskInterviewer(SetupCommand, tag="interview"):
    """The next turn. `chunk`s stream a question, and `progress` tells of a draft. Gives `InterviewReply`."""

    name: str
    model: str = ""  # default: the agent's primary
    exchanges: Sequence[InterviewAnswer] = ()
    soul: str = ""  # the soul so far, to be revised
    finish: bool = False


class InterviewReply(Struct, omit_defaults=True):
    """A question or a draft."""

    question: str = ""
    draft: SoulDraft | None = None
    improvised: bool = False  # the model wrote no draft, so this one is made from the answers


class Interview(Struct):
    """An interview so far. The front end holds it, so that a failed call or a lost engine loses no answer."""

    name: str = ""
    model: str = ""
    draft: SoulDraft = field(default_factory=SoulDraft)
    exchanges: list[InterviewAnswer] = []
    question: str = ""  # the one that waits for an answer
    drafted: bool = False

    def answer(self, text: str) -> None:
        """Add the user's answer.

        With no question waiting, as after a failed call, it adds to the last answer.
        """
        if self.question or not self.exchanges:
            self.exchanges.append(InterviewAnswer(self.question or "What am I for?", text))
        else:
            self.exchanges[-1].answer += f"\n\n{text}"
        self.question = ""

    def next_turn(self, *, finish: bool = False) -> AskInterviewer:
        return AskInterviewer(self.name, self.model, self.exchanges, self.draft.soul, finish or self.drafted)

    def hear(self, asked: InterviewReply) -> None:
        self.question = asked.question
        if new := asked.draft:
            old, self.drafted, self.question = self.draft, True, _AFTER_DRAFT
            self.draft = SoulDraft(
                new.soul, new.description or old.description, new.first_job or old.first_job
            )

    def improvise(self) -> InterviewReply:
        """Finish without the model."""
        return improvise(self.name, self.exchanges, self.draft.soul)


def improvise(name: str, exchanges: Sequence[InterviewAnswer], soul: str) -> InterviewReply:
    """A draft of the answers. Of all that a model said, only its last question is kept, to explain each."""
    pairs = (("".join(_QUESTION.findall(it.question)[-1:]).strip(" *-_"), it.answer) for it in exchanges)
    return InterviewReply(draft=from_answers(name, pairs, soul), improvised=True)


def size_in_words(size: int) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"


def _needed_key(text: str) -> str:
    if key := clean_key(text):
        return key
    raise UserError("Paste the key first.")
