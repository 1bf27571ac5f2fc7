"""What every backend is given, what it gives back, and where its model is served."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Protocol
from urllib.parse import SplitResult, urlsplit

from msgspec import Struct

from wildgecu_tui.access.sandbox import Confinement
from wildgecu_tui.backends.memo import Memo
from wildgecu_tui.errors import UserError
from wildgecu_tui.home.config import Config
from wildgecu_tui.home.home import Home
from wildgecu_tui.home.models import Model
from wildgecu_tui.protocol.events import Chunk, Notice, Question, Reasoning
from wildgecu_tui.store.messages import Call, Message
from wildgecu_tui.text import encodable, is_loopback_host

Json = dict[str, Any]

# `unreachable`: no connection, or it broke. `busy`: a rate limit or a 5xx. Only these two are retried.
# `stalled`: the server took the request and went quiet, so a fallback answers without a retry.
# `overflow`: the context is too long. `refused`: a wrong key, an unknown model, any other bad request.
Failure = Literal["unreachable", "busy", "stalled", "overflow", "refused"]


class BackendError(UserError):
    def __init__(self, message: str, failure: Failure = "refused", retry_after: float | None = None) -> None:
        super().__init__(message)
        self.failure = failure
        self.retry_after = retry_after
        self.received: int | None = None  # the characters that had come, if the reply had begun


class ToolsRefused(BackendError):
    """The server says that this model has no tools. Nothing of a reply has come."""


class LimitReached(UserError):
    """A backend's own loop stopped at a limit that it was given. `status` is how the turn ends."""

    def __init__(self, message: str, status: Literal["max_steps", "budget"]) -> None:
        super().__init__(message)
        self.status = status


class ToolSpec(Struct):
    name: str
    description: str
    parameters: dict[str, Any]  # a JSON schema
    # True for our file, shell and web tools. They are not lent to an external agent, which has its own.
    basic: bool = False


class Host(Protocol):
    """The turn, as a backend that runs its own tool loop needs it."""

    @property
    def workdir(self) -> Path: ...

    @property
    def deny_rules(self) -> list[str]: ...

    @property
    def is_planning(self) -> bool: ...

    def confinement(self) -> Confinement:
        """The sandbox as the turn's mode has it now. In plan mode it is read-only."""

    async def screen(self, tool: str, subject: str) -> None:
        """Raise a `UserError` if the home guard or a deny rule refuses the call. Never asks."""

    async def expect(self, tool: str, subject: str) -> None:
        """The call is about to run without `permit`. If it can change files, a checkpoint is taken first."""

    async def permit(self, tool: str, subject: str, *, diff: str = "", reason: str = "") -> None:
        """Return if the call may go ahead, asking the user where needed. Else raise a `UserError`."""

    async def ask(self, questions: list[Question]) -> dict[str, str]:
        """The user's answers by question, or nothing if there is nobody to ask."""

    async def run_call(self, call: Call) -> Message:
        """Run one of the request's tools under the usual rules. The result is not recorded."""


@dataclass
class ModelRequest:
    """`messages` are user, assistant and tool messages in an order that any provider accepts."""

    home: Home
    config: Config
    env: Mapping[str, str]  # the user's environment, without the values of `.env`
    system: str
    messages: list[Message]
    tools: Sequence[ToolSpec] = ()
    host: Host | None = None  # Without a host, a backend uses no tools of its own.
    max_tokens: int | None = None
    grounded: bool = False  # answer from the provider's own web search
    # For a backend that makes many calls: what the budgets have left, and a check that raises a
    # `UserError` once they allow no further call.
    max_cost_usd: float | None = None
    check_budget: Callable[[], None] = lambda: None
    effort: str | None = None  # how hard to think, in place of the model's own setting
    # Examples of tool use, which are shown only to a model that writes its calls as text.
    examples: Sequence[Message] = ()
    # The memory, as it stands in `system`. It is moved after any examples, so that they stay cached when it
    # changes.
    memory: str = ""
    # Told how many characters of the reply have come, calls included. It may stop the reply by raising.
    grown: Callable[[int], None] = lambda _size: None
    memo: Memo = field(default_factory=Memo, compare=False)  # The requests of one turn share it.


class Spent(Struct):
    """Tokens as the provider counted them. The cached and cache-writing ones are among the input.

    It is the total for the request so far, so a later one replaces an earlier one.
    """

    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    cost_usd: float | None = None  # only when the backend itself reports it


# Text streams first, and then the whole assistant message follows. A backend with its own loop goes on
# with tool messages and further replies; calls that it leaves unanswered at the end are ours to run.
Piece = Chunk | Reasoning | Notice | Message | Spent


def prompt_text(message: Message) -> str:
    """A user's message with its attached text files, and the names of its images."""
    files = [
        f"[Attached image: {item.name}]"
        if item.image_url
        else f'<file name="{item.name}">\n{item.text}\n</file>'
        for item in message.attachments
    ]
    return encodable("\n\n".join(filter(None, [message.content, *files])))


def address(model: Model) -> str:
    """The URL that the config gives for a model. It is empty for a provider's own service."""
    return model.url or model.access.base_url or getattr(model.access, "url", "")


def address_parts(model: Model) -> SplitResult:
    try:
        return urlsplit(address(model))
    except ValueError:
        raise UserError(f"{model.id}: its base_url is not an address. Fix it in wildgecu.yaml.") from None


def host_name(model: Model) -> str:
    return address_parts(model).hostname or ""


def is_loopback(model: Model) -> bool:
    return is_loopback_host(host_name(model))
